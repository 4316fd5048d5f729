"""Microsoft's documented examples, and other people's factories."""

import json
import math
import re

from headrace.errors import Problem, Where
from headrace.expressions import analyse, evaluate
from tests.support.tiers import shared_folder


def same(actual, expected):
    if isinstance(expected, list):
        alike = isinstance(actual, list) and len(actual) == len(expected)
        return alike and all(map(same, actual, expected, strict=False))
    if {type(actual), type(expected)} <= {int, float}:
        return math.isclose(actual, expected, rel_tol=1e-9)
    return json.dumps(actual, sort_keys=True) == json.dumps(expected, sort_keys=True)


def test_documented_cases(scope_with):
    table = shared_folder() / "cases" / "pipeline-expressions.jsonl"
    cases = [json.loads(line) for line in table.read_text(encoding="utf-8").splitlines()]
    assert len(cases) > 150
    for case in cases:
        pipeline = {"parameters": case.get("parameters", {})}
        actual = evaluate(
            case["expression"], scope_with(case.get("variables", {}), pipeline=pipeline)
        )
        assert same(actual, case["expected"]), (case, actual)


def without_prose(value):
    """Descriptions aren't evaluated, and `[...]` is an ARM template's own expression."""
    if isinstance(value, dict):
        return {key: without_prose(item) for key, item in value.items() if key != "description"}
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    return None if isinstance(value, str) and re.fullmatch(r"(?s)\[[^\[].*\]", value) else value


def test_every_expression_in_real_factories_is_understood():
    found = [
        finding
        for path in sorted((shared_folder() / "factories").rglob("*.json"))
        for finding in analyse(without_prose(json.loads(path.read_bytes())), Where(str(path)))
    ]
    assert [str(finding) for finding in found if isinstance(finding, Problem)] == []
    assert len(found) > 3000
