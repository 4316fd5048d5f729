"""Evaluates a dataset or linked service with the parameters that a reference gives it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from headrace.expressions import ExpressionError, Scope, evaluate
from headrace.values import Json, JsonObject, find_name

from .model import Dataset, LinkedService
from .parameters import bind


@dataclass
class ResourceScope(Scope):
    values: JsonObject = field(default_factory=dict)
    """By accessor, such as `pipeline` or `dataset`."""
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)

    def lookup(self, accessor: str, name: str | None = None) -> Json:
        if accessor not in self.values:
            return super().lookup(accessor, name)
        if name is None:
            return self.values[accessor]
        if (known := find_name(name, self.values[accessor])) is None:
            raise ExpressionError(f"{accessor}('{name}') has no value here.")
        return self.values[accessor][known]

    def now(self) -> datetime:
        return self.clock()

    def dataset(self, dataset: Dataset, given: JsonObject) -> Dataset:
        scope = self._with("dataset", bind(dataset.parameters, given))
        return replace(
            dataset,
            properties=evaluate(dataset.properties, scope, dataset.where),
            linked_service=evaluate(dataset.linked_service, scope, dataset.where),
            schema=evaluate(dataset.schema, scope, dataset.where),
            written=dataset.properties,
        )

    def linked_service(self, service: LinkedService, given: JsonObject) -> LinkedService:
        scope = self._with("linkedService", bind(service.parameters, given))
        return replace(service, properties=evaluate(service.properties, scope, service.where))

    def _with(self, accessor: str, parameters: JsonObject) -> ResourceScope:
        return replace(self, values=self.values | {accessor: parameters})
