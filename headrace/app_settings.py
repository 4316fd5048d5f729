"""The function app's settings."""

import os

from headrace.errors import HeadraceError

FACTORY_SETTING = "HEADRACE_FACTORY"
ACCESS_SETTING = "HEADRACE_ACCESS"
RETENTION_SETTING = "HEADRACE_RETENTION_DAYS"
BLOB_CONTAINER_SETTING = "HEADRACE_BLOB_CONTAINER"
BLOB_CONNECTION_SETTING = "HEADRACE_BLOB_STORAGE"
START_TRIGGERS_SETTING = "HEADRACE_START_TRIGGERS"
EVENTS_QUEUE = "headrace-events"
DEFAULT_RETENTION_DAYS = 45


def factory_folder() -> str:
    if not (folder := os.environ.get(FACTORY_SETTING)):
        raise HeadraceError(f"Set the app setting {FACTORY_SETTING} to the factory's folder.")
    return folder


def access() -> str:
    if (chosen := os.environ.get(ACCESS_SETTING, "").lower() or "key") not in ("key", "entra"):
        raise HeadraceError(f"The app setting {ACCESS_SETTING} must be 'key' or 'entra'.")
    return chosen


def retention_days() -> int:
    days = os.environ.get(RETENTION_SETTING) or str(DEFAULT_RETENTION_DAYS)
    if not days.isdecimal() or len(days) > 5:
        raise HeadraceError(f"The app setting {RETENTION_SETTING} must be a number of days, or 0.")
    return int(days)


def starts_triggers() -> bool:
    """Whether the user has said that the triggers defined as Started may fire."""
    if (said := os.environ.get(START_TRIGGERS_SETTING, "").lower()) not in ("", "true", "false"):
        raise HeadraceError(f"The app setting {START_TRIGGERS_SETTING} must be 'true' or 'false'.")
    return said == "true"


def blob_container() -> str | None:
    """The container that the blob trigger watches. Without one, there is no such function."""
    return os.environ.get(BLOB_CONTAINER_SETTING) or None


def is_flex_consumption() -> bool:
    """There the blob trigger is fed by Event Grid. Elsewhere, as on Azurite, the host polls."""
    return os.environ.get("WEBSITE_SKU") == "FlexConsumption"
