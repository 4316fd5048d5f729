"""The pytest plugin. Every pytest run loads it, so it imports the engine only on use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .harness import SandboxedFactory


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("headrace_factory", "The factory under test, from the root folder.", default=".")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "factory(path=None, seed=True, skip_waits=True): set up the `factory` fixture.",
    )


@pytest.fixture
def factory(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[SandboxedFactory]:
    """The factory under test, in a fresh sandbox."""
    from .harness import SandboxedFactory

    options: dict[str, Any] = {}
    for marker in reversed(list(request.node.iter_markers("factory"))):
        options |= dict(zip(["path"], marker.args, strict=False)) | marker.kwargs
    path = request.config.rootpath / options.pop("path", request.config.getini("headrace_factory"))
    with SandboxedFactory(path, tmp_path_factory.mktemp("sandbox"), **options) as sandboxed:
        yield sandboxed
