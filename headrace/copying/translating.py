"""Turns a source's parts into what the sink takes, failing or skipping the rows that don't fit."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from headrace.datasets.base import Part, Use
from headrace.errors import HeadraceError
from headrace.formats.collections import topped_up
from headrace.rows.convert import convert
from headrace.rows.documents import Path, dotted
from headrace.rows.json_rows import ENCODER, has_documents, to_objects, to_values
from headrace.rows.misfits import Ambiguous, Misfits
from headrace.rows.threads import read_ahead

from .additions import with_additions
from .merging import widened
from .planning import Planner, Route, Step, Target
from .translator import Translator, added_columns, has_semicolons, typed_structure
from .unfolding import Unfolder, by_position, needs_unfolding


class BadValue(HeadraceError):
    code = "TypeConversionFailure"


class Translation:
    """Thread-safe. When `merging`, every part gets the columns of the first."""

    def __init__(
        self,
        use: Use,
        translator: Translator,
        target: Target,
        *,
        merging: bool,
        preview: Callable[[], Generator[Part]] | None = None,
    ) -> None:
        """`preview` gives the same parts ahead of their turn, if their types may differ."""
        self._use, self._translator, self._target = use, translator, target
        self._merging, self._preview = merging, preview
        self._additions = added_columns(use.options, use.where)
        self._structure = typed_structure(use.dataset)
        self._plans: dict[object, list[Route]] = {}

    def __call__(self, parts: Iterable[Part]) -> Generator[Part]:
        unfolder, empty, any_columns = None, None, False
        target, to_json = self._target, self._target.holds == "json"
        for part in parts:
            part = with_additions(part, self._additions)
            if not needs_unfolding(part.rows.schema, self._translator, to_json=to_json):
                unfolder = None
            elif unfolder is None or not self._merging:
                guessing = self._target.holds != "text" and self._target.columns is None
                unfolder = Unfolder(self._translator, to_json=to_json, guessing=guessing)
            rows = _Rows(part, self._use, unfolder)
            if not rows.columns:
                empty = replace(part, rows=pa.RecordBatchReader.from_batches(rows.columns, []))
                yield from () if self._merging else (empty,)
                continue
            if self._preview and target.is_typed and target.columns is None and not unfolder:
                target = self._for_every_part(part, self._preview)
            rows.follow(self._plan(part, rows.columns, unfolder, target), target)
            batches = rows.batches(to_table=target.holds == "table")
            with closing(read_ahead(batches, pa.RecordBatch.get_total_buffer_size)) as ahead:
                yield replace(part, rows=pa.RecordBatchReader.from_batches(rows.schema, ahead))
            if self._merging and target.columns is None and not has_documents(rows.flat):
                target = replace(target, columns=rows.flat, owner=rows.owner, all_required=True)
            any_columns = True
        if self._merging and empty and not any_columns and target.holds != "table":
            yield empty

    def _for_every_part(self, first: Part, preview: Callable[[], Generator[Part]]) -> Target:
        def columns(part: Part) -> pa.Schema:
            self._use.attempt.checkpoint()
            routes = self._plan(part, part.rows.schema, None, self._target)
            return pa.schema(route.column for route in routes)

        with closing(preview()) as parts:
            others = (columns(with_additions(p, self._additions)) for p in parts if p.rows.schema)
            common = widened(columns(first), others, owner := first.full_name)
        return replace(self._target, columns=common, owner=owner, all_required=True)

    def _plan(
        self, part: Part, columns: pa.Schema, unfolder: Unfolder | None, target: Target
    ) -> list[Route]:
        """Many small files mostly have the same columns, and planning costs more than copying."""
        likely = tuple(unfolder.types) if unfolder else ()
        key = (columns.serialize().to_pybytes(), likely, target.all_required)
        if key not in self._plans:
            mappings = self._translator.all_mappings()
            settings = self._translator.type_conversion_settings
            # A database's columns have a declared precision, and its clocks fill a seventh digit.
            to_database = target.holds == "table" and not target.stored_as
            if (part.origin or unfolder) and not to_database and not settings.allow_data_truncation:
                settings = replace(settings, allow_data_truncation=False)
            semicolons = has_semicolons(self._use.dataset)
            planner = Planner(
                columns, self._structure, part.full_name, target, settings, semicolons=semicolons
            )
            self._plans[key] = planner.routes(
                by_position(mappings) if unfolder else mappings, likely
            )
        return self._plans[key]


class _Rows:
    """One part's."""

    def __init__(self, part: Part, use: Use, unfolder: Unfolder | None) -> None:
        self._part, self._use, self._unfolder = part, use, unfolder
        self.owner = part.full_name
        self._rows_before = self._latest_rows = 0
        self._input: Iterator[pa.RecordBatch] = self._read()
        self.columns = part.rows.schema
        if unfolder:
            first = next((batch for batch in self._input if batch.num_rows), None)
            first = next(unfolder.unfold(None, self.owner)) if first is None else first
            self._input, self.columns = chain([first], self._input), first.schema

    def follow(self, routes: list[Route], target: Target) -> None:
        self._routes, self._refuse = routes, target.refuse
        # What one file's dates show about day and month says nothing of the next file's.
        self._steps = [[(stage, copy(style)) for stage, style in route.steps] for route in routes]
        self.schema = self.flat = pa.schema(route.column for route in routes)
        self._nested = any(len(route.path) > 1 for route in routes)
        if self._nested:
            self.schema = self._shaped([pa.nulls(0, column.type) for column in self.flat]).schema

    def batches(self, *, to_table: bool) -> Iterator[pa.RecordBatch]:
        for batch in self._input:
            converted = self._converted(batch)
            self._use.count(
                rowsRead=converted.num_rows,
                rowsCopied=converted.num_rows,
                # Files count their own bytes.
                dataRead=0 if self._part.origin else batch.nbytes,
                dataWritten=converted.nbytes if to_table else 0,
            )
            if converted.num_rows:
                yield converted

    def _read(self) -> Iterator[pa.RecordBatch]:
        batches = iter(self._part.rows)
        for batch in topped_up(batches) if has_documents(self._part.rows.schema) else batches:
            self._use.attempt.checkpoint()
            self._rows_before += self._latest_rows
            self._latest_rows = batch.num_rows
            yield from self._unfolder.unfold(batch, self.owner) if self._unfolder else [batch]

    def _converted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        rows: Sequence[int] = range(batch.num_rows)
        while True:
            columns = []
            for route, steps in zip(self._routes, self._steps, strict=True):
                try:
                    columns.append(self._column(batch, route.source, steps))
                except Ambiguous as doubt:
                    raise BadValue(
                        self._fault(batch, route, doubt.row, rows, doubt.reason)
                    ) from None
                except Misfits as misfits:
                    self._skip(batch, route, misfits.reasons, rows)
                    kept = [n for n in range(batch.num_rows) if n not in misfits.reasons]
                    batch, rows = batch.take(pa.array(kept, pa.int32())), [rows[n] for n in kept]
                    break
            else:
                return self._shaped(columns)

    def _column(self, batch: pa.RecordBatch, source: int, steps: list[Step]) -> pa.Array:
        values, current = batch.column(source), self.columns.field(source)
        for stage, style in steps:
            values, current = convert(values, current, stage, style), stage
        if self._refuse:
            self._refuse(values)
        return values

    def _skip(
        self, batch: pa.RecordBatch, route: Route, reasons: dict[int, str], rows: Sequence[int]
    ) -> None:
        if self._use.skip_row is None:
            row = min(reasons)
            raise BadValue(self._fault(batch, route, row, rows, reasons[row]))
        skipped = to_objects(batch.take(pa.array(list(reasons), pa.int32())))
        for (row, reason), values in zip(reasons.items(), skipped, strict=True):
            fault = self._fault(batch, route, row, rows, reason)
            self._use.skip_row(ENCODER.encode(values).decode(), fault)

    def _fault(
        self, batch: pa.RecordBatch, route: Route, row: int, rows: Sequence[int], reason: str
    ) -> str:
        origin, index = self._part.origin, rows[row]
        if self._unfolder:
            index = self._unfolder.documents[index]
        place = f"{'object' if self._unfolder else 'row'} {self._rows_before + index + 1}"
        if origin and origin.line_of:
            place = f"line {origin.line_of(index)}"
        (value,) = to_values(batch.column(route.source).slice(row, 1))
        shown = "the value" if value is None else repr(_shortened(str(value)))
        name = self.columns.field(route.source).name
        return f"{self.owner}, {place}, column '{name}': {shown} {reason}."

    def _shaped(self, columns: list[pa.Array]) -> pa.RecordBatch:
        if not self._nested:
            return pa.RecordBatch.from_arrays(columns, schema=self.flat)
        paths = [route.path for route in self._routes]
        return pa.RecordBatch.from_struct_array(_nest(list(zip(paths, columns, strict=True))))


def _nest(columns: list[tuple[Path, pa.Array]]) -> pa.Array:
    if len(columns) == 1 and not columns[0][0]:
        return columns[0][1]
    groups: dict[str, list[tuple[Path, pa.Array]]] = {}
    for path, values in columns:
        if not path or not isinstance(path[0], str):
            raise HeadraceError(
                f"The sink path that ends in '{dotted(path)}' can't be written. A sink path takes "
                "no array index, and can't be both a value and an object."
            )
        groups.setdefault(path[0], []).append((path[1:], values))
    return pa.StructArray.from_arrays([_nest(group) for group in groups.values()], list(groups))


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:80]}…"
