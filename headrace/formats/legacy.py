"""The `format` object of the older dataset types."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, BinaryIO

from .avro import Avro
from .base import Format, Reading, Rows
from .delimited import DelimitedText, TextReadSettings
from .json import FilePattern, JsonFormat, JsonWriteSettings
from .orc import Orc
from .parquet import Parquet

if TYPE_CHECKING:
    from collections.abc import Iterable

    import pyarrow as pa


class TextFormat(DelimitedText):
    quote_char: str = ""
    escape_char: str = ""
    null_value: str = "\\N"
    treat_empty_as_null: bool = True
    skip_line_count: int = 0

    def nulls(self) -> tuple[str, ...]:
        return (self.null_value, "") if self.treat_empty_as_null else (self.null_value,)

    def read(self, file: Reading) -> Rows:
        lines = self.skip_line_count or file.settings.skip_line_count
        return super().read(replace(file, settings=TextReadSettings(skip_line_count=lines)))


class LegacyJson(JsonFormat):
    file_pattern: FilePattern = "setOfObjects"
    json_node_reference: str = ""
    json_path_definition: dict[str, str] = field(default_factory=dict)

    def read(self, file: Reading) -> Rows:
        node, definition = self.json_node_reference.strip(), self.json_path_definition
        if not (node or definition):
            return super().read(file)
        from .json.selecting import read_selected

        return read_selected(file, self.encoding_name, node, definition)

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: Any,
    ) -> None:
        super().write(stream, schema, batches, JsonWriteSettings(file_pattern=self.file_pattern))


LEGACY_FORMATS: dict[str, type[Format]] = {
    "TextFormat": TextFormat,
    "JsonFormat": LegacyJson,
    "ParquetFormat": Parquet,
    "AvroFormat": Avro,
    "OrcFormat": Orc,
}
