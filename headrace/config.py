"""`headrace.toml`: what a factory's JSON can't say about where and how it runs."""

import os
import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from headrace.errors import HeadraceError
from headrace.values import Json, JsonObject, find_name

FILE_NAME = "headrace.toml"
Secret = str | dict[str, str]
"""Its value, `{ env = … }` or `{ vault = …, secret = … }`."""


class _Table(msgspec.Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    pass


class Mock(_Table):
    """An answer for a URL, or a result for an activity. Only the sandbox uses mocks."""

    url: str | None = None
    """`*` matches anything. Without a `?`, any query matches."""
    method: str | None = None
    status: int = 200
    headers: dict[str, str] = {}
    body: Json = {}
    times: int | None = None
    """After this many answers, the next mock that matches takes over."""
    activity: str | None = None
    output: Json = {}
    """In a test, also a function of the activity's evaluated properties."""
    error: str | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.activity is None):
            raise ValueError("A mock needs either `url` or `activity`")


class DataFlows(_Table):
    """What data flows may use. The defaults suit an instance of 2 GB."""

    memory_mb: Annotated[int, msgspec.Meta(ge=64)] = 900
    """For each flow. What doesn't fit goes to disk."""
    disk_mb: Annotated[int, msgspec.Meta(ge=1)] | None = None
    temp_folder: str | None = None
    concurrency: Annotated[int, msgspec.Meta(ge=1)] = 1
    """How many run at once in a process. The others wait."""


class Alert(_Table, kw_only=True):
    url: Secret
    format: Literal["logicApp", "teams", "slack"] = "logicApp"
    name: str = ""
    """Its format, unless given. A delivery that waits for a retry finds its alert by this."""
    on: list[Literal["success", "failure"]] = msgspec.field(default_factory=lambda: ["failure"])
    longer_than_minutes: Annotated[float, msgspec.Meta(gt=0)] | None = None
    pipelines: Annotated[list[str], msgspec.Meta(min_length=1)] | None = None
    signing_secret: Secret | None = None

    def __post_init__(self) -> None:
        self.name = self.name or self.format
        if not (self.on or self.longer_than_minutes):
            raise ValueError("An alert needs something in `on`, or `longerThanMinutes`")
        if isinstance(self.url, str) and not re.match(r"(?i)\s*https?://[^/\s]", self.url):
            raise ValueError("An alert's `url` must start with https:// or http://")
        for setting in (self.url, self.signing_secret):
            if isinstance(setting, dict) and set(setting) not in ({"env"}, {"vault", "secret"}):
                raise ValueError("A secret's table has `env`, or else `vault` and `secret`")

    def covers(self, pipeline: str) -> bool:
        return any(matches(pattern, pipeline) for pattern in self.pipelines or "*")


class Deployment(_Table):
    resource_group: str = ""
    app_name: str = ""
    location: str = ""
    subscription: str = ""
    watch: list[str] = []
    """Storage accounts and topics, beyond the app's own, whose events it should get."""
    include: list[str] = []
    """Files to pack for `functions.py`."""
    parameters: JsonObject = {}
    """Those of `main.bicep`."""


class _Overrides(_Table):
    alerts: list[Alert] = []
    linked_services: dict[str, JsonObject] = {}
    global_parameters: JsonObject = {}


class Config(_Overrides):
    secrets: JsonObject = {}
    """Stands in for Key Vault in the sandbox."""
    mocks: list[Mock] = []
    functions: dict[str, JsonObject] = {}
    data_flows: DataFlows = msgspec.field(default_factory=DataFlows)
    deploy: Deployment = msgspec.field(default_factory=Deployment)
    sandbox: _Overrides = msgspec.field(default_factory=_Overrides)
    live: _Overrides = msgspec.field(default_factory=_Overrides)

    def __post_init__(self) -> None:
        for mode in (self, self.sandbox, self.live):
            for name, binding in mode.linked_services.items():
                if not isinstance(binding.get("sandbox", ""), str):
                    raise ValueError(f"The `sandbox` of the linked service '{name}' must be a name")
        for mode in (self.sandbox, self.live):
            names = [alert.name for alert in self.alerts + mode.alerts]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"Two alerts are called '{twice[0]}'. Give each its own `name`")

    def all_alerts(self) -> list[Alert]:
        """Of either mode."""
        others = self.sandbox.alerts + self.live.alerts
        return self.alerts + [alert for alert in others if alert not in self.alerts]

    def mocked_activities(self) -> frozenset[str]:
        return frozenset(mock.activity.casefold() for mock in self.mocks if mock.activity)


def load_config(folder: Path, *, live: bool) -> Config:
    file = folder / FILE_NAME
    if not file.is_file():
        return Config()
    try:
        config = msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8-sig")), Config)
    except (ValueError, RecursionError) as error:
        raise HeadraceError(f"{file}: {error}. See docs/configuration.md.") from None
    overrides = config.live if live else config.sandbox
    config.alerts += overrides.alerts
    shared, own = config.linked_services, overrides.linked_services
    config.linked_services = {k: v for k, v in shared.items() if not find_name(k, own)} | own
    config.global_parameters |= overrides.global_parameters
    if live:
        config.secrets, config.mocks = {}, []
    return config


def matches(pattern: str, name: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def is_from_environment(setting: Json) -> bool:
    return isinstance(setting, dict) and setting.keys() == {"env"}


def setting_value(setting: Json) -> Json:
    """A setting as written, or from the environment if it reads `{ env = "NAME" }`."""
    if not is_from_environment(setting):
        return setting
    if (value := os.environ.get(str(setting["env"]))) is None:
        raise HeadraceError(
            f"{FILE_NAME} reads the environment variable {setting['env']}, which isn't set."
        )
    return value
