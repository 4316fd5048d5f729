"""Buckets, through botocore."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError
from botocore.session import Session

from .attempt import Attempt
from .blob_streams import by_ranges, in_blocks
from .s3 import AMAZON, S3Compatible
from .stores import (
    BadName,
    Changed,
    Entry,
    Exists,
    FileStore,
    Forbidden,
    Missing,
    StoreError,
    require_container,
    split_container,
)

_CONNECTIONS = 64
_PART = 8 * 1024 * 1024
_IN_FLIGHT = 3


class S3Store(FileStore):
    def __init__(self, service: S3Compatible) -> None:
        self.service = service
        # Everything is given, so that botocore looks for no credential, region or address itself.
        self.client = Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=None if service.url == AMAZON else service.url,
            aws_access_key_id=service.access_key_id,
            aws_secret_access_key=service.secret_access_key,
            aws_session_token=service.session_token or None,
            config=Config(
                defaults_mode="legacy",
                ignore_configured_endpoint_urls=True,
                s3={"addressing_style": "path" if service.force_path_style else "auto"},
                # Other services refuse the checksums that Amazon's SDKs now add unasked.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
                max_pool_connections=_CONNECTIONS,
                connect_timeout=20,
                retries={"mode": "standard", "total_max_attempts": 4},
            ),
        )
        self.pool = ThreadPoolExecutor(_CONNECTIONS // 4, thread_name_prefix="s3")

    def locate(self, path: str) -> str:
        return f"{self.service.url}/{path}"

    def stat(self, path: str) -> Entry | None:
        bucket, key = split_container(path)
        if not bucket:
            return Entry("", is_folder=True)
        if key:
            with suppress(Missing):
                found = self.call("head_object", path)
                return _file(path, found["ContentLength"], found)
        with suppress(Missing):
            inside = self.call("list_objects", bucket, Prefix=key and f"{key}/", MaxKeys=1)
            if inside.get("Contents") or not key:
                return Entry(path, is_folder=True)
        return None

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        bucket, key = split_container(folder)
        with suppress(Missing), self._explained(folder):
            if not bucket:
                for name in sorted(b["Name"] for b in self.client.list_buckets()["Buckets"]):
                    yield from self.list(name, recursive=True) if recursive else [Entry(name, True)]
                return
            level = {} if recursive else {"Delimiter": "/"}
            pages = self.client.get_paginator("list_objects")
            for page in pages.paginate(Bucket=bucket, Prefix=key and f"{key}/", **level):
                yield from sorted(_entries(bucket, page), key=lambda entry: entry.order)

    def open(self, file: Entry) -> BinaryIO:
        return by_ranges(file.size, partial(self._download, file), self.pool)

    @contextmanager
    def create(self, path: str, attempt: Attempt, *, replace: bool = True) -> Iterator[BinaryIO]:
        require_container(path)
        upload = _Upload(self, path)
        try:
            with in_blocks(upload.append) as writer:
                yield writer
            upload.commit(attempt, {} if replace else {"IfNoneMatch": "*"})
        except BaseException:
            upload.abandon()
            raise

    def delete(self, entry: Entry) -> None:
        if "/" not in entry.path or (entry.is_folder and next(self.list(entry.path), None)):
            return
        marker = {"Key": f"{split_container(entry.path)[1]}/"} if entry.is_folder else {}
        with suppress(Missing):
            self.call("delete_object", entry.path, **marker)

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        self.client.close()

    def delta_options(self, path: str) -> dict[str, str]:
        """With an endpoint and a region given, deltalake asks no metadata address for them."""
        service, answer = self.service, self.call("head_bucket", split_container(path)[0])
        region = answer.get("BucketRegion") or "us-east-1"
        url = f"https://s3.{region}.amazonaws.com" if service.url == AMAZON else service.url
        options = {
            "aws_endpoint_url": url,
            "aws_region": region,
            "aws_access_key_id": service.access_key_id,
            "aws_secret_access_key": service.secret_access_key,
            "aws_session_token": service.session_token,
            "allow_http": str(url.startswith("http:")).lower(),
        }
        return {key: value for key, value in options.items() if value}

    def call(self, operation: str, path: str, **arguments: Any) -> Any:
        bucket, key = split_container(path)
        named = {"Bucket": bucket} | ({"Key": key} if key else {})
        with self._explained(path):
            return getattr(self.client, operation)(**named | arguments)

    def _download(self, file: Entry, start: int, length: int) -> bytes:
        wanted = {"Range": f"bytes={start}-{start + length - 1}"}
        if file.etag:
            wanted["IfMatch"] = f'"{file.etag.partition("@")[0]}"'
        with self._explained(file.path):
            return bytes(self.call("get_object", file.path, **wanted)["Body"].read())

    @contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        place = self.locate(path)
        try:
            yield
        except ClientError as error:
            raise _explain(error, place) from None
        except ParamValidationError:
            raise BadName(f"S3 refuses the name {place}. Check the bucket's name.") from None
        except BotoCoreError as error:
            raise StoreError(f"Can't reach {place}: {error}") from None


class _Upload:
    """One request for a small file. A large one goes in parts, which no reader can see."""

    def __init__(self, store: S3Store, path: str) -> None:
        self._store, self._path = store, path
        self._rest, self._id = bytearray(), ""
        self._parts: list[Future[dict[str, Any]]] = []
        self._sending: deque[Future[dict[str, Any]]] = deque()

    def append(self, block: bytes) -> None:
        self._rest += block
        # An object has at most 10,000 parts, so they grow.
        if len(self._rest) >= _PART * (1 + len(self._parts) // 1000):
            self._send_rest()

    def commit(self, attempt: Attempt, condition: dict[str, str]) -> None:
        if self._id and self._rest:
            self._send_rest()
        parts = {"Parts": [part.result() for part in self._parts]}
        attempt.point_of_no_return(repeatable=not condition)
        try:
            if self._id:
                whole = {"UploadId": self._id, "MultipartUpload": parts}
                self._store.call("complete_multipart_upload", self._path, **whole, **condition)
            else:
                self._begin("put_object", Body=bytes(self._rest), **condition)
        except Changed:
            raise Exists(self._store.locate(self._path)) from None

    def abandon(self) -> None:
        wait([part for part in self._sending if not part.cancel()])
        if self._id:
            with suppress(StoreError):
                self._store.call("abort_multipart_upload", self._path, UploadId=self._id)

    def _begin(self, operation: str, **arguments: Any) -> Any:
        try:
            return self._store.call(operation, self._path, **arguments)
        except Missing:
            with suppress(Exists):
                self._store.call("create_bucket", split_container(self._path)[0])
            return self._store.call(operation, self._path, **arguments)

    def _send_rest(self) -> None:
        self._id = self._id or self._begin("create_multipart_upload")["UploadId"]
        if len(self._sending) == _IN_FLIGHT:
            self._sending.popleft().result()
        part = self._store.pool.submit(self._send, len(self._parts) + 1, self._rest)
        self._parts.append(part)
        self._sending.append(part)
        self._rest = bytearray()

    def _send(self, number: int, data: bytearray) -> dict[str, Any]:
        place = {"UploadId": self._id, "PartNumber": number}
        sent = self._store.call("upload_part", self._path, Body=data, **place)
        return {"PartNumber": number, "ETag": sent["ETag"]}


def _explain(error: ClientError, place: str) -> StoreError:
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    code = error.response.get("Error", {}).get("Code")
    if code == "InvalidObjectState":
        return StoreError(f"{place} is archived. Restore it first.")
    if status in (401, 403) or code in ("ExpiredToken", "InvalidToken"):
        return Forbidden(
            f"Access to {place} was refused ({code}). Check the linked service's keys, "
            "and that they may list the bucket and read its objects."
        )
    if code == "BucketAlreadyOwnedByYou":
        return Exists(place)
    if known := {404: Missing, 412: Changed}.get(status):
        return known(place)
    return StoreError(f"S3 answered {status} ({code}) for {place}.")


def _entries(bucket: str, page: dict[str, Any]) -> Iterator[Entry]:
    for folder in page.get("CommonPrefixes", ()):
        yield Entry(f"{bucket}/{folder['Prefix'][:-1]}", is_folder=True)
    for found in page.get("Contents", ()):
        if not found["Key"].endswith("/"):  # Those only mark a folder.
            yield _file(f"{bucket}/{found['Key']}", found["Size"], found)


def _file(path: str, size: int, found: dict[str, Any]) -> Entry:
    modified = found["LastModified"]
    # S3's own ETag stays the same when the same content is written again.
    etag = "{}@{}".format(found["ETag"].strip('"'), int(modified.timestamp()))
    return Entry(path, is_folder=False, size=size, modified=modified, etag=etag)
