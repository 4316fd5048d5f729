"""What a flow deletes and moves once its sinks are written."""

from collections.abc import Iterable, Mapping, Sequence

from headrace.copying.inputs import Inputs
from headrace.datasets.files.removal import Removals
from headrace.errors import HeadraceError
from headrace.runs.kept_files import KeptFile
from headrace.values import JsonObject

from .sources import Source
from .warnings import losses
from .writers import CacheWriter, Writer


def first_loss(figures: Mapping[str, JsonObject], writers: Iterable[Writer]) -> str | None:
    """Something that the flow read and didn't deliver. Only its source still has it."""
    by_step = {step: own | {"columnsMissing": ()} for step, own in figures.items()}
    for writer in writers:
        dropped = writer.options.ignore_assert_failed_rows
        by_step[writer.name] = writer.figures | ({} if dropped else {"rowsFailingAsserts": 0})
    return next(losses(by_step), None)


def files_kept(sources: Sequence[Source], writers: Sequence[Writer]) -> dict[str, list[KeptFile]]:
    """By their source's key, the files that a loss has saved from being purged."""
    replaces = all(writer.clears or isinstance(writer, CacheWriter) for writer in writers)
    found = (s.reader.files_kept(may_reread=replaces) for s in sources if not s.was_cut_short)
    return {source: files for each in found for source, files in each.items()}


def plan_removals(
    inputs: Inputs, sources: Sequence[Source], writers: Sequence[Writer], loss: str | None
) -> list[Removals]:
    """In order: move sources aside, put new files in their places, then clear and purge."""
    moved = {place for source in sources for place in source.reader.files_to_move()}
    cut_short = next((source.name for source in sources if source.was_cut_short), None)
    spared = moved.union(*(writer.files_written() for writer in writers))
    if rewriters := [writer for writer in writers if writer.inputs_replaced() - moved]:
        if why := loss or (cut_short and f"The limit of '{cut_short}' left rows unread."):
            raise HeadraceError(
                f"{why} The sink '{rewriters[0].name}' would replace the files that hold the only "
                "copy, so they were left as they are. Write to another folder, or read the "
                "column as a string and convert it in a derived column.",
                code="DataWouldBeLost",
            )
        spared |= inputs.arrivals()
        inputs.hold_sources()
    whole = [source.reader for source in sources if not source.was_cut_short]
    return [
        *(each for reader in whole for each in reader.moves()),
        *inputs.replacements(),
        *(each for writer in writers for each in writer.clearing(spared)),
        *(each for reader in whole if not loss for each in reader.purges(spared)),
    ]
