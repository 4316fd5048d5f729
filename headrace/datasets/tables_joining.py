"""Makes one result of a source's slices, each of which types a `numeric` by its own first rows."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from headrace.connectors.sql.types import WIDER_NUMBERS, as_type, fits
from headrace.errors import HeadraceError


def up_to_rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The first batch that has rows, and the empty ones before it."""
    for batch in batches:
        yield batch
        if len(batch):
            return


def joined(heads: list[pa.RecordBatch], rest: Iterator[pa.RecordBatch]) -> pa.RecordBatchReader:
    """All readers' `heads` decide the types, so it doesn't matter which answered first."""
    samples = list(filter(len, heads)) or heads[:1]
    schema = pa.schema(_common(samples, index) for index in range(samples[0].num_columns))

    def alike(batch: pa.RecordBatch) -> pa.RecordBatch:
        try:
            return pa.record_batch(
                list(map(as_type, batch.columns, schema.types, strict=True)), schema=schema
            )
        except ValueError as error:
            raise HeadraceError(
                f"A partition's values don't fit the types of an earlier one's ({error}). "
                "Cast each numeric column to a fixed precision in a query."
            ) from None

    return pa.RecordBatchReader.from_batches(schema, map(alike, filter(len, chain(heads, rest))))


def _common(samples: list[pa.RecordBatch], index: int) -> pa.Field:
    """One slice's own column if it holds every sample, or else a wider number."""
    own = sorted((batch.schema.field(index) for batch in samples), key=str)
    options = [*own, *map(own[0].with_type, WIDER_NUMBERS)]
    return next(c for c in options if all(fits(batch[index], c.type) for batch in samples))
