"""The values of a flow's parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ..expressions import bind, convert
from ..expressions.scope import Scope
from ..expressions.tree import Constant, Expr
from ..syntax import FlowError, parse_expression
from ..syntax.tree import Call, Declaration, Name, Node, Variable
from ..types import TIMESTAMP
from .graph import parts_of

_READ_COLUMNS = ("byname", "byposition", "bypath", "byorigin", "hascolumn", "haspath", "column")


@dataclass(frozen=True, slots=True)
class UnknownValue(Expr):
    """When checking: any parameter."""


class Parameters:
    def __init__(
        self,
        declared: tuple[Declaration, ...],
        given: Mapping[str, str] | None,
        outer: Parameters | None = None,
    ) -> None:
        self.declared = {parameter.name: parameter for parameter in declared}
        self._given = None if given is None else {k.casefold(): v for k, v in given.items()}
        self._outer = outer
        self._constants: dict[str, Expr] = {}

    def within(self, scope: Scope) -> Scope:
        return replace(scope, parameters=_Bound(self, scope))

    def value(self, name: str, scope: Scope) -> Expr:
        declared = self.declared[name]
        if self._given is None:
            return UnknownValue(declared.type)
        if name in self._constants:
            return self._constants[name]
        text = self._given.get(name.casefold())
        try:
            written = declared.default if text is None else parse_expression(text)
            if written:
                return self._bound(declared, written, scope)
        except FlowError as error:
            shown = "its default" if text is None else text[:80]
            raise type(error)(f"The parameter '{name}' can't be {shown}: {error.text}") from None
        raise FlowError(f"The parameter '{name}' has no value and no default. Pass one.")

    def _bound(self, declared: Declaration, written: Node, scope: Scope) -> Expr:
        value = bind(written, self._outer.within(scope) if self._outer else scope)
        # A pipeline's utcNow() has seven digits of a second, which is one more than a flow keeps.
        converted = convert(value, declared.type, exact=declared.type != TIMESTAMP)
        if self._reads_columns(written):  # A parameter may hold an expression over each row.
            return converted
        before, after = scope.evaluator([value, converted])
        if after is None and before is not None:
            raise FlowError(f"It doesn't fit the type {declared.type}.")
        return self._constants.setdefault(declared.name, Constant(declared.type, after))

    def _reads_columns(self, written: Node) -> bool:
        settled = self._outer._constants if self._outer else {}
        return any(
            isinstance(part, Name)
            or (isinstance(part, Call) and part.name.lower().startswith(_READ_COLUMNS))
            or (isinstance(part, Variable) and part.sigil == "$" and part.name not in settled)
            for part in parts_of(written)
        )


class _Bound(Mapping[str, Expr]):
    """Binds each parameter when it is used, where it is used."""

    def __init__(self, parameters: Parameters, scope: Scope) -> None:
        self._parameters, self._scope = parameters, replace(scope, parameters={})

    def __getitem__(self, name: str) -> Expr:
        return self._parameters.value(name, self._scope)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters.declared)

    def __len__(self) -> int:
        return len(self._parameters.declared)
