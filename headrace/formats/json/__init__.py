"""JSON: one object, an array of objects, JSON Lines, or objects end to end."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Literal

from ..base import Compressible, Reading, Rows, WriteSettings

if TYPE_CHECKING:
    import pyarrow as pa

FilePattern = Literal["setOfObjects", "arrayOfObjects"]


class JsonWriteSettings(WriteSettings):
    harmless = ("quoteAllText",)

    file_pattern: FilePattern = "setOfObjects"


class JsonFormat(Compressible):
    name = "Json"
    extension = ".json"
    holds = "json"
    write_settings: ClassVar[type[WriteSettings]] = JsonWriteSettings

    encoding_name: str | None = None

    def read(self, file: Reading) -> Rows:
        from .reading import read

        return read(file, self.encoding_name)

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: JsonWriteSettings,
    ) -> None:
        from .writing import write

        as_array = settings.file_pattern == "arrayOfObjects"
        write(stream, batches, self.encoding_name, as_array=as_array)
