"""Masks secrets in what is logged: values known to be secret, and values that look it."""

import re
import threading
from collections.abc import Collection, Iterable, Iterator

import msgspec

from headrace.definitions.documents import Contents
from headrace.values import SECURE_TYPES, Json, JsonObject, json_or_text

from .patterns import Span, is_secret_name, may_hold_secret, random_spans, secret_spans, substituted
from .places import Finder, is_named_as_secret

MASK = "**********"
SECURE_INPUT = {"SecureInput": MASK}
SECURE_OUTPUT = {"SecureOutput": MASK}
_SHORTEST = 4  # Masking anything shorter would garble ordinary text and hide nothing.
_SHORTEST_PART = 8
_MOST_KNOWN = 500
_LONGEST_ESCAPED = 4096
_PLAIN = re.compile(r"[A-Za-z0-9]+")
_OTHER_SPELLINGS = {" ": r"\+", "\n": r"\\{1,8}n", "\r": r"\\{1,8}r", "\t": r"\\{1,8}t"}
_URL_WITH_LONG_PATH = re.compile(r"https?://[^/]+(/.{15,})")
_WITHOUT_DEFINITIONS = Finder(Contents("", []))


def strings_in(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def with_masks(text: str, spans: Iterable[Span]) -> str:
    return substituted(text, spans, lambda span: MASK)


def secrets_in_input(properties: JsonObject, *, secure: bool) -> list[str]:
    """The texts in an activity's properties that its error or its output mustn't repeat."""
    if not (secure or may_hold_secret(msgspec.json.encode(properties).decode())):
        return []
    texts: list[str] = []
    for secret in _WITHOUT_DEFINITIONS.in_json(properties, secure_input=secure).secrets:
        texts += (part for part in secret.parts if secure or len(part) >= _SHORTEST_PART)
        if secure and secret.private:
            is_url = secret.path[-1] == "url" and "://" in secret.text
            parts = [
                *(part.partition("?")[0] for part in secret.parts),
                *re.findall(r"'((?:[^']|'')*+)'", secret.text),
                *re.findall(r"(?:^|[?&])[\w.-]+=([^&\s]+)", secret.text),
                *(() if is_url else strings_in(json_or_text(secret.text))),
            ]
            texts += (part for part in parts if len(part) >= _SHORTEST_PART)
    return list(dict.fromkeys(texts))


class Redactor:
    """Remembers the secrets that this process has resolved."""

    def __init__(self) -> None:
        self._known: tuple[str, ...] = ()
        self._lock = threading.Lock()

    def learn(self, secret: str) -> None:
        """Secrets in use are learnt again and again, so only stale ones are forgotten."""
        if len(secret := secret.strip()) >= _SHORTEST:
            with self._lock:
                others = (known for known in self._known[-_MOST_KNOWN:] if known != secret)
                self._known = (*others, secret)

    def learn_from(self, properties: Json) -> None:
        """Learn a linked service's secrets, as a driver's error may quote one out of context."""
        for secret in _WITHOUT_DEFINITIONS.in_json({"typeProperties": properties}).secrets:
            for part in secret.parts:
                self.learn(part)
                self.learn(re.sub(r"(?i)^(bearer|basic|token) ", "", part))

    def redact(self, value: Json, also: Collection[str] = ()) -> Json:
        """`value` with its secrets, and the strings in `also`, masked."""
        encoded = msgspec.json.encode(value).decode()
        secrets = [secret for secret in {*self._known, *also} if len(secret) >= _SHORTEST]
        secrets += [url[1] for secret in secrets if (url := _URL_WITH_LONG_PATH.match(secret))]
        if isinstance(value, str):
            secrets += _fragments(value, secrets)
        present = [
            _spellings(secret)
            for secret in secrets
            if all(map(encoded.__contains__, _PLAIN.findall(secret)))
        ]
        return _masked(value, present) if present or may_hold_secret(encoded) else value


def _spellings(secret: str) -> re.Pattern[str]:
    """A server may quote a secret escaped, even twice, as in a URL, a form, JSON, SQL or HTML."""

    def either(found: re.Match[str]) -> str:
        character = found[1]
        percent = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
        units = character.encode("utf-16-be").hex(" ", 2).split()
        escaped = "".join(rf"\\{{1,8}}u{unit}" for unit in units)
        other = _OTHER_SPELLINGS.get(character, r"&#?\w{2,7};")
        plain = r"\\" if character == "\\" else rf"\\{{0,15}}{re.escape(character)}"
        most = (8 if character in "\\'" else 1) * len(found[0])
        return f"(?:(?i:{percent}|{escaped})|{other}|{plain}){{1,{most}}}"

    if len(secret) > _LONGEST_ESCAPED:
        return re.compile(re.escape(secret))
    return re.compile(re.sub(r"([^A-Za-z0-9])\1*", either, secret))


def _fragments(message: str, secrets: list[str]) -> list[str]:
    """An error may quote a key cut short, or in another letter case."""
    if not secrets:
        return []
    keys = " ".join(s[start:end] for s in secrets for start, end in random_spans(s)).casefold()
    words = set(re.findall(r"[\w+=~-]{8,}", message)) if keys else ()
    return [word for word in words if not word.isalpha() and word.casefold() in keys]


def _masked(value: Json, secrets: list[re.Pattern[str]], is_secret: bool = False) -> Json:
    if isinstance(value, str):
        if is_secret and value:
            return MASK
        spans = secret_spans(value)
        for secret in secrets:
            spans += (found.span() for found in secret.finditer(value))
        return with_masks(value, spans) if spans else value
    if isinstance(value, list):
        return [_masked(item, secrets, is_secret) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type") or value.get("Type")
    if isinstance(kind, str) and kind.lower() in SECURE_TYPES:
        return {key: item if key.lower() == "type" else MASK for key, item in value.items()}
    held = "Value" if "Value" in value else "value"
    hides_value = held in value and (is_secret or is_named_as_secret(value))
    return {
        key: _masked(item, secrets, hides_value if key == held else is_secret_name(key))
        for key, item in value.items()
    }
