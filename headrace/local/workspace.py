"""A factory with its sandbox and settings: enough to evaluate, query and validate, but not run."""

from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path

from headrace.config import load_config
from headrace.connectors.base import Identity
from headrace.connectors.identity import AzureIdentity
from headrace.connectors.links import Links, ServiceLink
from headrace.connectors.reach import Reach
from headrace.definitions.layouts import load_factory
from headrace.errors import HeadraceError
from headrace.runs.linking import linker_for, survey
from headrace.sandbox import Sandbox
from headrace.sandbox.seed import Seeds
from headrace.validation.settings import refuse_misspelt_binding
from headrace.values import JsonObject


class Workspace:
    def __init__(
        self,
        factory: Path,
        sandbox: Path,
        *,
        live: bool = False,
        allow: Iterable[str] = (),
        identity: Identity | None = None,
    ) -> None:
        self.path = factory
        self.factory = load_factory(factory)
        self.sandbox = Sandbox(sandbox)
        self.config = load_config(self.factory.folder, live=live)
        reach = Reach(live=live, allowed=allow)
        self.links = Links(self.config, reach, self.sandbox, identity or AzureIdentity())
        surveyed = lru_cache(maxsize=1)(partial(survey, self.links))
        self.links.stand_ins.survey = lambda: surveyed(self.factory)

    def link(self, service: str, parameters: JsonObject | None = None) -> ServiceLink:
        refuse_misspelt_binding(self.factory, self.config, service)
        return linker_for(self.links, self.factory).named(service, parameters or {})

    def prepare_sandbox(self) -> None:
        self.sandbox.create()
        if self.links.reach.live:
            return
        seeds = Seeds(self.sandbox, self.links.stand_ins, self.factory)
        self.links.seed = seeds.fill
        for service in seeds.by_service:
            try:
                link = self.link(service)
                if link.is_real or any(p.required for p in link.definition.parameters.values()):
                    continue
                stand_in = link.stand_in()
            except HeadraceError:  # Whatever uses the service will say so.
                continue
            seeds.fill(link, stand_in)

    def close(self) -> None:
        self.links.close()
