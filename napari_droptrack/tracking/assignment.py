"""Choose the links between tracks and a picture's droplets that have the least total cost.

This is the linear assignment problem of Jaqaman et al. (2008), in which a track may stay unlinked.
It is solved by shortest augmenting paths (Jonker and Volgenant 1987). The tracks are added one at a
time. Each takes a droplet, whose owner then takes another, and so on along the cheapest chain that
ends in a free droplet. Most chains have one link, so the time is near linear.
"""

import numpy as np

from napari_droptrack.support.compiling import compiled
from napari_droptrack.tracking.space import NONE


@compiled
def assign(costs: np.ndarray, candidates: np.ndarray, count: int) -> np.ndarray:
    """For each track, the column of `costs` that it takes, or NONE. No droplet is taken twice.

    Both arrays have a row per track. `candidates` says which of the `count` droplets each cost is
    for. To stay unlinked costs 0, so only negative costs are chosen.
    """
    tracks, columns = costs.shape

    def option(track: int, column: int) -> tuple[int, float]:
        """A droplet and its cost. To stay unlinked, a track takes a dummy droplet of its own."""
        if column == NONE:
            return count + track, 0.0
        return candidates[track, column], costs[track, column]

    chosen = np.full(tracks, NONE)
    # These have a row per droplet.
    owner = np.full(count + tracks, NONE)
    price = np.full(count + tracks, 0.0)  # the dual variable, which keeps Dijkstra's steps positive
    distance = np.full(count + tracks, np.inf)  # the cost of the cheapest chain that leads to it
    taker = np.full(count + tracks, NONE)  # the last track of that chain
    taken_as = np.full(count + tracks, NONE)  # and that track's column
    queue = np.full(count + tracks, NONE)  # the droplets that were reached, the settled ones first

    for newcomer in range(tracks):
        # Dijkstra's search for the nearest free droplet.
        track, so_far, floor = newcomer, 0.0, -np.inf
        reached = settled = 0
        while True:
            for column in range(NONE, columns):
                drop, cost = option(track, column)
                total = max(so_far + cost + price[drop], floor)  # whatever the rounding errors
                if (cost < 0 or column == NONE) and total < distance[drop]:
                    if distance[drop] == np.inf:
                        queue[reached] = drop
                        reached += 1
                    distance[drop], taker[drop], taken_as[drop] = total, track, column
            for place in range(settled + 1, reached):
                if distance[queue[place]] < distance[queue[settled]]:
                    queue[place], queue[settled] = queue[settled], queue[place]
            drop = queue[settled]
            settled += 1
            track, floor = owner[drop], distance[drop]
            if track == NONE:
                break
            so_far = floor - option(track, chosen[track])[1] - price[drop]

        for place in range(reached):
            price[queue[place]] += max(floor - distance[queue[place]], 0.0)
            distance[queue[place]] = np.inf
        # Walk the chain back: each track takes its new droplet, and frees its old one.
        while track != newcomer:
            track = taker[drop]
            freed = option(track, chosen[track])[0]
            owner[drop], chosen[track] = track, taken_as[drop]
            drop = freed
    return chosen
