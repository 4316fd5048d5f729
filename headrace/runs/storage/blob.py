"""`Storage` in a blob container, one blob for each key."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import ResourceExistsError, ResourceModifiedError, ResourceNotFoundError
from azure.storage.blob import BlobProperties, ContainerClient

from . import Stored

# A small value is repeated in its blob's metadata, so that a listing brings it along.
_INLINE_BYTES = 3000
_PAGE = 200


class BlobStorage:
    def __init__(self, container: ContainerClient) -> None:
        self._container = container
        self._pool = ThreadPoolExecutor(8, thread_name_prefix="run-log")
        with suppress(ResourceExistsError):
            container.create_container()

    def get(self, key: str) -> Stored | None:
        try:
            download = self._container.download_blob(key)
        except ResourceNotFoundError:
            return None
        return Stored(key, download.readall(), download.properties.etag)

    def get_all(self, keys: Iterable[str]) -> Iterator[Stored]:
        return filter(None, self._pool.map(self.get, keys))

    def put(self, values: Mapping[str, bytes]) -> None:
        list(self._pool.map(lambda key: self._upload(key, values[key], overwrite=True), values))

    def swap(self, key: str, value: bytes, version: str | None) -> str | None:
        unchanged = {"etag": version, "match_condition": MatchConditions.IfNotModified}
        try:
            return self._upload(
                key, value, overwrite=bool(version), **(unchanged if version else {})
            )
        except ResourceExistsError, ResourceModifiedError, ResourceNotFoundError:
            # The SDK may have retried a write that had landed; then the value there is ours.
            found = self.get(key)
            return found.version if found and found.value == value else None

    def scan(self, prefix: str, start: str = "") -> Iterator[Stored]:
        first = prefix + start
        listing = self._container.list_blobs(
            prefix,
            include=["metadata"],
            results_per_page=_PAGE,
            start_from=first if start else None,
        )
        for page in listing.by_page():
            wanted = (blob for blob in page if blob.name >= first)  # Azurite ignores `start_from`.
            yield from filter(None, self._pool.map(self._listed, wanted))

    def delete(self, prefix: str) -> None:
        def remove(key: str) -> None:
            with suppress(ResourceNotFoundError):
                self._container.delete_blob(key)

        list(self._pool.map(remove, self._container.list_blob_names(name_starts_with=prefix)))

    def close(self) -> None:
        self._pool.shutdown()

    def _upload(self, key: str, value: bytes, **conditions: Any) -> str:
        inline = {"value": b64encode(value).decode()} if len(value) <= _INLINE_BYTES else None
        blob = self._container.get_blob_client(key)
        return str(blob.upload_blob(value, metadata=inline, **conditions)["etag"])

    def _listed(self, blob: BlobProperties) -> Stored | None:
        if inline := (blob.metadata or {}).get("value"):
            return Stored(blob.name, b64decode(inline), blob.etag)
        return self.get(blob.name)
