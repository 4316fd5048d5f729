"""JSON and XML documents as columns. Their values come out as text, to be cast like any other."""

from collections.abc import Iterable

import msgspec
import pyarrow as pa

from headrace.errors import HeadraceError
from headrace.rows.names import check_column_count
from headrace.values import Json, JsonObject

from .. import types
from ..sql.fragments import identifier, let
from ..sql.json_text import JsonReader, prepared
from ..types import STRING, Type
from .engine import Engine

OBJECT_OR_TEXT = ["#object", "#text"]
"""The fields that stand for a structure or map: its value, and any text that was in its place."""
GATHERED_BYTES = 256 * 1024
_INTEGERS = ("BIGINT", "UBIGINT", "HUGEINT")
_SCALARS = {"BOOLEAN": types.BOOLEAN, "DOUBLE": types.DOUBLE} | dict.fromkeys(_INTEGERS, types.LONG)


class Documents:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._seen: JsonObject = {}
        """Every key so far, with DuckDB's name for its type."""
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0

    def see(self, documents: pa.Array) -> None:
        self._waiting.append(documents)
        self._waiting_bytes += documents.nbytes
        if self._waiting_bytes >= GATHERED_BYTES:
            self._catch_up()

    def names(self) -> list[str]:
        self._catch_up()
        return list(filter(None, self._seen))

    def fields(self, keys: Iterable[str]) -> tuple[tuple[str, Type], ...]:
        """Those keys, each with the type of all its values."""
        found = _type({key: self._seen[key] for key in keys})
        advice = (
            "Each key, at any depth, makes one. Turn off allowSchemaDrift, or declare as a map or "
            "as string each object whose keys vary."
        )
        check_column_count(_count_leaves(found), "The source", advice)
        return found.fields

    def _catch_up(self) -> None:
        if self._waiting:
            documents = pa.record_batch({"document": pa.concat_arrays(self._waiting).storage})
            shapes = f"DISTINCT json_structure({prepared('document')})"
            for shape in self._engine.over(documents, shapes)[0]:
                self._seen = _merged(self._seen, msgspec.json.decode(shape.as_py()))
        self._waiting, self._waiting_bytes = [], 0

    def unfold(self, documents: pa.Array, type: Type) -> pa.Array:
        return unfolded(self._engine, documents.storage, type, self._seen)


def unfolded(engine: Engine, json: pa.Array, type: Type, seen: Json = None) -> pa.Array:
    """JSON texts in the shape of `type`."""
    value, text = map(identifier, OBJECT_OR_TEXT)
    reader = JsonReader(
        lambda found, other, *_: f"struct_pack({value} := {found}, {text} := {other})"
    )
    select = let(lambda name: reader.value(name, type, seen), prepared("document", type))
    return engine.over(pa.record_batch({"document": json}), select)[0]


def _merged(one: Json, other: Json) -> Json:
    if one == other or other == "NULL":
        return one
    if one == "NULL":
        return other
    if isinstance(one, dict) and isinstance(other, dict):
        one |= {key: _merged(one.get(key, "NULL"), value) for key, value in other.items()}
        return one
    if isinstance(one, list) or isinstance(other, list):
        # XML gives an element that isn't repeated as itself.
        items = (each[0] if isinstance(each, list) else each for each in (one, other))
        return [_merged(*("VARCHAR" if item == "JSON" else item for item in items))]
    if all(each in (*_INTEGERS, "DOUBLE") for each in (one, other)):
        return "DOUBLE" if "DOUBLE" in (one, other) else "BIGINT"
    if "JSON" in (one, other):  # DuckDB's name for an object with no keys.
        return next((each for each in (one, other) if isinstance(each, dict)), "VARCHAR")
    return "VARCHAR"


def _count_leaves(type: Type) -> int:
    return sum(map(_count_leaves, type.parts)) if type.parts else 1


def _type(seen: Json) -> Type:
    if isinstance(seen, list):
        return types.array(_type(seen[0]))
    if not isinstance(seen, dict):
        return _SCALARS.get(seen, STRING)
    spellings: dict[str, str] = {}
    for key in seen:
        if (first := spellings.setdefault(key.casefold(), key)) != key:
            raise HeadraceError(
                f"The documents have both '{first}' and '{key}', and a data flow's names ignore "
                "letter case. Spell them alike."
            )
    return types.struct((key, _type(value)) for key, value in seen.items() if key)
