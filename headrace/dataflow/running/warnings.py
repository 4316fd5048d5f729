"""In words, the figures of a flow that mean some data didn't arrive as it was."""

from collections.abc import Iterator, Mapping

from headrace.values import JsonObject

_OF_ROWS = {
    "rowsIgnored": "had a tag that the sink doesn't allow",
    "rowsRejected": "didn't fit the table",
    "rowsFailingAsserts": "failed an assertion",
}


def warnings(by_step: Mapping[str, JsonObject]) -> Iterator[str]:
    """The losses, and what was passed over without loss."""
    yield from losses(by_step)
    for step, figures in by_step.items():
        if count := figures.get("emptyRowsSkipped"):
            yield f"{step}: {count:,} of its rows held no values, and were passed over."


def losses(by_step: Mapping[str, JsonObject]) -> Iterator[str]:
    for step, figures in by_step.items():
        for column, count in figures.get("valuesNulled", {}).items():
            yield f"{step}.{column}: {count:,} of its values didn't fit, and became null."
        for column in figures.get("columnsMissing", ()):
            yield f"{step}.{column} isn't in the source, and so is null."
        for column in figures.get("columnsNotWritten", ()):
            yield f"{step}.{column} isn't in the table, and so wasn't written."
        for figure, what in _OF_ROWS.items():
            if count := figures.get(figure):
                yield f"{step}: {count:,} of its rows {what}."
