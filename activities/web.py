"""The Web activity."""

import re
from dataclasses import field
from datetime import timedelta

from headrace.connectors.web import vault_secret_name
from headrace.runs.calls import Call, Pending, Secure
from headrace.values import JsonObject

from .http_calls import Authentication, HttpSettings, exchange, still_working

# Azure Resource Manager gives a resource's keys under names as plain as `value`.
_ASKS_FOR_KEYS = re.compile(
    r"(?i)/subscriptions/[^?]+/(list|regenerate|readonly)\w*"
    r"(keys?|secrets|connectionStrings|credentials?|sas|callbackUrl)/?(\?|$)"
)


class Settings(HttpSettings):
    url: str
    authentication: Authentication = field(default_factory=Authentication)
    http_request_timeout: timedelta = timedelta(minutes=1)
    turn_off_async: bool = False


def run(settings: Settings, call: Call) -> JsonObject | Pending | Secure:
    timeout = settings.http_request_timeout.total_seconds()
    request = settings.request(settings.url, settings.authentication.signer(call), timeout)
    answer = exchange(call, request, error_code="2108")
    if not settings.turn_off_async and (pending := still_working(call, request, answer)):
        return pending
    is_secret = vault_secret_name(request.url) or _ASKS_FOR_KEYS.search(request.url)
    return Secure(answer.as_output()) if is_secret else answer.as_output()
