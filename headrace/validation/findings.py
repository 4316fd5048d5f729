"""What a look at one definition turns up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from headrace.definitions.documents import Kind
from headrace.errors import DefinitionError, HeadraceError, Problem, Where

type Key = tuple[Kind, str]
"""A definition's kind, and its name in lower case."""


@dataclass(slots=True)
class Findings:
    problems: list[Problem] = field(default_factory=list)
    defects: list[Problem] = field(default_factory=list)
    """Those of the problems that matter even if nothing uses the definition."""
    references: list[Key] = field(default_factory=list)
    open_kinds: set[Kind] = field(default_factory=set)
    """A reference that is an expression could name any definition of its kind."""
    children: dict[Key, Where] = field(default_factory=dict)
    parameters_read: set[str] = field(default_factory=set)
    settings_read: set[str] = field(default_factory=set)
    """As `runs.system.missing_values` takes them."""
    blanks: set[str] = field(default_factory=set)
    """Template parameters that must have values before the definition is whole."""
    declares_parameters: bool = True
    """False where the declarations are themselves left to a template parameter."""
    ambient: set[str] = field(default_factory=set)
    reads_pipeline: bool = False

    def add(self, where: Where, message: str) -> None:
        self.problems.append(Problem(where, message))

    @contextmanager
    def noting(self, where: Where, *, as_defect: bool = False) -> Iterator[None]:
        """Turns an error inside into a problem."""
        try:
            yield
        except HeadraceError as error:
            problems = (
                error.problems
                if isinstance(error, DefinitionError)
                else (Problem(where, str(error)),)
            )
            self.problems += problems
            self.defects += problems if as_defect else ()
