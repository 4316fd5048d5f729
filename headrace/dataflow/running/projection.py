"""Which columns a source has, and how each part's rows become them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import starmap

import pyarrow as pa

from headrace.datasets.base import Part
from headrace.errors import HeadraceError, suggest
from headrace.rows.json_rows import DOCUMENT, has_documents
from headrace.rows.names import Names, folded

from .. import types
from ..sql.arrow import to_arrow
from ..sql.checks import BadValue
from ..types import NULL, STRING, Type, common_type
from .casting import Caster, Column, UnfitValue, type_of
from .documents import GATHERED_BYTES, Documents
from .engine import Engine
from .inference import Inference
from .readers import Reader

Typed = tuple[int, list[pa.Array]]
"""A batch's length, and its columns."""

_GATHERED_BATCHES = 256
_MOST_CELLS = 8_000_000


class Projection:
    def __init__(self, declared: Sequence[Column], reader: Reader, engine: Engine) -> None:
        options, self._reader = reader.options, reader
        self._declared, self._options = declared, options
        self._declared_names = Names(column.name for column in declared)
        self.drifts = options.allow_schema_drift or not declared
        self._found: dict[str, Column] = {}
        self._added: dict[str, Column] = {}
        self._documents = Documents(engine)
        self._inference = Inference(engine, options) if options.infer_drifted_column_types else None
        self.caster = Caster(
            engine, semicolons=reader.has_semicolons, database=bool(reader.database)
        )
        self._starts: list[int] = []
        """The number of each part's first row, counted through all the parts."""
        self._owners: list[str] = []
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
                name, type = known.name, _for_both(known.type, type)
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
        drifted = (key for key in self._documents.names() if not self._is_declared(key))
        keys = starmap(Column, self._documents.fields(drifted if self.drifts else ()))
        found = [*found, *keys] if self.drifts else []
        columns = {column.name.casefold(): column for column in self._declared}
        for column in [*found, *self._added.values()]:
            if not self._is_declared(column.name):
                columns.setdefault(column.name.casefold(), column)
        return [Column(c.name, STRING) if c.type == NULL else c for c in columns.values()]

    def rows(self, parts: Iterable[Part], columns: Sequence[Column]) -> Iterator[Typed]:
        first = 0
        # A document with few of the keys still takes room for them all.
        most = max(_MOST_CELLS // sum((column.type.size for column in columns), 1), 1)
        gathered = _gathered(self._found_in_all(parts, columns))
        for batch in (each[n : n + most] for each in gathered for n in range(0, len(each), most)):
            given = dict(zip(batch.schema.names, batch.columns, strict=True))
            fields = {field.name: field for field in batch.schema}
            if columns and batch[0].type == DOCUMENT.type:
                given = self._unfolded(batch[0], columns, first) | given
            typed = []
            for index, column in enumerate(columns):
                values = given.get(str(index), batch[0])
                field = fields.get(str(index), pa.field("", values.type))
                typed.append(self._typed(values, field, column, first))
            yield len(batch), typed
            first += len(batch)

    def locate(self, row: int) -> str:
        """In words, the place of a row, by its number among all that have been read."""
        part = bisect_right(self._starts, row) - 1
        return f"{self._owners[part]}, row {row - self._starts[part] + 1}"

    def _unfolded(
        self, documents: pa.Array, columns: Sequence[Column], first: int
    ) -> dict[str, pa.Array]:
        whole = types.struct((column.name, column.type) for column in columns)
        objects, others = self._documents.unfold(documents, whole).flatten()
        if others.null_count < len(others):
            row = first + others.is_valid().index(True).as_py()
            raise BadValue(
                f"{self.locate(row)}: the document isn't an object, so it has no columns."
            )
        return {str(n): each for n, each in enumerate(objects.flatten())}

    def _typed(self, values: pa.Array, field: pa.Field, column: Column, first: int) -> pa.Array:
        """`first` is the number of the values' first row."""
        start, end, pieces = first, first + len(values), []
        try:
            spans_files = bisect_right(self._starts, start) < bisect_right(self._starts, end - 1)
            if (
                spans_files
                and (whole := self.caster.across_files(values, field, column)) is not None
            ):
                return whole
            while start < end:
                part = bisect_right(self._starts, start)
                stop = min([end, *self._starts[part : part + 1]])
                self.caster.go_to_file(part)
                pieces.append(self.caster.cast(values[start - first : stop - first], field, column))
                start = stop
        except UnfitValue as unfit:
            raise BadValue(
                f"{self.locate(start + unfit.row)}, {unfit.text}. {unfit.advice}, in the source's "
                "projection. Or declare it as string, and convert it in a derived column."
            ) from None
        return (
            pieces[0]
            if len(pieces) == 1
            else pa.chunked_array(pieces, to_arrow(column.type)).combine_chunks()
        )

    def _found_in_all(
        self, parts: Iterable[Part], columns: Sequence[Column]
    ) -> Iterator[pa.RecordBatch]:
        count = 0
        for part in parts:
            self._starts.append(count)
            self._owners.append(part.full_name)
            for batch in self._found_in(part, columns):
                count += len(batch)
                yield batch

    def _found_in(self, part: Part, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        """Those of `columns` that it has, named by index, and `rows`: its documents, or nulls."""
        if not self._reader.skips_columns:
            self._check_part(part)
        schema, constants = part.rows.schema, self._reader.constants(part)
        documents, owner = has_documents(schema), part.full_name
        names = Names([] if documents else self._names(schema))
        given, texts = Names(constants), [pa.scalar(t, pa.string()) for t in constants.values()]
        places = [(names.find(c.name, owner), given.find(c.name, owner)) for c in columns]
        for batch in part.rows:
            arrays = [batch[0] if documents else pa.nulls(len(batch))]
            fields = [pa.field("rows", arrays[0].type)]
            for index, (own, constant) in enumerate(places):
                if own is not None:
                    arrays.append(batch[own])
                    fields.append(schema.field(own).with_name(str(index)))
                elif constant is not None:
                    arrays.append(pa.repeat(texts[constant], len(batch)))
                    fields.append(pa.field(str(index), pa.string()))
            yield pa.record_batch(arrays, schema=pa.schema(fields))

    def check_documents(self) -> None:
        if (found := self._documents.names()) and self._declared:
            self._check(Names(found), None, self._added, "the documents")

    def _check_part(self, part: Part) -> None:
        if not has_documents(schema := part.rows.schema):
            names = Names(self._names(schema))
            self._check(names, schema, self._reader.constants(part), part.full_name)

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


def _for_both(one: Type, other: Type) -> Type:
    """The type of a column that two files hold in different types. Text, where no other will do."""
    if one.name == other.name == "struct":
        fields = {name.casefold(): (name, type) for name, type in one.fields}
        for name, type in other.fields:
            name, known = fields.get(name.casefold(), (name, NULL))
            fields[name.casefold()] = name, _for_both(known, type)
        return types.struct(fields.values())
    if one.is_complex and one.name == other.name:
        return Type(one.name, parts=tuple(map(_for_both, one.parts, other.parts, strict=True)))
    if types.FLOAT in (one, other) and (one.is_integral or other.is_integral):
        return types.DOUBLE
    return common_type(one, other) or STRING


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
