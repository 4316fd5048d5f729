"""Logs what holds a trigger up, and keeps that from holding up the others."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from headrace.errors import HeadraceError
from headrace.runs.runtime import Runtime

from .plans import Plan

_logger = logging.getLogger("headrace.triggers")


def warn(runtime: Runtime, message: str) -> None:
    _logger.warning("%s", runtime.links.redactor.redact(message))


def warn_hourly(runtime: Runtime, message: str) -> None:
    """For a trouble that each tick meets again."""
    _warn_once(runtime, message, f"{runtime.engine.now():%Y-%m-%d %H}")


@lru_cache(maxsize=1024)
def _warn_once(runtime: Runtime, message: str, hour: str) -> None:
    warn(runtime, message)


@contextmanager
def contained(runtime: Runtime, plan: Plan[Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn_hourly(runtime, f"The trigger '{plan.name}' is held up. {cause_of(error)}")


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, HeadraceError) else f"{type(error).__name__}: {error}"
