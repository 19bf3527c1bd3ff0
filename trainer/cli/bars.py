"""Progress bars on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

from agent.wording import printable
from trainer.progress import Progress

if TYPE_CHECKING:
    from trainer.training import Steps


@contextmanager
def progress_bars() -> Iterator["Steps"]:
    """Without a terminal nothing is shown, so that an error stays the only message."""
    console = Console(stderr=True)
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
    )

    def begin(title: str) -> Progress:
        task = bars.add_task(printable(title), total=1.0)
        if console.is_terminal:
            bars.start()
        return lambda share: bars.update(task, completed=share)

    try:
        yield begin
    except BaseException:
        bars.live.transient = True
        raise
    finally:
        if console.is_terminal:
            bars.stop()
