"""Looks at linked services and datasets, and changes nothing."""

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from headrace.config import FILE_NAME
from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import TableName
from headrace.connectors.key_vault import KeyVault, MissingSecret
from headrace.connectors.links import Linker, ServiceLink
from headrace.connectors.reach import are_loopback
from headrace.connectors.sql.time_limit import TimeLimit
from headrace.connectors.stores import join
from headrace.copying.translator import Flattening, Translator
from headrace.datasets import kind_of
from headrace.datasets.base import Part, Use
from headrace.definitions.factory import Factory
from headrace.definitions.model import Reference
from headrace.definitions.parameters import check_given
from headrace.errors import HeadraceError
from headrace.runs.calls import use_of
from headrace.runs.linking import linker_for
from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime
from headrace.validation.settings import refuse_misspelt_binding
from headrace.values import Json, JsonObject

from .samples import ROWS_SHOWN, Column, Sample, sample

PATIENCE = timedelta(minutes=2)
_MOST_LISTED = 500
_BETWEEN_KEYS = "\x1f"  # Not a dot, which a key may hold.


class Listed(Record, kw_only=True, frozen=True):
    name: str
    path: str
    is_folder: bool
    size: int


class Listing(Record, frozen=True):
    entries: list[Listed]
    more: bool


class ConnectionTest(Record, frozen=True):
    """The result of testing a linked service's connection."""

    message: str
    reached: bool = False
    """The real service answered."""


class _Patience(TimeLimit):
    def checkpoint(self) -> None:
        if self._expired:
            raise HeadraceError(
                f"It was stopped after {PATIENCE.seconds} seconds, which is the console's limit. "
                "The command line has none."
            )


@contextmanager
def limited() -> Iterator[Attempt]:
    """Nobody can cancel a request, and an endless query would hold its database for good."""
    attempt = _Patience(Attempt(), PATIENCE, "")
    with attempt.counting():
        yield attempt


def link_to(runtime: Runtime, service: str, parameters: JsonObject) -> ServiceLink:
    declared = runtime.factory.linked_service(service)
    check_given(f"The linked service '{declared.name}'", declared.parameters, parameters)
    refuse_misspelt_binding(runtime.factory, runtime.config, declared.name)
    return fresh_linker(runtime, runtime.factory).named(service, parameters)


def try_connection(link: ServiceLink) -> ConnectionTest:
    """What was found, or else an error. A binding that the sandbox passes over is an error."""
    if link.connector.kind == "endpoint" and link.connector is not KeyVault:
        hosts = link.shown(link.connector).hosts()
        if link.is_real or are_loopback(hosts):
            link.resolved(link.connector)
            return ConnectionTest(
                "Its settings and secrets can be read. It wasn't called, as that may do something."
            )
    if unused := link.unused_binding():
        raise unused
    if not link.is_real:
        unbound = f"{FILE_NAME} gives it no address on this machine, and --allow doesn't name it"
        return ConnectionTest(
            f"The real service wasn't tried, as {unbound}. In its place: {link.landing()}."
        )
    return ConnectionTest(f"Reached {_reach(link)}", reached=True)


def _reach(link: ServiceLink) -> str:
    if link.connector.kind == "store":
        store = link.store()
        next(store.list(""), None)
        return store.locate("")
    if link.connector.kind == "database":
        with limited() as attempt, link.database().session(attempt) as session:
            session.columns(TableName(None, "headrace_probe"))
        return link.database().locate()
    vault = link.opened(KeyVault, lambda settings, access: settings.open(access))
    with suppress(MissingSecret):
        vault.secret("headrace-probe", None, uuid.uuid4().hex)
    return "the vault, and may read its secrets."


def folder_listing(link: ServiceLink, folder: str) -> Listing:
    found = islice(link.store().list(join(folder)), _MOST_LISTED + 1)
    entries = [Listed(name=e.name, path=e.path, is_folder=e.is_folder, size=e.size) for e in found]
    return Listing(entries[:_MOST_LISTED], more=len(entries) > _MOST_LISTED)


def preview(
    runtime: Runtime, factory: Factory, dataset: str, parameters: JsonObject, options: Json = None
) -> Sample:
    """The first rows, in the columns that a Copy would find."""
    declared = factory.dataset(dataset)
    check_given(f"The dataset '{declared.name}'", declared.parameters, parameters)
    if missing := [n for n, p in declared.parameters.items() if p.required and n not in parameters]:
        raise HeadraceError(f"Give the parameter '{missing[0]}' a value.")
    linker = fresh_linker(runtime, factory)
    reference = Reference(reference_name=dataset, parameters=parameters)
    with limited() as attempt:
        use = use_of(linker, reference, attempt, lambda request: runtime.web.open(request, attempt))
        is_binary = declared.type.lower() == "binary"
        return _files(use) if is_binary else _rows(replace(use, options=options))


def _rows(use: Use) -> Sample:
    from headrace.copying.planning import Target
    from headrace.copying.translating import Translation

    flattening = Flattening(flatten_column_delimiter=_BETWEEN_KEYS)
    translator = Translator(column_flatten_settings=flattening)
    shaped = Translation(use, translator, Target("types"), merging=False)
    found = Sample()
    with kind_of(use.dataset.type).source(use) as read, closing(shaped(read)) as parts:
        for part in parts:  # Files may differ in their columns, so only one is shown.
            if (found := sample(part.rows.schema, part.rows)).rows:
                found = changed(found, more=found.more or _has_more(parts))
                break
    paths = ((column.name.split(_BETWEEN_KEYS), column.type) for column in found.columns)
    return changed(found, columns=[Column(".".join(path), kind, path) for path, kind in paths])


def _has_more(parts: Iterator[Part]) -> bool:
    try:
        return next(parts, None) is not None
    except HeadraceError:  # There is another file, though it can't be read.
        return True


def _files(use: Use) -> Sample:
    """A binary dataset has no rows, so its files are shown."""
    kind = kind_of(use.dataset.type)
    found = kind.metadata(use, ["itemName", "itemType"])
    items = [{"name": found["itemName"], "type": found["itemType"]}]
    if found["itemType"] == "Folder":
        items = kind.metadata(use, ["childItems"])["childItems"]
    return Sample(
        columns=[Column("name", "String"), Column("type", "String")],
        rows=[[item["name"], item["type"]] for item in items[:ROWS_SHOWN]],
        more=len(items) > ROWS_SHOWN,
    )


def fresh_linker(runtime: Runtime, factory: Factory) -> Linker:
    """With a cache of its own, so that a secret which has just been mended is seen."""
    return linker_for(runtime.links, factory, uuid.uuid4().hex)
