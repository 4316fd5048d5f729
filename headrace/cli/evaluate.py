"""`headrace eval`."""

import re
from typing import TYPE_CHECKING

import click

from headrace.errors import Problem, Where

from .options import FAILED, Options, factory_options, pairs_option, print_json
from .text import printable

if TYPE_CHECKING:
    from headrace.values import JsonObject


@click.command("eval")
@click.argument("expression")
@click.option("--dataflow", is_flag=True, help="It is a data flow expression.")
@pairs_option("-p", "--parameter", "parameters", help="A parameter: JSON, or else text.")
@pairs_option("--variable", "variables", help="A variable: JSON, or else text.")
@factory_options
def evaluate(
    options: Options,
    expression: str,
    dataflow: bool,
    parameters: dict[str, str],
    variables: dict[str, str],
) -> None:
    """Evaluate a pipeline expression, such as "@addDays(utcNow(), -1)", or a data flow's."""
    if not dataflow:
        _pipeline_expression(options, expression, parameters, variables)
    elif variables:
        raise click.UsageError("Data flows have no variables. Pass a parameter with -p.")
    else:
        _data_flow_expression(options, expression, parameters)


def _data_flow_expression(options: Options, expression: str, parameters: dict[str, str]) -> None:
    from headrace.dataflow.expressions import Scope, bind, values
    from headrace.dataflow.expressions.json_values import from_json, to_json
    from headrace.dataflow.sql.constants import evaluate
    from headrace.dataflow.syntax import parse_expression
    from headrace.values import json_or_text

    given = {name: from_json(json_or_text(value)) for name, value in parameters.items()}
    scope = Scope(evaluate, parameters=given)
    bound = bind(parse_expression(expression), scope)
    with options.exiting_with(FAILED):
        [value] = values([bound], scope)
    written = to_json(value, bound.type)
    is_text = written.startswith('"') and not options.as_json
    click.echo(printable(json_or_text(written)) if is_text else written)


def _pipeline_expression(
    options: Options, expression: str, parameters: dict[str, str], variables: dict[str, str]
) -> None:
    from headrace import expressions
    from headrace.definitions.resources import ResourceScope
    from headrace.values import json_or_text

    if re.match(r"\w+\(.*\)", expression) and not expressions.is_dynamic(expression):
        click.echo("Note: this is plain text. An expression starts with @.", err=True)
    found = list(expressions.analyse(expression, Where("")))
    if problems := [problem.message for problem in found if isinstance(problem, Problem)]:
        raise expressions.ExpressionError("\n".join(problems))
    system = _system_variables(options) if found else {}
    scope = ResourceScope(
        {
            "pipeline": system
            | {"parameters": {k: json_or_text(v) for k, v in parameters.items()}},
            "variables": {name: json_or_text(value) for name, value in variables.items()},
        }
    )
    with options.exiting_with(FAILED):
        value = expressions.evaluate(expression, scope)
    if isinstance(value, str) and not options.as_json:
        click.echo(printable(value))
    else:
        print_json(value)


def _system_variables(options: Options) -> JsonObject:
    """As a manual run would see them. Without a factory here, there are no global parameters."""
    import uuid
    from datetime import UTC, datetime

    from headrace.config import Config, load_config
    from headrace.definitions.documents import Contents
    from headrace.definitions.layouts import NoFactory, load_factory
    from headrace.runs.records import Invoker
    from headrace.runs.system import system_variables

    try:
        factory = load_factory(options.factory)
        contents, config = factory.contents, load_config(factory.folder, live=options.live)
    except NoFactory:
        if options.factory != Options().factory:
            raise
        contents, config = Contents("headrace", []), Config()
    run_id = str(uuid.uuid4())
    return system_variables(
        contents, config, "eval", run_id, run_id, Invoker(time=datetime.now(UTC))
    )
