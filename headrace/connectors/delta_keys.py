"""Of the rows to merge that share their keys, the last counts, as in a SQL upsert."""

from collections.abc import Generator, Iterator, Sequence
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

_PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def last_of_each_key(
    batches: Iterator[pa.RecordBatch], schema: pa.Schema, keys: Sequence[str], action: str | None
) -> Generator[pa.RecordBatch]:
    """A null key matches nothing, and a row marked `insert` is always kept.

    The rows wait on disk, and only their keys in memory.
    """
    compared = list(dict.fromkeys([*keys, *filter(None, [action])]))
    with TemporaryFile() as waiting:
        seen = []
        with pa.ipc.new_stream(waiting, schema, options=_PACKED) as writer:
            for batch in batches:
                writer.write_batch(batch)
                seen.append(batch.select(compared))
        if not any(map(len, seen)):
            return
        kept = _kept(pa.Table.from_batches(seen), action)
        seen.clear()
        waiting.seek(0)
        for batch in pa.ipc.open_stream(waiting):
            yield batch.filter(kept[: len(batch)])
            kept = kept[len(batch) :]


def _kept(keys: pa.Table, action: str | None) -> pa.Array:
    """Sorting is stable, so a row is its key's last unless the next in order equals it."""
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    repeated = pa.repeat(True, len(keys) - 1)
    for name in keys.column_names:
        values = keys[name].take(order)
        repeated = pc.and_(repeated, pc.equal(values[:-1], values[1:]))
        if name == action:
            repeated = pc.and_(repeated, pc.not_equal(values[1:], "insert"))
    last = pa.chunked_array([*pc.invert(repeated.fill_null(False)).chunks, [True]], pa.bool_())
    return pc.scatter(last.combine_chunks(), order.cast(pa.int64()))
