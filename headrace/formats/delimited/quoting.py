"""Where quoted values, and so rows, begin and end. Arrow would accept any stray quote."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

_NEVER = "\udc80"
_NEAR = 500
"""A quote further off than this is found sooner by `str.find` than by a regular expression."""
_TYPED_WORDS = r"True|False|NaN|Infinity|[0-9A-Fa-f]{8}-[-0-9A-Fa-f]{27}"


class Quoting:
    """Works on text in the standard dialect that ends with a line break."""

    def __init__(self, column: str, quote: str, escape: str) -> None:
        self._column, self._quote = column, quote or _NEVER
        self._escape = escape if quote and escape not in ("", quote) else ""
        c, q, e = (re.escape(mark) for mark in (column, self._quote, self._escape))
        edge = rf"{c}\r\n"
        opens, stray = f"(?<![^{edge}]){q}", f"(?<=[^{edge}]){q}"
        plain = f"[^{q}]*+(?:{q}{q}[^{q}]*+)*+"
        escaped = f"[^{q}{e}]*+(?:(?:{e}[{q}{e}]?+|{q}{q})[^{q}{e}]*+)*+" if e else plain
        quoted = f"{opens}{escaped}{q}(?=[{edge}])"
        self._value = f"(?:{quoted}|(?!{q})[^{edge}]*+)"
        self._padding = rf"(?<![^{edge}]) *+({q}{escaped}(?:{q}|\Z))|(?<={c}) ++"
        self._quoted = re.compile(quoted)
        self._unclosed = re.compile(rf"{q}{escaped}\Z")
        near = f"[^{q}]{{0,{_NEAR}}}+"
        self._scan = re.compile(f"(?:{near}(?:{quoted}|{stray}))*+")
        # Most quoted values follow another, and taking them in runs is twice as quick.
        run = f"{opens}[^{q}]*+{q}(?:{c}{q}[^{q}]*+{q}(?!{q}))*+(?=[{edge}])"
        self._scan_plain = re.compile(
            f"(?:{near}(?:{run}|{opens}{plain}{q}(?=[{edge}])|{stray}))*+"
        )
        body = rf"(?:[^{q}\r\n]*+(?:{quoted}|{stray}))*+[^{q}\r\n]*+"
        self._row = re.compile(rf"({body})(?:\r\n?|\n)")
        self._rows = re.compile(rf"(?:{body}(?:\r\n?|\n))*+")
        unescaped = f"{opens}[^{q}{e}]*+(?:{q}{q}[^{q}{e}]*+)*+{q}"
        self._up_to_escape = re.compile(
            rf"((?:[^{q}]*+(?:{unescaped}|{stray}))*+[^{q}]*+)(?:{quoted}|\Z)"
        )

    def whole_rows(self, text: str, start: int) -> tuple[int, int | None]:
        """Where the well-formed rows end, and where the quote is that stopped them, if any."""
        scan = self._scan if self._has_escapes(text) else self._scan_plain
        end = start
        while (quote := text.find(self._quote, end)) >= 0:
            if (end := _end(scan, text, quote)) == quote:
                return _end(self._rows, text, start), quote
        return len(text), None

    def is_unclosed(self, text: str, quote: int) -> bool:
        return self._unclosed.match(text, quote) is not None

    def rows(self, text: str) -> Iterator[re.Match[str]]:
        """Group 1 is the row without its line break."""
        return self._row.finditer(text)

    def runs(self, text: str, width: int, *, null_rows: bool) -> Iterator[tuple[str, str]]:
        """Each run of rows that have this many values, and the blank or ragged row after it."""
        c, value = re.escape(self._column), self._value
        blank = "" if null_rows else f"{c}*+"
        row = rf"(?!{blank}[\r\n]){value}(?:{c}{value}){{{width - 1}}}(?:\r\n?|\n)"
        fitting, start = re.compile(f"(?:{row})*+"), 0
        while start < len(text):
            odd = _end(fitting, text, start)
            end = _end(self._row, text, odd)
            yield text[start:odd], text[odd:end]
            start = end

    def names(self, header: str) -> list[str]:
        """The names in a header, with their spaces. A name of only spaces is empty."""
        quote, pattern = self._quote, f"({self._value})[{re.escape(self._column)}\n]"
        return [
            self.doubled(f"{name}\n")[1:-2].replace(quote * 2, quote)
            if name.startswith(quote)
            else name.strip() and name
            for name in re.findall(pattern, f"{header}\n")
        ]

    def width(self, row: str) -> int:
        bare = self._quoted.sub("", f"{row}\n") if self._quote in row else row
        return bare.count(self._column) + 1

    def has_bare_words(self, text: str, nulls: tuple[str, ...]) -> bool:
        """Whether any text stands without quotes, which ADF's Copy never writes."""
        edge = rf"{re.escape(self._column)}\r\n"
        typed = "|".join([_TYPED_WORDS, *map(re.escape, nulls)])
        word = rf"(?<![^{edge}])(?!(?:{typed})[{edge}])[^\W\d_]"
        return re.search(word, self._quoted.sub("", text)) is not None

    def is_padded(self, text: str) -> bool:
        """Whether the header and first row were typed with a space after every delimiter."""
        lines = [found[0] for found in islice(re.finditer(r"[^\r\n]+", text), 2)]
        spaced, count = f"{self._column} ", lines[0].count(self._column) if lines else 0
        return count > 0 and len(lines) > 1 and all(line.count(spaced) >= count for line in lines)

    def unpadded(self, text: str) -> str:
        return re.sub(self._padding, r"\1", text)

    def unquoted(self, row: str) -> str:
        return self._quoted.sub("", f"{row}\n")[:-1]

    def doubled(self, text: str) -> str:
        """With escaped quotes doubled instead. An escape acts only before a quote or itself."""
        return self._up_to_escape.sub(self._unescape, text) if self._has_escapes(text) else text

    def _unescape(self, found: re.Match[str]) -> str:
        quote, escape = self._quote, self._escape
        value = found.string[found.end(1) : found.end()].replace(escape * 2, _NEVER)
        return found[1] + value.replace(escape + quote, quote * 2).replace(_NEVER, escape)

    def _has_escapes(self, text: str) -> bool:
        escape = self._escape
        return (
            bool(escape) and escape in text and (escape * 2 in text or escape + self._quote in text)
        )


quoting_for = lru_cache(maxsize=32)(Quoting)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
