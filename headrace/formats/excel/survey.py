"""A quick look through an .xlsx file, for what a library would misread or choke on."""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import IO, NoReturn
from xml.etree import ElementTree
from zipfile import ZipFile

from ..base import FormatError
from ..compression import allowed_expansion
from .areas import Area, cell_name, column_number
from .repacking import Repacker

MAX_CELLS = 200_000_000
MAX_HELD = 256 * 1024 * 1024
"""The bytes that are read into memory whole: the file, and its shared text and styles."""
PIECE = 4 * 1024 * 1024
LOADED_CELLS = 3_000_000
"""The most that one piece of a sheet may span, if it is to be loaded."""

_LOADED_TEXT = 50 * 1024 * 1024
_LONGEST_PIECE = _MAX_INDEX = 16 * 1024 * 1024
_COMMON = ("sharedStrings", "styles")
_STYLES = "xl/styles.xml"
_SHORT_TEXT = 256
_FILLED = re.compile(rb'c r="([A-Z]{1,3})[0-9]+"[^>]*+(?<!/)>')
_ROW_NUMBER = re.compile(rb'c r="[A-Z]+([0-9]{1,9})"[^>]*+(?<!/)>')
_SHARED = re.compile(rb't="s"[^>]*+>\s*<[\w:]*v>([0-9]{1,9})<')
_LONG_INTEGER = re.compile(rb"v>-?[0-9]{16,}+<")
_UNCALCULATED = re.compile(
    rb'c r="([A-Z]{1,3})([0-9]{1,9})"(?![^>]*t="str")[^>]*+(?<!/)>\s*'
    rb"<[\w:]*f\b[^>]*+(?:(?<=/)>|>[^<]*+</[\w:]*f>)\s*"
    rb"(?:<[\w:]*v\s*/>|<[\w:]*v></[\w:]*v>)?\s*</[\w:]*c>"
)
_SAVED_ZERO = b"</f><v>0</v>"
_ZERO = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,9})"[^>]*+><f\b[^<]*+' + _SAVED_ZERO)
_XLSXWRITER = {"calcId": "124519", "fullCalcOnLoad": "1"}
"""It can't calculate, and saves 0 for each formula unless it is told the value."""


@dataclass(slots=True)
class Survey:
    rows: int = 0
    last_row: int = 0
    last_column: int = 0
    shared_text: int = 0
    """The size of the shared text, counted once for each cell that shows it."""
    unusual: bool = False
    """It is very sparse, isn't written as Excel writes, or holds integers that a float can't."""
    negatives: bool = False
    repacked: bytes = b""
    """Unless it is unusual, the sheet as a workbook of small sheets."""

    def add(self, text: bytes, shared_sizes: list[int]) -> None:
        filled, above = _FILLED.findall(text), self.last_row
        columns = (column_number(letters.decode()) for letters in set(filled))
        self.last_column = max(self.last_column, max(columns, default=0))
        self.last_row = max(above, _last_row(text) if filled else 0)
        self.rows += min(len(filled), text.count(b"row>"))
        shared = _shared_size(text, shared_sizes) if shared_sizes else 0
        self.shared_text += shared
        self.negatives |= b"v>-" in text
        self.unusual |= (
            (self.last_row - above) * self.last_column > LOADED_CELLS
            or shared > _LOADED_TEXT
            or text.count(b"</c>") != len(filled)
            or bool(_LONG_INTEGER.search(text))
        )


