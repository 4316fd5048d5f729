"""Where a flow runs: what turns its sources and sinks into datasets that are ready to use."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headrace.connectors.attempt import Attempt
from headrace.connectors.links import Linker
from headrace.copying.inputs import Inputs
from headrace.copying.logs import LogLocation
from headrace.datasets.base import Link, Use
from headrace.definitions.model import Dataset, Reference
from headrace.definitions.shapes import read

from ..plan import Endpoint
from .ends import End, Role, end_of
from .wiring import Wiring

if TYPE_CHECKING:
    from headrace.connectors.delta import Delta
    from headrace.connectors.web import Reply, Request


@dataclass(frozen=True, slots=True)
class Site:
    wiring: Wiring
    linker: Linker
    attempt: Attempt
    request: Callable[[Request], AbstractContextManager[Reply]]
    counters: dict[str, int] = field(default_factory=dict)
    inputs: Inputs | None = None
    """A preview has none, as it writes nothing."""

    def end(self, endpoint: Endpoint, role: Role) -> End:
        return end_of(endpoint, role, self.wiring.steps.get(endpoint.name), self._dataset)

    def use(self, end: End) -> Use:
        link = self.linker.link(read(Reference, end.dataset.linked_service, end.dataset.where))
        return Use(
            end.dataset,
            link,
            self.attempt,
            end.settings,
            counters=self.counters,
            request=self.request,
            output_paths=self.inputs,
        )

    def links(self) -> Iterator[Link]:
        """The linked services of every source and sink."""
        for step in self.wiring.steps.values():
            if step.dataset:
                dataset = self._dataset(step.dataset)
                yield self.linker.link(read(Reference, dataset.linked_service, dataset.where))
            elif step.linked_service:
                yield self.linker.link(step.linked_service)

    def log_location(self, sink: Endpoint, option: str, path: str) -> LogLocation:
        """Where a sink's error rows go."""
        step = self.wiring.steps.get(sink.name)
        if not (service := step and step.rejected_data_linked_service):
            raise sink.error(
                "The sink has no rejectedDataLinkedService for its error rows.", option
            )
        return LogLocation(linked_service_name=service, path=path)

    def _dataset(self, reference: Reference) -> Dataset:
        defined = self.linker.factory.dataset(reference.reference_name)
        return self.linker.scope.dataset(defined, reference.parameters)


def delta_at(end: End, use: Use) -> Delta:
    from headrace.connectors.delta import Delta
    from headrace.datasets import lakehouse_tables
    from headrace.datasets.files.definition import read_files, store_of

    if end.kind == "lakehouse_tables":
        return lakehouse_tables.delta_of(use)
    return Delta(store_of(use), read_files(use.dataset).folder, use.attempt)
