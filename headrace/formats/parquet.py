"""Parquet files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Literal

from .base import SPARK_MARKERS, Format, FormatError, Reading, Rows, WriteSettings

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_BYTES = 4 * 1024 * 1024
_ROW_GROUP_BYTES = 32 * 1024 * 1024
_ROW_GROUP_ROWS = 128 * 1024
"""Nothing overlaps the wait for the first group or the writing of the last."""


class ParquetWriteSettings(WriteSettings):
    harmless = ("enableVertiParquet",)


class Parquet(Format):
    name = "Parquet"
    extension = ".parquet"
    holds = "types"
    write_settings: ClassVar[type[WriteSettings]] = ParquetWriteSettings
    ignored_prefixes = SPARK_MARKERS

    compression_codec: Literal["none", "snappy", "gzip", "zstd", "lz4", "brotli"] = "snappy"

    def read(self, file: Reading) -> Rows:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with _explained(file.path):
            parquet = pq.ParquetFile(
                file.stream,
                # As nanoseconds, the timestamps that ADF and Spark write would wrap past 2262.
                coerce_int96_timestamp_unit="us",
                buffer_size=256 * 1024,
                pre_buffer=False,
                page_checksum_verification=True,
            )

        schema, names = parquet.schema_arrow, None
        # Arrow takes a dot in a name for a path, and counts no rows where it reads no column.
        if file.uses_column and not any("." in name for name in schema.names):
            names = list(filter(file.uses_column, schema.names)) or schema.names[:1]
            schema = pa.schema(column for column in schema if column.name in names)

        def batches() -> Iterator[pa.RecordBatch]:
            for index in range(parquet.num_row_groups):
                group = parquet.metadata.row_group(index)
                row_bytes = group.total_byte_size // max(group.num_rows, 1) + 4 * group.num_columns
                rows = min(max(_BATCH_BYTES // max(row_bytes, 1), 16), 32_768)
                with _explained(file.path):
                    yield from parquet.iter_batches(rows, [index], names, use_threads=False)

        return Rows(schema, batches())

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: WriteSettings,
    ) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        groups = _row_groups(batches)
        group = next(groups, [])
        with pq.ParquetWriter(
            stream,
            schema,
            compression=self.compression_codec,
            # Gives up early on a column of mostly distinct values, which halves the time taken.
            dictionary_pagesize_limit=64 * 1024,
            # They take four copies of a value, and one this long is left out of them anyway.
            write_statistics=all(
                batch.nbytes <= _BATCH_BYTES * (len(batch) + 1) for batch in group
            ),
        ) as writer:
            while group:
                writer.write_table(pa.Table.from_batches(group, schema))
                group.clear()
                group = next(groups, [])


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group, size, rows = [], 0, 0
    for batch in batches:
        group.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if size >= _ROW_GROUP_BYTES or rows >= _ROW_GROUP_ROWS:
            yield group
            group, size, rows = [], 0, 0
    if group:
        yield group


@contextmanager
def _explained(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise FormatError(f"{path} can't be read as Parquet: {error}") from None
