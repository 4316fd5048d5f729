"""The `az` commands of a deployment, and the files that they read from their working folder."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from headrace import app
from headrace.app_settings import START_TRIGGERS_SETTING
from headrace.config import FILE_NAME, Deployment
from headrace.errors import HeadraceError, suggest
from headrace.secrets.redaction import strings_in
from headrace.triggering.filters import CREATED, DELETED
from headrace.triggering.plans import TUMBLING, catalog
from headrace.values import JsonObject, member

from .package import Package
from .secret_settings import for_the_azure_cli

TEMPLATES = app.ROOT / "infra" / "bicep"
_ZIP = "app.zip"
_SECRETS = "secrets.json"
_SOURCE = re.compile(
    r"/subscriptions/[\w-]+/resourceGroups/[\w.()-]+/providers/"
    r"Microsoft\.(Storage/storageAccounts|EventGrid/topics)/([\w-]+)",
    re.IGNORECASE,
)
_THIS_MACHINE = re.compile(r"UseDevelopmentStorage|\blocalhost\b|\b127\.0\.0\.1\b", re.IGNORECASE)
APP_ID = "APP_ID"
"""Stands in an argument for the function app's resource id, which `az` is asked for."""


@dataclass(frozen=True, slots=True)
class Step:
    title: str
    arguments: tuple[str, ...]
    tries: int = 1
    """A new role, or new code, takes some minutes to come into force."""
    unless: tuple[str, ...] = ()
    """The step is skipped if this command gives true."""
    app_id: tuple[str, ...] = ()
    """The command that gives APP_ID."""


@dataclass(frozen=True, slots=True)
class Plan:
    steps: list[Step]
    parameters: JsonObject
    files: dict[str, bytes]
    notes: list[str]


def plan(
    package: Package, target: Deployment, only: str | None, *, start_triggers: bool = False
) -> Plan:
    _check_names(target)
    parameters = _parameters(target)
    steps: list[Step] = []
    if only != "code":
        steps += _infrastructure(target)
    if only != "infrastructure":
        _refuse_local_addresses(package)
        if package.secrets:
            command, given = "functionapp config appsettings set", f"@{_SECRETS}"
            secrets = _az(target, command, "--name", target.app_name, "--settings", given)
            steps.append(Step("Setting the secrets", secrets, tries=2))
        arguments = ("--name", target.app_name, "--src", _ZIP, "--build-remote", "true")
        zipped = _az(target, "functionapp deployment source config-zip", *arguments)
        steps.append(Step("Deploying the code", zipped, tries=2))
    if only is None:
        steps.append(Step("Subscribing to events", _template(target, "events"), tries=4))
        steps += (_watch(target, source) for source in target.watch)
    if start_triggers:  # Last, so that they start on the new code. The template keeps it.
        setting = ("--name", target.app_name, "--settings", f"{START_TRIGGERS_SETTING}=true")
        start = _az(target, "functionapp config appsettings set", *setting, output="none")
        steps.append(Step("Starting the triggers", start))
    files = {f"{name}.parameters.json": _given(name, parameters) for name in ("main", "events")}
    files[_SECRETS] = for_the_azure_cli(package.secrets)
    notes = [*package.notes, *_unwatched(package, target), *_trigger_notes(package, start_triggers)]
    return Plan(steps, parameters, files | {_ZIP: package.content}, notes)


def _infrastructure(target: Deployment) -> Iterator[Step]:
    if target.location:  # Creating a group that exists would clear its tags.
        create = _az(target, "group create", "--location", target.location)
        yield Step("Creating the resource group", create, unless=_az(target, "group exists"))
    yield Step("Deploying the infrastructure", _template(target, "main"))


def _template(target: Deployment, name: str) -> tuple[str, ...]:
    return _az(
        target,
        "deployment group create",
        *("--name", f"{target.app_name}-{name}", "--template-file", f"{name}.bicep"),
        *("--parameters", f"{name}.parameters.json", "--query", "properties.outputs"),
    )


def _watch(target: Deployment, source: str) -> Step:
    """Straight to the function, which needs no identity on a topic that isn't the app's."""
    is_storage = "/microsoft.storage/" in source.lower()
    arguments = (
        *("eventgrid", "event-subscription", "create", "--name", f"headrace-{target.app_name}"),
        *("--source-resource-id", source, "--endpoint-type", "azurefunction"),
        *("--endpoint", f"{APP_ID}/functions/Events", "--output", "json"),
        *(("--included-event-types", CREATED, DELETED) if is_storage else ()),
    )
    app_id = _az(target, "functionapp show", "--name", target.app_name, "--query", "id")
    title = f"Subscribing to the events of {source.rpartition('/')[2]}"
    return Step(title, arguments + _subscription(target), tries=4, app_id=app_id)


