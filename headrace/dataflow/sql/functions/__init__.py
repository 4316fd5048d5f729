"""The SQL of each function. A key such as `trim/1` is for that number of arguments."""

from ..fragments import Writer
from . import arithmetic, collections, dates, encodings, hashes, logic, regex, text

_MODULES = (arithmetic, collections, dates, encodings, hashes, logic, regex, text)
WRITERS: dict[str, Writer] = {
    name: writer for module in _MODULES for name, writer in module.WRITERS.items()
}
