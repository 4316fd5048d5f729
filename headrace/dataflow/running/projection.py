"""Which columns a source has, and how each part's rows become them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa

from headrace.datasets.base import Part
from headrace.errors import HeadraceError, suggest
from headrace.rows.json_rows import DOCUMENT, has_documents
from headrace.rows.names import Names, folded

from ..types import NULL, STRING, common_type
from .casting import Column, cast, in_own_type, misfits, type_of
from .documents import GATHERED_BYTES, Documents
from .engine import Engine
from .inference import Inference
from .readers import Reader

Typed = tuple[int, list[pa.Array]]
"""A batch's length, and its columns."""

_GATHERED_BATCHES = 256


class Projection:
    def __init__(self, declared: Sequence[Column], reader: Reader, engine: Engine) -> None:
        options, self._reader = reader.options, reader
        self._declared, self._options, self._engine = declared, options, engine
        self._declared_names = Names(column.name for column in declared)
        self.drifts = options.allow_schema_drift or not declared
        self._found: dict[str, Column] = {}
        self._added: dict[str, Column] = {}
        self._documents = Documents(engine)
        self._inference = Inference(engine, options) if options.infer_drifted_column_types else None
        self.nulled: Counter[str] = Counter()
        """By column, how many values didn't fit its type."""
        self.missing: dict[str, None] = {}
        """The declared columns that some part lacks."""

    def needs_rows(self, part: Part) -> bool:
        """Whether only all of its rows can tell its columns."""
        infers = self._inference and part.origin and STRING in map(type_of, part.rows.schema)
        return self.drifts and bool(infers or has_documents(part.rows.schema))

    def see_part(self, part: Part) -> None:
        self._added |= {
            name.casefold(): Column(name, STRING) for name in self._reader.constants(part)
        }
        if has_documents(schema := part.rows.schema):
            return
        self._check_part(part)
        names = self._names(schema)
        own = set(map(str.casefold, names))
        # An earlier file may have the same column with other spaces around its name.
        others = {folded(key): column for key, column in self._found.items() if key not in own}
        for name, field in zip(names, schema, strict=True):
            type = type_of(field)
            known = self._found.get(name.casefold()) or others.pop(folded(name), None)
            if known:
                name, type = known.name, common_type(known.type, type) or STRING
            self._found[name.casefold()] = Column(name, type)

    def see_rows(self, batch: pa.RecordBatch) -> None:
        if has_documents(batch.schema):
            self._documents.see(batch[0])
        elif self._inference:
            for name, values in zip(self._names(batch.schema), batch.columns, strict=True):
                if values.type == pa.string() and not self._is_declared(name):
                    self._inference.see(name, values)

    def columns(self) -> list[Column]:
        """Once the parts have been seen: the declared columns, then those that drifted."""
        found = list(self._found.values())
        if self._inference:
            found = [self._inference.typed(c) if c.type == STRING else c for c in found]
        found = [*found, *self._documents.columns()] if self.drifts else []
        columns = {column.name.casefold(): column for column in self._declared}
        for column in [*found, *self._added.values()]:
            if not self._is_declared(column.name):
                columns.setdefault(column.name.casefold(), column)
        return [Column(c.name, STRING) if c.type == NULL else c for c in columns.values()]

    def rows(self, parts: Iterable[Part], columns: Sequence[Column]) -> Iterator[Typed]:
        found = (batch for part in parts for batch in self._found_in(part, columns))
        for batch in _gathered(found):
            given = dict(zip(batch.schema.names, batch.columns, strict=True))
            arrays = [given["rows"]] * len(columns)
            if given["rows"].type == DOCUMENT.type:
                arrays = self._documents.unfold(given["rows"], columns)
            arrays = [given.get(str(index), values) for index, values in enumerate(arrays)]
            typed = cast(self._engine, arrays, columns)
            for column, before, after in zip(columns, arrays, typed, strict=True):
                if count := misfits(before, after):
                    self.nulled[column.name] += count
            yield len(batch), typed

    def _found_in(self, part: Part, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        """Those of `columns` that it has, named by index, and `rows`: its documents, or nulls."""
        if not self._reader.skips_columns:
            self._check_part(part)
        schema, constants = part.rows.schema, self._reader.constants(part)
        documents, owner = has_documents(schema), _owner(part)
        names = Names([] if documents else self._names(schema))
        given, texts = Names(constants), [pa.scalar(t, pa.string()) for t in constants.values()]
        places = [(names.find(c.name, owner), given.find(c.name, owner)) for c in columns]
        for batch in part.rows:
            found = {"rows": batch[0] if documents else pa.nulls(len(batch))}
            for index, (own, constant) in enumerate(places):
                if own is not None:
                    found[str(index)] = in_own_type(batch[own], schema.field(own))
                elif constant is not None:
                    found[str(index)] = pa.repeat(texts[constant], len(batch))
            yield pa.record_batch(found)

    def check_documents(self) -> None:
        if (found := self._documents.columns()) and self._declared:
            names = Names(column.name for column in found)
            self._check(names, None, self._added, "the documents")

    def _check_part(self, part: Part) -> None:
        if not has_documents(schema := part.rows.schema):
            names = Names(self._names(schema))
            self._check(names, schema, self._reader.constants(part), _owner(part))

    def _check(
        self, names: Names, schema: pa.Schema | None, constants: Collection[str], owner: str
    ) -> None:
        added = Names(constants)
        expected = [column for column in self._declared if added.find(column.name, owner) is None]
        places = {column: names.find(column.name, owner) for column in expected}
        missing = [column.name for column, place in places.items() if place is None]
        strict = self._options.validate_schema
        if missing and (strict or len(missing) == len(expected)):
            raise HeadraceError(
                f"The projection has the column '{missing[0]}', which {owner} lacks."
                + (suggest(missing[0], names.names) or " Check the source's settings."),
                code="SchemaMismatch",
            )
        self.missing |= dict.fromkeys(missing)
        if not strict:
            return
        for name in () if self.drifts else names.names:
            if not self._is_declared(name):
                message = f"There is a column '{name}' in {owner}, which the projection lacks."
                raise HeadraceError(message, code="SchemaMismatch")
        if schema is None:
            return
        for column, place in places.items():
            type = type_of(schema.field(place))
            if type != STRING and common_type(type, column.type) in (None, STRING):
                raise HeadraceError(
                    f"The column '{column.name}' is {type} in {owner}, "
                    f"but {column.type} in the projection.",
                    code="SchemaMismatch",
                )

    def _is_declared(self, name: str) -> bool:
        return self._declared_names.find(name, "the projection") is not None

    def _names(self, schema: pa.Schema) -> list[str]:
        """As ADF names the columns that have no name, or no name of their own."""
        names = schema.names
        if names == [f"Prop_{index}" for index in range(len(names))]:
            names = [f"Column_{index + 1}" for index in range(len(names))]
            if not any(map(self._is_declared, names)):
                declared = [c.name for c in self._declared if c.name.casefold() not in self._added]
                names[: len(declared)] = declared[: len(names)]
        names = [
            f"_c{index}" if name == f"Prop_{index}" and not self._is_declared(name) else name
            for index, name in enumerate(names)
        ]
        counts = Counter(map(str.casefold, names))
        return [f"{n}{index}" if counts[n.casefold()] > 1 else n for index, n in enumerate(names)]


def _owner(part: Part) -> str:
    return part.origin.path if part.origin else part.name


def _gathered(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small files' rows together, as a cast in SQL takes milliseconds however few they are."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if held and batch.schema != held[0].schema:
            yield pa.concat_batches(held)
            held, size = [], 0
        held.append(batch)
        if (size := size + batch.nbytes) >= GATHERED_BYTES or len(held) >= _GATHERED_BATCHES:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
