"""A pipeline's variables, with a record of changes that a loop can merge in item order."""

from collections.abc import Mapping

import msgspec

from headrace.definitions.model import Declaration
from headrace.values import Json, JsonObject

_INITIAL: JsonObject = {"string": "", "int": 0, "float": 0, "bool": False, "array": []}


class Change(msgspec.Struct):
    value: Json
    appended: bool = False
    """`value` holds items to add, not a replacement."""
    secure: bool = False


class Variables:
    def __init__(self, values: JsonObject, secure: set[str]) -> None:
        self.values = dict(values)
        self.secure = set(secure)
        self._replaced: set[str] = set()
        self._appended: dict[str, list[Json]] = {}
        self._unshared: set[str] = set()  # Arrays that nothing else refers to grow in place.

    @classmethod
    def declared(cls, declarations: Mapping[str, Declaration]) -> Variables:
        values = {
            name: _INITIAL.get(spec.type) if spec.default is None else spec.default
            for name, spec in declarations.items()
        }
        return cls(values, set())

    def fork(self) -> Variables:
        self._unshared.clear()
        return Variables(self.values, self.secure)

    def get(self, name: str) -> Json:
        self._unshared.discard(name)
        return self.values[name]

    def apply(self, name: str, change: Change) -> None:
        if change.appended:
            if name not in self._unshared:
                self.values[name] = list(self.values.get(name) or ())
                self._unshared.add(name)
            self.values[name].extend(change.value)
            if name not in self._replaced:
                self._appended.setdefault(name, []).extend(change.value)
        else:
            self.values[name] = change.value
            self._replaced.add(name)
            self._appended.pop(name, None)
            self._unshared.discard(name)
            self.secure.discard(name)
        if change.secure:
            self.secure.add(name)

    def merge(self, changes: Mapping[str, Change]) -> None:
        for name, change in changes.items():
            self.apply(name, change)

    def changes(self) -> dict[str, Change]:
        """What has happened since these variables were made."""
        appended = {n: Change(items, True, n in self.secure) for n, items in self._appended.items()}
        return appended | {
            n: Change(self.get(n), False, n in self.secure) for n in sorted(self._replaced)
        }
