"""ORC files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO, Literal

from ..base import SPARK_MARKERS, Format, Reading, Rows, WriteSettings

if TYPE_CHECKING:
    import pyarrow as pa

OrcCodec = Literal["none", "zlib", "snappy", "lzo", "zstd", "lz4"]


class Orc(Format):
    name = "Orc"
    extension = ".orc"
    holds = "types"
    ignored_prefixes = (*SPARK_MARKERS, "_orc_acid_version")
    harmless = ("enablePhysicalSchema",)

    # ADF's documentation has one name, and ADF Studio saves the other.
    compression_codec: OrcCodec = "snappy"
    orc_compression_codec: OrcCodec | None = None

    def read(self, file: Reading) -> Rows:
        from ..apart import read_apart
        from .reading import schema_and_batches

        found = read_apart(schema_and_batches, file.stream, file.path)
        file.cleanup.callback(found.close)
        return Rows(next(found), found)

    def refuse_unwritable(self, values: pa.Array) -> None:
        from .writing import refuse_early_fractions

        refuse_early_fractions(values)

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: WriteSettings,
    ) -> None:
        from .writing import write

        write(stream, schema, batches, self.orc_compression_codec or self.compression_codec)
