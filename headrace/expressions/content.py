"""Binary and XML values, which ADF carries in JSON as `{"$content-type", "$content"}`."""

import re
from binascii import a2b_base64, b2a_base64
from typing import TypeGuard

from headrace.values import Json, JsonObject

from .limits import check_text_size
from .scope import ExpressionError

BINARY = "application/octet-stream"
XML = "application/xml;charset=utf-8"


def is_content(value: Json) -> TypeGuard[JsonObject]:
    return (
        isinstance(value, dict)
        and isinstance(value.get("$content"), str)
        and isinstance(value.get("$content-type"), str)
    )


def pack(data: bytes, content_type: str = BINARY) -> JsonObject:
    check_text_size(len(data))
    return {"$content-type": content_type, "$content": to_base64(data)}


def unpack(content: JsonObject) -> bytes:
    return from_base64(content["$content"])


def to_base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode("ascii")


def from_base64(text: str) -> bytes:
    try:
        return a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        from .text import describe

        raise ExpressionError(f"Expected base64, but found {describe(text)}.") from None


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def decode(data: bytes, content_type: str = BINARY) -> str:
    """Bytes as text in the content type's character set, which defaults to UTF-8."""
    named = re.search(r"charset=\"?([\w-]{1,40})", content_type, re.IGNORECASE)
    charset = named[1] if named else "utf-8"
    try:
        return data.decode(charset, "replace")
    except LookupError, ValueError:
        raise ExpressionError(f"The character set '{charset}' isn't known.") from None
