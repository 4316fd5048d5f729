"""The values at one place in each of many JSON documents, taken apart only as far as asked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, lru_cache, reduce
from itertools import chain, repeat
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw
from msgspec.structs import astuple

from headrace.errors import HeadraceError

from .json_rows import ENCODER, digits
from .json_texts import from_lines, to_lines, unspaced
from .misfits import try_cast
from .names import folded
from .texts import json_text, literal

type Path = tuple[str | int, ...]

TEXT_KEY = "_value_"
"""Holds the text of an XML element that has attributes or children too."""

_ABSENT = Raw(b"null")
_KINDS = {b"{": "object", b"[": "array", b'"': "text", b"t": "truth", b"f": "truth", b"n": "null"}
_OBJECTS = msgspec.json.Decoder(dict[str, Raw] | None)
_ARRAYS = msgspec.json.Decoder(list[Raw] | None)
_VALUES = msgspec.json.Decoder(float_hook=Decimal)
_SAMPLE_BYTES = 16 * 1024
_FLOAT_DIGITS = 15
_FEW_KEYS = 16


class Tree:
    def __init__(self, lines: bytes, path: Path = (), *, exact: bool = True) -> None:
        """`lines` holds a JSON value on each line. Unless `exact`, keys match despite case."""
        self._lines, self._path, self._exact = lines, path, exact
        self.is_absent = False
        """No object has the key that leads here."""
        self._children: dict[str | int, Tree] = {}

    def __len__(self) -> int:
        return len(self.json)

    @cached_property
    def json(self) -> pa.Array:
        return from_lines(self._lines)

    @cached_property
    def kinds(self) -> set[str]:
        """Of the values that aren't null."""
        marks = pc.unique(pc.binary_slice(self.json.view(pa.binary()), 0, 1)).to_pylist()
        return {_KINDS.get(mark, "number") for mark in marks} - {"null"}

    def at(self, path: Path) -> Tree:
        """Null where a document has nothing there."""
        return reduce(Tree._child, path, self)

    def found_at(self, path: Path) -> Tree:
        """As `at` with exact keys, but perhaps without the rows that have nothing there."""
        return reduce(Tree._found, path, self)

    def has(self, path: Path) -> bool:
        """Whether any row has the exact keys of this path."""
        parent = self.found_at(path[:-1])
        return path[-1] in parent._members[0] or _is_text_key(str(path[-1]))

    def rows(self, start: int, stop: int) -> Tree:
        return Tree(to_lines(self.json[start:stop]), self._path, exact=self._exact)

    def exactly(self) -> Tree:
        return Tree(self._lines, self._path)

    def names(self) -> list[str]:
        return list(self._members[0])

    def leaves(self) -> Iterator[Path]:
        """The path of each value that isn't an object, in the order first seen."""
        for key in self.names():
            child = self._found(key)
            inside = child.leaves() if child._opens() and child.names() else [()]
            yield from ((key, *path) for path in inside)

    def items(self) -> tuple[Tree, pa.Array]:
        """The arrays' elements, and the row that each is from. Another value counts as one."""
        groups = [group or () for group in self._arrays]
        rows = chain.from_iterable(map(repeat, range(len(groups)), map(len, groups), strict=True))
        return self._grown(chain.from_iterable(groups)), pa.array(list(rows), pa.int32())

    def as_json(self) -> pa.Array:
        return _with_nulls(self.json)

    def as_texts(self) -> pa.Array:
        """Numbers with all their digits, and arrays and objects as JSON."""
        values, kinds = self.as_json(), self.kinds
        if kinds == {"truth"}:
            return pc.if_else(pc.equal(values, literal("true")), literal("True"), literal("False"))
        if kinds == {"number"} and not self._holds(b"eE"):
            return values
        if kinds <= {"text"} and not self._holds(b"\\"):
            return pc.ascii_trim(values, '"')
        if kinds <= {"array", "object"} and not self._holds(b"\\"):
            return _with_nulls(unspaced(self.json))
        decoded = _VALUES.decode_lines(self._lines)
        if kinds != {"text"}:
            decoded = [_TEXT.get(type(value), json_text)(value) for value in decoded]
        return pa.array(decoded, pa.string())

    def likely_type(self) -> pa.DataType:
        """The narrowest that keeps every value exactly."""
        if self.kinds != {"number"}:
            return pa.bool_() if self.kinds == {"truth"} else pa.string()
        if self._holds(b".eE"):
            return pa.float64() if self._fits_floats() else pa.string()
        fits = not len(self._long(18)) or try_cast(self.as_json(), pa.int64()) is not None
        return pa.int64() if fits else pa.string()

    def fits(self, kind: pa.DataType) -> bool:
        if not self.kinds or kind == pa.string():
            return True
        if kind == pa.float64():
            return self.kinds == {"number"} and self._fits_floats()
        return bool(self.likely_type() == kind)

    def first_misfit(self, kind: pa.DataType) -> int:
        low, high = 0, len(self)
        while high - low > 1:
            middle = (low + high) // 2
            fits = self.rows(low, middle).fits(kind)
            low, high = (middle, high) if fits else (low, middle)
        return low

    def _fits_floats(self) -> bool:
        doubtful = self.as_json().drop_null() if self._holds(b"eE") else self._long(_FLOAT_DIGITS)
        return all(
            (rounded := repr(float(text))) == text or Decimal(rounded) == Decimal(text)
            for text in doubtful.to_pylist()
        )

    def _long(self, length: int) -> pa.Array:
        limit = pa.scalar(length, pa.int32())
        return self.json.filter(pc.greater(pc.binary_length(self.json), limit))

    def _holds(self, characters: bytes) -> bool:
        return any(character in self._lines for character in characters)

    def _opens(self) -> bool:
        if not self._holds(b"{") or "array" in self.kinds:
            return False
        return self.kinds == {"object"} or any(map(_is_text_key, self.names()))

    def _grown(self, values: Iterable[Raw], *steps: str | int) -> Tree:
        listed = values if isinstance(values, list) else list(values)
        return Tree(ENCODER.encode_lines(listed), (*self._path, *steps), exact=self._exact)

    def _child(self, step: str | int) -> Tree:
        if step not in self._children:
            found = self._element(step) if isinstance(step, int) else self._member(step)
            self._children[step] = found
        return self._children[step]

    def _found(self, step: str | int) -> Tree:
        return self._sparse_members.get(step) or self._child(step)

    @cached_property
    def _sparse_members(self) -> dict[str | int, Tree]:
        """Each key's values alone, if a value for each key in each row would cost far more."""
        if not _is_sparse(self._lines, len(self._members[0])):
            return {}
        found: dict[str, list[Raw]] = {}
        for members in filter(None, _OBJECTS.decode_lines(self._objects())):
            for key, value in members.items():
                found.setdefault(key, []).append(value)
        return {k: self._grown(values, k) for k, values in found.items() if not _is_text_key(k)}

    def _objects(self) -> bytes:
        """The lines, with null for each value that isn't an object."""
        return to_lines(pc.if_else(pc.starts_with(self.json, "{"), self.json, literal("null")))

    def _element(self, index: int) -> Tree:
        return self._grown(
            (a[index] if a and index < len(a) else _ABSENT for a in self._arrays), index
        )

    def _member(self, key: str) -> Tree:
        indexes, column = self._find(key), self._members[1]
        if not (indexes or self._exact) and "." in key:  # As flattening names a nested value.
            return self.at(tuple(key.split(".")))
        if "array" in self.kinds and self.items()[0]._find(key):
            place = ".".join(map(str, self._path))
            raise HeadraceError(
                f"'{place}' is an array in some documents, so '{key}' may have several values. "
                "Add an index such as [0] to the mapping's path, or set collectionReference."
            )
        values = column(indexes[0]) if indexes else [_ABSENT] * len(self)
        for index in indexes[1:]:
            values = [b if a is _ABSENT else a for a, b in zip(values, column(index), strict=True)]
        child = self._grown(values, key)
        child.is_absent = not indexes
        if _is_text_key(key) and self.kinds - {"object", "array"}:
            # An element with no attributes is only its text.
            plain = pc.match_substring_regex(self.json, r"^[^{\[]")
            lines = to_lines(pc.if_else(plain, self.json, child.json))
            return Tree(lines, child._path, exact=self._exact)
        return child

    def _find(self, key: str) -> list[int]:
        """The key itself, then its other spellings."""
        own = [self._members[0][key]] if key in self._members[0] else []
        return (
            own
            if self._exact
            else list(dict.fromkeys(own + self._spellings.get(folded_key(key), [])))
        )

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        spellings: dict[str, list[int]] = {}
        for key, index in self._members[0].items():
            spellings.setdefault(folded_key(key), []).append(index)
        return spellings

    @cached_property
    def _arrays(self) -> list[list[Raw] | None]:
        """XML can't tell one element from an array of one, so a lone value counts as such."""
        if self.kinds <= {"array"}:
            return _ARRAYS.decode_lines(self._lines)
        lone = pc.replace_substring_regex(self.json, r"^([^\[n].*)$", r"[\1]")
        return _ARRAYS.decode_lines(to_lines(lone))

    @cached_property
    def _members(self) -> tuple[dict[str, int], Callable[[int], Iterable[Raw]]]:
        """The objects' keys, and a function from a key's index to its values."""
        with suppress(msgspec.ValidationError):
            return _members(self._lines)
        return _members(self._objects())


