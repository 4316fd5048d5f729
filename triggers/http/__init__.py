"""The HTTP API, as ASGI apps that each host binds. Its paths, names and shapes are ADF's."""

from collections.abc import Callable

from starlette.types import ASGIApp

from headrace.runs.runtime import Runtime
from headrace.values import JsonObject

from . import access, console, definitions, hooks, openapi, runs, triggers
from .endpoints import FACTORY_PATH, Endpoint, application

ADF_ENDPOINTS = [*runs.ENDPOINTS, *triggers.ENDPOINTS, *definitions.ENDPOINTS]


def local_app(runtime: Callable[[], Runtime], reload: Callable[[], None]) -> ASGIApp:
    from . import authoring

    routes = _routes(with_authoring=True) | {"/api/authoring": authoring.endpoints(reload)}
    return application(runtime, routes, (access.loopback_only, access.same_site_only))


def deployed_app(runtime: Callable[[], Runtime], *, by_entra: bool) -> ASGIApp:
    """Without Entra, the Functions host has checked the key already."""
    guards = (access.signed_in, access.same_site_only) if by_entra else ()
    return application(runtime, _routes(with_authoring=False), guards)


def callback_app(runtime: Callable[[], Runtime]) -> ASGIApp:
    """The route that carries a token of its own, and so needs no key."""
    return application(runtime, {"/api": [hooks.CALLBACK]}, ())


def console_app(runtime: Callable[[], Runtime]) -> ASGIApp:
    """The console's page alone. It holds no data, and asks for the key that its calls need, so
    that the key needn't be in an address."""
    return application(runtime, {"": [console.page("/console", authoring=False)]}, ())


def describe_api() -> JsonObject:
    """This API, in OpenAPI 3.1."""
    return openapi.document(ADF_ENDPOINTS, _OWN_ENDPOINTS)


_OWN_ENDPOINTS = [*hooks.ENDPOINTS, Endpoint("GET", "/openapi.json", describe_api)]


def _routes(*, with_authoring: bool) -> dict[str, list[Endpoint]]:
    return {
        "/api": [*ADF_ENDPOINTS, *_OWN_ENDPOINTS],
        FACTORY_PATH: ADF_ENDPOINTS,
        "/subscriptions/{subscription}": [definitions.LIST_FACTORIES],
        "/subscriptions/{subscription}/resourceGroups/{group}": [definitions.LIST_FACTORIES],
        "/api/console": console.ENDPOINTS,
        "": [console.page(path, authoring=with_authoring) for path in ("/", "/console")],
    }
