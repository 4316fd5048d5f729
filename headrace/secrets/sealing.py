"""Takes the secrets written in definitions out of the copy that a run pins.

Each becomes a pointer to its place, and is read from the host's current definitions when it is
needed, as a Key Vault secret is.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from headrace.definitions.documents import Contents, Document
from headrace.definitions.factory import Factory
from headrace.errors import HeadraceError
from headrace.expressions.templates import is_template
from headrace.values import SECURE_TYPES, Json, find_name, member

from .places import Finder, Secret, at, finder_for, replaced
from .redaction import MASK, with_masks

_SEALED = "$sealed"
_SQL_KEYS = ("text", "query", "sqlreaderquery", "precopyscript")
_WHOLE_SETTING = re.compile(
    r"(?i)@(\{)?\s*pipeline\(\)\.(?:globalParameters|libraryVariables)\.(?P<name>\w+)\s*(?(1)\})"
)
Path = list[str | int]


def seal(contents: Contents) -> Contents:
    finder = Finder(contents)
    documents = [
        replace(d, properties=_sealed(d.properties, finder.in_document(d).secrets, d.kind, d.name))
        for d in contents.documents
    ]
    settings = contents.global_parameters
    parameters = _sealed(settings, finder.in_settings(settings), "globalParameters")
    return replace(contents, documents=documents, global_parameters=parameters)


def masked(factory: Factory, document: Document) -> Json:
    """A definition's properties, for people to read."""
    places = map(tuple, sealed_places(document.properties))
    masks = {place: at(document.properties, place).get("shown", MASK) for place in places}
    secrets = finder_for(factory).in_document(document).secrets
    return replaced(document.properties, {s.path: _shown(s) for s in secrets} | masks)


def unseal(
    value: Json, current: Contents, keep: Callable[[Path, Json], bool] | None = None
) -> Json:
    """`value` with its secrets back, but for those that `keep` picks by place and value."""
    if isinstance(value, list):
        return [unseal(item, current, keep) for item in value]
    if not isinstance(value, dict):
        return value
    if _SEALED not in value:
        return {key: unseal(item, current, keep) for key, item in value.items()}
    secret = _secret_at(value[_SEALED], current)
    return value if keep and keep(value[_SEALED], secret) else secret


def sealed_places(value: Json, place: Sequence[str | int] = ()) -> Iterator[Path]:
    if isinstance(value, dict) and _SEALED in value:
        yield list(place)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from sealed_places(item, (*place, key))


def unseal_at(value: Json, places: Sequence[Path], current: Contents) -> Json:
    """For evaluated properties, where a pointer anywhere else came from data and is forged."""
    if [] in places:
        return unseal(value, current)
    if not places or not isinstance(value, dict | list):
        return value

    def inside(key: str | int, item: Json) -> Json:
        return unseal_at(item, [place[1:] for place in places if place[0] == key], current)

    if isinstance(value, list):
        return [inside(index, item) for index, item in enumerate(value)]
    return {key: inside(key, item) for key, item in value.items()}


def unseal_documents(sealed: Contents, current: Contents) -> Contents:
    def opened(document: Document) -> Document:
        try:
            return replace(document, properties=unseal(document.properties, current))
        except HeadraceError as error:
            return replace(document, fault=str(error))

    parameters = unseal(sealed.global_parameters, current)
    return replace(
        sealed, documents=list(map(opened, sealed.documents)), global_parameters=parameters
    )


def unseal_for_orchestrator(document: Document, current: Contents) -> Document:
    """Expressions need their text, but a request's literal secrets can wait for its activity."""

    def only_sent(path: Path, secret: Json) -> bool:
        texts = [member(secret, "value", secret), *path]
        is_literal = not any(is_template(str(text)) for text in texts)
        return is_literal and _is_sent(path) and path[-1] != "value"

    return replace(document, properties=unseal(document.properties, current, only_sent))


def point_at_settings(value: Json, names: Collection[str], path: Path) -> Json:
    """A global parameter that is all of a request's URL or header can wait for its activity too."""
    text = member(value, "value") if member(value, "type") == "Expression" else value
    whole = isinstance(text, str) and _is_sent(path) and _WHOLE_SETTING.fullmatch(text)
    if whole and (name := find_name(whole["name"], names)):
        return {_SEALED: ["globalParameters", name]}
    if isinstance(value, list):
        return [point_at_settings(item, names, [*path, n]) for n, item in enumerate(value)]
    if isinstance(value, dict):
        return {key: point_at_settings(item, names, [*path, key]) for key, item in value.items()}
    return value


def _is_sent(path: Path) -> bool:
    if "typeProperties" not in path:
        return False
    inside = path[len(path) - path[::-1].index("typeProperties") :]
    return bool(inside) and inside[0] in ("url", "headers", "authentication")


def named_path(value: Json, path: Sequence[str | int]) -> Path:
    """A path that gives each activity's name for its index, and so survives a change of order."""
    named: Path = []
    for step in path:
        value = value[step]
        named.append(_label(value, step) if isinstance(step, int) else step)
    return named


def _sealed(value: Json, secrets: list[Secret], *top: str) -> Json:
    pointers: dict[tuple[str | int, ...], Json] = {}
    for secret in secrets:
        path = secret.path
        kind = str(member(at(value, path[:-1]), "type")).lower()
        if path[-1] == "value" and kind in SECURE_TYPES:
            path = path[:-1]
        place = [*top, *named_path(value, path)]
        # A rerun judges by these what an activity does, and whether another is the same one.
        pointers[path] = {_SEALED: place, "shown": _shown(secret)}
        if secret.private:
            pointers[path]["identity"] = "/".join(map(str, place))
    return replaced(value, pointers) if pointers else value


def _shown(secret: Secret) -> str:
    """Of a private input, only a URL's host, SQL's own words and a form's names are left."""
    text, key = secret.text, str(secret.path[-1]).lower()
    if not secret.private or key == "url":
        return with_masks(text, secret.spans)
    if key in _SQL_KEYS:
        values = re.finditer(r"'((?:[^']|'')*+)'?", text)
    elif re.match(r"[a-z_]+=[^&]*&[a-z_]+=", text):
        values = re.finditer(r"(?:^|&)(?:[a-z_]+=)?([^&]*)", text)
    else:
        return MASK
    return with_masks(text, [*secret.spans, *(value.span(1) for value in values)])


def _label(item: Json, index: int) -> str | int:
    is_activity = isinstance(item, dict) and "typeProperties" in item
    return item["name"] if is_activity and isinstance(item.get("name"), str) else index


def _secret_at(path: Path, current: Contents) -> Json:
    value: Json = {"globalParameters": current.global_parameters}
    for document in current.documents:
        if [document.kind, document.name] == path[:2]:
            value = {document.kind: {document.name: document.properties}}
    for step in path:
        if isinstance(value, list):
            value = {_label(item, index): item for index, item in enumerate(value)}
        if not isinstance(value, dict) or step not in value:
            place = "/".join(map(str, path))
            raise HeadraceError(f"The secret at {place} was removed after this run started.")
        value = value[step]
    return value
