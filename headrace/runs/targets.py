"""Which of the services that a pipeline uses are real in a sandboxed host, and which stand in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Literal

from headrace.connectors.identity import PlaceholderIdentity
from headrace.connectors.key_vault import KeyVault
from headrace.connectors.links import Links, ServiceLink
from headrace.connectors.reach import Reach, are_loopback, is_loopback
from headrace.definitions.documents import Document
from headrace.definitions.factory import Factory
from headrace.definitions.references import activities_in
from headrace.errors import HeadraceError
from headrace.expressions import is_dynamic
from headrace.secrets.redaction import strings_in
from headrace.values import Json, member

from .linking import link_before_run
from .runtime import Runtime

Target = Literal["stand-in", "loopback", "allowed"]
Targets = dict[str, Target]
"""By the name of a linked service or of a host, in lower case."""

_URL_HOST = re.compile(r"(?i)https?://(?:[^/\s@{']*@(?!\{))?([\w.-]*\w)(?![\w.-]*@\{)")


def host_targets(links: Links, factory: Factory) -> Targets:
    """Whether each linked service, and each host that was allowed, is real or stands in.

    A vault holds no data, so it doesn't count.
    """
    names = {name.casefold() for name in factory.names("linkedService")}
    hosts = (name for name in links.reach.allowed - names if not is_loopback(name))
    targets: Targets = dict.fromkeys(hosts, "allowed")
    unopened = Links(links.config, Reach(live=False), links.sandbox, PlaceholderIdentity())
    with closing(unopened):
        for name in names:
            targets[name] = "allowed" if links.reach.permits(name) else "stand-in"
            with suppress(HeadraceError):  # It is broken, or its address is known only in a run.
                if (link := link_before_run(unopened, factory, name)).connector is KeyVault:
                    del targets[name]
                elif _is_on_loopback(link):
                    targets[name] = "loopback"
                elif link_before_run(links, factory, name).is_real:
                    targets[name] = "allowed"
    return targets


def pipeline_targets(
    runtime: Runtime, factory: Factory, pipeline: str, parameters: Json, of_host: Targets
) -> Targets:
    """Those of the host's targets that a run could use. Where an expression or a function picks
    one, any that is real is included."""
    documents = [factory.document(*key) for key in runtime.reached(factory, pipeline)]
    services = [document for document in documents if document.kind == "linkedService"]
    others = [document for document in documents if document.kind != "linkedService"]
    settings = factory.contents.global_parameters | runtime.config.global_parameters
    read = [member(settings, name) for name in runtime.verdict(factory, pipeline).settings_read]
    texts = list(strings_in([parameters, read, [document.properties for document in others]]))
    hosts = {host.casefold() for text in texts for host in _URL_HOST.findall(text)}

    targets: Targets = {
        host: "loopback" if is_loopback(host) else of_host.get(host, "stand-in") for host in hosts
    }
    targets |= _among(of_host, (service.name for service in services))
    activities = [a for d in others for a, _ in activities_in(d.properties, d.where)]
    defined = {name.casefold() for name in factory.names("linkedService")}
    if any(_computed_addresses(services, activities)):
        targets |= _among(of_host, of_host.keys() - defined)
    if any(str(member(a, "type")).casefold() == "azurefunctionactivity" for a in activities):
        named = [*texts, *strings_in(runtime.config.functions)]
        targets |= _among(of_host, [*named, *(defined & real_ones(of_host).keys())])
    return targets


def real_ones(targets: Mapping[str, Target]) -> Targets:
    return {name: target for name, target in targets.items() if target != "stand-in"}


def _among(targets: Targets, names: Iterable[str]) -> Targets:
    return {name: targets[name] for name in map(str.casefold, names) if name in targets}


def _computed_addresses(services: list[Document], activities: list[Json]) -> Iterator[bool]:
    yield from (any(map(is_dynamic, strings_in(service.properties))) for service in services)
    for url in (member(member(activity, "typeProperties"), "url") for activity in activities):
        yield is_dynamic(url) and not any(map(_URL_HOST.search, strings_in(url)))


def _is_on_loopback(link: ServiceLink) -> bool:
    """A store or a database must be bound there, but an API there is always called."""
    if link.is_real:
        return True
    return link.connector.kind == "endpoint" and are_loopback(link.shown(link.connector).hosts())
