"""Linked services, for use outside any run."""

from contextlib import suppress

from headrace.config import FILE_NAME
from headrace.connectors.bindings import UnusableBinding, bind_service
from headrace.connectors.links import Linker, Links, ServiceLink
from headrace.definitions.factory import Factory
from headrace.definitions.resources import ResourceScope
from headrace.errors import HeadraceError, Problem, Unsupported, Where
from headrace.expressions import is_dynamic
from headrace.sandbox.stand_ins import SURVEYED_VALUES, StandInRequest, Survey
from headrace.validation import Validator
from headrace.values import JsonObject

from .system import SETTINGS, global_parameters


def factory_values(links: Links, factory: Factory) -> JsonObject:
    """What `pipeline()` gives outside a run."""
    contents = factory.contents
    shared = dict.fromkeys(SETTINGS, global_parameters(contents, links.config))
    return shared | {"DataFactory": contents.id or contents.name}


def linker_for(links: Links, factory: Factory, cache_key: str = "") -> Linker:
    """Key Vault's secrets are cached briefly for each `cache_key`."""
    scope = ResourceScope({"pipeline": factory_values(links, factory)})
    return Linker(links, factory, scope, cache_key)


def landing(links: Links, factory: Factory, service: str) -> str:
    """Where its data goes. A part that is known only at run time shows as `{name}`."""
    try:
        place = link_before_run(links, factory, service).landing()
    except Unsupported as error:
        return f"nowhere: {error}"
    except HeadraceError as error:
        return f"unknown: {links.redactor.redact(str(error).partition(chr(10))[0])}"
    return place.replace("%7B", "{").replace("%7D", "}")


def link_before_run(links: Links, factory: Factory, service: str) -> ServiceLink:
    """A linked service, with `{name}` for each value that is known only at run time."""
    declared = factory.linked_service(service).parameters
    unknown = {name: f"{{{name}}}" for name, spec in declared.items() if spec.default is None}
    return _linker_before_run(links, factory).named(service, unknown)


def validator_for(
    links: Links, factory: Factory, mocked: frozenset[str] = frozenset()
) -> Validator:
    """A validator that also reports each binding which the sandbox would refuse."""

    def binding_problems(service: str) -> list[Problem]:
        try:
            servers = bind_service(factory.linked_service(service), links.config).servers
            if servers and not any(map(is_dynamic, servers)):
                link_before_run(links, factory, service).refuse_unusable_binding()
        except UnusableBinding as error:
            return [Problem(Where(FILE_NAME, f"linkedServices.{service}"), str(error))]
        except HeadraceError:  # What it lacks may yet be supplied.
            pass
        return []

    return Validator(factory, links.config, mocked, binding_problems)


def survey(links: Links, factory: Factory) -> Survey:
    """The stand-ins that the factory's linked services would ask for."""
    linker = _linker_before_run(links, factory)
    by_default: list[StandInRequest] = []
    others: list[StandInRequest] = []
    for service in factory.names("linkedService"):
        with suppress(HeadraceError):  # One that is broken has no stand-in.
            declared = factory.linked_service(service).parameters
            if not any(spec.required for spec in declared.values()):
                by_default += _requests(linker.named(service, {}))
            for value in SURVEYED_VALUES if declared else ():
                others += _requests(linker.named(service, dict.fromkeys(declared, value)))
    return Survey(sorted(by_default, key=lambda request: not request.shows_name), others)


def _requests(link: ServiceLink) -> list[StandInRequest]:
    """`--allow` lasts for one command, so only a binding rules a stand-in out."""
    if link.connector.kind == "endpoint" or link.binding.sandbox_name:
        return []
    return [] if link.binding.rebound and link.is_real else [link.stand_in_request()]


def _linker_before_run(links: Links, factory: Factory) -> Linker:
    settings = {name: f"{{{name}}}" for name in factory.contents.unsettled}
    with suppress(HeadraceError):  # One may come from an environment variable that isn't set.
        settings |= global_parameters(factory.contents, links.config)
    return Linker(links, factory, ResourceScope({"pipeline": dict.fromkeys(SETTINGS, settings)}))
