"""Reviews every kind of definition but pipelines, and follows references from any."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, cast

from headrace.config import FILE_NAME, Config, is_from_environment
from headrace.connectors import connector_for
from headrace.connectors.bindings import bind_service
from headrace.datasets import DATASET_TYPES, kind_of
from headrace.definitions.documents import UNKNOWN, Document, Kind
from headrace.definitions.factory import Factory, NotDefined
from headrace.definitions.model import Dataset, Declaration, LinkedService, Reference
from headrace.definitions.references import literal, references_in
from headrace.definitions.shapes import check, properties
from headrace.errors import HeadraceError, Problem, Where
from headrace.expressions import is_dynamic
from headrace.secrets.places import finder_for
from headrace.secrets.redaction import Redactor
from headrace.values import Json, find_name, member

from .data_flows import review_data_flow
from .findings import Findings, Key
from .mentions import mentions_in, note_parameter
from .near_misses import slips_in_values
from .settings import misspelt_bindings

_NEEDED_BY_DATASETS = {"files": "store", "lakehouse_tables": "store", "tables": "database"}
_NOUNS = {"store": "a file store", "database": "a database"}


class Resources:
    def __init__(
        self,
        factory: Factory,
        config: Config,
        review_pipeline: Callable[[Resources, Document, Findings], None],
        binding_problems: Callable[[str], Iterable[Problem]],
    ) -> None:
        self.factory = factory
        self._config = config
        self._binding_problems = binding_problems
        self._reviews: dict[Kind, Callable[[Document, Findings], None]] = {
            "pipeline": lambda document, found: review_pipeline(self, document, found),
            "dataset": self._review_dataset,
            "linkedService": self._review_linked_service,
            "trigger": self._review_trigger,
            "dataflow": lambda document, found: review_data_flow(self, document, found),
        }
        self._findings: dict[Key, Findings] = {}
        self._resolve = cache(self._key_or_cause)

    def findings(self, key: Key) -> Findings:
        if key not in self._findings:
            self._findings[key] = found = Findings()
            document = None
            with found.noting(Where(key[1]), as_defect=True):
                document = self.factory.document(*key)
                found.blanks.update(document.blanks.values())
                found.declares_parameters = not document.is_unfilled(document.where / "parameters")
                self._reviews.get(key[0], self._review_references)(document, found)
            if document:
                slips = list(slips_in_values(document.properties, document.where))
                found.problems = document.gaps + self._placed(found.problems + slips, document)
                found.defects = self._placed(found.defects + slips, document)
        return self._findings[key]

    def closure(self, keys: Iterable[Key], *, children: bool = True) -> list[Key]:
        reached = list(dict.fromkeys(keys))
        seen = set(reached)
        for key in reached:
            for other in self.findings(key).references:
                if other not in seen and (children or other[0] != "pipeline"):
                    reached.append(other)
                    seen.add(other)
        return reached

    def follow(
        self,
        value: Json,
        where: Where,
        found: Findings,
        owner: str = "",
        *,
        checks_given: bool = True,
    ) -> list[Key]:
        """Note every reference inside `value`, and report those that dangle."""
        keys = []
        for kind, reference, place in references_in(value, where, owner):
            name = member(reference, "referenceName")
            if is_dynamic(name):
                found.open_kinds.add(kind)
            elif isinstance(key := self._resolve(kind, literal(name) or ""), str):
                found.add(place, key)
                found.defects.append(found.problems[-1])
            else:
                keys.append(key)
                if kind == "pipeline":
                    found.children.setdefault(key, place)
                elif kind != "dataflow" and checks_given:
                    self._check_given(key, member(reference, "parameters"), place, found)
        found.references += keys
        return keys

    def sound_dataset(self, name: str) -> Dataset | None:
        """None if it is missing or broken, which is reported elsewhere."""
        if not isinstance(self._resolve("dataset", name), str):
            with suppress(HeadraceError):
                return self.factory.dataset(name)
        return None

    def check_kind(self, reference: Json, needed: str, where: Where, found: Findings) -> None:
        """That the linked service which `reference` names is a store, or a database."""
        try:
            service = self._bound(literal(member(reference, "referenceName")) or "")
            kind = connector_for(service.type).kind
        except HeadraceError:  # Its own review reports it.
            return
        if kind != needed and (kind in _NOUNS or needed == "database"):
            found.add(
                where,
                f"The linked service '{service.name}' has the type {service.type}, "
                f"but {_NOUNS[needed]} is needed here.",
            )

    def _key_or_cause(self, kind: Kind, name: str) -> Key | str:
        if not name:
            return "The reference names nothing."
        try:
            return kind, self.factory.spelling(kind, name).casefold()
        except NotDefined as error:
            return str(error)

    def _bound(self, service: str) -> LinkedService:
        return bind_service(self.factory.linked_service(service), self._config).service

    def _check_given(self, key: Key, given: Json, where: Where, found: Findings) -> None:
        if is_dynamic(given):
            return
        if not isinstance(given, dict | None):
            found.add(where / "parameters", "Expected an object of names and their values.")
            return
        owner = self.factory.dataset if key[0] == "dataset" else self.factory.linked_service
        for name in sorted(self.findings(key).parameters_read):
            resource = owner(key[1])
            if resource.parameters[name].required and not find_name(name, given or {}):
                found.add(where, f"'{resource.name}' needs a value for its parameter '{name}'.")

    def _review_dataset(self, document: Document, found: Findings) -> None:
        dataset, top = self.factory.dataset(document.name), document.where
        with found.noting(top / "type"):
            kind_of(dataset.type)
        parts = {"typeProperties": dataset.properties, "linkedServiceName": dataset.linked_service}
        _review_expressions(
            parts | {"schema": dataset.schema}, top, "dataset", dataset.parameters, found
        )
        self.follow(parts, top, found)
        found.problems += check(Reference, dataset.linked_service, top / "linkedServiceName")
        if needed := _NEEDED_BY_DATASETS.get(member(DATASET_TYPES, dataset.type)):
            self.check_kind(dataset.linked_service, needed, top / "linkedServiceName", found)

    def _review_linked_service(self, document: Document, found: Findings) -> None:
        service = self._bound(document.name)
        found.problems += misspelt_bindings(self.factory, self._config, document.name)
        with found.noting(document.where / "type"):
            if not service.type:
                raise HeadraceError(
                    f"Nothing shows the type of the linked service '{service.name}'. "
                    f'Give its `type` under [linkedServices."{service.name}"] in {FILE_NAME}.'
                )
            written = {k: v for k, v in service.properties.items() if not is_from_environment(v)}
            connector = connector_for(service.type)
            if service.lacks:  # Like a credential, what it lacks can be given later.
                required = (p.name for p in properties(cast(Any, connector)).values() if p.required)
                written |= {name: UNKNOWN for name in required if not find_name(name, written)}
            problems = check(connector, written, service.where)
            found.problems += problems or self._binding_problems(document.name)
        _review_expressions(
            service.properties, service.where, "linkedService", service.parameters, found
        )
        self.follow(service.properties, service.where, found)

    def _review_trigger(self, document: Document, found: Findings) -> None:
        from .triggers import trigger_problems

        found.problems = found.defects = trigger_problems(self.factory, document.name)

    def _review_references(self, document: Document, found: Findings) -> None:
        self.follow(document.properties, document.where, found)

    def _placed(self, problems: list[Problem], document: Document) -> list[Problem]:
        """At their places in the file, without secrets, and without what follows from a gap."""
        secrets = finder_for(self.factory).in_document(document).secrets if problems else ()
        parts = [part for secret in secrets for part in secret.parts]
        return [
            Problem(document.as_written(problem.where), Redactor().redact(problem.message, parts))
            for problem in problems
            if not document.is_unfilled(problem.where)
        ]


def _review_expressions(
    value: Json, where: Where, own: str, declared: Mapping[str, Declaration], found: Findings
) -> None:
    for mention in mentions_in(value, where, found):
        if mention.accessor in ("pipeline", "item"):
            found.reads_pipeline = True
        elif mention.accessor != own:
            found.add(
                mention.where, f"{mention.accessor}() can't be used here. Pass it as a parameter."
            )
        elif mention.path:
            note_parameter(mention.path[0], declared, mention.where, found)
