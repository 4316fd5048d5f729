"""A pipeline as boxes and arrows, with each problem on the box that has it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from headrace.definitions.documents import Document, Kind, is_inside
from headrace.definitions.factory import Factory
from headrace.definitions.model import Activity, Declaration
from headrace.definitions.references import literal, references_in
from headrace.errors import HeadraceError, Problem, Where
from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime
from headrace.secrets.sealing import masked
from headrace.values import Json, member

_BODY_LABELS = {
    "activities": "",
    "ifTrueActivities": "True",
    "ifFalseActivities": "False",
    "defaultActivities": "Default",
}


class Flaw(Record, kw_only=True, frozen=True):
    message: str
    file: str
    path: str


class Used(Record, frozen=True):
    kind: Kind
    name: str


class Parameter(Record, kw_only=True, frozen=True):
    name: str
    type: str
    default: Json
    required: bool


class Body(Record, frozen=True):
    label: str
    boxes: list[Box]


class Box(Record, kw_only=True, frozen=True):
    name: str
    type: str
    after: dict[str, list[str]]
    """The boxes that it depends on, each with its conditions."""
    branches: list[str] = []
    """Of a data flow's split."""
    inactive: bool = False
    bodies: list[Body] = []
    uses: list[Used] = []
    problems: list[Flaw] = []
    properties: Json = None


class Outline(Record, kw_only=True, frozen=True):
    name: str
    file: str | None = None
    description: str = ""
    parameters: list[Parameter] = []
    boxes: list[Box] = []
    problems: list[Flaw] = []
    """Every one, whether or not it is on a box."""
    needs: list[str] = []
    """Values that must be supplied before it can run."""


def flaws(problems: Iterable[Problem]) -> list[Flaw]:
    unique = dict.fromkeys(problems)
    return [Flaw(message=p.message, file=p.where.file, path=p.where.path) for p in unique]


def parameters(declared: Mapping[str, Declaration]) -> list[Parameter]:
    return [
        Parameter(name=name, type=spec.type, default=spec.default, required=spec.required)
        for name, spec in declared.items()
    ]


def shown(factory: Factory, document: Document) -> Factory:
    """A factory of that one definition, with its secrets masked."""
    safe = changed(document, properties=masked(factory, document))
    return Factory(changed(factory.contents, documents=[safe]), factory.folder)


def current_pipeline(runtime: Runtime, name: str) -> Outline:
    factory = runtime.factory
    verdict = runtime.verdict(factory, name)
    try:
        document = factory.document("pipeline", name)
        everywhere = list(factory.pipeline(name).walk())
    except HeadraceError:
        return Outline(
            name=verdict.name, file=factory.file("pipeline", name), problems=flaws(verdict.problems)
        )

    def problems_of(activity: Activity, uses: Sequence[Used]) -> list[Problem]:
        own = (
            p for p in verdict.problems if _holder(p.where, everywhere, document) == activity.name
        )
        behind = {p for used in uses for p in runtime.problems(used.kind, used.name)}
        return [*own, *(p for p in verdict.problems if p in behind)]

    outline = _outline(factory, document, problems_of)
    needs = verdict.needs(factory.contents, runtime.config)
    return changed(outline, problems=flaws(verdict.problems), needs=needs)


def pinned_pipeline(runtime: Runtime, definitions: str, name: str) -> Outline:
    factory = runtime.pinned(definitions)[0]
    return _outline(factory, factory.document("pipeline", name), lambda *_: [])


def _outline(
    factory: Factory,
    document: Document,
    problems_of: Callable[[Activity, Sequence[Used]], list[Problem]],
) -> Outline:
    def box(activity: Activity) -> Box:
        uses = _uses(factory, activity)
        return Box(
            name=activity.name,
            type=activity.type,
            after={name: sorted(conditions) for name, conditions in activity.depends_on.items()},
            inactive=activity.inactive_as is not None,
            bodies=[
                Body(_label(activity, key), list(map(box, body)))
                for key, body in sorted(activity.bodies.items(), key=_default_last)
                if body
            ],
            uses=uses,
            problems=flaws(problems_of(activity, uses)),
            properties=activity.properties
            | ({"policy": activity.policy} if activity.policy else {}),
        )

    pipeline = shown(factory, document).pipeline(document.name)
    return Outline(
        name=pipeline.name,
        file=document.file,
        description=str(member(document.properties, "description") or ""),
        parameters=parameters(pipeline.parameters),
        boxes=list(map(box, pipeline.activities)),
    )


def _uses(factory: Factory, activity: Activity) -> list[Used]:
    found = []
    for kind, reference, _ in references_in(activity.properties, activity.where):
        with suppress(HeadraceError):
            name = literal(member(reference, "referenceName")) or ""
            found.append(Used(kind, factory.spelling(kind, name)))
    return list(dict.fromkeys(found))


def _default_last(keyed: tuple[str, object]) -> bool:
    return keyed[0] == "defaultActivities"


def _label(activity: Activity, key: str) -> str:
    if key in _BODY_LABELS:
        return _BODY_LABELS[key]
    case = member(activity.properties, "cases")[int(key[len("cases[") : -1])]
    return f"Case {member(case, 'value')}"


def _holder(where: Where, activities: Sequence[Activity], document: Document) -> str | None:
    """The innermost activity that holds a place. Each comes after the one that it is in."""
    holders = (
        activity.name
        for activity in reversed(activities)
        if where.file == document.file and is_inside(where.path, activity.where.path)
    )
    return next(holders, None)
