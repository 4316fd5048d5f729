"""The contract between a dataset type and the activities that read or write it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import Database
from headrace.connectors.stores import FileStore
from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError, Problem, Where
from headrace.values import Json, JsonObject

if TYPE_CHECKING:
    import pyarrow as pa

    from headrace.connectors.web import Reply, Request
    from headrace.formats.base import Wanted

_ACTIVITY = Where("activity")
_COUNTING = threading.Lock()


class Link(Protocol):
    """A linked service, ready to use: the real one, or the sandbox's stand-in."""

    def store(self) -> FileStore: ...

    def database(self) -> Database: ...


class OutputPaths(Protocol):
    """Where a sink writes its files, so that another attempt neither doubles nor loses any."""

    @property
    def name_id(self) -> str:
        """The id for the names that the sink makes up."""

    def path_for(self, store: FileStore, path: str) -> str:
        """Where to write the file that is meant for `path`."""


@dataclass(frozen=True, slots=True)
class Use:
    """A dataset as one activity uses it, with every expression evaluated."""

    dataset: Dataset
    link: Link
    attempt: Attempt
    options: Json = None
    """The activity's `source` or `sink` object."""
    where: Where = _ACTIVITY
    """The place of `options`."""
    counters: dict[str, int] = field(default_factory=dict)
    """Totals for the activity's output, under ADF's keys: dataRead, filesWritten and so on."""
    skip_row: Callable[[str, str], None] | None = None
    """Takes a row that can't be read or written, and the reason. Without it, that is an error."""
    parallel_copies: int = 1
    """How many partitions of a table may be read at once."""
    wanted: Wanted | None = None
    """The parts of each document that will be used, if not all."""
    uses_column: Callable[[str], bool] | None = None
    """Which columns will be used, if not all. A format may leave the others out."""
    request: Callable[[Request], AbstractContextManager[Reply]] | None = None
    """Sends a request by the sandbox's rules, for the datasets that are URLs."""
    output_paths: OutputPaths | None = None

    def count(self, **amounts: int) -> None:
        """Add to `counters`, from any thread, and report them as progress."""
        with _COUNTING:
            for key, amount in amounts.items():
                self.counters[key] = self.counters.get(key, 0) + amount
            totals = dict(self.counters)
        self.attempt.progress(**totals)


@dataclass(frozen=True, slots=True)
class Part:
    """The rows of one file, or of a whole table or query."""

    name: str
    """The file's path below the dataset's folder, or the table's name."""
    rows: pa.RecordBatchReader
    origin: Origin | None = None

    @property
    def full_name(self) -> str:
        """The file's whole path, or the table's name, as errors give it."""
        return self.origin.path if self.origin else self.name


@dataclass(frozen=True, slots=True)
class Origin:
    """The file that a part comes from."""

    path: str
    format: str
    named: bool
    """The dataset names this one file, rather than a folder or a pattern."""
    line_of: Callable[[int], int] | None = None
    """The line on which a row of the latest batch starts."""
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    """Columns that the file's folders give, as in `year=2024/`."""


def table_metadata(
    read_columns: Callable[[], pa.Schema | None],
    fields: Sequence[str],
    missing: Callable[[], Exception],
) -> JsonObject:
    """GetMetadata's output for any kind of table."""
    from headrace.rows.adf_types import type_name

    if others := [name for name in fields if name not in ("exists", "structure", "columnCount")]:
        raise HeadraceError(
            f"A table has no '{others[0]}'. Ask for exists, structure or columnCount."
        )
    if (columns := read_columns()) is None:
        if "exists" in fields:
            return {"exists": False}
        raise missing()
    structure = [{"name": each.name, "type": type_name(each)} for each in columns]
    known = {"exists": True, "structure": structure, "columnCount": len(columns)}
    return {name: known[name] for name in fields}


class Sink(Protocol):
    columns: pa.Schema | None
    """What an existing table demands. Rows are converted to it before they are written."""

    def write(self, parts: Iterable[Part]) -> None: ...


class DatasetKind(Protocol):
    """What a module named in `DATASET_TYPES` provides."""

    def check(
        self, dataset: Dataset, role: Literal["source", "sink"] | None, options: Json, where: Where
    ) -> Iterable[Problem]:
        """What is wrong or unsupported, before any expression has been evaluated."""

    def source(self, use: Use) -> AbstractContextManager[Iterator[Part]]:
        """Parts are read in turn. A clean exit means that the sink has committed."""

    def sink(self, use: Use) -> AbstractContextManager[Sink]:
        """A failure inside leaves each file and table as it was."""

    def metadata(self, use: Use, fields: Sequence[str]) -> JsonObject:
        """GetMetadata's output for `fields`, which are spelled as ADF documents them."""
