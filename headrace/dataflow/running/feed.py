"""The rows that a sink is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ..sql.expressions import quote
from .engine import Engine


@dataclass(frozen=True, slots=True)
class Feed:
    engine: Engine
    rows: str
    """SQL for a relation whose columns are c0, c1 and so on, and then `tag` and `errors`."""
    names: Sequence[str]
    finish_reading: Callable[[], None]

    def read(self, sql: str, names: Sequence[str]) -> pa.RecordBatchReader:
        """The sources are read to their ends before this is, and so before any commit."""
        rows = self.engine.rows(sql)
        schema = pa.schema(c.with_name(name) for c, name in zip(rows.schema, names, strict=True))

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in rows:
                yield batch.rename_columns(names)
            self.finish_reading()

        return pa.RecordBatchReader.from_batches(schema, batches())

    def values(self, also: str | None = None, limit: int | None = None) -> pa.RecordBatchReader:
        """The sink's columns, and after them `also`: tag or errors."""
        more = [also] if also else []
        select = ", ".join([*map(self.column, self.names), *more])
        sql = f"SELECT {select} FROM {self.rows}{f' LIMIT {limit}' if limit else ''}"
        return self.read(sql, [*self.names, *(f"headrace_{name}" for name in more)])

    def count(self) -> int:
        return int(self.engine.execute(f"SELECT count(*) FROM {self.rows}")[0][0])

    def where(self, condition: str) -> Feed:
        return replace(self, rows=f"(FROM {self.rows} WHERE {condition})")

    def tagged(self, tags: Sequence[str]) -> Feed:
        return self.where(" OR ".join(f"tag = {quote(tag)}" for tag in tags) or "false")

    def column(self, name: str) -> str:
        return f"c{self.names.index(name)}"
