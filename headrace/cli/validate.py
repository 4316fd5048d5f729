"""`headrace validate`."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from headrace.errors import Problem

from .options import FAILED, Options, factory_options, print_json
from .text import counted, from_here, printable

if TYPE_CHECKING:
    from headrace.local.workspace import Workspace
    from headrace.validation import Validator, Verdict

_WIDEST_NAME = 40


@dataclass(frozen=True, slots=True)
class _Entry:
    verdict: Verdict
    needs: list[str]
    blocked_by: list[str]


@click.command()
@click.argument("pipelines", nargs=-1)
@factory_options
def validate(options: Options, pipelines: tuple[str, ...]) -> None:
    """Say whether each pipeline can run, and where each linked service lands. Runs nothing."""
    from headrace.runs.linking import landing, validator_for

    with options.workspace() as workspace:
        factory = workspace.factory
        validator = validator_for(workspace.links, factory)
        verdicts = list(map(validator.verdict, pipelines or factory.names("pipeline")))
        others = [] if pipelines else validator.unreported(verdicts)
        used = {key for name in pipelines for key in validator.reached(name)}
        landings = {
            name: landing(workspace.links, factory, name)
            for name in factory.names("linkedService")
            if not pipelines or ("linkedService", name.casefold()) in used
        }
        names = [verdict.name for verdict in verdicts]
        entries = _entries(workspace, validator, names, with_blockers=not options.as_json)
    if options.as_json:
        print_json(
            {
                "pipelines": list(map(_entry_as_json, entries)),
                "otherProblems": _problems_as_json(others),
                "linkedServices": [{"name": k, "lands": v} for k, v in landings.items()],
            }
        )
    else:
        lines = _report(entries, others, landings)
        runnable = sum(not verdict.problems for verdict in verdicts)
        total = f"{runnable:,} of {counted(len(verdicts), 'pipeline')} in {factory.name} can run."
        click.echo("\n".join([*lines, "", printable(total)]))
    sys.exit(FAILED if others or any(verdict.problems for verdict in verdicts) else 0)


def _entries(
    workspace: Workspace, validator: Validator, names: list[str], *, with_blockers: bool
) -> list[_Entry]:
    entries, pending, seen = [], list(names), set(names)
    for name in pending:
        verdict = validator.verdict(name)
        blockers = [c for c in verdict.children if c != name and validator.verdict(c).problems]
        needs = verdict.needs(workspace.factory.contents, workspace.config)
        entries.append(_Entry(verdict, needs, blockers))
        pending += [child for child in blockers if with_blockers and child not in seen]
        seen.update(blockers)
    return entries


def _entry_as_json(entry: _Entry) -> object:
    return {
        "name": entry.verdict.name,
        "runnable": not entry.verdict.problems,
        "problems": _problems_as_json(entry.verdict.problems),
        "needs": entry.needs,
    }


def _problems_as_json(problems: Iterable[Problem]) -> object:
    return [{"file": p.where.file, "path": p.where.path, "message": p.message} for p in problems]


def _report(entries: list[_Entry], others: list[Problem], landings: dict[str, str]) -> list[str]:
    lines = []
    for entry in entries:
        word, colour = ("can't run", "red") if entry.verdict.problems else ("runnable ", "green")
        lines.append(f"{click.style(word, fg=colour)}  {printable(entry.verdict.name)}")
        lines += _problem_lines(entry.verdict.own_problems)
        lines += (printable(f"    It calls '{c}', which can't run.") for c in entry.blocked_by)
        if not entry.verdict.problems:
            lines += (click.style(f"    {printable(need)}", fg="yellow") for need in entry.needs)
    if others:
        lines += ["", click.style("Other problems", bold=True), *_problem_lines(others)]
    if landings:
        width = min(max(map(len, landings)), _WIDEST_NAME)
        lines += ["", click.style("Linked services", bold=True)]
        lines += (printable(f"  {k:<{width}}  {from_here(v)}") for k, v in landings.items())
    return lines


def _problem_lines(problems: Iterable[Problem]) -> list[str]:
    """Each message once, above all of its places."""
    places = defaultdict(list)
    for problem in problems:
        places[problem.message].append(
            click.style(f"      {printable(str(problem.where))}", dim=True)
        )
    return [
        line
        for message, below in places.items()
        for line in (f"    {printable(message)}".replace("\n", "\n    "), *below)
    ]
