"""deltalake does its own I/O, so it is told where a store's folder is and how to sign in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from headrace.errors import Unsupported

from .attempt import Attempt
from .rooted import Rooted
from .stores import Entry, FileStore, steps_of

if TYPE_CHECKING:
    from .delta_tokens import TokenRelay

_PATIENCE = {"max_retries": "3", "retry_timeout": "60s"}


@dataclass(frozen=True, slots=True)
class Address:
    uri: str
    options: dict[str, str] = field(default_factory=dict, repr=False)
    relay: TokenRelay | None = None
    """The options work for as long as this is kept."""


def address(store: FileStore, path: str) -> Address:
    """Always with a credential, or with signing off: else deltalake would look for its own."""
    if isinstance(store, Rooted):
        return address(store.whole, store.outside(path))
    steps_of(path)
    if not store.remote:
        store.stat(path)  # Refuses the names that the store does.
        on_disk = getattr(store, "reserve", store.locate)(path)
        return Address(Path(on_disk).absolute().as_uri())
    if for_s3 := getattr(store, "delta_options", None):
        return Address(f"s3://{quote(path)}", _PATIENCE | for_s3(path))
    from .blob_store import BlobStore

    if isinstance(store, BlobStore):
        return _in_azure(f"az://{quote(path)}", store.locate(""), store.credential)
    raise Unsupported(
        f"Delta tables aren't supported at {store.locate(path)}. "
        "Keep them in a lakehouse, Blob Storage, ADLS Gen2, S3 or a file system."
    )


def make_container(store: FileStore, path: str) -> None:
    """The store makes a missing one on any write, and deltalake doesn't."""
    if isinstance(store, Rooted):
        make_container(store.whole, store.outside(path))
    elif store.remote and store.stat(path.partition("/")[0]) is None:
        with store.create(marker := f"{path}/.new", Attempt()):
            pass
        store.delete(Entry(marker, is_folder=False))


def _in_azure(uri: str, url: str, credential: Any) -> Address:
    parts = urlsplit(url)
    options = _PATIENCE | {
        "azure_storage_endpoint": url.removesuffix("/"),
        "azure_storage_account_name": parts.path.strip("/") or parts.netloc.partition(".")[0],
        "allow_http": str(parts.scheme == "http").lower(),
    }
    if credential is None:
        return Address(uri, options | {"azure_skip_signature": "true"})
    if isinstance(credential, str):
        return Address(uri, options | {"azure_storage_sas_key": credential})
    if isinstance(credential, dict):
        return Address(uri, options | {f"azure_storage_{k}": v for k, v in credential.items()})
    from .delta_tokens import TokenRelay

    relay = TokenRelay(credential)
    return Address(uri, options | relay.options, relay)
