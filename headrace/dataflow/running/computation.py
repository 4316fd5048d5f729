"""A flow that is planned against its real sources, and whose rows can be asked for."""

from dataclasses import replace
from typing import Self

from headrace.values import JsonObject

from ..expressions import Reference
from ..plan import Endpoint, Plan, Stream, plan
from ..plan.needs import upstream
from ..plan.nodes import Scan
from ..plan.stream import Arrival
from ..sql.queries import Queries
from ..types import LONG, Type
from .engine import Engine
from .faults import in_step
from .site import Site
from .sources import Source

_LARGE = 200_000


class Computation:
    def __init__(self, site: Site, *, sampled: bool = False, most_rows: int | None = None) -> None:
        """`most_rows` is for each source."""
        self.site, self._sampled, self._most_rows = site, sampled, most_rows
        self.sources: dict[str, Source] = {}
        limits = site.linker.links.config.data_flows
        self.engine = Engine(limits, site.attempt, lambda name, row: self.sources[name].locate(row))
        self.queries = Queries(
            self.engine.execute, lambda name, at: self.sources[name].relation(at)
        )

    def __enter__(self) -> Self:
        self.engine.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.engine.__exit__()

    def plan(self, step: str | None = None) -> Plan:
        return plan(self.site.wiring.flow, self._open, self.queries, step=step)

    def figures(self) -> dict[str, JsonObject]:
        """By step: those of each source, and of each other step in which values became null."""
        return {name: source.figures() for name, source in self.sources.items()} | self.nulled()

    def nulled(self) -> dict[str, JsonObject]:
        found = self.queries.values_nulled()
        return {step: {"valuesNulled": by_column} for step, by_column in found.items()}

    def first_rows(self, stream: Stream, limit: int) -> str:
        """SQL for some rows and their tags.

        To put joined rows back in their source's order takes all of them, so a large source's are
        shown as they come.
        """
        scans = (node for node in upstream([stream.node], {}) if isinstance(node, Scan))
        large = (scan for scan in scans if self.sources[scan.source].reader.likely_rows >= _LARGE)
        numbers = [Reference(LONG, scan.fields[-1]) for scan in large]
        if stream.order and stream.order[0].value in numbers:
            stream = replace(stream, arrival=Arrival.IN_ORDER)
        return self.queries.select(stream, ordered=True, limit=limit, tag=True)

    def _open(self, endpoint: Endpoint) -> list[tuple[str, Type]]:
        with in_step(endpoint.name):
            alias = f"source_{len(self.sources)}"
            source = Source(endpoint, alias, self.site, self.engine, self._most_rows)
            self.sources[source.name] = source
            self.engine.afterwards(source.let_go)
            source.open(sampled=self._sampled)
        return [(column.name, column.type) for column in source.columns]
