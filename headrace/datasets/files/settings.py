"""The properties of file datasets, and of the sources and sinks that use them."""

from dataclasses import field
from datetime import timedelta
from typing import Literal

from headrace.definitions.shapes import Shape
from headrace.formats.base import Compression
from headrace.values import Json

from ..settings import SinkShape, SourceShape

HTTP_TIMEOUT = timedelta(seconds=100)
CopyBehavior = Literal["PreserveHierarchy", "FlattenHierarchy", "MergeFiles"]
WithContainers = Literal[
    "AzureBlobStorageLocation",
    "AzureBlobFSLocation",
    "AzureDataLakeStoreLocation",
    "AmazonS3Location",
    "AmazonS3CompatibleLocation",
    "GoogleCloudStorageLocation",
    "OracleCloudStorageLocation",
]
LocationType = Literal[
    WithContainers,
    "AzureFileStorageLocation",
    "FileServerLocation",
    "FtpServerLocation",
    "HttpServerLocation",
    "LakehouseLocation",
    "SftpLocation",
]


class Location(Shape):
    type: LocationType = "AzureBlobStorageLocation"
    container: str = ""
    file_system: str = ""
    bucket_name: str = ""
    folder_path: str = ""
    file_name: str = ""
    relative_url: str = ""


class HttpAsking(Shape):
    request_method: Literal["GET", "POST"] | None = None
    request_body: Json = None
    additional_headers: Json = None


class LegacyLocation(HttpAsking):
    """An older dataset's properties. Its `folderPath` starts with the container, if it has one."""

    # A dataset's parameters are declared beside its typeProperties; ADF reads none inside them.
    harmless = ("parameters",)

    folder_path: str = ""
    file_name: str = ""
    file_filter: str = ""
    bucket_name: str = ""
    key: str = ""
    prefix: str = ""
    relative_url: str = ""
    modified_datetime_start: str = ""
    modified_datetime_end: str = ""
    format: Json = None
    compression: Compression | None = None
    use_binary_transfer: Literal["true"] = "true"


class StoreReading(HttpAsking):
    harmless = ("disableMetricsCollection", "disableChunking")

    recursive: bool | None = None
    wildcard_folder_path: str = ""
    wildcard_file_name: str = ""
    prefix: str = ""
    file_list_path: str = ""
    modified_datetime_start: str = ""
    modified_datetime_end: str = ""
    enable_partition_discovery: bool = False
    partition_root_path: str = ""
    delete_files_after_completion: bool = False
    request_timeout: timedelta | None = None
    use_binary_transfer: Literal["true"] = "true"
    max_concurrent_connections: int = 0


class SourceSettings(SourceShape):
    store_settings: StoreReading = field(default_factory=StoreReading)
    format_settings: Json = None
    recursive: bool | None = None
    treat_empty_as_null: bool = True
    http_request_timeout: timedelta = HTTP_TIMEOUT
    max_concurrent_connections: int = 0


class MetadataItem(Shape):
    name: str
    value: str = ""


class StoreWriting(Shape):
    harmless = ("blockSizeInMB", "disableMetricsCollection", "operationTimeout")

    use_temp_file_rename: bool = True
    metadata: list[MetadataItem] = field(default_factory=list)
    copy_behavior: CopyBehavior | None = None
    max_concurrent_connections: int = 0


class SinkSettings(SinkShape):
    store_settings: StoreWriting = field(default_factory=StoreWriting)
    format_settings: Json = None
    copy_behavior: CopyBehavior | None = None
    max_concurrent_connections: int = 0
