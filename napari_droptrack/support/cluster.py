"""Run independent jobs one by one, on local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from napari_droptrack.support.errors import InputError, MissingExtra
from napari_droptrack.support.progress import Mapper


@contextmanager
def mapper(workers: int = 1, scheduler: str | None = None) -> Iterator[Mapper]:
    """Something like `map`. Dask runs the jobs of a lost worker again on another."""
    if workers == 1 and scheduler is None:
        yield map
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingExtra("cluster") from None
    local = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    try:
        client = Client(scheduler, timeout=10) if scheduler else Client(**local)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None

    def outcome(future: Any) -> Any:
        try:
            return future.result()
        except KilledWorker:
            raise InputError(
                "every worker that tried it died, perhaps for lack of memory"
            ) from None

    def spread(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterable[Any]:
        return map(outcome, client.map(function, jobs, pure=False))  # goes on after an error

    with client:
        yield spread
