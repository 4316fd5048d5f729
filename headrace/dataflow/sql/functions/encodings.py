"""Character sets, Base64, hexadecimal and escapes."""

import codecs
from collections.abc import Mapping
from html.entities import codepoint2name

from headrace.duckdb_text import quote

from ...syntax import FlowError, FlowUnsupported
from ...types import Type
from ..fragments import Value, Writer, each_match, fill, texts

_UTF16 = ("utf-16", "utf-16-be", "utf-16-le")
_CODE = "ascii(piece)"
_SURROGATES = f"55232 + {_CODE} // 1024, 56320 + {_CODE} % 1024"
_JAVA = {'"': r"\"", "\\": r"\\", "\b": r"\b", "\n": r"\n", "\t": r"\t", "\f": r"\f", "\r": r"\r"}
_BACKSLASHED = {
    "java": _JAVA,
    "json": _JAVA | {"/": r"\/"},
    "ecmascript": _JAVA | {"/": r"\/", "'": r"\'"},
}
_ENTITIES = {
    "xml": {'"': "&quot;", "&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&apos;"},
    "html": {chr(code): f"&{name};" for code, name in codepoint2name.items()},
}


def _codec(charset: Value | None) -> str:
    name = charset.known if charset else "utf-8"
    try:
        codec = codecs.lookup(name).name
    except LookupError, ValueError:
        codec = ""
    if codec.startswith(("utf-8", "utf-16", "ascii", "iso8859", "cp125", "cp437", "cp850", "koi")):
        return codec.removesuffix("-sig")
    raise FlowUnsupported(
        f"The character set {name[:40]!r} isn't supported. Use UTF-8, UTF-16, US-ASCII, "
        "ISO-8859-n or Windows-125n."
    )


def _characters(codec: str) -> str:
    """Those of a one-byte character set, from byte 1 on."""
    return quote(bytes(range(1, 256)).decode(codec, "replace"))


def _swapped(digits: str) -> str:
    return rf"regexp_replace({digits}, '(..)(..)', '\2\1', 'g')"


def _units(template: str) -> str:
    """A character's one or two UTF-16 units, each written by `template`."""
    one, two = f"printf('{template}', {_CODE})", f"printf('{template * 2}', {_SURROGATES})"
    return f"CASE WHEN {_CODE} < 65536 THEN {one} ELSE {two} END"


def _from_units(digits: str) -> str:
    """The character of four hexadecimal digits, or of eight that spell a surrogate pair."""
    first, last = (f"CAST('0x' || {side}({digits}, 4) AS INTEGER)" for side in ("left", "right"))
    return (
        f"chr(CASE WHEN length({digits}) > 4 THEN ({first} - 55232) * 1024 + {last} - 56320 "
        f"WHEN {first} // 2048 = 27 THEN 65533 ELSE {first} END)"
    )


def _encode(_: Type, text: object, charset: Value | None = None) -> str:
    codec = _codec(charset)
    if codec == "utf-8":
        return f"encode({text})"
    if codec not in _UTF16:
        byte = f"instr({_characters(codec)}, piece)"
        known = f"CASE WHEN {_CODE} = 0 OR {byte} > 0 AND {_CODE} <> 65533 THEN {byte} ELSE 63 END"
        return f"unhex({each_match(text, '', f'''printf('%02x', {known})''')})"
    digits = each_match(text, "", _units("%04x"))
    if codec == "utf-16":
        digits = rf"regexp_replace({digits}, '^.', 'feff\0')"
    return f"unhex({_swapped(digits) if codec == 'utf-16-le' else digits})"


def _decode(_: Type, data: object, charset: Value | None = None) -> str:
    codec, digits = _codec(charset), f"hex({data})"
    if codec == "utf-8":
        return f"decode({data}, 'replace')"
    if codec not in _UTF16:
        byte = "CAST('0x' || piece AS INTEGER)"
        known = f"CASE WHEN piece = '00' THEN chr(0) ELSE {_characters(codec)}[{byte}] END"
        return each_match(digits, "..|", known)
    if codec == "utf-16":
        unmarked = "regexp_replace(@0, '^FEFF', '')"
        digits = fill(
            f"CASE WHEN @0 ^@ 'FFFE' THEN {_swapped('@0[5:]')} ELSE {unmarked} END", digits
        )
    digits = _swapped(digits) if codec == "utf-16-le" else digits
    return each_match(digits, "D[89AB]..D[C-F]..|....|..|", _from_units("piece"))


def _from_base64(result: Type, text: Value, charset: Value | None = None) -> str:
    bare = f"translate(regexp_replace({text}, '[^A-Za-z0-9+/_-]', '', 'g'), '-_', '+/')"
    data = fill("TRY(from_base64(@0 || repeat('=', (4 - length(@0) % 4) % 4)))", bare)
    return _decode(result, data, charset)


def _looked_up(table: Mapping[str, str], otherwise: str) -> str:
    return f"coalesce({texts(table.values())}[list_position({texts(table)}, piece)], {otherwise})"


def _style(style: Value) -> str:
    name: str = style.known.lower()
    if name not in _BACKSLASHED and name not in _ENTITIES:
        raise FlowError(f"The format {name[:40]!r} isn't json, xml, ecmascript, html or java.")
    return name


def _escape(_: Type, text: Value, style: Value) -> str:
    if (name := _style(style)) in _ENTITIES:
        return each_match(text, "[A-Za-z0-9 ]+|", _looked_up(_ENTITIES[name], "piece"))
    unit = _units(r"\u%04X")
    other = f"CASE WHEN {_CODE} BETWEEN 32 AND 127 THEN piece ELSE {unit} END"
    return each_match(text, "[A-Za-z0-9 ]+|", _looked_up(_BACKSLASHED[name], other))


def _unescape(_: Type, text: Value, style: Value) -> str:
    if (name := _style(style)) in _ENTITIES:
        code = "TRY_CAST('0' || lower(piece[3:-2]) AS INTEGER)"
        other = f"CASE WHEN piece ^@ '&#' THEN TRY(chr({code})) END, piece"
        table = {entity: character for character, entity in _ENTITIES[name].items()}
        return each_match(text, r"&#?\w+;|[^&]+|", _looked_up(table, other))
    unit = _from_units(r"replace(piece, '\u', '')")
    escaped = f"CASE WHEN length(piece) > 2 THEN {unit} ELSE piece[2] END"
    other = rf"CASE WHEN piece[1] = '\' THEN {escaped} ELSE piece END"
    table = {escape: character for character, escape in _JAVA.items()}
    digit = "[0-9a-fA-F]"
    pair = rf"\\u[dD][89abAB]{digit}{{2}}\\u[dD][c-fC-F]{digit}{{2}}"
    return each_match(text, rf"{pair}|\\u{digit}{{4}}|\\.|[^\\]+|", _looked_up(table, other))


WRITERS: dict[str, Writer] = {
    "encode": _encode,
    "decode": _decode,
    "toBase64": lambda *given: f"to_base64({_encode(*given)})",
    "fromBase64": _from_base64,
    "hex": "lower(hex(@0))",
    "unhex": "TRY(unhex(@0))",
    "escape": _escape,
    "unescape": _unescape,
}
