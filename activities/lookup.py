"""The Lookup activity. It returns every row, or fails: it never stops short."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from headrace.copying.translator import (
    Translator,
    added_columns,
    check_additions,
    check_structure,
    typed_structure,
)
from headrace.datasets import kind_of
from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError, Problem
from headrace.runs.calls import OUTPUT_LIMIT, Call, Review
from headrace.values import Json, JsonObject, member

if TYPE_CHECKING:
    import pyarrow as pa

    from headrace.datasets.base import Part, Use

_ROWS_AT_A_TIME = 1000
_ENVELOPE = 100


class Settings(Shape):
    dataset: Reference
    source: Json = None
    first_row_only: bool = True


def check(review: Review) -> Iterator[Problem]:
    properties, where = review.activity.properties, review.activity.properties_where / "source"
    source = member(properties, "source")
    yield from review.check_use(member(properties, "dataset"), "source", source, where)
    yield from check_additions(source, where)
    yield from check_structure(review.dataset(member(properties, "dataset")))


def run(settings: Settings, call: Call) -> JsonObject:
    from headrace.rows.json_rows import ENCODER, to_objects

    use = call.use(settings.dataset, settings.source, call.where / "source")
    rows: list[JsonObject] = []
    size = _ENVELOPE
    with kind_of(use.dataset.type).source(use) as read, closing(_shaped(read, use)) as parts:
        for batch in _batches(parts, 1 if settings.first_row_only else _ROWS_AT_A_TIME):
            call.attempt.checkpoint()
            rows += (objects := to_objects(batch))
            size += len(ENCODER.encode(objects))
            if size > OUTPUT_LIMIT:
                raise HeadraceError(
                    f"The Lookup passes its limit of {OUTPUT_LIMIT:,} bytes by row {len(rows):,}. "
                    "Ask for fewer rows or columns, or use a Copy."
                )
            if settings.first_row_only:
                break
    skipped = {key: count for key, count in use.counters.items() if key == "emptyRowsSkipped"}
    if settings.first_row_only:
        return {"firstRow": rows[0], **skipped} if rows else skipped
    return {"count": len(rows), "value": rows, **skipped}


def _shaped(parts: Iterable[Part], use: Use) -> Generator[Part]:
    if typed_structure(use.dataset):
        from headrace.copying.planning import Target
        from headrace.copying.translating import Translation

        return Translation(use, Translator(), Target("json"), merging=False)(parts)
    from headrace.copying.additions import with_additions

    additions = added_columns(use.options, use.where)
    return (with_additions(part, additions) for part in parts)


def _batches(parts: Iterable[Part], rows: int) -> Iterator[pa.RecordBatch]:
    from headrace.rows.names import require_distinct

    for part in parts:
        require_distinct(part.rows.schema.names, part.name)
        for batch in part.rows:
            yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))
