"""Shows a run as it goes. A terminal also gets what is running now, with progress bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from headrace.runs.records import UNFINISHED, ActivityRun, Run

from .board import Board, Row
from .text import counted

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_BARS = 4


@contextmanager
def watching(board: Board) -> Iterator[Callable[[Run | ActivityRun], None]]:
    """Gives the watcher to hand to the run log."""
    printed: set[str] = set()
    with _printer(board, printed) as show:

        def print_ended(*, everything: bool) -> None:
            for top in board.rows():
                busy = any(row.status in UNFINISHED for row, _ in board.tree(top))
                if top.name not in printed and (everything or not busy):
                    printed.add(top.name)
                    show("\n".join(board.lines(top)))

        def watch(record: Run | ActivityRun) -> None:
            if isinstance(record, ActivityRun):
                with board.lock:
                    board.add(record)
                    if record.container is None:
                        printed.discard(record.activity_name if record.retry_attempt else "")
                        print_ended(everything=False)

        yield watch
        with board.lock:
            print_ended(everything=True)


@contextmanager
def _printer(board: Board, printed: set[str]) -> Iterator[Callable[[str], None]]:
    if not sys.stdout.isatty():
        yield click.echo
        return
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    drawn: list[RenderableType] = []

    def draw() -> Group:
        # Rich holds its own lock here, and a watcher that holds the board's may be printing.
        if board.lock.acquire(blocking=False):
            try:
                drawn[:] = [
                    part
                    for top in board.rows()
                    if top.name not in printed
                    for row, depth in board.tree(top)
                    for part in (Text.from_ansi(row.line(depth), no_wrap=True), *_bars(row))
                ]
            finally:
                board.lock.release()
        return Group(*drawn)

    with Live(get_renderable=draw, transient=True, refresh_per_second=8) as live:
        yield lambda text: live.console.print(Text.from_ansi(text), soft_wrap=True)


def _bars(row: Row) -> Iterator[RenderableType]:
    from rich.filesize import decimal
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    for record in [record for record in row.running.values() if record.progress][:_MOST_BARS]:
        read, total = record.progress.get("dataRead", 0), record.progress.get("dataToRead")
        figures = [decimal(read) + (f" of {decimal(total)}" if total else "")]
        if "rowsCopied" in record.progress:
            figures.append(counted(record.progress["rowsCopied"], "row"))
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            " " * 11, ProgressBar(total=total, completed=read, width=30), ", ".join(figures)
        )
        yield bar
