"""Bytes to text and back, in the encoding that a dataset names."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from .base import FormatError, Reading

CHUNK = 2 * 1024 * 1024


def decoded(file: Reading, encoding_name: str | None) -> Iterator[str]:
    """The file's text in large pieces, without a byte order mark."""
    blocks = iter(partial(file.stream.read, CHUNK), b"")
    pieces = codecs.iterdecode(blocks, _codec(encoding_name))
    try:
        yield next(pieces, "").removeprefix("\ufeff")
        yield from pieces
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f", near {error.object[max(0, error.start - 20) : error.end + 20]!r}"
        raise FormatError(
            f"{file.path} isn't valid {encoding_name or 'UTF-8'}{near}. Set the dataset's "
            "encodingName, such as WINDOWS-1252 or UTF-16, or its compression if it is packed."
        ) from None


def utf8_writer(stream: BinaryIO, encoding_name: str | None) -> Callable[[bytes], object]:
    """Takes whole characters in UTF-8, and writes them in the named encoding."""
    if (codec := _codec(encoding_name)) == "utf-8":
        return stream.write
    encoder = codecs.getincrementalencoder(codec)()

    def write(text: bytes) -> None:
        try:
            stream.write(encoder.encode(str(text, "utf-8")))
        except UnicodeEncodeError as error:
            around = error.object[max(0, error.start - 20) : error.end + 20]
            raise FormatError(
                f"{encoding_name} has no '{error.object[error.start]}', as in {around!r}. "
                "Set the sink dataset's encodingName to UTF-8."
            ) from None

    return write


def _codec(encoding_name: str | None) -> str:
    name = (encoding_name or "UTF-8").upper().removesuffix(" WITHOUT BOM")
    name = re.sub(r"^(?:IBM|WINDOWS-)0*(\d{3,})$", r"cp\1", name)
    try:
        "".encode(name)
    except LookupError, ValueError:
        raise FormatError(f"The encodingName '{encoding_name}' isn't supported.") from None
    return codecs.lookup(name).name
