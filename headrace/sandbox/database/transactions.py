"""BEGIN, SAVE, COMMIT and ROLLBACK, nested as SQL Server nests them."""

from dataclasses import dataclass

from headrace.errors import HeadraceError

from .catalog import Catalog, Table
from .errors import Refused, SqlError


@dataclass(frozen=True, slots=True)
class _Savepoint:
    name: str | None
    mark: int
    temporary: dict[int, Table]


class Transactions:
    def __init__(self, catalog: Catalog) -> None:
        self.doomed = False
        """An error has left ROLLBACK as the only way out."""
        self._catalog, self._connection = catalog, catalog.connection
        self._depth = 0
        self._savepoints: list[_Savepoint] = []
        self._held = False
        self._held_is_lost = False

    @property
    def depth(self) -> int:
        """@@TRANCOUNT."""
        return self._depth if self._connection.in_transaction else 0

    def hold(self) -> None:
        """Begin the transaction of a copy, which its scripts may not end."""
        self.begin()
        self._held = True

    def check_held(self) -> None:
        if self._held and (self._held_is_lost or self.doomed or not self.depth):
            raise HeadraceError("The transaction was rolled back, so nothing was written.")

    def commit_held(self) -> None:
        self._connection.commit_with_receipt()

    def begin(self, name: str | None = None) -> None:
        if not self.depth:
            self._held_is_lost = self._held
            self._connection.begin()
            self._depth, self._savepoints, self.doomed = 0, [], False
            self._save(name)
        self._depth += 1

    def save(self, name: str | None) -> None:
        if not self.depth:
            raise SqlError(
                628, "Cannot issue SAVE TRANSACTION when there is no active transaction."
            )
        self._save(name)

    def commit(self) -> None:
        if not self.depth:
            raise _unopened(3902, "COMMIT")
        self.check_writable()
        if self._depth == 1 and self._held:
            raise Refused("a COMMIT of the transaction that a copy runs in")
        self._depth -= 1
        if not self._depth:
            self._connection.commit()

    def rollback(self, name: str | None = None) -> None:
        if not self.depth:
            raise _unopened(3903, "ROLLBACK")
        named = [i for i, point in enumerate(self._savepoints) if name and point.name == name]
        if name and not named:
            raise SqlError(
                6401,
                f"Cannot roll back {name}. No transaction or savepoint of that name was found.",
            )
        index = max(named, default=0)
        point = self._savepoints[index]
        if index:
            self.check_writable()
            self._connection.rewind(point.mark)
            del self._savepoints[index + 1 :]
        else:
            self.doomed = False
            self._connection.rollback()
        variables = {id: t for id, t in self._catalog.temporary.items() if t.is_variable}
        tables = {id: t for id, t in point.temporary.items() if not t.is_variable}
        self._catalog.temporary = tables | variables

    def check_writable(self) -> None:
        if self.doomed and self.depth:
            raise SqlError(
                3930,
                "The current transaction cannot be committed and cannot support operations that "
                "write to the log file. Roll back the transaction.",
            )

    def _save(self, name: str | None) -> None:
        point = _Savepoint(name, self._connection.mark(), dict(self._catalog.temporary))
        self._savepoints.append(point)


def _unopened(number: int, verb: str) -> SqlError:
    return SqlError(
        number, f"The {verb} TRANSACTION request has no corresponding BEGIN TRANSACTION."
    )
