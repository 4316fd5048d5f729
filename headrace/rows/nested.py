"""The plain values inside columns of structures, lists and maps."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc


def leaves(
    values: pa.Array, parents: tuple[pa.Array, ...] = ()
) -> Iterator[tuple[pa.Array, tuple[pa.Array, ...]]]:
    """Each array of plain values, and the lists that it lies in, innermost first."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        yield from leaves(values.dictionary_decode(), parents)
    elif isinstance(kind, pa.BaseExtensionType):
        yield from leaves(values.storage, parents)
    elif pa.types.is_struct(kind):
        for member in values.flatten():
            yield from leaves(member, parents)
    elif pa.types.is_map(kind):
        yield from leaves(
            values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))), parents
        )
    elif pa.types.is_nested(kind):
        yield from leaves(values.flatten(), (values, *parents))
    else:
        yield values, parents


def rows_where(values: pa.Array, test: Callable[[pa.Array], pa.Array | None]) -> list[int]:
    """The rows that hold, at any depth, a plain value for which `test` gives true."""
    rows: set[int] = set()
    for leaf, parents in leaves(values):
        if (found := test(leaf)) is not None and found.true_count:
            places = pc.indices_nonzero(found)
            for parent in parents:
                places = pc.list_parent_indices(parent).take(places)
            rows.update(places.to_pylist())
    return sorted(rows)
