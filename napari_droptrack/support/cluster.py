"""Run independent jobs one by one, on local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from napari_droptrack.support.errors import InputError, MissingExtra
from napari_droptrack.support.progress import Mapper


@contextmanager
def mapper(workers: int = 1, scheduler: str | None = None) -> Iterator[Mapper]:
    """Provide a function like `map` that runs its jobs here, in local processes or on a cluster.

    Dask runs the jobs of a lost worker again on another.
    """
    if workers == 1 and scheduler is None:
        yield map
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingExtra("cluster") from None
    local_options = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    try:
        client = Client(scheduler, timeout=10) if scheduler else Client(**local_options)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None

    def result_of(future: Any) -> Any:
        try:
            return future.result()
        except KilledWorker:
            raise InputError(
                "every worker that tried it died, perhaps for lack of memory"
            ) from None

    def distributed_map(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterable[Any]:
        # Unlike a generator, `map` can go on to the next job after one has raised an error.
        return map(result_of, client.map(function, jobs, pure=False))

    with client:
        yield distributed_map
