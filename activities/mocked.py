"""Stands in for any activity that a mock names."""

from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError
from headrace.runs.calls import Call
from headrace.values import Json


class Settings(Shape):
    harmless = ("*",)


def run(settings: Settings, call: Call) -> Json:
    name = call.dispatch.record.activity_name.casefold()
    mock = next(m for m in call.runtime.config.mocks if (m.activity or "").casefold() == name)
    call.linker.note_touch("mocks", call.dispatch.record.activity_name)
    if mock.error is not None:
        raise HeadraceError(mock.error, code="MockedFailure")
    return mock.output(call.dispatch.properties) if callable(mock.output) else mock.output
