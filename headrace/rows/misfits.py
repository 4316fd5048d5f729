"""How a conversion is told what to do, and how it reports the values that don't fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .texts import literal

SETTINGS = "the translator's typeConversionSettings"
_PIECE = 512


@dataclass(slots=True)
class Style:
    """How one column's values are spelled."""

    culture: str | None = None
    format: str | None = None
    """A .NET date format."""
    span: bool = False
    """`format` is one of .NET's for a TimeSpan instead."""
    truncate: bool | None = None
    """ADF's allowDataTruncation. Unset, only the last digits of a second or a float may go."""
    boolean_as_number: bool = False
    iso: bool = False
    """A date and time is written as in JSON: `2024-01-31T09:30:00.25`."""
    day_first: bool | None = None
    """What the column's dates have shown so far, where neither culture nor format says."""
    doubts_points: bool = False
    """Nothing has shown yet that the point in a number such as 1.000 is a decimal one."""
    semicolons: bool = False
    """The file has them between its columns, as is usual where a point marks thousands."""


class Misfits(Exception):
    def __init__(self, reasons: dict[int, str]) -> None:
        self.reasons = reasons
        """By row, each to follow the value: "isn't a number"."""


class Ambiguous(Misfits):
    """A column that can't be read without a setting. Skipping its rows would only hide that."""

    def __init__(self, rows: pa.Array, reason: str) -> None:
        self.row, self.reason = int(pc.indices_nonzero(rows)[0].as_py()), reason
        super().__init__({self.row: reason})


def refuse(rows: pa.Array, reason: str) -> None:
    if rows.true_count:
        raise Misfits(dict.fromkeys(pc.indices_nonzero(rows).to_pylist(), reason))


def one_by_one(values: pa.Array, convert: Callable[[Any], object], kind: pa.DataType) -> pa.Array:
    """The slow way, for what Arrow won't take. `convert` raises ValueError with its reason."""
    encoded = values.dictionary_encode()
    converted: list[object] = []
    reasons: dict[int, str] = {}
    for index, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            converted.append(convert(value))
        except ValueError as reason:
            converted.append(None)
            reasons[index] = str(reason)
    if reasons:
        indexes = enumerate(encoded.indices.to_pylist())
        raise Misfits({row: reasons[index] for row, index in indexes if index in reasons})
    return pa.array(converted, kind).take(encoded.indices)


def piece_by_piece(
    values: pa.Array,
    quickly: Callable[[pa.Array], pa.Array | None],
    slowly: Callable[[pa.Array], pa.Array],
) -> pa.Array:
    """So that a few odd values don't send a whole batch the slow way."""
    if (whole := quickly(values)) is not None:
        return whole
    if all(quickly(values.slice(start, 1)) is None for start in (0, len(values) // 2)):
        return slowly(values)
    pieces = []
    reasons: dict[int, str] = {}
    for start in range(0, len(values), _PIECE):
        piece = values.slice(start, _PIECE)
        try:
            pieces.append(slowly(piece) if (done := quickly(piece)) is None else done)
        except Misfits as misfits:
            reasons |= {start + row: reason for row, reason in misfits.reasons.items()}
    if reasons:
        raise Misfits(reasons)
    return pa.concat_arrays(pieces)


def try_cast(values: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        # Arrow is slow to fail, as it words an error for each value.
        if len(values) > _PIECE:
            values.slice(0, 8).cast(kind)
        return values.cast(kind)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def tidy(text: pa.Array) -> pa.Array:
    """Without padding, and null where nothing is left."""
    trimmed = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(trimmed, literal("")), literal(None), trimmed)


def longest(values: pa.Array) -> int:
    """In bytes."""
    return int(pc.max(pc.binary_length(values)).as_py() or 0)
