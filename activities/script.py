"""The Script activity: blocks of SQL, run in order on one connection."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from headrace.connectors.databases import Results, SqlParameter
from headrace.connectors.sql.parameters import Argument, parameter
from headrace.connectors.sql.time_limit import DEFAULT_LIMIT, TimeLimit
from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError
from headrace.runs.calls import OUTPUT_LIMIT, Call
from headrace.values import JsonObject

if TYPE_CHECKING:
    import pyarrow as pa


class Parameter(Argument):
    harmless = ("size",)

    name: str = ""
    direction: Literal["Input", "Output", "InputOutput"] = "Input"


class Block(Shape):
    text: str
    type: Literal["Query", "NonQuery"] = "Query"
    parameters: list[Parameter] = field(default_factory=list)

    def sql_parameters(self) -> list[SqlParameter]:
        return [parameter(given.name, given, given.direction) for given in self.parameters]


class LogLocation(Shape):
    linked_service_name: Reference
    path: str


class Logging(Shape):
    log_destination: Literal["ActivityOutput", "ExternalStore"] = "ActivityOutput"
    log_location_settings: LogLocation | None = None


class Settings(Shape):
    harmless = ("returnMultistatementResult",)  # Every result is returned.

    linked_service_name: Reference
    scripts: list[Block]
    script_block_execution_timeout: timedelta = DEFAULT_LIMIT
    log_settings: Logging | None = None


def run(settings: Settings, call: Call) -> JsonObject:
    blocks = [(block, block.sql_parameters()) for block in settings.scripts]
    limit = settings.script_block_execution_timeout
    attempt, output = TimeLimit(call.attempt, limit, "scriptBlockExecutionTimeout"), _Output()
    database, logging = call.link(settings.linked_service_name).database(), settings.log_settings
    whole = "\nGO\n".join(block.text for block in settings.scripts)
    with database.script_session(attempt, whole) as session:
        for block, parameters in blocks:
            with attempt.counting():
                results = session.execute(block.text, parameters)
                output.add(results, keep_rows=block.type == "Query")
        logs = "\n".join(output.messages)
        call.attempt.will_return(lambda: output.to_json() | {"outputLogs": logs if logging else ""})
    return output.to_json() | _logs(logs, logging, call)


@dataclass(slots=True)
class _Output:
    result_sets: list[JsonObject] = field(default_factory=list)
    records_affected: int = 0
    parameters: JsonObject = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, results: Results, *, keep_rows: bool) -> None:
        for rows in results.sets:
            if keep_rows:
                objects = [row for batch in rows for row in self._objects(batch)]
                self.result_sets.append({"rowCount": len(objects), "rows": objects})
        self.records_affected += 0 if keep_rows else results.records_affected
        self.parameters |= results.output_parameters
        self.messages += results.messages

    def to_json(self) -> JsonObject:
        return {
            "resultSetCount": len(self.result_sets),
            "recordsAffected": self.records_affected,
            "resultSets": self.result_sets,
            "outputParameters": self.parameters,
            "outputLogs": "",
            "outputLogsLocation": "",
            "outputTruncated": False,
        }

    def _objects(self, batch: pa.RecordBatch) -> list[JsonObject]:
        from headrace.rows.json_rows import ENCODER, to_objects
        from headrace.rows.names import require_distinct

        require_distinct(batch.schema.names, "the script's result")
        objects = to_objects(batch)
        self.size += len(ENCODER.encode(objects))
        if self.size > OUTPUT_LIMIT:
            raise HeadraceError(
                f"The script's rows come to more than {OUTPUT_LIMIT >> 20} MB, which is the most "
                "that an activity can return. Select fewer, or move them with a Copy activity."
            )
        return objects


def _logs(text: str, settings: Logging | None, call: Call) -> JsonObject:
    if settings is None:
        return {}
    location = settings.log_location_settings
    if settings.log_destination == "ActivityOutput" or location is None:
        return {"outputLogs": text}
    folder = f"{location.path.strip('/')}/scriptactivity-logs/{call.attempt.id}"
    try:
        store = call.link(location.linked_service_name).store()
        with store.create(f"{folder}/log.txt", call.attempt) as file:
            file.write(call.redacted(text).encode())
    except HeadraceError as error:
        # The script has taken effect, so a failure here mustn't get it run again.
        return {"outputLogs": f"The log couldn't be stored: {error}\n{text}"}
    return {"outputLogsLocation": folder}
