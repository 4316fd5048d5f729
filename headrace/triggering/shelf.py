"""Where triggers keep their state: in the run log's storage, under `triggers/`."""

from weakref import WeakSet

from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import Shelf

FORMAT_VERSION = 1
ARMING, ARMING_ON_REQUEST = "arming", "arming-on-request"
_CHECKED: WeakSet[Runtime] = WeakSet()


def shelf_of(runtime: Runtime) -> Shelf:
    storage = runtime.log.storage
    if runtime not in _CHECKED:
        Shelf(storage, "triggers/").check_format(FORMAT_VERSION, "The triggers' state")
        _CHECKED.add(runtime)
    return Shelf(storage, f"triggers/{runtime.realm}/")
