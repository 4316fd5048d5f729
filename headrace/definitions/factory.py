"""A loaded factory. Each definition is parsed when first used, so a broken one harms no other."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from headrace.errors import DefinitionError, HeadraceError, Problem, Where, suggest

from . import parse
from .data_flow import DataFlow, parse_data_flow
from .documents import Contents, Document, Kind
from .model import Dataset, LinkedService, Pipeline, Trigger


class NotDefined(HeadraceError):
    code = "NotFound"


class Factory:
    def __init__(self, contents: Contents, folder: Path) -> None:
        self.contents = contents
        self.name = contents.name
        self.folder = folder
        """Where `headrace.toml` and `functions.py` are looked for."""
        self._documents: dict[Kind, dict[str, list[Document]]] = defaultdict(dict)
        self._parsed: dict[tuple[Kind, str], Any] = {}
        self._by_id = {d.id.casefold(): d.name for d in contents.documents if d.id}
        for document in contents.documents:
            self._documents[document.kind].setdefault(document.name.casefold(), []).append(document)

    def names(self, kind: Kind) -> list[str]:
        return [namesakes[0].name for _, namesakes in sorted(self._documents[kind].items())]

    def spelling(self, kind: Kind, name: str) -> str:
        """The name as its definition spells it."""
        name = self._by_id.get(name.casefold(), name)
        if (namesakes := self._documents[kind].get(name.casefold())) is None:
            noun = {"linkedService": "linked service", "dataflow": "data flow"}.get(kind, kind)
            raise NotDefined(f"There is no {noun} '{name}'.{suggest(name, self.names(kind))}")
        return namesakes[0].name

    def file(self, kind: Kind, name: str) -> str:
        """Where it is defined, even if it is broken."""
        return self._documents[kind][self.spelling(kind, name).casefold()][0].file

    def document(self, kind: Kind, name: str) -> Document:
        document, *others = self._documents[kind][self.spelling(kind, name).casefold()]
        if others:
            message = f"'{document.name}' is defined in {others[0].file} too. Remove one."
            raise DefinitionError(Problem(Where(document.file), message))
        if document.fault:
            raise DefinitionError(Problem(document.where, document.fault))
        return document

    def pipeline(self, name: str) -> Pipeline:
        return self._typed("pipeline", name, parse.pipeline)

    def dataset(self, name: str) -> Dataset:
        return self._typed("dataset", name, parse.dataset)

    def linked_service(self, name: str) -> LinkedService:
        return self._typed("linkedService", name, parse.linked_service)

    def data_flow(self, name: str) -> DataFlow:
        return self._typed("dataflow", name, parse_data_flow)

    def trigger(self, name: str) -> Trigger:
        return self._typed("trigger", name, parse.trigger)

    def _typed[T](self, kind: Kind, name: str, parser: Callable[[Document], T]) -> T:
        key = (kind, name.casefold())
        if key not in self._parsed:
            self._parsed[key] = parser(self.document(kind, name))
        return cast(T, self._parsed[key])
