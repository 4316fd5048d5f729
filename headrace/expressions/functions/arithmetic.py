"""Functions on numbers: 64-bit integers, and doubles once either operand is one."""

import math
from typing import Annotated, Any

from headrace.values import Json

from ..limits import INTEGERS, MAX_RANGE
from ..scope import ExpressionError, Scope
from ..text import describe, shorten, to_text
from .kinds import Kind, Number
from .table import Group

function = Group("Numbers")

Numbers = Annotated[Any, Kind("a number or an array of numbers", (int, float, list))]


def fitting(result: Number) -> Number:
    if result in INTEGERS if isinstance(result, int) else math.isfinite(result):
        return result
    raise ExpressionError(f"The number {shorten(to_text(result))} overflows 64 bits.")


@function
def add(left: Number, right: Number) -> Number:
    """The sum of two numbers."""
    return fitting(fitting(left) + fitting(right))


@function
def sub(left: Number, right: Number) -> Number:
    """`left` minus `right`."""
    return fitting(fitting(left) - fitting(right))


@function
def mul(left: Number, right: Number) -> Number:
    """The product of two numbers."""
    return fitting(fitting(left) * fitting(right))


@function
def div(dividend: Number, divisor: Number) -> Number:
    """The quotient. For two integers it is an integer, rounded toward zero."""
    remainder = mod(dividend, divisor)
    if isinstance(remainder, int):
        return fitting((dividend - remainder) // divisor)
    return fitting(dividend / divisor)


@function
def mod(dividend: Number, divisor: Number) -> Number:
    """The remainder of a division, with the sign of `dividend`."""
    if divisor == 0:
        raise ExpressionError(f"{to_text(dividend)} can't be divided by zero.")
    remainder = abs(fitting(dividend)) % abs(fitting(divisor))
    return -remainder if dividend < 0 else remainder


@function
def min_(*numbers: Numbers) -> Number:
    """The smallest of several numbers, or of one array of them."""
    return min(_candidates(numbers))


@function
def max_(*numbers: Numbers) -> Number:
    """The largest of several numbers, or of one array of them."""
    return max(_candidates(numbers))


def _candidates(arguments: tuple[Json, ...]) -> list[Number]:
    only = arguments[0] if len(arguments) == 1 else None
    numbers = only if isinstance(only, list) else list(arguments)
    if not numbers:
        raise ExpressionError("The array is empty.")
    for number in numbers:
        if type(number) not in (int, float):
            raise ExpressionError(f"Expected only numbers, but found {describe(number)}.")
    return numbers


@function
def range_(start: int, count: int) -> list[int]:
    """`count` consecutive integers from `start`, at most 100,000."""
    if not 0 <= count <= MAX_RANGE:
        raise ExpressionError(f"Expected a count from 0 to {MAX_RANGE:,}, but found {count}.")
    fitting(start + max(count - 1, 0))
    return list(range(start, start + count))


@function
def rand(scope: Scope, lowest: int, limit: int) -> int:
    """A random integer from `lowest` up to, but not including, `limit`."""
    from random import Random

    if lowest > limit:
        raise ExpressionError(f"The lowest value, {lowest}, is above the limit, {limit}.")
    # Some bits of a UUID are fixed, so it seeds a generator instead of serving as the number.
    return Random(scope.new_guid().int).randrange(lowest, max(limit, lowest + 1))
