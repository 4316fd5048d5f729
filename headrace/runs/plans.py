"""What the orchestrator is told of a run's pipeline. It enters history, so secrets are left out
wherever no expression needs them."""

import msgspec

from headrace.definitions.factory import Factory
from headrace.definitions.model import Pipeline
from headrace.secrets.patterns import is_secret_name
from headrace.secrets.places import finder_for
from headrace.secrets.redaction import MASK
from headrace.secrets.sealing import point_at_settings, unseal_for_orchestrator
from headrace.validation import Verdict
from headrace.values import JsonObject, find_name

from .records import Run, changed
from .runtime import Runtime
from .system import ANY_SETTING, SETTINGS, system_variables


def secure_parameters(
    factory: Factory, pipeline: Pipeline, values: JsonObject, passed: list[str]
) -> list[str]:
    """The parameters that are secrets by type, use or name, or that a parent `passed` one in."""
    known = finder_for(factory).in_document(factory.document("pipeline", pipeline.name)).names
    return [
        name
        for name, value in values.items()
        if find_name(name, [*known, *passed])
        or (is_secret_name(name) and isinstance(value, str) and value)
    ]


def secure_variables(factory: Factory, pipeline: Pipeline) -> list[str]:
    texts = {name: "any" for name, spec in pipeline.variables.items() if spec.type == "string"}
    return secure_parameters(factory, pipeline, texts, [])


def secure_settings(factory: Factory, system: JsonObject) -> list[str]:
    """The global parameters in the plan that no pattern would mask where they end up."""
    found = finder_for(factory).in_settings(system[SETTINGS[0]])
    return sorted({str(secret.path[0]) for secret in found if secret.parts == [secret.text]})


def passed_secrets(factory: Factory, pipeline: Pipeline) -> list[str]:
    found = finder_for(factory).in_document(factory.document("pipeline", pipeline.name))
    passed = (secret for secret in found.secrets if "parameters" in secret.path[1:])
    return [secret.text for secret in passed if secret.parts == [secret.text]]


def pipeline_and_system(runtime: Runtime, run: Run, verdict: Verdict) -> tuple[str, JsonObject]:
    """The pipeline's document as JSON text, and what `pipeline()` gives."""
    sealed, factory = runtime.pinned(run.definitions)
    document = unseal_for_orchestrator(
        sealed.document("pipeline", run.pipeline_name), runtime.factory.contents
    )
    system = system_variables(
        factory.contents,
        runtime.config,
        run.pipeline_name,
        run.run_id,
        run.run_group_id,
        run.invoked_by,
    )
    settings = system[SETTINGS[0]]
    if secrets := {str(secret.path[0]) for secret in finder_for(factory).in_settings(settings)}:
        document = changed(document, properties=point_at_settings(document.properties, secrets, []))
    text = msgspec.json.encode(document).decode()

    def is_read(name: str) -> bool:
        # Datasets and linked services read them too, where the pipeline's own text doesn't show it.
        pointers = text.count(f'["globalParameters","{name}"]')
        in_sight = verdict.ambient or text.casefold().count(name.casefold()) > pointers
        read = verdict.settings_read
        return ANY_SETTING in read or bool(in_sight and find_name(name, read))

    withheld = {name: MASK for name in secrets if not is_read(name)}
    return text, system | dict.fromkeys(SETTINGS, settings | withheld)