def _az(target: Deployment, command: str, *arguments: str, output: str = "json") -> tuple[str, ...]:
    group = ("--resource-group", target.resource_group, *_subscription(target))
    return (*command.split(), *group, *arguments, "--output", output)


def _subscription(target: Deployment) -> tuple[str, ...]:
    return ("--subscription", target.subscription) if target.subscription else ()


def _check_names(target: Deployment) -> None:
    """These become arguments, so none may read as an option or as az's `@file`."""
    for key, option, value, pattern, rule in (
        ("resourceGroup", "--resource-group", target.resource_group, r"\w[\w.()-]{0,89}", "name"),
        ("appName", "--app-name", target.app_name, r"(?a)[^\W_]([^\W_]|-){0,30}[^\W_]", ""),
        ("location", "--location", target.location, r"(\w[\w ]*)?", "name"),
        ("subscription", "--subscription", target.subscription, r"(\w[\w .()-]*)?", "id"),
    ):
        if not re.fullmatch(pattern, value):
            wanted = f"its {rule} in Azure" if rule else "2 to 32 letters, digits and hyphens"
            raise HeadraceError(
                f"{option} can't be '{value}'. Give {wanted}."
                if value
                else f"Give {option}, or `{key}` under [deploy] in {FILE_NAME}."
            )
    for source in target.watch:
        if not _SOURCE.fullmatch(source):
            raise HeadraceError(
                f"`watch` in {FILE_NAME} takes the resource ids of storage accounts and "
                f"Event Grid topics, and '{source}' isn't one."
            )


def _parameters(target: Deployment) -> JsonObject:
    known = [name for name in _declared("main") if name not in ("appName", "location")]
    for name in target.parameters:
        if name not in known:
            raise HeadraceError(f"[deploy.parameters] can't have '{name}'.{suggest(name, known)}")
    if target.parameters.get("entraClientId") and not target.parameters.get("entraPrincipals"):
        raise HeadraceError("With `entraClientId`, list who may sign in, in `entraPrincipals`.")
    location = {"location": target.location} if target.location else {}
    return {"appName": target.app_name, **location, **target.parameters}


def _declared(template: str) -> list[str]:
    text = (TEMPLATES / f"{template}.bicep").read_text(encoding="utf-8")
    return re.findall(r"^param (\w+)", text, re.MULTILINE)


def _given(template: str, parameters: JsonObject) -> bytes:
    given = {
        name: {"value": parameters[name]} for name in _declared(template) if name in parameters
    }
    return json.dumps({"contentVersion": "1.0.0.0", "parameters": given}, default=str).encode()


def _refuse_local_addresses(package: Package) -> None:
    config = package.config
    for table, settings in (
        ("linkedServices", config.linked_services),
        ("globalParameters", config.global_parameters),
    ):
        for name, setting in settings.items():
            if any(map(_THIS_MACHINE.search, strings_in(setting))):
                raise HeadraceError(
                    f"{table}.{name} in {FILE_NAME} points at this machine, which Azure can't "
                    f"reach. Move it under [sandbox.{table}]."
                )


def _trigger_notes(package: Package, start_triggers: bool) -> Iterator[str]:
    started = [plan for plan in catalog(package.factory).plans.values() if plan.started]
    if not (names := ", ".join(plan.name for plan in started)):
        return
    if start_triggers:
        yield f"These triggers start, unless you have stopped them in this app: {names}."
    else:
        yield (
            f"A new app doesn't start these triggers, as ADF may still be running them: {names}. "
            "Stop them in ADF, then deploy with --start-triggers, or start each in the console. "
            "Any that this app has started before stay started."
        )
    if windows := ", ".join(plan.name for plan in started if plan.type == TUMBLING):
        yield (
            f"When first started, these run every window from their startTime: {windows}. If ADF "
            "has run some, first move startTime to where it stopped."
        )


def _unwatched(package: Package, target: Deployment) -> Iterator[str]:
    watched = {source.casefold() for source in target.watch}
    for document in package.factory.contents.documents:
        scope = str(member(member(document.properties, "typeProperties"), "scope"))
        if _SOURCE.fullmatch(scope) and scope.casefold() not in watched:
            yield (
                f"Unless the trigger '{document.name}' listens to this app's own account or "
                f"topic, add its scope to `watch` under [deploy]: {scope}"
            )
