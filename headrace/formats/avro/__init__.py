"""Avro object container files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Literal

from headrace.extras import require

from ..base import SPARK_MARKERS, Format, Reading, Rows, WriteSettings

if TYPE_CHECKING:
    import pyarrow as pa


class AvroWriteSettings(WriteSettings):
    record_name: str = ""
    record_namespace: str = ""


class Avro(Format):
    name = "Avro"
    extension = ".avro"
    holds = "types"
    write_settings: ClassVar[type[WriteSettings]] = AvroWriteSettings
    ignored_prefixes = SPARK_MARKERS

    avro_compression_codec: Literal["none", "deflate", "snappy", "bzip2", "xz", "zstandard"] = (
        "none"
    )
    avro_compression_level: int | None = None

    def read(self, file: Reading) -> Rows:
        require("avro", "fastavro", "polars")
        from .reading import read

        return read(file)

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: AvroWriteSettings,
    ) -> None:
        require("avro", "fastavro", "polars")
        from .writing import write

        write(stream, schema, batches, self, settings)
