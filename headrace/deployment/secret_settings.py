"""Moves the secrets that are written in a factory out of its package, and into app settings."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import reduce
from operator import truediv

from msgspec.structs import replace

from headrace.config import FILE_NAME, Config
from headrace.definitions.documents import Document
from headrace.definitions.factory import Factory
from headrace.definitions.layouts.packed import SETTING_PREFIX, placeholder
from headrace.errors import DefinitionError, Problem, Where
from headrace.secrets.patterns import Span, substituted
from headrace.secrets.places import Path, Secret, at, finder_for, replaced
from headrace.secrets.redaction import MASK
from headrace.secrets.sealing import named_path
from headrace.values import Json, JsonObject, find_name, member

_SHORTEST_SOUGHT = 12


@dataclass(frozen=True, slots=True)
class SecretSetting:
    """An app setting that holds a secret which was written in a definition."""

    name: str
    where: Where
    value: str = field(repr=False)


class SecretSettings:
    """The app settings that one package needs."""

    def __init__(self, factory: Factory, config: Config) -> None:
        self.moved: list[SecretSetting] = []
        self._config = config
        self._finder = finder_for(factory)
        self._files: set[str] = set()
        contents = factory.contents
        self.contents = replace(
            contents,
            documents=list(map(self._document, contents.documents)),
            global_parameters=self._global_parameters(contents.global_parameters),
        )
        """The factory, with a placeholder for each secret."""

    def config(self, settings: JsonObject) -> JsonObject:
        """`headrace.toml`'s tables, with `{ env = … }` for each secret."""
        alerts = enumerate(settings.get("alerts", ()))
        found: dict[Path, Json] = {
            ("alerts", index, key): alert[key]
            for index, alert in alerts
            for key in ("url", "signingSecret")
            if isinstance(alert.get(key), str)
        }
        tables: dict[Path, Json] = {("functions",): settings.get("functions")}
        tables |= {("linkedServices", k): v for k, v in settings.get("linkedServices", {}).items()}
        for top, table in tables.items():
            secrets = self._finder.in_json({"typeProperties": table}).secrets
            found |= {(*top, *s.path[1:]): s.text for s in secrets if _is_literal(s)}
        secrets = self._finder.in_settings(settings.get("globalParameters", {}))
        found |= {("globalParameters", *s.path): s.text for s in secrets if _is_literal(s)}
        changes = {}
        for path, text in found.items():
            where = Where(FILE_NAME, ".".join(map(str, path)))
            if path[0] == "functions" or (path[0] == "globalParameters" and len(path) > 2):
                raise _refusal(where, "Give it a global parameter of its own.")
            if path[0] == "linkedServices" and path[-1] == "value":
                path = path[:-1]  # That of a SecureString.
            changes[path] = {"env": self._add(named_path(settings, path), where, text)}
        return dict(replaced(settings, changes))

    def refuse_copies(self, files: dict[str, bytes]) -> None:
        """The user's own files go as they are, so none may hold a secret that is known."""
        long = (each.value for each in self.moved if len(each.value) >= _SHORTEST_SOUGHT)
        sought = {text.encode() for value in long for text in (value, json.dumps(value)[1:-1])}
        for name, content in files.items():
            if name in self._files or any(secret in content for secret in sought):
                raise _refusal(Where(name), "Take it out, or leave the file out of the package.")

    def _document(self, document: Document) -> Document:
        bound = member(self._config.linked_services, document.name, {})
        changes = {}
        for secret in self._finder.in_document(document).secrets:
            if secret.spans:
                self._files.add(document.file)
                where = document.as_written(reduce(truediv, secret.path, document.where))
                named = named_path(document.properties, secret.path)
                place = [document.kind, document.name, *named]
                is_used = document.kind != "linkedService" or _is_used(secret, bound)
                changes[secret.path] = self._moved(secret, place, where) if is_used else MASK
                if is_used and not isinstance(at(document.properties, secret.path), str):
                    raise _refusal(where, "Write it as text, in quotes.")
        return replace(document, properties=replaced(document.properties, changes))

    def _global_parameters(self, values: JsonObject) -> JsonObject:
        changes = {}
        for secret in self._finder.in_settings(values):
            where = Where(f"the global parameter {'.'.join(map(str, secret.path))}")
            if find_name(str(secret.path[0]), self._config.global_parameters):
                changes[secret.path] = MASK
            elif isinstance(at(values, secret.path), str):
                changes[secret.path] = self._moved(secret, ["global", *secret.path], where)
            else:
                raise _refusal(where, "Write it as text, in quotes.")
        return dict(replaced(values, changes))

    def _moved(self, secret: Secret, place: list[str | int], where: Where) -> str:
        def to_setting(span: Span) -> str:
            part = secret.text[slice(*span)]
            name = self._add([*place, secret.spans.index(span)], where, part.strip())
            return part.replace(part.strip(), placeholder(name))

        return substituted(secret.text, secret.spans, to_setting)

    def _add(self, place: list[str | int], where: Where, value: str) -> str:
        """A setting's name follows from the secret's place, so it outlasts a change of value."""
        words = [step for step in place[1:] if isinstance(step, str) and step != "value"]
        label = re.sub(r"(?a)[\W_]+", "_", "_".join(dict.fromkeys(words[:1] + words[-1:])))
        digest = hashlib.sha256(repr(place).encode()).hexdigest()[:8]
        name = f"{SETTING_PREFIX}{label[:40]}_{digest}".upper()
        self.moved.append(SecretSetting(name, where, value))
        return name


def for_the_azure_cli(settings: list[SecretSetting]) -> bytes:
    """The file that `az functionapp config appsettings set --settings @FILE` takes."""
    listed = [{"name": each.name, "value": each.value, "slotSetting": False} for each in settings]
    return json.dumps(listed, indent=2).encode()


def _is_literal(secret: Secret) -> bool:
    return bool(secret.spans) and secret.path[-1] != "env"


def _is_used(secret: Secret, bound: JsonObject) -> bool:
    """Only ADF can read `encryptedCredential`, and a binding replaces what it gives."""
    if str(secret.path[0]).lower() != "typeproperties":
        return True
    return not find_name(str(secret.path[1]), ["encryptedCredential", *bound])


def _refusal(where: Where, fix: str) -> DefinitionError:
    return DefinitionError(Problem(where, f"A secret is written here, and can't be packed. {fix}"))
