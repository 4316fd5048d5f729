"""What looks like a secret: by the name that it goes under, or by its own form."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

type Span = tuple[int, int]

_NAME = re.compile(
    r"""(pass(word|wd|[-_]?phrase)|pwd|secret|pfx|authorization|cookie|jwt|token|x-auth
        |-key|(?-i:(STORAGE|APP|MASTER|SIGNING|ENCRYPTION)_KEY|[a-z]Pass)|_pass
        |(storage|account|api|access|auth|functions?|subscription|principal|secret|private|sas)[-_.]?key
        |(encrypted|principal)credential|(privatekey|keyfile)content|embeddedcert(data)?
        |credstring|sharedaccesssignature|key_source|secret[-_]?value)[12]?$
    |(^|\.)fs\.azure\.(account\.key|sas(?!\.token\.provider)|account\.oauth2\.client\.secret)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_ORDINARY_NAME = re.compile(
    r"""(next|page|paging|continuation|skip|sync|delta|cursor|change|resume)[-_]?token$
    |(first|second|last|single|boarding)_?pass$
    |(idempotency|partition|row|primary|foreign|sort|cache)-key$|(?-i:^(is|has|use|max|min)[A-Z_])""",
    re.IGNORECASE | re.VERBOSE,
)
# A warehouse has columns of these names, and there they are short ids.
_COLUMN_NAME = re.compile(r"(?i)(^|\.)\w*(account|subscription|storage)_?key$")
# The one group that matches is the secret.
_FORM = re.compile(
    r"""(?:[?&;]|\\u0026|^)(?:sig|x-amz-signature|x-goog-signature)=([^&;\s"'\\]+)
    |[?&](?:code|key|auth|appid|client_assertion|assertion)=([^&\s"'\\]{16,})
    |(?:%26|%3F)sig%3D((?:(?!%26)[^&\s"'\\])+)
    |\b(?:account|application|access|api)\ key=([^;\r\n"]+)
    |\b(?:bearer|authorization:\ basic)\ ([\w.~+/=\x01-]{16,})
    |(?:\.office\.com/webhook(?:b2)?|hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)
        /([^&\s"'\\]+)
    |/bot(\d{5,}:[\w-]{20,})
    |://[^/:@\s]*:(?!\d+\?\w+=)([^/\s"]+)(?=@)
    |https?://([\w.~+=%-]{20,})@(?!\{)
    |\bjdbc:oracle:\w+:\w+/([^\s@]+)
    |\bidentified\ (?:with\ \w+\ )?by\ (?:'+((?:[^']|''(?=\w))+)|"([^"]+))
    |\b(?:user|role|to)\ \S{1,130}\ identified\ by\ ([^\s;'"]+)
    |(?:\b(?:with|encrypted|login|(?:alter|create)\ (?:user|role)\ \S{1,130})\ password
        \ |cryptbypassphrase\(\ *)N?'+((?:[^']|''(?=\w))+)
    |PRIVATE\ KEY-----((?:[\w+/=\s\\:,]|-(?!-))+)
    |(?<![\w-])(?-i:(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
        |dapi[0-9a-f]{32}|gh[pos]_\w{30,}|github_pat_\w{30,}|xox[abp]-[\w-]{20,}))""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL = re.compile(
    r"""(?<![\w.-])(?P<name>(?P<option>--)?[\w.-]{3,200}+)(?P<quote>\\{0,7}"|['\]]|)
    (?i:\ +(?:as\ +)?n?(?:var)?char\(\w{1,4}\)(?=\ *=))?  # A T-SQL variable's type.
    (?P<sign>\ {0,40}(?:=>?|:)\ {0,40}|>|\ (?(option)(?!-)|(?=N?'))
        |(?<=')\ ?->\ ?|\ as\ string\ ?\()  # A data flow's map, and its parameter's default.
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(
    r"""N?'(?!')((?:[^']|'')++)|N?''(?![\s,;)])((?:[^']|'{4})++)|"((?:[^"\\\r\n]|\\.)++)
    |\\{1,7}"((?:[^"\\]|\\++[^"\\])++)""",
    re.VERBOSE,
)
_IN_CONNECTION_STRING = re.compile(r"""(\{(?:[^}]|\}\})*+\}?|[^;\r\n"]+)""")
_MORE_SETTINGS = re.compile(r"[^;\r\n]{1,200}+; ?\w[\w ]{0,30}=")
_IN_FORM = re.compile(r"""((?:[^;&\s"'\\]|&(?![\w.%-]{1,60}=))+)""")
_PASSWORD = re.compile(r"""(\{(?:[^}]|\}\})*+\}?|(?:[^;&\r\n"]|&(?![\w.%-]{1,60}=))+)""")
_IN_BROKEN_JSON = re.compile(r"""(?!null|true|false|-?\d+\s*[,}])([^\s"{\[,][^\r\n",]*)""")
_REST_OF_LINE = re.compile(r"([^\r\n]+)")
_TWO_WORDS = re.compile(r"(\S++(?: \S++)?) *(?![^\r\n])")
_MAY_HAVE_WORDS = ("password", "pwd", "phrase", "authorization", "cookie")
_LONG_WORD = re.compile(r"""N?['"\\]*(?!\d+/\w+=)[\w+/-]{16}(?!\w*\.)""")
_ARGUMENT = re.compile(r"""([^\s"']{6,})""")
_ELEMENT_TEXT = re.compile(r"([^<]{1,4000}+)</")
_SQL_OPERAND = re.compile(r"(?i)(?:@\w+|\?|null|[a-z]\w{0,2}\.[a-z_]+)(?:[\s,;)]|$)|[a-z_]+\(")
_QUOTED_DATA = r"""(?x)\b(?:value|entry):?\ '(.*?)'(?=[\s.,]|$)
    |(?:\bkey\ value\ is\ |\)=|\brow\ contains\ )\((.*)\)
    |\binput\ (?:syntax|value)\ [\w ]{1,40}:\ "(.*)["]"""
_WORD = re.compile(r"[\w+=~-]{12,}", re.ASCII)
_GUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
# Any match above holds one of these, and looking for them is far quicker.
_HINTS = (
    *("pass", "pwd", "secret", "pfx", "auth", "cookie", "credential", "jdbc:", "appid="),
    *("credstring", "token", "key", "jwt", "sig=", "sig%", "signature", "embeddedcert"),
    *("securestring", "secureobject", "bearer", "://", "code=", "assertion=", ".com/", "/bot"),
    *("identified", "fs.azure", "eyj", "dapi", "ghp_", "gho_", "ghs_", "github_pat", "xox"),
)
_TOO_PLAIN = re.compile(r"[\w .,-]{0,14}")


def may_hold_secret(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS))


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a property, header, parameter or column of this name holds a secret."""
    end = name.strip()[-200:]
    return _NAME.search(end) is not None and _ORDINARY_NAME.search(end) is None


def secret_spans(text: str) -> list[Span]:
    """The secrets in a URL, a form, a connection string, headers, SQL, JSON or XML."""
    if _TOO_PLAIN.fullmatch(text) or not may_hold_secret(text):
        return []
    forms = (found.span(found.lastindex or 0) for found in _FORM.finditer(text))
    return merged([*forms, *_labelled(text)])


def random_spans(text: str) -> list[Span]:
    """The words that mix letters and digits as generated keys do. A GUID is taken for an id."""
    return [
        word.span()
        for word in _WORD.finditer(text)
        if len(re.findall(r"(?i)[a-z](?=\d)|\d(?=[a-z])", _GUID.sub("", word[0]))) > 2
    ]


def quoted_data(message: str) -> list[Span]:
    """The values that an error quotes from rows, as databases word it."""
    return [found.span(found.lastindex or 0) for found in re.finditer(_QUOTED_DATA, message)]


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def substituted(text: str, spans: Iterable[Span], replacement: Callable[[Span], str]) -> str:
    """The text with each span replaced. Spans that touch count as one."""
    pieces, position = [], 0
    for start, end in merged(spans):
        pieces += [text[position:start], replacement((start, end))]
        position = end
    return "".join([*pieces, text[position:]])


def _labelled(text: str) -> Iterator[Span]:
    """The values that follow a secret's name."""
    position = 0
    while label := _LABEL.search(text, position):
        position = label.end()
        if is_secret_name(label["name"]) and (value := _value_after(label, text)):
            yield value.span(value.lastindex or 0)
            position = value.end()


def _is_column(name: str, text: str, start: int) -> bool:
    """As in `WHERE AccountKey = 5`, or the folder `/AccountKey=5/`."""
    return bool(_COLUMN_NAME.search(name)) and not _LONG_WORD.match(text, start)


def _value_after(label: re.Match[str], text: str) -> re.Match[str] | None:
    name, quote, sign, start = label["name"], label["quote"], label["sign"], label.end()
    before = text[max(label.start() - 40, 0) : label.start()].rstrip(" ")[-1:]
    if sign == ">":
        return _ELEMENT_TEXT.match(text, start) if before in ("<", ":") else None
    if sign == " " and label["option"]:
        return _QUOTED.match(text, start) or _ARGUMENT.match(text, start)
    # "There is no secret 'name'" and "Invalid token: 'why'" are prose, which must stay readable.
    if sign == " ":
        return _QUOTED.match(text, start) if name.isupper() and not quote else None
    if ":" in sign and not quote and before != '"':
        is_header = before in ("", "\n") and sign.endswith(" ")
        # "GetToken: the server answered 401" is an activity's name and its error.
        rest = _REST_OF_LINE if name.lower().endswith(_MAY_HAVE_WORDS) else _TWO_WORDS
        return rest.match(text, start) if is_header else None
    if before not in ";&?\x01" and not quote and _is_column(name, text, start):
        return None
    if text.startswith(("'", '"', "N'", '\\"', '\\\\\\"'), start):
        return _QUOTED.match(text, start)
    if ":" in sign:
        return _IN_BROKEN_JSON.match(text, start) if quote == '"' else None
    if before == ";" or (not before and _MORE_SETTINGS.match(text, start)):
        return _IN_CONNECTION_STRING.match(text, start)
    if before not in ("", "?", "&") and (sign != "=" or _SQL_OPERAND.match(text, start)):
        return None  # As in `SET password = other_column`.
    is_password = name.lower().endswith(("password", "pwd"))
    return (_PASSWORD if is_password else _IN_FORM).match(text, start)
