"""Puts the name of a step on the errors of the connectors that it uses."""

from collections.abc import Iterator
from contextlib import contextmanager

from headrace.connectors.attempt import Stopped
from headrace.errors import HeadraceError

from ..sql.checks import BadValue
from ..syntax import FlowError


@contextmanager
def in_step(name: str) -> Iterator[None]:
    try:
        yield
    except Stopped:
        raise
    except BadValue as error:
        error.step = error.step or name
        raise
    except FlowError:
        raise
    except HeadraceError as error:
        named = FlowError(str(error), step=name)
        named.code = error.code
        raise named from None
