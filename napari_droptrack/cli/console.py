"""What a command needs while it runs: a progress bar, warnings, and quick imports."""

import gc
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from napari_droptrack.support.progress import Running, T, Work


def run_with_progress(work: Work[T]) -> T:
    """Run `work`, a generator that yields its progress, and return the value that it returns.

    A terminal shows a bar meanwhile. Log lines are printed also where there is no terminal.
    """
    from rich.console import Console
    from rich.progress import Progress as ProgressBar

    console = Console(stderr=True)
    bar = ProgressBar(console=console, transient=True, disable=not console.is_terminal)
    running = Running(work)  # keeps the generator's return value, which a for loop would drop
    with bar, closing(work):
        task = bar.add_task("Starting", total=None)
        for step in running:
            bar.update(task, description=step.stage, completed=step.done, total=step.total)
            if step.log_line:
                print(f"[{step.done}/{step.total}] {step.log_line}", flush=True)
    return running.result


def warn(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def faster_imports() -> Iterator[None]:
    """Pause the garbage collector during imports, and exempt their objects from it afterwards.

    It would otherwise spend a second on scanning torch's objects.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
