"""What every command shares: exit codes, one-line refusals and the progress bar."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING

from drivers.errors import DeviceError
from rig.errors import Cancelled, RigError
from rig.progress import Progress, Update

if TYPE_CHECKING:
    import rich.progress

_bars: list["rich.progress.Progress"] = []


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    DEVICE = 3
    SUSPECT_FRAMES = 4
    CANCELLED = 130


def require_new(path: Path) -> None:
    if path.exists():
        raise RigError(f"{path} already exists; choose another name, or remove it.")


@contextmanager
def exit_on_refusal() -> Iterator[None]:
    """Turn a refusal into one line on standard error and an exit code."""
    try:
        yield
    except (RigError, DeviceError, OSError) as error:
        print(f"rig: {error}", file=sys.stderr)
        if isinstance(error, Cancelled):
            sys.exit(ExitCode.CANCELLED)
        sys.exit(ExitCode.DEVICE if isinstance(error, DeviceError) else ExitCode.REFUSED)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a job's progress. Ctrl-C cancels it at the next clean boundary; a second one interrupts it."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=1)

        def show(update: Update) -> None:
            bar.update(task, completed=update.fraction, description=update.stage)

        def cancel(*_: object) -> None:
            signal.signal(signal.SIGINT, previous)
            progress.cancel()

        progress = Progress(show)
        _bars.append(bar)
        previous = signal.signal(signal.SIGINT, cancel)
        try:
            yield progress
        finally:
            _bars.pop()
            signal.signal(signal.SIGINT, previous)


@contextmanager
def bar_hidden() -> Iterator[None]:
    """Give the terminal, and Ctrl-C, to a prompt."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for bar in _bars:
        bar.stop()
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        for bar in _bars:
            bar.start()
