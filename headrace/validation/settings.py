"""What `headrace.toml` names in the factory. `headrace.config` checks the rest as it loads it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from headrace.config import FILE_NAME, Config, matches
from headrace.connectors.bindings import is_for_this_machine
from headrace.definitions.factory import Factory
from headrace.definitions.shapes import check
from headrace.errors import DefinitionError, HeadraceError, Problem, Where, nearest, suggest
from headrace.values import find_name, member


def settings_problems(factory: Factory, config: Config) -> Iterator[Problem]:
    for review in (alert_problems, _binding_problems, _mock_problems, _function_problems):
        yield from review(factory, config)


def misspelt_bindings(factory: Factory, config: Config, service: str) -> Iterator[Problem]:
    """These stop its pipelines, which would else reach what the binding was meant to replace."""
    if not find_name(service, config.linked_services):
        for name in _stray_bindings(factory, config):
            is_lost = is_for_this_machine(name, config) and not _has_unlisted_services(factory)
            if is_lost or nearest(name, [service], 0.8):
                yield _stray_problem(factory, name)


def refuse_misspelt_binding(factory: Factory, config: Config, service: str) -> None:
    """For a use of the service outside any pipeline."""
    if problems := list(misspelt_bindings(factory, config, service)):
        raise DefinitionError(*problems)


def unknown_activities(factory: Factory, names: Iterable[str]) -> Iterator[str]:
    """A message for each name that no pipeline has."""
    known: list[str] = []
    for pipeline in factory.names("pipeline"):
        with suppress(HeadraceError):
            known += (activity.name for activity in factory.pipeline(pipeline).walk())
    for name in names:
        if not find_name(name, known):
            yield f"No pipeline has an activity '{name}'.{suggest(name, known)}"


def alert_problems(factory: Factory, config: Config) -> Iterator[Problem]:
    pipelines = factory.names("pipeline")
    for alert in config.all_alerts():
        where = Where(FILE_NAME, f"the alert '{alert.name}'")
        for pattern in alert.pipelines or ():
            if not any(matches(pattern, name) for name in pipelines):
                hint = suggest(pattern, pipelines)
                yield Problem(where, f"No pipeline matches '{pattern}'.{hint}")
        for setting in (alert.url, alert.signing_secret):
            if isinstance(setting, dict) and (vault := setting.get("vault")) is not None:
                try:
                    if factory.linked_service(vault).type != "AzureKeyVault":
                        yield Problem(where, f"The linked service '{vault}' isn't a key vault.")
                except HeadraceError as error:
                    yield Problem(where, str(error))


def _binding_problems(factory: Factory, config: Config) -> Iterator[Problem]:
    if not _has_unlisted_services(factory):
        yield from (_stray_problem(factory, name) for name in _stray_bindings(factory, config))


def _stray_bindings(factory: Factory, config: Config) -> list[str]:
    services = factory.names("linkedService") if config.linked_services else []
    return [name for name in config.linked_services if not find_name(name, services)]


def _has_unlisted_services(factory: Factory) -> bool:
    """A connection that an expression picks is bound under an id that no file shows."""
    return any(document.named_by for document in factory.contents.documents)


def _stray_problem(factory: Factory, name: str) -> Problem:
    hint = suggest(name, factory.names("linkedService"))
    where = Where(FILE_NAME, f"linkedServices.{name}")
    return Problem(where, f"There is no linked service '{name}' to bind.{hint}")


def _mock_problems(factory: Factory, config: Config) -> Iterator[Problem]:
    mocked = (mock.activity for mock in config.mocks if mock.activity)
    return (Problem(Where(FILE_NAME, "mocks"), why) for why in unknown_activities(factory, mocked))


def _function_problems(factory: Factory, config: Config) -> Iterator[Problem]:
    from headrace.functions import settings_shape, why_no_function

    for name, settings in config.functions.items():
        where = Where(FILE_NAME, f"functions.{name}")
        if member(settings, "blobTrigger") is None and (
            cause := why_no_function(name, factory.folder)
        ):
            yield Problem(where, cause)
        yield from check(settings_shape(name), settings, where)
