"""One execution of a data flow: every row is worked out, and then the sinks are written in turn."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from headrace.connectors.attempt import Attempt, Stopped
from headrace.copying.inputs import AlreadyDelivered, Inputs
from headrace.definitions.data_flow import FlowReference
from headrace.errors import HeadraceError
from headrace.runs.calls import Call
from headrace.runs.kept_files import why_kept
from headrace.runs.runner import ActivityFailure
from headrace.runs.storage.shelf import digest
from headrace.runs.unfinished import WrittenSink
from headrace.values import JsonObject

from ..plan import Sink
from .computation import Computation
from .failed_rows import after_asserts
from .faults import in_step
from .feed import Feed
from .file_writer import FileWriter
from .removals import files_kept, first_loss, plan_removals
from .site import Site
from .sources import Source
from .warnings import warnings
from .wiring import wire
from .writers import CacheWriter, Writer


def run_flow(
    reference: FlowReference, call: Call, *, continue_on_error: bool, first_row_only: bool
) -> JsonObject:
    """The activity's output."""
    site = Site(wire(call.linker.factory, reference), call.linker, call.attempt, call.request)
    inputs = Inputs(call.work, call.attempt, site.links)
    site = replace(site, inputs=inputs)
    try:
        with _turn(call):
            inputs.resume()
            with Computation(site) as computation:
                writers = _writers(computation, call, first_row_only)
                return _Job(computation, writers, inputs, call, continue_on_error).run()
    except AlreadyDelivered as earlier:
        return earlier.output


def _writers(computation: Computation, call: Call, first_row_only: bool) -> list[Writer]:
    sinks, writers = computation.plan().sinks, []
    computation.queries.expect([sink.rows for sink in sinks])
    for sink in sinks:
        with in_step(sink.endpoint.name):
            writers.append(_writer(sink, computation.site, call, len(sinks) == 1, first_row_only))
            writers[-1].check_sources(source.reader for source in computation.sources.values())
    return writers


@contextmanager
def _turn(call: Call) -> Iterator[None]:
    """Each flow may fill its memory limit, so only so many run at once."""
    links = call.linker.links
    places = links.kept(__name__, lambda: threading.Semaphore(links.config.data_flows.concurrency))
    while not places.acquire(timeout=0.2):
        call.attempt.checkpoint()
    try:
        yield
    finally:
        places.release()


def _writer(sink: Sink, site: Site, call: Call, alone: bool, first_row_only: bool) -> Writer:
    end = site.end(sink.endpoint, "sink")
    if end.kind == "cache":
        return CacheWriter(sink, end, first_row_only=first_row_only)
    if end.kind == "files":
        return FileWriter(sink, end, site, alone=alone)
    if end.kind == "tables":
        from .table_writer import TableWriter

        return TableWriter(sink, end, site, call)
    from .delta_writer import DeltaWriter

    return DeltaWriter(sink, end, site)


def _target(writer: Writer) -> str:
    """A digest of its table or folder, and of any names that it gives its files."""
    dataset, names = writer.end.dataset, {} if writer.database or writer.clears else writer.end.own
    return digest(dataset.linked_service, dataset.properties, names)


def _order(writer: Writer) -> float:
    return math.inf if writer.options.save_order is None else writer.options.save_order


