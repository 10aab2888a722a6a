"""Which sightings are one droplet, and where droplets break up or coalesce."""

from typing import NamedTuple

import pandas as pd


class Links(NamedTuple):
    track: pd.Series  # by droplet id
    events: pd.DataFrame  # whose parties are droplet ids: the sightings on either side of each
