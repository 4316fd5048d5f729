"""Parquet files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Literal

from .base import SPARK_MARKERS, SPARK_VERSION, Format, FormatError, Reading, Rows, WriteSettings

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

        from headrace.rows.names import check_column_count

        from .nanoseconds import exact_rows
        from .validity import checked

        def opened(unit: str, metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
            with _explained(file.path):
                return pq.ParquetFile(
                    file.stream,
                    metadata=metadata,
                    coerce_int96_timestamp_unit=unit,
                    buffer_size=256 * 1024,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )

        parquet = opened("us")
        schema, metadata = parquet.schema_arrow, parquet.metadata
        check_column_count(len(schema), file.path)
        # Arrow takes a dot in a name for a path, and counts no rows where it reads no column.
        selects = not any("." in name for name in schema.names)
        used = None
        if file.uses_column and selects:
            used = list(filter(file.uses_column, schema.names)) or schema.names[:1]
            schema = pa.schema(column for column in schema if column.name in used)

        def batches(unit: str, names: list[str] | None) -> Iterator[pa.RecordBatch]:
            source = parquet if unit == "us" else opened(unit, metadata)
            for index in range(metadata.num_row_groups):
                group = metadata.row_group(index)
                row_bytes = group.total_byte_size // max(group.num_rows, 1) + 4 * group.num_columns
                rows = min(max(_BATCH_BYTES // max(row_bytes, 1), 16), 32_768)
                columns = names if selects else None
                with _explained(file.path):
                    yield from source.iter_batches(rows, [index], columns, use_threads=False)

        rows = Rows(schema, checked(batches("us", used), file.path))
        has_int96 = any(column.physical_type == "INT96" for column in parquet.schema)
        if not has_int96 or SPARK_VERSION in (metadata.metadata or {}):
            return rows
        pairs = zip(opened("ns", metadata).schema_arrow, parquet.schema_arrow, strict=True)
        timed = [ns for ns, us in pairs if ns.type != us.type and ns.name in schema.names]
        return exact_rows(rows, pa.schema(timed), batches, file.path) if timed else rows

    def write(
        self,
        stream: BinaryIO,
        schema: pa.Schema,
        batches: Iterable[pa.RecordBatch],
        settings: WriteSettings,
    ) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from headrace.rows.columns import traits

        zoned = any(pa.types.is_timestamp(kind) and kind.tz for kind in schema.types)
        groups = _row_groups(batches)
        group = next(groups, [])
        with pq.ParquetWriter(
            stream,
            schema,
            compression=self.compression_codec,
            use_deprecated_int96_timestamps=not zoned and any(traits(c).int96 for c in schema),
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
