"""Statements, as parsed. Queries and expressions inside them are sqlglot's nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from headrace.connectors.databases import TableName
from headrace.sandbox.database.catalog import ModuleKind

from .grammar import Node


@dataclass(frozen=True)
class TypeName:
    name: TableName
    arguments: Sequence[int | None] = ()
    """None is `max`."""


@dataclass(frozen=True)
class Written:
    """An expression that the catalog keeps, with its text."""

    node: Node
    text: str


@dataclass
class Constraint:
    kind: str
    """PRIMARY KEY, UNIQUE KEY, UNIQUE INDEX, INDEX, FOREIGN KEY, CHECK or DEFAULT."""
    name: str = ""
    columns: Sequence[str] = ()
    formula: Written | None = None
    parent: TableName | None = None
    parent_columns: Sequence[str] = ()
    rules: dict[str, str] = field(default_factory=dict)
    fills_existing: bool = False


@dataclass
class ColumnDefinition:
    name: str
    type: TypeName | None = None
    nullable: bool | None = None
    identity: tuple[int, int] | None = None
    computed: Written | None = None


@dataclass
class TableDefinition:
    columns: list[ColumnDefinition] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)


@dataclass(frozen=True)
class Declaration:
    name: str
    type: TypeName | TableDefinition
    default: Node | None = None
    is_output: bool = False


@dataclass(frozen=True)
class CommonTable:
    name: str
    columns: Sequence[str]
    query: Node


class Statement:
    line = 1


@dataclass
class Block(Statement):
    statements: Sequence[Statement] = ()


@dataclass
class Batch:
    body: Block
    declarations: Sequence[Declaration]
    """Variables exist for the whole batch, wherever DECLARE stands."""


@dataclass
class Unrunnable(Statement):
    construct: str


@dataclass
class If(Statement):
    condition: Node
    then: Statement
    otherwise: Statement


@dataclass
class While(Statement):
    condition: Node
    body: Statement


@dataclass
class Try(Statement):
    body: Block
    handler: Block


@dataclass
class Jump(Statement):
    kind: str
    """BREAK, CONTINUE, RETURN, or the name of a `Label`."""
    value: Node | None = None


@dataclass
class Label(Statement):
    name: str


@dataclass
class Assign(Statement):
    variable: str
    value: Node


@dataclass
class Command(Statement):
    """A statement that is its keywords and a few values, such as PRINT or COMMIT."""

    verb: str
    values: Sequence[Node] = ()
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Argument:
    name: str | None
    value: Node | None
    """None is DEFAULT."""
    is_output: bool = False


@dataclass
class Execute(Statement):
    procedure: TableName
    arguments: Sequence[Argument]
    status: str | None = None


class Querying(Statement):
    common_tables: Sequence[CommonTable] = ()
    max_recursion = 100


@dataclass
class Select(Querying):
    query: Node
    variables: Sequence[str] = ()
    into: TableName | None = None
    keeps_identity: bool = True
    """SELECT INTO does, and CREATE TABLE AS SELECT doesn't."""


@dataclass
class DeclareCursor(Statement):
    name: str
    query: Select
    is_static: bool
    is_local: bool


@dataclass(frozen=True)
class Output:
    columns: Sequence[Node]
    into: TableName | None = None
    into_columns: Sequence[str] = ()


@dataclass(frozen=True)
class Action:
    verb: Literal["INSERT", "UPDATE", "DELETE"]
    columns: Sequence[str] | None = None
    values: Sequence[Node | None] = ()
    """None is DEFAULT."""
    when: str = ""
    """In MERGE: MATCHED, NOT MATCHED or NOT MATCHED BY SOURCE."""
    condition: Node | None = None


@dataclass
class Insert(Querying):
    target: TableName
    columns: Sequence[str] | None
    source: Node | Execute | Sequence[Sequence[Node | None]]
    outputs: Sequence[Output] = ()
    top: Node | None = None
    nested: Insert | Modify | Merge | None = None
    """A statement whose OUTPUT the source reads, under the name `NESTED`."""


NESTED = " nested"


@dataclass
class Modify(Querying):
    """UPDATE or DELETE. `rows` is a SELECT with its TOP, FROM and WHERE."""

    target: TableName
    action: Action
    rows: Node
    outputs: Sequence[Output]


@dataclass
class Merge(Querying):
    """`rows` is a SELECT from the target joined to the source."""

    rows: Node
    actions: Sequence[Action]
    outputs: Sequence[Output]


@dataclass
class CreateTable(Statement):
    name: TableName
    definition: TableDefinition


@dataclass
class AlterTable(Statement):
    name: TableName
    add: TableDefinition = field(default_factory=TableDefinition)
    change: ColumnDefinition | None = None
    drop: Sequence[tuple[str, str]] = ()
    """Each is COLUMN, CONSTRAINT or INDEX, and a name."""
    if_exists: bool = False


@dataclass
class Truncate(Statement):
    name: TableName


@dataclass
class IdentityInsert(Statement):
    name: TableName
    is_on: bool


@dataclass
class Drop(Statement):
    kind: str
    names: Sequence[TableName]
    if_exists: bool


@dataclass
class CreateModule(Statement):
    """Anything but a table or an index. `Routine` is what its text means."""

    verb: str
    kind: ModuleKind
    name: TableName
    text: str
    code: str
    target: TableName | None = None


@dataclass
class Routine:
    parameters: Sequence[Declaration] = ()
    returns: Declaration | None = None
    """A function's result, or what a type stands for."""
    body: Batch | None = None
    query: Select | None = None
    columns: Sequence[str] = ()