class _Job:
    def __init__(
        self,
        computation: Computation,
        writers: list[Writer],
        inputs: Inputs,
        call: Call,
        keeps_going: bool,
    ) -> None:
        self._computation, self._inputs = computation, inputs
        inputs.will_replace(_target(writer) for writer in writers if writer.replaces_earlier_runs())
        self._engine, self._queries = computation.engine, computation.queries
        self._sources, self._attempt = computation.sources, call.attempt
        self._site, self._call, self._keeps_going = computation.site, call, keeps_going
        self._writers = sorted(writers, key=lambda w: (_order(w), w.precedence))
        self._stored: set[Writer] = set()
        self._done: list[Writer] = []
        self._written_earlier = inputs.sinks_written(self._would_double)

    def run(self) -> JsonObject:
        self._work_out_rows()
        try:
            failures = self._write()
            failures += (fault for writer in self._done if (fault := writer.objection()))
            loss = first_loss(self._computation.figures(), self._writers)
            if not failures:
                removals = plan_removals(self._inputs, [*self._sources.values()], self._done, loss)
                if all(isinstance(writer, CacheWriter) for writer in self._done):
                    self._attempt.point_of_no_return(repeatable=True)
        except BaseException:
            self._take_back(self._writers)
            raise
        if failures:
            self._keep_what_stands()
            raise self._failure(failures)
        output = self._output()
        if kept := files_kept([*self._sources.values()], self._writers) if loss else {}:
            output["warnings"].append(why_kept("purged"))
        if removals or kept:
            places = list(self._attempt.places)
            self._inputs.deliver(removals, kept, self._for_the_log(output), places)
            # The sinks have committed, so a cancel no longer stops this.
            self._inputs.remove(removals, Attempt())
        return output

    def _work_out_rows(self) -> None:
        if len(self._writers) < 2 and all(map(self._can_stream, self._writers)):
            return
        late = {source.name for source in self._sources.values() if self._is_late(source)}
        for name in late:
            self._sources[name].let_go()
        waiting = [writer for writer in self._writers if late & {*writer.sources}]
        for writer in self._writers:
            if writer not in waiting:
                self._store(writer)
        awaited = {name for writer in waiting for name in writer.sources}
        for source in self._sources.values():
            if source.name in awaited - late and source.is_unread:
                source.keep()
            if source.name not in late:
                source.finish()

    def _can_stream(self, writer: Writer) -> bool:
        """Not if it might wait for a source's locks: two names can lead to one database."""
        reads_tables = any(source.reader.database for source in self._sources.values())
        return not (writer.reads_twice or (reads_tables and writer.database))

    def _is_late(self, source: Source) -> bool:
        """As in ADF, a table that only later sinks need sees what earlier ones wrote."""
        if not (source.reader.database and source.reader.can_repeat and source.is_unread):
            return False
        needed = min((_order(w) for w in self._writers if source.name in w.sources), default=0)
        return any(
            w.database == source.reader.database for w in self._writers if _order(w) < needed
        )

    def _store(self, writer: Writer) -> None:
        with in_step(writer.name):
            self._queries.store(writer.sink.rows)
        self._stored.add(writer)

    def _write(self) -> list[HeadraceError]:
        failures = []
        for writer in self._writers:
            began = time.monotonic()
            try:
                with in_step(writer.name):
                    self._write_one(writer)
            except Stopped:
                raise
            except HeadraceError as error:
                writer.figures["rowsWritten"] = 0
                failures.append(error)
                if not self._keeps_going:
                    break
            else:
                self._done.append(writer)
            writer.figures["sinkProcessingTime"] = round((time.monotonic() - began) * 1000)
        return failures

    def _write_one(self, writer: Writer) -> None:
        def finish_reading() -> None:
            for name in writer.sources:
                self._sources[name].finish()

        if len(self._writers) > 1:
            # What waited for an earlier sink is worked out before any sink of its own order.
            for peer in self._writers:
                if _order(peer) == _order(writer) and peer not in self._stored:
                    self._store(peer)
            finish_reading()
        if kept := self._kept_figures(writer, self._written_earlier.get(writer.name)):
            if writer not in self._stored:  # What its rows lose decides whether files are purged.
                self._store(writer)
            finish_reading()
            writer.figures = kept | {"keptFromEarlierAttempt": True}
            return
        select = self._queries.select(writer.sink.rows, tag=True, errors=True)
        columns = ", ".join([*(f"c{n}" for n in range(len(writer.names))), "tag", "errors"])
        rows = f"({select}) AS sink_rows({columns})"
        feed = Feed(self._engine, rows, writer.names, finish_reading)
        if writer.heeds_asserts:
            feed = after_asserts(writer, feed, self._site, self._call)
        writer.write(feed)
        is_read = any(s.reader.database == writer.database for s in self._sources.values())
        if writer.database and (is_read or not writer.clears):
            written = WrittenSink(_target(writer), dict(writer.figures))
            self._inputs.sink_written(writer.name, written)
        elif writer.database:  # Writing it again gives the same rows.
            self._attempt.effects_recorded()

    def _would_double(self, name: str, sink: WrittenSink) -> bool:
        return not self._call.dispatch.may_repeat and any(
            self._kept_figures(writer, sink) for writer in self._writers if writer.name == name
        )

    def _kept_figures(self, writer: Writer, sink: WrittenSink | None) -> JsonObject | None:
        """The sink's counts from an earlier attempt, or None if it must be written again."""
        if sink is None or sink.target != _target(writer):
            return None
        if "rowsRejected" in sink.figures and self._call.dispatch.may_repeat:
            return None
        return None if sink.figures["rowsWritten"] and writer.was_emptied() else sink.figures

    def _take_back(self, writers: Sequence[Writer]) -> None:
        self._inputs.take_back()
        for writer in reversed(writers):
            if writer.take_back() and writer in self._done:
                self._done.remove(writer)

    def _keep_what_stands(self) -> None:
        """After a failure, only `continueOnError` clears a folder, and never one that was read."""
        kept = [w for w in self._done if self._keeps_going and not w.inputs_replaced()]
        self._take_back([writer for writer in self._writers if writer not in kept])
        spared = {place for writer in self._writers for place in writer.files_written()}
        self._inputs.remove([each for w in kept for each in w.clearing(spared)], Attempt())

    def _for_the_log(self, output: JsonObject) -> JsonObject:
        dispatch, status = self._call.dispatch, output["runStatus"]
        shown = self._call.linker.links.redactor.redact(status["output"], dispatch.secrets)
        if dispatch.secure_output or shown != status["output"]:  # The run log holds no secret.
            output = output | {"runStatus": status | {"output": {}}}
        return output

    def _failure(self, failures: Sequence[HeadraceError]) -> ActivityFailure:
        message = " ".join(map(str, failures))
        if written := [f"'{w.name}'" for w in self._done if not isinstance(w, CacheWriter)]:
            message += f" These sinks were written: {', '.join(written)}."
        return ActivityFailure(message, code=failures[0].code, output=self._output())

    def _output(self) -> JsonObject:
        metrics = {
            writer.name: writer.figures
            | {
                "progressState": "Completed" if writer in self._done else "Failed",
                "sources": {name: self._sources[name].figures() for name in writer.sources},
            }
            for writer in self._writers
        }
        cached = {
            w.name: w.output for w in self._writers if isinstance(w, CacheWriter) and w.output
        }
        written = (w.figures["rowsWritten"] for w in self._done if not isinstance(w, CacheWriter))
        said = [*self._inputs.warnings, *warnings(self._computation.figures() | metrics)]
        nulled = self._computation.nulled()
        return ({"warnings": said} if said else {}) | {
            "runStatus": {"metrics": metrics, "output": cached}
            | ({"steps": nulled} if nulled else {}),
            "rowsWritten": sum(written),
            "effectiveIntegrationRuntime": "Headrace",
        }
