"""Lists of a factory's definitions, with what is wrong with each."""

from collections.abc import Iterator
from contextlib import suppress

from headrace.config import load_config
from headrace.connectors import connector_for
from headrace.connectors.bindings import bind_service
from headrace.definitions.documents import Kind
from headrace.definitions.parameters import declarations
from headrace.definitions.references import literal
from headrace.errors import HeadraceError
from headrace.runs.linking import landing, link_before_run
from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime
from headrace.secrets.sealing import masked
from headrace.values import JsonObject, member

from .outlines import Flaw, Parameter, flaws, parameters


class Entry(Record, kw_only=True, frozen=True):
    name: str
    file: str
    type: str
    folder: str
    description: str
    parameters: list[Parameter]
    problems: list[Flaw]
    service: str | None
    """Of a dataset."""
    kind: str | None = None
    lands: str | None = None
    """These two are of a linked service."""


def about(runtime: Runtime) -> JsonObject:
    reach, sandbox = runtime.links.reach, runtime.links.sandbox
    return {
        "factory": runtime.factory.name,
        "live": reach.live,
        "allowed": sorted(reach.allowed),
        "bound": list(_real_by_binding(runtime)),
        "sandbox": sandbox and str(sandbox.folder),
        "pipelines": runtime.factory.names("pipeline"),
        "triggers": runtime.factory.names("trigger"),
        "armsTriggers": runtime.arms_triggers,
        "edition": runtime.edition,
        "settingsFault": _settings_fault(runtime) if sandbox else None,
    }


def _real_by_binding(runtime: Runtime) -> Iterator[str]:
    links = runtime.links
    for name in links.config.linked_services:
        with suppress(HeadraceError):  # It is among the service's problems.
            link = link_before_run(links, runtime.factory, name)
            if not links.reach.permits(name) and link.is_real:
                yield link.name


def _settings_fault(runtime: Runtime) -> str | None:
    """While headrace.toml can't be read, `serve` goes on with the definitions that it had."""
    try:
        load_config(runtime.factory.folder, live=runtime.links.reach.live)
    except HeadraceError as error:
        return str(runtime.links.redactor.redact(str(error)))
    return None


def pipelines(runtime: Runtime) -> list[Entry]:
    return [
        changed(entry, problems=flaws(runtime.verdict(runtime.factory, entry.name).problems))
        for entry in entries(runtime, "pipeline")
    ]


def datasets(runtime: Runtime) -> list[Entry]:
    return list(entries(runtime, "dataset"))


def data_flows(runtime: Runtime) -> list[Entry]:
    return list(entries(runtime, "dataflow"))


def services(runtime: Runtime) -> list[Entry]:
    def placed(entry: Entry) -> Entry:
        with suppress(HeadraceError):
            bound = bind_service(runtime.factory.linked_service(entry.name), runtime.config)
            entry = changed(entry, kind=connector_for(bound.service.type).kind)
        return changed(entry, lands=landing(runtime.links, runtime.factory, entry.name))

    return list(map(placed, entries(runtime, "linkedService")))


def entries(runtime: Runtime, kind: Kind) -> Iterator[Entry]:
    by_name = {d.name.casefold(): d for d in runtime.factory.contents.documents if d.kind == kind}
    for _, document in sorted(by_name.items()):
        properties, declared = masked(runtime.factory, document), {}
        with suppress(HeadraceError):  # It is among the problems.
            declared = declarations(
                member(properties, "parameters"), document.where, "defaultValue"
            )
        yield Entry(
            name=document.name,
            file=document.file,
            type=str(member(properties, "type") or ""),
            folder=str(member(member(properties, "folder"), "name") or ""),
            description=str(member(properties, "description") or ""),
            parameters=parameters(declared),
            problems=[] if kind == "pipeline" else flaws(runtime.problems(kind, document.name)),
            service=literal(member(member(properties, "linkedServiceName"), "referenceName")),
        )
