"""Time zones by the Windows names that ADF uses."""

from functools import lru_cache
from typing import TYPE_CHECKING

from headrace.errors import suggest
from headrace.values import find_name

from .scope import ExpressionError
from .text import shorten

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo


@lru_cache(maxsize=256)
def find_zone(name: str) -> ZoneInfo:
    """The zone with this Windows or IANA name, in any letter case."""
    from zoneinfo import ZoneInfo, available_timezones

    from tzlocal.windows_tz import win_tz

    if windows := find_name(name.strip(), win_tz):
        return ZoneInfo(win_tz[windows])
    # Only listed names, because ZoneInfo treats its argument as a path.
    known = available_timezones() - {"localtime"}
    if iana := find_name(name.strip(), known):
        return ZoneInfo(iana)
    hint = suggest(shorten(name), [*win_tz, *sorted(known)])
    advice = hint or " Use a Windows name such as 'Pacific Standard Time'."
    raise ExpressionError(f"There is no time zone named {shorten(name)!r}.{advice}")
