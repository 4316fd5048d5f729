"""What an activity's module is given when it runs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal, Protocol

from headrace.connectors.attempt import Attempt
from headrace.datasets.base import Use
from headrace.definitions.documents import is_inside
from headrace.definitions.model import Activity, Dataset, Reference
from headrace.definitions.shapes import read
from headrace.errors import Problem, Where
from headrace.values import Json, JsonObject

from .messages import Dispatch
from .unfinished import UnfinishedWork

if TYPE_CHECKING:
    from headrace.connectors.links import Linker, ServiceLink
    from headrace.connectors.web import Reply, Request

    from .runtime import Runtime

OUTPUT_LIMIT = 16 * 1024 * 1024
"""The most JSON, in bytes, that one activity may hand to the pipeline."""


@dataclass(frozen=True, slots=True)
class Pending:
    """Returned in place of an output: call `run` again after a durable wait, with this state.

    If the activity is stopped meanwhile, its module's `abandon(settings, call)` is called instead.
    """

    state: Json
    seconds: float


@dataclass(frozen=True, slots=True)
class Split:
    """Returned in place of an output: call the module's `run_share(settings, call, share)` for
    each share, in an execution of its own. If all succeed, call `run` again with this state."""

    shares: Sequence[Json]
    state: Json
    at_once: int = 0
    """The most that may run side by side. With 0, the host decides."""


@dataclass(frozen=True, slots=True)
class Secure:
    """An output that is treated as if the policy had `secureOutput`."""

    value: Json


@dataclass(frozen=True, slots=True)
class Call:
    runtime: Runtime
    linker: Linker
    dispatch: Dispatch
    attempt: Attempt
    work: UnfinishedWork
    state: Json = None
    """From the `Pending` or `Split` that the last step returned."""
    results: Sequence[Json] = ()
    """What that `Split`'s shares returned."""

    @property
    def where(self) -> Where:
        """The place of the activity's `typeProperties`."""
        return Where(self.dispatch.file, self.dispatch.path)

    def written(self) -> JsonObject:
        """The activity's properties as they are written, with their expressions."""
        factory, where = self.linker.factory, self.where
        documents = (d for d in factory.contents.documents if d.kind == "pipeline")
        beside = (d for d in documents if is_inside(where.path, d.path) and d.file == where.file)
        activities = (each for d in beside for each in factory.pipeline(d.name).walk())
        return next((each.properties for each in activities if each.properties_where == where), {})

    def now(self) -> datetime:
        return self.runtime.engine.now()

    def link(self, service: Reference) -> ServiceLink:
        return self.linker.link(service)

    def use(self, dataset: Reference, options: Json = None, where: Where | None = None) -> Use:
        use = use_of(self.linker, dataset, self.attempt, self.request)
        return replace(use, options=options, where=where or self.where)

    def secret(self, value: Json) -> Json:
        """`value`, or the secret that it refers to."""
        return self.linker.secret(value, self.where)

    def redacted(self, message: str) -> str:
        return str(self.runtime.links.redactor.redact(message, self.dispatch.secrets))

    def request(self, request: Request) -> AbstractContextManager[Reply]:
        return self.runtime.web.open(
            request,
            self.attempt,
            self.dispatch.secrets,
            secure_input=self.dispatch.secure_input,
            secure_output=self.dispatch.secure_output,
            note_touch=self.linker.note_touch,
        )


def use_of(
    linker: Linker,
    dataset: Reference,
    attempt: Attempt,
    request: Callable[[Request], AbstractContextManager[Reply]],
) -> Use:
    defined = linker.factory.dataset(dataset.reference_name)
    evaluated = linker.scope.dataset(defined, dataset.parameters)
    link = linker.link(read(Reference, evaluated.linked_service, defined.where))
    return Use(evaluated, link, attempt, request=request)


class Review(Protocol):
    """What an activity's module is given when it is validated."""

    activity: Activity

    def dataset(self, reference: Json) -> Dataset | None:
        """None if the reference dangles, which is reported already."""

    def check_use(
        self, reference: Json, role: Literal["source", "sink"] | None, options: Json, where: Where
    ) -> Iterable[Problem]:
        """The dataset kind's own `check`."""

    def check_data_flow(self, reference: Json, where: Where) -> Iterable[Problem]:
        """What is wrong with this use of it. The flow itself has a review of its own."""
