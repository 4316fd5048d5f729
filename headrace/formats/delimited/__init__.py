"""CSV and its relatives."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, ClassVar

from ..base import Codec, Compression, Format, Level, Reading, ReadSettings, Rows, WriteSettings
from .dialect import Dialect

if TYPE_CHECKING:
    import pyarrow as pa


class TextReadSettings(ReadSettings):
    skip_line_count: int = 0


class TextWriteSettings(WriteSettings):
    quote_all_text: bool = True


class DelimitedText(Format):
    name = "DelimitedText"
    extension = ".txt"
    holds = "text"
    harmless = ("maxRowSize",)
    read_settings: ClassVar[type[ReadSettings]] = TextReadSettings
    write_settings: ClassVar[type[WriteSettings]] = TextWriteSettings

    column_delimiter: str = ","
    row_delimiter: str = ""
    quote_char: str = '"'
    escape_char: str = "\\"
    first_row_as_header: bool = False
    null_value: str = ""
    encoding_name: str | None = None
    compression_codec: Codec = "none"
    compression_level: Level = "Optimal"

    def packing(self) -> Compression:
        return Compression(type=self.compression_codec, level=self.compression_level)

    def dialect(self) -> Dialect:
        return Dialect(
            column="" if self.column_delimiter == self.row_delimiter else self.column_delimiter,
            row=self.row_delimiter,
            quote=self.quote_char,
            escape=self.escape_char,
            header=self.first_row_as_header,
            nulls=self.nulls(),
            encoding=self.encoding_name,
        )

    def nulls(self) -> tuple[str, ...]:
        return (self.null_value,)

    def read(self, file: Reading) -> Rows:
        from .reading import read

        dialect = self.dialect()
        if not file.treat_empty_as_null:
            dialect = replace(dialect, nulls=tuple(filter(None, dialect.nulls)))
        return read(file, dialect, file.settings.skip_line_count)

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: TextWriteSettings,
    ) -> None:
        from .writing import write

        write(stream, schema, batches, self.dialect(), quote_all=settings.quote_all_text)
