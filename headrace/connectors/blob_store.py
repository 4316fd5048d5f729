"""A storage account, through azure-storage-blob."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, BinaryIO, cast
from urllib.parse import quote

from azure.core import MatchConditions
from azure.core.exceptions import (
    AzureError,
    ResourceExistsError,
    ResourceNotFoundError,
)
from azure.storage.blob import (
    BlobBlock,
    BlobClient,
    BlobPrefix,
    BlobProperties,
    BlobServiceClient,
    generate_blob_sas,
)

from .attempt import Attempt
from .azure_storage import CONNECTIONS, client_options, explained
from .blob_streams import BlockWriter, by_ranges
from .stores import (
    Changed,
    Entry,
    FileStore,
    Missing,
    require_container,
    split_container,
)

_LARGEST_SERVICE_COPY = 256 * 1024 * 1024


class BlobStore(FileStore):
    def __init__(self, url: str, credential: Any) -> None:
        self._url, self.credential = url, credential
        self._service = BlobServiceClient(url, credential, **client_options(url))
        self._service_copies = True
        self._metadata: dict[str, str] | None = None
        self._pool = ThreadPoolExecutor(CONNECTIONS // 4, thread_name_prefix="blob")

    def locate(self, path: str) -> str:
        return f"{self._url}/{path}"

    def stat(self, path: str) -> Entry | None:
        container, name = split_container(path)
        if not container:
            return Entry("", is_folder=True)
        with self._explained(path):
            if name:
                with suppress(ResourceNotFoundError):
                    return _entry(container, self._blob(path).get_blob_properties())
            # A listing, as a container's own SAS may not read the container's properties.
            inside = self._service.get_container_client(container).list_blobs(
                name and f"{name}/", results_per_page=1
            )
            with suppress(ResourceNotFoundError):
                if next(inside, None) is not None or not name:
                    return Entry(path, is_folder=True)
        return None

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        with self._explained(folder), suppress(ResourceNotFoundError):
            if folder:
                yield from self._files(folder) if recursive else self._children(folder)
                return
            for container in self._service.list_containers():
                if recursive:
                    yield from self._files(container.name)
                else:
                    yield Entry(container.name, is_folder=True, modified=container.last_modified)

    def open(self, file: Entry) -> BinaryIO:
        return by_ranges(file.size, partial(self._download, file), self._pool)

    @contextmanager
    def create(self, path: str, attempt: Attempt, *, replace: bool = True) -> Iterator[BinaryIO]:
        require_container(path)
        blob = self._blob(path)
        only_new: dict[str, Any] = {} if replace else {"match_condition": MatchConditions.IfMissing}
        with BlockWriter(partial(self._put, path, blob.stage_block), self._pool) as writer:
            yield cast(BinaryIO, writer)
            if writer.block_ids:
                writer.finish_staging()
                attempt.point_of_no_return(repeatable=replace)
                self._put(
                    path,
                    partial(blob.commit_block_list, metadata=self._metadata, **only_new),
                    [*map(BlobBlock, writer.block_ids)],
                )
            else:
                attempt.point_of_no_return(repeatable=replace)
                self._put(
                    path,
                    partial(blob.upload_blob, overwrite=replace, metadata=self._metadata),
                    writer.rest.getvalue(),
                )

    def with_metadata(self, metadata: dict[str, str]) -> FileStore:
        store = copy(self)
        store._metadata = metadata
        return store

    def delete(self, entry: Entry) -> None:
        if "/" not in entry.path or (entry.is_folder and next(self.list(entry.path), None)):
            return
        with self._explained(entry.path), suppress(ResourceNotFoundError):
            # Without a hierarchical namespace, a file may share the name of a folder.
            if not entry.is_folder or (self.stat(entry.path) or entry).is_folder:
                self._blob(entry.path).delete_blob()

    def fetch(self, source: FileStore, file: Entry, path: str, attempt: Attempt) -> bool:
        same_account = isinstance(source, BlobStore) and source._url == self._url
        if not (same_account and self._service_copies) or file.size > _LARGEST_SERVICE_COPY:
            return False
        require_container(path)
        if (signed := cast(BlobStore, source)._signed_url(file.path)) is None:
            return False
        attempt.point_of_no_return(repeatable=True)
        try:
            # Synchronous: an ordinary service copy shows an empty blob until it is done.
            self._blob(path).start_copy_from_url(signed, requires_sync=True)
        except AzureError as error:
            # Behind a firewall, the service may be unable to read from itself.
            self._service_copies = isinstance(error, ResourceNotFoundError)
            return False
        return True

    def _blob(self, path: str) -> BlobClient:
        return self._service.get_blob_client(*split_container(path))

    def _signed_url(self, path: str) -> str | None:
        url = f"{self._url}/{quote(path)}"
        if isinstance(self.credential, str):
            return f"{url}?{self.credential}"
        if not isinstance(self.credential, dict):
            return None
        signature = generate_blob_sas(
            self.credential["account_name"],
            *split_container(path),
            account_key=self.credential["account_key"],
            permission="r",
            expiry=datetime.now(UTC) + timedelta(hours=1),
        )
        return f"{url}?{signature}"

    def _files(self, folder: str) -> Iterator[Entry]:
        container, name = split_container(folder)
        client = self._service.get_container_client(container)
        blobs = client.list_blobs(name and f"{name}/", include=["metadata"])
        return (entry for blob in blobs if not (entry := _entry(container, blob)).is_folder)

    def _children(self, folder: str) -> Iterator[Entry]:
        container, name = split_container(folder)
        client = self._service.get_container_client(container)
        folders = {folder}
        for page in client.walk_blobs(name and f"{name}/", include=["metadata"]).by_page():
            for entry in sorted((_entry(container, item) for item in page), key=lambda e: e.order):
                if not entry.is_folder:
                    yield entry
                elif entry.path not in folders:  # ADLS lists one as a prefix and as a blob.
                    folders.add(entry.path)
                    yield entry

    def _download(self, file: Entry, start: int, length: int) -> bytes:
        unchanged: dict[str, Any] = {"etag": f'"{file.etag}"'}
        unchanged["match_condition"] = MatchConditions.IfNotModified
        try:
            with self._explained(file.path):
                download = self._blob(file.path).download_blob(
                    start, length, decompress=False, **(unchanged if file.etag else {})
                )
                return cast(bytes, download.readall())
        except Changed:
            if self.stat(file.path) is None:
                raise Missing(self.locate(file.path)) from None
            raise

    def _put(self, path: str, request: Callable[..., object], *arguments: object) -> None:
        with self._explained(path):
            try:
                request(*arguments)
            except ResourceNotFoundError:
                with suppress(ResourceExistsError):
                    self._service.create_container(split_container(path)[0])
                request(*arguments)

    def _explained(self, path: str) -> AbstractContextManager[None]:
        return explained(self.locate(path))


def _entry(container: str, blob: BlobProperties | BlobPrefix) -> Entry:
    path = f"{container}/{blob.name}".removesuffix("/")
    if isinstance(blob, BlobPrefix) or blob.name.endswith("/"):
        return Entry(path, is_folder=True)
    marks = {key.lower(): str(value).lower() for key, value in (blob.metadata or {}).items()}
    return Entry(
        path,
        is_folder=marks.get("hdi_isfolder") == "true",
        size=blob.size,
        modified=blob.last_modified,
        etag=blob.etag.strip('"'),
        created=blob.creation_time,
        md5=bytes(blob.content_settings.content_md5 or b"") or None,
    )
