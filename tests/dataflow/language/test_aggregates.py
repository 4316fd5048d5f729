from decimal import Decimal

import pytest

from headrace.dataflow import types
from headrace.dataflow.expressions import Constant
from headrace.dataflow.syntax import FlowError, parse_expression
from tests.support.flow_expressions import exact_json, query


def column(type, *cells):
    return [Constant(type, cell) for cell in cells]


TABLE = {
    "id": column(types.INTEGER, 1, 2, 3, 4, 5),
    "n": column(types.INTEGER, None, 2, 2, 8, None),
    "tag": column(types.STRING, "a", "b", "b", None, None),
    "price": column(types.decimal(5, 2), *map(Decimal, ["0.10", "0.20", "0.20"]), None, None),
    "big": column(types.LONG, 2**63 - 1, 1, 0, 0, 0),
}
IN_A_GROUP = """
[count(), count(n), count(n, tag), countAll(n)] => [5, 3, 2, 5]
[countDistinct(n), countDistinct(n, tag), approxDistinctCount(tag, 0.05)] => [2, 1, 2]
[countAllDistinct(n), countAllDistinct(n, tag)] => [3, 4]
[countIf(id > 1), countIf(id > 1, tag), countIf(false)] => [4, 2, 0]
[isDistinct(id), isDistinct(n), isDistinct(id, n)] => [true, false, true]
[sum(n), sumDistinct(n), sumIf(id > 2, n), sumDistinctIf(id < 4, n)] => [12, 10, 10, 2]
[sumIf(false, n), sum(byName('absent'))] => [null, null]
sum(toDecimal(big, 20, 0)) => 9223372036854775808
sum(price) => 0.5
avg(price) => 0.166667
[avg(n), meanIf(id > 2, n), sum(n) / count()] => [4, 5, 2.4]
[min(tag), max(tag), maxIf(id == 1, tag)] => ["a", "b", "a"]
[first(n), first(n, true), last(n), last(n, true)] => [null, 8, null, 2]
collect(n) => [null, 8, 2, 2, null]
collectUnique(tag) => [null, "b", "a"]
topN(tag, -id, 2) => ["a", "b"]
[variance(n), variancePopulation(n), stddevIf(id < 4, n), stddev(big * 0)] => [12, 8, 0, 0]
[varianceSampleIf(id == 4, n), skewnessIf(id < 4, n), kurtosisIf(id < 4, n)] => [null, null, null]
[round(skewness(n), 6), round(kurtosis(n), 6), skewnessIf(id > 2, n)] => [0.707107, -1.5, 0]
[covariancePopulation(id, n), covarianceSample(id, n)] => [2, 3]
"""
IN_A_WINDOW = """
rowNumber() => [1, 2, 3, 4, 5]
cumeDist() => [0.2, 0.4, 0.6, 0.8, 1]
nTile(2) => [1, 1, 1, 2, 2]
lag(n) => [null, null, 2, 2, 8]
lead(id, 2, 0.5) => [3, 4, 5, 0.5, 0.5]
last(n, true) => [null, 2, 2, 8, 8]
sumIf(id != 3, n) - id => [null, 0, -1, 6, 5]
avg(price) => [0.1, 0.15, 0.166667, 0.166667, 0.166667]
countDistinct(tag) => [1, 2, 2, 2, 2]
"""


def cases(text):
    pairs = [line.split(" => ") for line in text.strip().splitlines()]
    return pytest.mark.parametrize(("source", "expected"), pairs)


@cases(IN_A_GROUP)
def test_in_a_group(source, expected):
    found = query(parse_expression(source), TABLE, rows="group", order="id DESC")
    assert found == [exact_json(expected)]


@cases(IN_A_WINDOW)
def test_in_a_window(source, expected):
    numbered = parse_expression(f"@(id, found = {source})")
    rows = query(numbered, TABLE, rows="window", over="(ORDER BY id)")
    assert [row["found"] for row in sorted(rows, key=lambda row: row["id"])] == exact_json(expected)


def test_ranks_share_ties():
    ranks = query(
        parse_expression("[rank(), denseRank()]"), TABLE, rows="window", over="(ORDER BY n)"
    )
    assert sorted(ranks) == [[1, 1], [1, 1], [3, 2], [4, 3], [4, 3]]


@pytest.mark.parametrize(
    ("source", "message"),
    [("sum(max(n))", "can't hold another aggregate"), ("rank()", "belongs in a window step")],
)
def test_errors(source, message):
    with pytest.raises(FlowError, match=message):
        query(parse_expression(source), TABLE, rows="group")
