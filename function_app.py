"""Registers Headrace's functions with Azure."""

import azure.durable_functions as df
import azure.functions as func

from headrace import app_settings
from headrace.app import load
from headrace.azure_host import AzureHost

app = df.DFApp(http_auth_level=func.AuthLevel.FUNCTION)
host = AzureHost()
functions, http = load("activities.functions"), load("triggers.http")
timer, events = load("triggers.timer"), load("triggers.events")
with_client = app.durable_client_input(client_name="client")

for name, orchestrator in load("orchestrator").ORCHESTRATORS.items():
    app.function_name(name)(app.orchestration_trigger(context_name="context")(orchestrator))

for name, function in (functions.ACTIVITY_FUNCTIONS | functions.ERRAND_FUNCTIONS).items():
    trigger = app.activity_trigger(input_name="payload")
    app.function_name(name)(trigger(with_client(host.activity(function))))

by_entra = app_settings.access() == "entra"
api = http.deployed_app(host.runtime, by_entra=by_entra)
api_level = func.AuthLevel.ANONYMOUS if by_entra else func.AuthLevel.FUNCTION
for name, route, level, asgi in (
    (
        "Callbacks",
        "api/callbacks/{*path}",
        func.AuthLevel.ANONYMOUS,
        http.callback_app(host.runtime),
    ),
    ("Console", "console", func.AuthLevel.ANONYMOUS, http.console_app(host.runtime)),
    ("CreateManifest", "api/CreateManifest", api_level, api),
    ("HttpApi", "{*path}", api_level, api),
):
    trigger = app.route(route=route, trigger_arg_name="request", auth_level=level)
    app.function_name(name)(trigger(with_client(host.http(asgi))))

trigger = app.timer_trigger(arg_name="timer", schedule="0 * * * * *", use_monitor=False)
app.function_name("Tick")(trigger(with_client(host.timer(timer.tick))))

trigger = app.event_grid_trigger(arg_name="event")
app.function_name("Events")(trigger(with_client(host.event_grid(events.receive))))

trigger = app.queue_trigger("message", app_settings.EVENTS_QUEUE, "AzureWebJobsStorage")
app.function_name("QueuedEvents")(trigger(with_client(host.queue(events.receive))))

if container := app_settings.blob_container():
    source = func.BlobSource.EVENT_GRID if app_settings.is_flex_consumption() else None
    connection = app_settings.BLOB_CONNECTION_SETTING
    trigger = app.blob_trigger("blob", f"{container}/{{name}}", connection, source)
    app.function_name("BlobArrived")(trigger(with_client(host.blob(events.blob_arrived))))
