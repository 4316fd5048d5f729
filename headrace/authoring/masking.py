"""Masks the secrets in a definition's text for the editor, and puts them back on saving.

Each mask has a tag that says which secret it stands for, so it may be moved or copied freely.
"""

import hmac
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import accumulate

from headrace.definitions.documents import parse_json
from headrace.errors import DefinitionError, HeadraceError
from headrace.secrets.patterns import Span, secret_spans, substituted
from headrace.secrets.places import Finder, Path
from headrace.secrets.redaction import MASK
from headrace.values import MAX_DEPTH, Json

_KEY = os.urandom(32)
_SHORTEST_REPEAT = 12
_TOKENS = r"""(?P<comment>(?<![a-z]:)//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z))
    |(?P<mark>[][{}:])|%s
    |(?P<bare>[^][{}:,"\s](?:[^][{}:,"\r\n/]|/(?![/*])|://)*+)"""
_IN_JSON = re.compile(_TOKENS % r'"(?P<text>(?:[^"\\]++|\\.)*+)"', re.VERBOSE | re.DOTALL)
# Where a quote is missing, a text ends with its line, or before the next value or key.
_NEXT = r"""(?::[\ {[]{0,9}"(?![\s,}\]])|:\ \d+[,}]|[]},\ ]{1,9}\{?"[\w-]{1,99}"\ ?:)"""
_UNCLOSED = rf'"(?!\s*[]}}:,])(?P<text>(?:(?!{_NEXT})[^"\\\r\n]|\\.)*+)"?'
_IN_BROKEN_JSON = re.compile(_TOKENS % _UNCLOSED, re.VERBOSE)
_CHARACTER = re.compile(r"(?is)\\ud[89ab]..\\u....|\\u[\da-f]{4}|\\.|.")
_TAGGED = re.compile(r'"\*{10}#n[\da-f]{8}"|\*{10}#[\da-f]{8}')
_PLAIN_MASK = re.compile(r"(?<!\*)\*{10}(?!\*)")


def keyed_digest(content: bytes) -> str:
    """Unlike a plain hash, it is of no use for guessing a password."""
    return hmac.digest(_KEY, content, "sha256").hex()


def mask(text: str, finder: Finder, also: Collection[str] = ()) -> tuple[str, dict[str, str]]:
    """The text to show, and the source text that each mask stands for. It needn't be valid JSON."""
    value, tokens, spans = _scan(text)
    numbers: set[Span] = set()
    for secret in finder.in_json(value).secrets:
        token = tokens[secret.path]
        if token["bare"]:
            start = token.start() + token[0].find(secret.text)
            spans += ((start + first, start + end) for first, end in secret.spans)
            numbers.update(spans[-1:] if secret.text.lstrip("-").isdecimal() else ())
            continue
        offsets = list(accumulate(map(len, _CHARACTER.findall(token["text"])), initial=0))
        start = token.start("text")
        spans += ((start + offsets[first], start + offsets[end]) for first, end in secret.spans)
    repeats = {text[start:end] for start, end in spans if end - start >= _SHORTEST_REPEAT}
    spans += (span for secret in {*also, *repeats} for span in _occurrences(secret, text))
    hidden: dict[str, str] = {}

    def tagged_mask(span: Span) -> str:
        source = text[slice(*span)]
        tag = keyed_digest(source.encode())[:8]
        shown = f'"{MASK}#n{tag}"' if span in numbers else f"{MASK}#{tag}"
        hidden[shown] = source
        return shown

    return substituted(text, spans, tagged_mask), hidden


def unmask(edited: str, shown: str, hidden: dict[str, str]) -> str:
    """`edited` with the secrets that `shown` hid. A mask that stands for none is refused."""

    def without_masks(text: str) -> str:
        return _TAGGED.sub(lambda found: "" if found[0] in hidden else found[0], text)

    rest = without_masks(edited)
    tags = "".join(f"|{found.rstrip('"')[-8:]}" for found in hidden)
    broken = re.search(rf"\*#n?[\da-f]{{4}}{tags}", rest)
    if len(_PLAIN_MASK.findall(rest)) > len(_PLAIN_MASK.findall(without_masks(shown))):
        broken = broken or _PLAIN_MASK.search(rest)
    if broken and (broken[0] == MASK or broken[0] not in without_masks(shown)):
        raise HeadraceError(
            f"The mask on line {rest.count('\n', 0, broken.start()) + 1} stands for no secret in "
            "this file, so nothing was saved. Leave a mask whole, or type a secret in its place."
        )
    return _TAGGED.sub(lambda found: hidden.get(found[0], found[0]), edited)


def _occurrences(secret: str, text: str) -> Iterator[Span]:
    return (found.span() for found in re.finditer(re.escape(secret), text))


def _scan(text: str) -> tuple[Json, dict[Path, re.Match[str]], list[Span]]:
    """As much as can be read, the token of each of its values, and the secrets in comments."""
    try:
        parse_json(text.encode(), "")
        pattern = _IN_JSON
    except DefinitionError:
        pattern = _IN_BROKEN_JSON
    top: list[Json] = []
    stack: list[tuple[Json, Path]] = [(top, ())]
    tokens: dict[Path, re.Match[str]] = {}
    spans: list[Span] = []
    key: str | None = None
    for token in pattern.finditer(text):
        holder, path = stack[-1]
        if token["comment"]:
            spans += ((token.start() + a, token.start() + b) for a, b in secret_spans(token[0]))
        elif token["mark"] in ("}", "]"):
            stack, key = stack[:-1] or stack, None
        elif token["mark"] == ":":
            continue
        elif isinstance(holder, dict) and not token["mark"] and _is_key(token, key):
            key = str(_value(token)).strip("':, ")
        else:
            value = _value(token)
            step: str | int = len(holder)
            if isinstance(holder, list):
                holder.append(value)
            else:
                step, key = key or "", None
                while step in holder:  # A key may be written twice.
                    step += " "
                holder[step] = value
            tokens[*path, step] = token
            if token["mark"] and len(stack) <= MAX_DEPTH:
                stack.append((value, (*path, step)))
    return top, tokens, spans


def _is_key(token: re.Match[str], pending: str | None) -> bool:
    return pending is None or (token.string.startswith(":", token.end()) and not token["bare"])


def _value(token: re.Match[str]) -> Json:
    if token["mark"]:
        return {} if token["mark"] == "{" else []
    if token["bare"]:
        with suppress(ValueError):
            return json.loads(token[0])
        return token[0].strip("' ")
    text = token["text"] if token[0].endswith('"') else token["text"].rstrip(", ")
    return "".join(map(_unescaped, _CHARACTER.findall(text))) if "\\" in text else text


def _unescaped(character: str) -> str:
    if len(character) > 1:
        with suppress(ValueError):
            return str(json.loads(f'"{character}"'))[0]
    return character[-1]
