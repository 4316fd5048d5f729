"""Amazon S3, and the services that speak its API."""

import re
from contextlib import suppress
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from headrace.extras import require

from .addresses import Address, server_in_url
from .base import Access, StoreConnector
from .stores import FileStore

AMAZON = "https://s3.amazonaws.com"


class S3Compatible(StoreConnector):
    usual_url: ClassVar[str] = ""

    service_url: str | None = None
    force_path_style: bool = False
    authentication_type: Literal["AccessKey", "TemporarySecurityCredentials"] = "AccessKey"
    access_key_id: str | None = None
    secret_access_key: str | None = None
    session_token: str | None = None

    @property
    def url(self) -> str:
        given = (self.service_url or self.usual_url).strip().rstrip("/")
        return f"https://{given}" if given and "://" not in given else given

    def sandbox_address(self) -> Address | None:
        """The server alone: a bucket's name is unique on it, and across Amazon's regions."""
        with suppress(ValueError):
            parts = urlsplit(self.url)
            if host := re.sub(r"^s3[.-].+(?=\.amazonaws\.com$)", "s3", parts.hostname or ""):
                return server_in_url(host, parts), parts.path, "s3"
        return None

    def hosts(self) -> list[str] | None:
        try:
            host = urlsplit(self.url).hostname
        except ValueError:
            return None
        return [host] if host and not {"@", "\\"} & {*self.url} else None

    def open(self, access: Access) -> FileStore:
        require("s3", "botocore")
        from .s3_store import S3Store

        if not self.hosts():
            raise access.incomplete("serviceUrl")
        if not (self.access_key_id and self.secret_access_key):
            raise access.incomplete("accessKeyId and secretAccessKey")
        return S3Store(self)


class AmazonS3(S3Compatible):
    usual_url = AMAZON


class GoogleCloudStorage(S3Compatible):
    usual_url = "https://storage.googleapis.com"
