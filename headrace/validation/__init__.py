"""Finds, without running anything, every reason that a pipeline can't run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import get_args

from headrace.config import Config
from headrace.definitions.documents import Contents, Kind
from headrace.definitions.factory import Factory
from headrace.errors import Problem, Where
from headrace.runs.system import faults_behind, missing_values

from .calls import CallGraph
from .findings import Key
from .pipelines import review_pipeline
from .resources import Resources
from .settings import settings_problems


@dataclass(frozen=True, slots=True)
class Verdict:
    name: str
    problems: tuple[Problem, ...]
    """In the pipeline, and in everything that it reaches."""
    own_problems: tuple[Problem, ...]
    """Without those of the pipelines that it calls."""
    children: tuple[str, ...]
    parameters_read: frozenset[str]
    settings_read: frozenset[str]
    """By it and all that it reaches, as `runs.system.missing_values` takes them."""
    blanks: frozenset[str]
    """Template parameters with no value, in it and in all that it reaches."""
    ambient: frozenset[str]
    """Activities, in lower case, whose datasets or linked services read the pipeline's values."""

    def needs(self, contents: Contents, config: Config) -> list[str]:
        """What must be supplied before it can start, though it is runnable."""
        blanks = [_to_fill(self.blanks)] if self.blanks else []
        return blanks + missing_values(contents, config, self.settings_read)


def _to_fill(blanks: Iterable[str]) -> str:
    names = ", ".join(f"'{name}'" for name in sorted(blanks))
    return f"The template has no value for {names}. Put a parameters file beside it."


class Validator:
    """Not thread-safe."""

    def __init__(
        self,
        factory: Factory,
        config: Config,
        mocked: frozenset[str] = frozenset(),
        binding_problems: Callable[[str], Iterable[Problem]] = lambda service: (),
    ) -> None:
        """Whether a binding can be used depends on the host, so `binding_problems` says."""
        self._factory = factory
        self._config = config
        review = partial(review_pipeline, mocked=mocked)
        self._resources = Resources(factory, config, review, binding_problems)
        self._calls = CallGraph(lambda key: self._resources.findings(key).children)
        self._verdicts: dict[Key, Verdict] = {}

    def verdict(self, pipeline: str) -> Verdict:
        key = self._key(pipeline)
        for group in self._calls.unjudged_groups(key):
            self._judge(group)
        return self._verdicts[key]

    def reached(self, pipeline: str) -> set[Key]:
        """Every definition that a run could use."""
        reached, kinds = self._resources.closure([self._key(pipeline)]), set[Kind]()
        while new := {kind for key in reached for kind in self._open_kinds(key)} - kinds:
            kinds |= new
            reached = self._resources.closure([*reached, *self._keys(new)])
        return set(reached)

    def problems_behind(self, kind: Kind, name: str) -> list[Problem]:
        """In any definition, and in all that it reaches."""
        reached = self._resources.closure([(kind, self._factory.spelling(kind, name).casefold())])
        found = list(map(self._resources.findings, reached))
        problems = [problem for each in found for problem in each.problems]
        if blanks := {name for each in found for name in each.blanks}:
            problems.append(Problem(Where(self._factory.file(kind, name)), _to_fill(blanks)))
        return problems

    def unreported(self, verdicts: Iterable[Verdict]) -> list[Problem]:
        """The broken files and dangling references that none of these verdicts mentions."""
        reported = {problem for verdict in verdicts for problem in verdict.own_problems}
        keys = self._keys(kind for kind in get_args(Kind) if kind != "pipeline")
        defects = (problem for key in keys for problem in self._resources.findings(key).defects)
        settings = settings_problems(self._factory, self._config)
        found = dict.fromkeys([*self._factory.contents.faults, *defects, *settings])
        return [problem for problem in found if problem not in reported]

    def _key(self, pipeline: str) -> Key:
        return "pipeline", self._factory.spelling("pipeline", pipeline).casefold()

    def _keys(self, kinds: Iterable[Kind]) -> list[Key]:
        return [(kind, name.casefold()) for kind in kinds for name in self._factory.names(kind)]

    def _open_kinds(self, key: Key) -> set[Kind]:
        return self._resources.findings(key).open_kinds

    def _judge(self, group: list[Key]) -> None:
        """A group is one pipeline, or several that call each other. All else that they call has
        been judged."""
        findings = self._resources.findings
        own = {key: self._own(key, set(group)) for key in group}
        called = dict.fromkeys(c for key in group for c in findings(key).children if c not in own)
        below = [self._verdicts[child] for child in called]
        problems = [problem for found, _ in own.values() for problem in found]
        problems += (problem for verdict in below for problem in verdict.problems)
        everything = tuple(dict.fromkeys(problems))
        read = frozenset[str]().union(
            *(names for _, names in own.values()), *(verdict.settings_read for verdict in below)
        )
        used = self._resources.closure(group, children=False)
        blanks = frozenset[str]().union(
            *(findings(key).blanks for key in used), *(verdict.blanks for verdict in below)
        )
        for key in group:
            self._verdicts[key] = Verdict(
                name=self._factory.spelling(*key),
                problems=everything,
                own_problems=own[key][0],
                children=tuple(self._factory.spelling(*c) for c in findings(key).children),
                parameters_read=frozenset(findings(key).parameters_read),
                settings_read=read,
                blanks=blanks,
                ambient=frozenset(findings(key).ambient),
            )

    def _own(self, key: Key, group: set[Key]) -> tuple[tuple[Problem, ...], set[str]]:
        """The problems of a pipeline and of what it uses, and the settings that they read."""
        used = list(map(self._resources.findings, self._resources.closure([key], children=False)))
        problems = [problem for found in used for problem in found.problems]
        problems += (
            Problem(
                self._factory.document(*key).as_written(where),
                "This call leads back to its own pipeline.",
            )
            for child, where in used[0].children.items()
            if child in group
        )
        read = {name for found in used for name in found.settings_read}
        problems += faults_behind(self._factory.contents, self._config, read)
        return tuple(dict.fromkeys(problems)), read
