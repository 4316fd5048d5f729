"""Carries a plan out with the Azure CLI."""

import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from headrace.errors import HeadraceError
from headrace.values import Json, JsonObject

from .plan import APP_ID, TEMPLATES, Plan, Step

PAUSE_SECONDS = 45


def find(plan: Plan) -> Path:
    if not (found := shutil.which("az")):
        raise HeadraceError("The Azure CLI isn't installed. Install it, and run `az login`.")
    program = Path(found).absolute()
    if program.suffix.lower() in (".cmd", ".bat"):  # Windows hands these arguments to cmd.exe.
        for argument in (argument for step in plan.steps for argument in step.arguments):
            if not re.fullmatch(r"@?[\w ./=-]+", argument):
                raise HeadraceError(
                    f"{program.name} can't safely be given '{argument}'. Use a name without "
                    "brackets, or deploy from WSL or Cloud Shell."
                )
    return program


def carry_out(program: Path, plan: Plan, say: Callable[[str], None]) -> JsonObject:
    """Gives the template's outputs. What `az` has to say goes straight to standard error."""
    outputs: JsonObject = {}
    with tempfile.TemporaryDirectory(prefix="headrace-") as name:
        folder = shutil.copytree(TEMPLATES, Path(name, "deployment"))
        for file, content in plan.files.items():
            (folder / file).write_bytes(content)

        def az(arguments: tuple[str, ...]) -> Json:
            done = subprocess.run(
                [program, *arguments], cwd=folder, stdout=subprocess.PIPE, check=True
            )
            return json.loads(done.stdout.decode(errors="replace").strip() or "null")

        for step in plan.steps:
            result = _with_retries(step, az, say)
            if "properties.outputs" in step.arguments:
                outputs |= {key: output["value"] for key, output in (result or {}).items()}
    return outputs


def _with_retries(
    step: Step, az: Callable[[tuple[str, ...]], Json], say: Callable[[str], None]
) -> Json:
    say(f"{step.title}…")
    for attempt in range(step.tries):
        if attempt:
            say(f"New roles and code take a while to work. Trying again in {PAUSE_SECONDS} s.")
            time.sleep(PAUSE_SECONDS)
        try:
            if step.unless and az(step.unless) is True:
                return None
            if not step.app_id:
                return az(step.arguments)
            endpoint = {f"{APP_ID}/functions/Events": f"{az(step.app_id)}/functions/Events"}
            return az(tuple(endpoint.get(argument, argument) for argument in step.arguments))
        except subprocess.CalledProcessError:
            continue
        except json.JSONDecodeError:
            raise HeadraceError(f"{step.title}: `az` printed something that isn't JSON.") from None
    raise HeadraceError(
        f"{step.title} failed, as `az` says above. Running this command again is safe.",
        code="DeploymentFailed",
    )
