"""Cuts a pipeline short, for a run that goes only as far as one activity."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.errors import HeadraceError, suggest
from headrace.values import Json, JsonObject, find_name, member

from .factory import Factory
from .model import Activity, Pipeline
from .parse import BODY_KEYS

_AT_ONCE = {"value": "@true", "type": "Expression"}


def way_to(pipeline: Pipeline, name: str) -> list[Activity]:
    """The containers around the activity named, outermost first, and then the activity."""
    named = [each for each in pipeline.walk() if each.name.casefold() == name.casefold()]
    if not named:
        hint = suggest(name, (each.name for each in pipeline.walk()))
        raise HeadraceError(f"The pipeline '{pipeline.name}' has no activity '{name}'.{hint}")
    if len(named) > 1:
        raise HeadraceError(
            f"The pipeline '{pipeline.name}' has {len(named)} activities named '{name}'. "
            "Give each a name of its own."
        )
    return [each for each in pipeline.walk() if any(inner is named[0] for inner in each.walk())]


def cut_after(factory: Factory, pipeline: str, activity: str) -> Factory:
    """The factory, with only that activity and those that it depends on left in the pipeline."""
    parsed, document = factory.pipeline(pipeline), factory.document("pipeline", pipeline)
    way = way_to(parsed, activity)
    properties = _with_body(document.properties, "activities", parsed.activities, way)
    shorter = replace(document, properties=properties)
    documents = [shorter if each is document else each for each in factory.contents.documents]
    return Factory(replace(factory.contents, documents=documents), factory.folder)


def _with_body(
    holder: JsonObject, label: str, activities: Sequence[Activity], way: Sequence[Activity]
) -> JsonObject:
    """`holder`, with its list of activities cut short, or emptied if the way leads elsewhere."""
    if (key := find_name(label, holder)) is None:
        return holder
    by_name = {each.name.casefold(): each for each in activities}
    needed = [name for name, each in by_name.items() if each is way[0]]
    for name in needed:
        earlier = map(str.casefold, by_name[name].depends_on)
        needed += [each for each in earlier if each in by_name and each not in needed]
    kept = [
        _container(written, way) if each is way[0] and len(way) > 1 else written
        for each, written in zip(activities, holder[key] or (), strict=True)
        if each.name.casefold() in needed
    ]
    return holder | {key: kept}


def _container(written: JsonObject, way: Sequence[Activity]) -> Json:
    container, inside = way[0], way[1:]
    key = str(find_name("typeProperties", written))
    properties = dict(written[key])
    for label in BODY_KEYS:
        properties = _with_body(properties, label, container.bodies.get(label, ()), inside)
    if cases := member(properties, "cases"):
        properties[str(find_name("cases", properties))] = [
            _with_body(case, "activities", container.bodies[f"cases[{index}]"], inside)
            for index, case in enumerate(cases)
        ]
    if container.type == "Until":  # Its next round comes after the activity too.
        properties[find_name("expression", properties) or "expression"] = _AT_ONCE
    return written | {key: properties}
