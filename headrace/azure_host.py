"""The Azure host: binds the runtime to Durable Functions and the app's storage account."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import azure.functions as func
import grpc
from azure.core.exceptions import ResourceNotFoundError
from azure.durable_functions.client import SyncDurableFunctionsClient
from azure.storage.blob import BlobServiceClient
from durabletask.client import OrchestrationStatus, TaskHubGrpcClient
from starlette.types import ASGIApp

from headrace import app, app_settings
from headrace.config import load_config
from headrace.connectors.base import Identity
from headrace.connectors.identity import AzureIdentity
from headrace.connectors.links import Links
from headrace.connectors.reach import Reach, is_loopback
from headrace.definitions.layouts import load_factory
from headrace.runs import messages
from headrace.runs.claims import Claims
from headrace.runs.log import RunLog
from headrace.runs.messages import Payload, pack
from headrace.runs.runtime import Runtime
from headrace.runs.storage.blob import BlobStorage
from headrace.triggering import arming
from headrace.values import Json

_ENDED = [OrchestrationStatus.COMPLETED, OrchestrationStatus.FAILED, OrchestrationStatus.TERMINATED]
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class DurableEngine:
    client: TaskHubGrpcClient
    """Set by each invocation; the SDK hands every one the same client."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def start(self, orchestrator: str, instance_id: str, payload: Payload) -> None:
        try:
            self.client.schedule_new_orchestration(
                orchestrator, input=payload, instance_id=instance_id
            )
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.ALREADY_EXISTS:
                raise

    def signal(self, instance_id: str, event: str) -> None:
        try:
            self.client.raise_orchestration_event(instance_id, event)
        except grpc.RpcError as error:
            if error.code() not in (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.FAILED_PRECONDITION):
                raise

    def is_running(self, instance_id: str) -> bool:
        state = self.client.get_orchestration_state(instance_id, fetch_payloads=False)
        return state is not None and state.runtime_status not in _ENDED

    def forget(self, instance_id: str) -> None:
        self.start(messages.FORGET_RUN, f"forget-{instance_id}", pack(instance_id))

    def purge(self, instance_id: str) -> bool:
        state = self.client.get_orchestration_state(instance_id, fetch_payloads=False)
        if state and state.runtime_status in _ENDED:
            self.client.purge_orchestration(instance_id, recursive=True)
        return state is None or state.runtime_status in _ENDED

    def purge_ended(self, created_before: datetime) -> None:
        self.client.purge_orchestrations_by(_EPOCH, created_before, _ENDED)

    def callback_url(self) -> str:
        return _own_url()


class AzureHost:
    def __init__(self) -> None:
        self.identity: Identity = AzureIdentity()
        self._engine = DurableEngine()
        self._runtime: Runtime | None = None
        self._starting = threading.Lock()

    def runtime(self) -> Runtime:
        """Built at the first invocation, so that indexing needs neither settings nor storage."""
        with self._starting:
            self._runtime = self._runtime or self._start()
            return self._runtime

    def activity(self, function: Callable[[Runtime, Payload], Payload]) -> Callable[..., Payload]:
        # The worker checks these annotations, and takes no subscripted type.
        def invoke(payload: dict, client: SyncDurableFunctionsClient) -> dict:  # type: ignore[type-arg]
            return function(self._with(client), payload)

        return invoke

    def http(self, asgi: ASGIApp) -> Callable[..., func.HttpResponse]:
        def invoke(
            request: func.HttpRequest, client: SyncDurableFunctionsClient
        ) -> func.HttpResponse:
            self._engine.client = client
            response: func.HttpResponse = asyncio.run(
                func.AsgiMiddleware(asgi).handle_async(request)
            )
            return response

        return invoke

    def timer(self, tick: Callable[[Runtime, datetime], None]) -> Callable[..., None]:
        def invoke(timer: func.TimerRequest, client: SyncDurableFunctionsClient) -> None:
            tick(self._with(client), self._engine.now())

        return invoke

    def event_grid(self, receive: Callable[[Runtime, Json], object]) -> Callable[..., None]:
        def invoke(event: func.EventGridEvent, client: SyncDurableFunctionsClient) -> None:
            fields = {
                "id": event.id,
                "topic": event.topic,
                "subject": event.subject,
                "eventType": event.event_type,
                "eventTime": event.event_time and event.event_time.isoformat(),
                "dataVersion": event.data_version,
                "data": event.get_json(),
            }
            receive(self._with(client), fields)

        return invoke

    def queue(self, receive: Callable[[Runtime, Json], object]) -> Callable[..., None]:
        def invoke(message: func.QueueMessage, client: SyncDurableFunctionsClient) -> None:
            receive(self._with(client), message.get_json())

        return invoke

    def blob(self, arrived: Callable[..., None]) -> Callable[..., None]:
        # Bound as a client, so that the host doesn't read a large blob into memory.
        from azurefunctions.extensions.bindings.blob import BlobClient

        def invoke(blob: BlobClient, client: SyncDurableFunctionsClient) -> None:
            with suppress(ResourceNotFoundError):  # It has gone again already.
                found = blob.get_blob_properties()
                place = (blob.account_name, blob.container_name, blob.blob_name)
                arrived(self._with(client), *place, found.etag, found.size, found.last_modified)

        return invoke

    def _with(self, client: SyncDurableFunctionsClient) -> Runtime:
        self._engine.client = client
        return self.runtime()

    def _start(self) -> Runtime:
        factory = load_factory(app.ROOT / app_settings.factory_folder())
        links = Links(load_config(factory.folder, live=True), Reach(live=True), None, self.identity)
        account = self._storage_account()
        log = RunLog(BlobStorage(account.get_container_client("headrace-runs")))
        claims = Claims(BlobStorage(account.get_container_client("headrace-claims")))
        runtime = Runtime(factory, links, log, claims, self._engine)
        runtime.arms_triggers = not arming.began_unarmed(runtime) or app_settings.starts_triggers()
        runtime.retention_days = app_settings.retention_days()
        runtime.public_url = _own_url()
        return runtime

    def _storage_account(self) -> BlobServiceClient:
        if connection_string := _storage_setting():
            return BlobServiceClient.from_connection_string(connection_string)
        by_name = f"https://{_storage_setting('accountName')}.blob.core.windows.net"
        credential = self.identity.managed(_storage_setting("clientId"))
        return BlobServiceClient(_storage_setting("blobServiceUri") or by_name, credential)


def _own_url() -> str:
    host = os.environ.get("WEBSITE_HOSTNAME", "localhost:7071")
    return f"{'http' if is_loopback(host.partition(':')[0]) else 'https'}://{host}"


def _storage_setting(*part: str) -> str | None:
    return os.environ.get("__".join(("AzureWebJobsStorage", *part)))