def _members(lines: bytes) -> tuple[dict[str, int], Callable[[int], Iterable[Raw]]]:
    sampled = lines.find(b"\n", _SAMPLE_BYTES) + 1 or len(lines)
    keys = _keys(_OBJECTS.decode_lines(lines[:sampled]))
    # Twice as fast as dictionaries, but only if the first objects have shown every key.
    if not _is_sparse(lines, len(keys)):
        with suppress(ValueError):
            decoder, blank = _decoder(keys)
            rows = decoder.decode_lines(lines)
            rows = rows if all(rows) else [row or blank for row in rows]
            cells = list(chain.from_iterable(map(astuple, rows)))
            return _indexed(keys), lambda index: cells[index :: len(keys)]
    objects = [found or {} for found in _OBJECTS.decode_lines(lines)]
    keys = _keys(objects)
    return _indexed(keys), lambda index: map(
        dict.get, objects, repeat(keys[index]), repeat(_ABSENT)
    )


def _is_sparse(lines: bytes, keys: int) -> bool:
    """Whether the rows times the keys outnumber the bytes."""
    return keys > _FEW_KEYS and lines.count(b"\n") * keys > len(lines)


def _keys(objects: Sequence[dict[str, Raw] | None]) -> tuple[str, ...]:
    layouts = dict.fromkeys(map(tuple, filter(None, objects)))
    return tuple(dict.fromkeys(chain.from_iterable(layouts)))


@lru_cache(maxsize=64)
def _decoder(keys: tuple[str, ...]) -> tuple[msgspec.json.Decoder[Any], msgspec.Struct]:
    names = {f"key{index}": key for index, key in enumerate(keys)}
    fields = [(name, Raw, _ABSENT) for name in names]
    row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row | None), row()


def _with_nulls(texts: pa.Array) -> pa.Array:
    is_null = pc.equal(texts, literal("null"))
    return pc.if_else(is_null, literal(None), texts) if is_null.true_count else texts


def _indexed(keys: tuple[str, ...]) -> dict[str, int]:
    return {key: index for index, key in enumerate(keys)}


@lru_cache(maxsize=4096)
def folded_key(key: str) -> str:
    """One spelling for any case or padding, for `p:@id` and `@p:id`, and for `p:_value_`."""
    prefix, colon, name = (key := folded(key)).partition(":")
    if name == TEXT_KEY:
        return name
    return f"@{prefix}:{name[1:]}" if colon and name.startswith("@") else key


def _is_text_key(key: str) -> bool:
    return folded_key(key) == TEXT_KEY


_TEXT: dict[type, Callable[[Any], str | None]] = {int: str, bool: str, Decimal: digits}