class Package:
    def __init__(self, archive: ZipFile, path: str, size: int) -> None:
        self._archive, self._path = archive, path
        self._allowed = allowed_expansion(size)
        parts = archive.infolist()
        self._names = {part.filename.lower().replace("\\", "/"): part for part in parts}
        if sum(part.file_size for part in parts) > self._allowed:
            self._refuse(f"expands past its limit of {self._allowed:,} bytes")
        mains = (part for _, kind, part in self._links("") if kind == "officeDocument")
        main = next(mains, "xl/workbook.xml")
        if main.endswith(".bin"):
            raise FormatError(f"{path} is an .xlsb workbook. Save it as .xlsx.")
        self._workbook, links = self._parsed(main), self._links(main)
        self._parts = {link: part for link, _, part in links}
        kinds = {kind: part for _, kind, part in links}
        self._common = {kind: kinds[kind] for kind in _COMMON if kinds.get(kind) in self._names}
        if sum(self._names[part].file_size for part in self._common.values()) > MAX_HELD:
            self._refuse(f"has shared text and styles past the limit of {MAX_HELD:,} bytes")

    def sheets(self) -> dict[str, str]:
        """The part that holds each sheet, by the sheet's name."""
        return {
            sheet.attrib["name"]: self._parts[link]
            for sheet in self._workbook.iterfind("{*}sheets/{*}sheet")
            for attribute, link in sheet.items()
            if attribute.endswith("}id")
        }

    def with_usual_styles(self, content: bytes) -> bytes:
        """The file with its styles where openpyxl looks. Without them, dates read as numbers."""
        if (part := self._common.get("styles")) is None or self._names[part].filename == _STYLES:
            return content
        with ZipFile(copy := io.BytesIO(content), "a") as archive, self._open(part) as styles:
            archive.writestr(_STYLES, styles.read())
        return copy.getvalue()

    def survey(self, part: str, area: Area) -> Survey:
        found, sizes = Survey(), self._shared_sizes()
        size = sum(self._names[name].file_size for name in (part, *self._common.values()))
        only_zeros = any(c.attrib == _XLSXWRITER for c in self._workbook.iterfind("{*}calcPr"))
        zero = None
        with closing(Repacker(size)) as repacker:
            for text in self._pieces(part, b"row>"):
                if b"<f" in text or b":f" in text:
                    self._refuse_formula(_first_within(area, _UNCALCULATED, text))
                    if only_zeros := only_zeros and text.count(b"</f>") == text.count(_SAVED_ZERO):
                        zero = zero or _first_within(area, _ZERO, text)
                found.add(text, sizes)
                self._require_within_limits(found)
                if not found.unusual:
                    repacker.add_rows(text)
            self._refuse_formula(zero if only_zeros else None)
            if repacker.is_whole and not found.unusual:
                found.repacked = self._finished(repacker)
        return found

    def _finished(self, repacker: Repacker) -> bytes:
        for kind, part in self._common.items():
            with self._open(part) as stream:
                repacker.add_part(kind, stream)
        settings = self._workbook.iterfind("{*}workbookPr")
        return repacker.finish(from_1904=any(s.get("date1904") in ("1", "true") for s in settings))

    def _require_within_limits(self, found: Survey) -> None:
        if found.shared_text > self._allowed:
            self._refuse(f"expands past its limit of {self._allowed:,} bytes")
        if found.rows * found.last_column > MAX_CELLS:
            self._refuse(f"has a sheet that spans more than the limit of {MAX_CELLS:,} cells")

    def _links(self, part: str) -> list[tuple[str, str, str]]:
        """The id, kind and target of each relationship of a part, or with "" of the package."""
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in self._names:
            return []
        return [
            (link.attrib["Id"], link.attrib["Type"].rpartition("/")[2], _target(link, folder))
            for link in self._parsed(listing)
        ]

    def _open(self, part: str) -> IO[bytes]:
        if part not in self._names:
            raise FormatError(f"{self._path} is a zip file, but no workbook: it has no {part}.")
        return self._archive.open(self._names[part])

    def _parsed(self, part: str) -> ElementTree.Element:
        with self._open(part) as stream:
            return ElementTree.fromstring(stream.read(_MAX_INDEX))

    def _shared_sizes(self) -> list[int]:
        """Of each shared text, if any is long enough to matter."""
        sizes: list[int] = []
        if part := self._common.get("sharedStrings"):
            for text in self._pieces(part, b"</si>"):
                ends = (
                    re.split(rb"</(?:\w+:)?si>", text) if b":si>" in text else text.split(b"</si>")
                )
                sizes += map(len, ends[:-1])
        long = max(sizes[1:], default=0) > _SHORT_TEXT or sum(sizes[:1]) > 2 * _SHORT_TEXT
        return sizes if long else []

    def _pieces(self, part: str, end: bytes) -> Iterator[bytes]:
        """Each stops after an `end`, if it has one."""
        rest = b""
        with self._open(part) as stream:
            while block := stream.read(PIECE):
                text, found, rest = (rest + block).rpartition(end)
                if not found and len(rest) > _LONGEST_PIECE:
                    text, rest = rest, b""
                yield text + found
        yield rest

    def _refuse_formula(self, cell: str | None) -> None:
        if cell:
            raise FormatError(
                f"{self._path}, cell {cell}: the formula has no saved value. "
                "Open and save the workbook in Excel, or leave the cell out of the range."
            )

    def _refuse(self, reason: str) -> NoReturn:
        raise FormatError(f"{self._path} {reason}, and is refused. Split it, or save it as CSV.")


def _first_within(area: Area, cells: re.Pattern[bytes], text: bytes) -> str | None:
    places = ((int(cell[2]), column_number(cell[1].decode())) for cell in cells.finditer(text))
    return next((cell_name(*place) for place in places if area.holds(*place)), None)


def _last_row(text: bytes) -> int:
    numbers = _ROW_NUMBER.findall(text[-4096:]) or _ROW_NUMBER.findall(text)
    return max(map(int, numbers), default=0)


def _shared_size(text: bytes, sizes: list[int]) -> int:
    return sum(sizes[min(int(index), len(sizes) - 1)] for index in _SHARED.findall(text))


def _target(link: ElementTree.Element, folder: str) -> str:
    target = link.attrib["Target"].replace("\\", "/")
    return posixpath.normpath(posixpath.join("/", folder, target))[1:].lower()
