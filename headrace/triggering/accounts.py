"""Finds the linked services that stand for a blob trigger's storage account."""

from contextlib import suppress
from dataclasses import replace

from headrace.config import Config
from headrace.connectors import is_blob_account
from headrace.connectors.bindings import bind_service
from headrace.connectors.blob import BlobAccount
from headrace.connectors.links import Links, ServiceLink
from headrace.connectors.reach import is_loopback
from headrace.connectors.stores import FileStore
from headrace.errors import HeadraceError
from headrace.runs.linking import linker_for
from headrace.runs.runtime import Runtime
from headrace.values import find_name


def is_same_account(runtime: Runtime, scope: str, account: str) -> bool:
    """Whether `account` is the one in a trigger's scope, or what that has been bound to."""
    if scope.casefold() == account.casefold():
        return True
    return any(find_name(account, [_account(link)]) for link in _links_for(runtime, scope))


def stores_for(runtime: Runtime, scope: str) -> list[FileStore]:
    """One for each place, though several linked services may reach it."""
    stores = [link.store() for link in _links_for(runtime, scope)]
    if stores:
        return list({store.locate(""): store for store in stores}.values())
    if runtime.links.reach.live or runtime.links.sandbox is None:
        raise HeadraceError(f"No linked service reaches the storage account '{scope}'. Add one.")
    from headrace.sandbox.folder_store import FolderStore

    return [FolderStore(runtime.links.stand_ins.storage_account(scope))]


def _links_for(runtime: Runtime, scope: str) -> list[ServiceLink]:
    """Those that show the account's name. Failing that, those that hide it in a secret."""
    factory, links = runtime.factory, runtime.links
    linker = linker_for(links, factory)
    unbound = replace(linker, links=Links(Config(), links.reach, None, links.identity(None, None)))
    if named := find_name(scope, factory.names("linkedService")):
        with suppress(HeadraceError):
            if (link := linker.named(named, {})).connector.kind == "store":
                return [link]
    shown, hidden = [], []
    for name in factory.names("linkedService"):
        with suppress(HeadraceError):  # One that is broken, or needs parameters, is no candidate.
            service = factory.linked_service(name)
            if is_blob_account(service.type):
                link = linker.named(name, {})
                defined = unbound.named(name, {}).shown(BlobAccount).sandbox_name()
                given = bind_service(service, links.config).sandbox_name
                if find_name(scope, filter(None, (defined, given))):
                    shown.append(link)
                elif not (defined or given):
                    hidden.append(link)
    return shown or [link for link in hidden if _may_be(link, scope, alone=len(hidden) == 1)]


def _may_be(link: ServiceLink, scope: str, *, alone: bool) -> bool:
    """A stand-in or an emulator has a name of its own, so only the one candidate is taken."""
    if not link.is_real:
        return alone
    with suppress(HeadraceError):
        hosts = link.resolved(BlobAccount).hosts() or [""]
        return (alone and all(map(is_loopback, hosts))) or bool(find_name(scope, [_account(link)]))
    return False


def _account(link: ServiceLink) -> str:
    if link.connector is not BlobAccount:
        return link.name
    settings = link.resolved(BlobAccount) if link.is_real else link.shown(BlobAccount)
    return settings.sandbox_name() or link.name
