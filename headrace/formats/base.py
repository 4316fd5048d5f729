"""The contract between a file format and the datasets that use it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Literal

from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError, Unsupported

if TYPE_CHECKING:
    import pyarrow as pa

Codec = Literal["none", "gzip", "bzip2", "deflate", "ZipDeflate", "Tar", "TarGZip"]
ARCHIVES = ("ZipDeflate", "Tar", "TarGZip")
Level = Literal["Optimal", "Fastest"]
SPARK_MARKERS = ("_SUCCESS", "_committed_", "_started_", "_metadata", "_common_", ".")
"""How the names start of the files that Spark leaves beside its data."""
SPARK_VERSION = b"org.apache.spark.version"
"""A key in the metadata of Spark's files, whose timestamps have no more than microseconds."""


class FormatError(HeadraceError):
    code = "InvalidFile"


class Compression(Shape):
    type: Codec = "none"
    level: Level = "Optimal"


class Unpacking(Shape):
    preserve_zip_file_name_as_folder: bool = True
    preserve_compression_file_name_as_folder: bool = True


class ReadSettings(Shape):
    """A source's `formatSettings`."""

    compression_properties: Unpacking | None = None


class WriteSettings(Shape):
    """A sink's `formatSettings`."""

    file_extension: str | None = None
    max_rows_per_file: int | None = None
    file_name_prefix: str | None = None


@dataclass(frozen=True, slots=True)
class Wanted:
    """All that a copy with a `collectionReference` takes from each document, as JSON paths."""

    collection: tuple[str | int, ...]
    outside: tuple[tuple[str | int, ...], ...]


@dataclass(frozen=True, slots=True)
class Reading:
    """One file, open for a format to read."""

    stream: BinaryIO
    path: str
    settings: Any
    """The format's own `read_settings`."""
    declared_columns: int
    """How many the dataset's schema lists."""
    skip_row: Callable[[str, str], None] | None
    count: Callable[..., None]
    """Adds to the activity's counters."""
    cleanup: ExitStack
    """Unwound before the stream closes."""
    wanted: Wanted | None = None
    """With it, a format may give one large document as many small ones."""
    beside: Callable[[str], BinaryIO] | None = None
    """Opens another file of the same store, by its whole path."""
    uses_column: Callable[[str], bool] | None = None
    """A format that stores columns apart may leave the others out."""
    treat_empty_as_null: bool = True
    """An older source's setting for delimited text."""


@dataclass(frozen=True, slots=True)
class Rows:
    schema: pa.Schema
    """Empty for an empty file."""
    batches: Iterator[pa.RecordBatch]
    line_of: Callable[[int], int] | None = None
    """The line on which a row of the latest batch starts."""


class Format(Shape):
    """A dataset's `typeProperties`, apart from `location`. Its module imports no heavy library."""

    name: ClassVar[str]
    extension: ClassVar[str]
    read_settings: ClassVar[type[ReadSettings]] = ReadSettings
    write_settings: ClassVar[type[WriteSettings]] = WriteSettings
    holds: ClassVar[Literal["bytes", "text", "types", "json"]]
    """What its files can say of a value. Rows are converted to suit before they are written."""
    writable: ClassVar[bool] = True
    ignored_prefixes: ClassVar[tuple[str, ...]] = ()
    """Files in a folder whose names start so hold no data."""

    def packing(self) -> Compression:
        """The compression around the whole file."""
        return Compression()

    def read(self, file: Reading) -> Rows:
        raise NotImplementedError

    def refuse_unwritable(self, values: pa.Array) -> None:
        """Raises `Misfits` for the values that its files can't hold, whatever their type."""

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: Any,
    ) -> None:
        raise Unsupported(f"{self.name} can be a source, but not a sink.")


class Compressible(Format):
    """A format whose dataset has a `compression` object."""

    compression: Compression | None = None

    def packing(self) -> Compression:
        return self.compression or Compression()
