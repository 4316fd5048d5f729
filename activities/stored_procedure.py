"""The SqlServerStoredProcedure activity. Like ADF's, it returns no rows."""

from dataclasses import field

from headrace.connectors.sql.parameters import Argument, procedure_parameters
from headrace.connectors.sql.text import parse_name
from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.runs.calls import Call
from headrace.values import JsonObject


class Settings(Shape):
    linked_service_name: Reference
    stored_procedure_name: str
    stored_procedure_parameters: dict[str, Argument] = field(default_factory=dict)


def run(settings: Settings, call: Call) -> JsonObject:
    procedure = parse_name(settings.stored_procedure_name)
    parameters = procedure_parameters(settings.stored_procedure_parameters)
    database = call.link(settings.linked_service_name).database()
    call.attempt.will_return(dict)
    with database.script_session(call.attempt, f"CALL {procedure}") as session:
        session.call(procedure, parameters).finish()
    return {}
