"""SQL that reads XML inside a column. DuckDB has no XML, so each tag is respelled as JSON."""

from ..types import Type
from .expressions import identifier, quote

_TAG = r"""<(?:"[^"]*"|'[^']*'|[^>"'])*>"""
_TOKENS = quote(rf"(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|{_TAG}|[^<]+|<")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}


def from_xml(text: str, type: Type) -> str:
    """An element is {"name", "tag", "inside": […], "end"}, and text is {"text"}."""
    name = quote(r"^</?([^\s/>]+)")
    name = f"to_json(regexp_extract(token, {name}, 1))::VARCHAR"
    opened = f"""'{{"name":' || {name} || ',"tag":' || to_json(token)::VARCHAR || ',"inside":['"""
    closed = f"""'],"end":' || {name} || '}},'"""
    token = f"""CASE
        WHEN starts_with(token, '<![CDATA[') THEN {_text_node("token[10:-4]")}
        WHEN starts_with(token, '<!') OR starts_with(token, '<?') THEN ''
        WHEN starts_with(token, '</') THEN {closed}
        WHEN NOT starts_with(token, '<') THEN {_text_node(_decoded("token"))}
        WHEN ends_with(token, '/>') THEN {opened} || {closed}
        ELSE {opened} END"""
    tokens = f"list_transform(regexp_extract_all({text}, {_TOKENS}), lambda token: {token})"
    document = f"""'{{"inside":[' || array_to_string({tokens}, '') || ']}}'"""
    names, ends = (f"json_extract_string(document, '$..{key}')" for key in ("name", "end"))
    is_xml = f"CASE WHEN json_valid(document) THEN len({names}) > 0 AND {names} = {ends} END"
    valid = f"list_filter([{document}], lambda document: {is_xml})"
    return _items(valid, type, 0) + "[1]"


def _text_node(text: str) -> str:
    return f"""'{{"text":' || to_json({text})::VARCHAR || '}},'"""


def _decoded(text: str) -> str:
    named = " ".join(f"WHEN '&{name};' THEN {quote(mark)}" for name, mark in _ENTITIES.items())
    code = "TRY_CAST(replace(piece[3:-2], 'x', '0x') AS INTEGER)"
    numbered = f"CASE WHEN piece LIKE '&#%;' THEN try(chr({code})) END"
    piece = f"CASE piece {named} ELSE coalesce({numbered}, piece) END"
    pieces = rf"regexp_extract_all({text}, '&#?\w+;|[^&]+|&')"
    return f"array_to_string(list_transform({pieces}, lambda piece: {piece}), '')"


def _items(elements: str, type: Type, depth: int) -> str:
    """A value of the type for each of the elements."""
    element = f"element{depth}"
    if type.name == "struct":
        fields = (f"{identifier(n)} := {_field(element, n, t, depth)}" for n, t in type.fields)
        value = f"struct_pack({', '.join(fields)})"
    else:
        value = _text(element)
    return f"list_transform({elements}, lambda {element}: {value})"


def _text(element: str) -> str:
    pieces = f"json_extract_string({element}, '$.inside[*].text')"
    return rf"nullif(trim(array_to_string({pieces}, ''), E' \t\r\n'), '')"


def _field(element: str, name: str, type: Type, depth: int) -> str:
    if name == "_value_":
        return _text(element)
    if name.startswith("@"):
        pairs = quote(r"""([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')""")
        tag = f"json_extract_string({element}, '$.tag')"
        names, values = (f"regexp_extract_all({tag}, {pairs}, {group})" for group in (1, 2))
        return _decoded(f"{values}[list_position({names}, {quote(name[1:])})][2:-2]")
    is_it = f"json_extract_string(child, '$.name') = {quote(name)}"
    children = f"list_filter(json_extract({element}, '$.inside[*]'), lambda child: {is_it})"
    if type.name == "array":
        return _items(children, type.item, depth + 1)
    return _items(f"{children}[:1]", type, depth + 1) + "[1]"
