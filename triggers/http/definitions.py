"""The factory's definitions, with their secrets masked."""

from collections.abc import Iterator

from headrace.definitions.documents import Document, Kind
from headrace.runs.records import Record
from headrace.runs.runtime import Runtime
from headrace.secrets.sealing import masked
from headrace.values import JsonObject

from .endpoints import Endpoint
from .queries import Page


class Resource(Record, kw_only=True, frozen=True):
    name: str
    type: str
    properties: JsonObject


def resource(runtime: Runtime, document: Document) -> Resource:
    kind = f"Microsoft.DataFactory/factories/{document.kind.lower()}s"
    return Resource(name=document.name, type=kind, properties=masked(runtime.factory, document))


def get_factory(runtime: Runtime) -> Resource:
    """The factory that this host runs, whatever name the path gives."""
    properties = {"provisioningState": "Succeeded", "version": "2018-06-01"}
    kind = "Microsoft.DataFactory/factories"
    return Resource(name=runtime.factory.name, type=kind, properties=properties)


def list_factories(runtime: Runtime) -> Page[Resource]:
    """Clients list factories to test their connection."""
    return Page([get_factory(runtime)])


def _endpoints(kind: Kind, noun: str) -> Iterator[Endpoint]:
    def list_all(runtime: Runtime) -> Page[Resource]:
        documents = (d for d in runtime.factory.contents.documents if d.kind == kind)
        in_order = sorted(documents, key=lambda d: d.name.casefold())
        return Page([resource(runtime, document) for document in in_order])

    def get_one(runtime: Runtime, name: str) -> Resource:
        return resource(runtime, runtime.factory.document(kind, name))

    list_all.__name__, list_all.__doc__ = f"list_{noun.replace(' ', '_')}s", f"Every {noun}."
    get_one.__name__, get_one.__doc__ = f"get_{noun.replace(' ', '_')}", f"One {noun}."
    yield Endpoint("GET", f"/{kind.lower()}s", list_all)
    yield Endpoint("GET", f"/{kind.lower()}s/{{name}}", get_one)


LIST_FACTORIES = Endpoint("GET", "/providers/Microsoft.DataFactory/factories", list_factories)
ENDPOINTS = [
    Endpoint("GET", "", get_factory),
    *_endpoints("pipeline", "pipeline"),
    *_endpoints("dataset", "dataset"),
    *_endpoints("linkedService", "linked service"),
    *_endpoints("dataflow", "data flow"),
]
