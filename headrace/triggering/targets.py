"""Keeps a trigger's progress against stand-ins apart from its progress against real services.

Under a sandboxed `serve`, a trigger has a numbered state for each set of targets that its
pipelines have had. The number is part of the keys of its windows, receipts and watched files.
"""

import threading
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from headrace.errors import HeadraceError
from headrace.runs.records import Record, changed
from headrace.runs.runtime import Runtime
from headrace.runs.storage.shelf import Shelf, digest
from headrace.runs.targets import Targets, host_targets, pipeline_targets, real_ones
from headrace.values import JsonObject

from .plans import Catalog, Plan, catalog
from .progress import Progress, progress_key
from .shelf import ARMING, ARMING_ON_REQUEST, shelf_of
from .tumbling import Tumbling

_CATALOGS: WeakKeyDictionary[Runtime, tuple[object, Catalog]] = WeakKeyDictionary()
_CHOOSING = threading.Lock()


class _State(Record, frozen=True):
    """What one of a trigger's states was made against."""

    number: int
    targets: Targets
    is_real: bool

    def agrees_on(self, targets: Targets) -> bool:
        """A name that it lacks came with an edit, and an edit never makes done work due again."""
        same = (self.targets.get(name, target) == target for name, target in targets.items())
        return self.is_real == bool(real_ones(targets)) and all(same)


def catalog_of(runtime: Runtime) -> Catalog:
    """The host's triggers, each with the state that fits what its pipelines now reach."""
    edition = (runtime.edition, factory := runtime.factory)
    if runtime.links.reach.live:
        return catalog(factory)
    with _CHOOSING:
        if (kept := _CATALOGS.get(runtime)) is None or kept[0] != edition:
            known = catalog(factory)
            of_host = host_targets(runtime.links, factory) if known.plans else {}
            plans = {key: _with_state(runtime, plan, of_host) for key, plan in known.plans.items()}
            _CATALOGS[runtime] = kept = (edition, Catalog(plans, known.broken))
        return kept[1]


def _with_state(runtime: Runtime, plan: Plan[Any], of_host: Targets) -> Plan[Any]:
    shelf, targets = shelf_of(runtime), _targets(runtime, plan, of_host)

    def chosen_first(states: list[_State]) -> list[_State]:
        if targets is None:
            return states
        states = states or _first_states(shelf, plan, targets)
        new = _State(len(states), targets, bool(real_ones(targets)))
        chosen = next((state for state in states if state.agrees_on(targets)), new)
        others = [state for state in states if state is not chosen]
        return [changed(chosen, targets=chosen.targets | targets), *others]

    states = shelf.edit(f"targets/{digest(plan.key)}", list[_State], [], chosen_first)
    if not states:
        return plan
    own, *others = states
    real = real_ones(own.targets if targets is None else targets)
    counts = {state.number: bool(real) and state.agrees_on(real) for state in others}
    plan = replace(plan, state=own.number, other_states=counts)
    for earlier in plan.states_that_count():
        _skip_windows_of(shelf, earlier, plan)
    return plan


def _targets(runtime: Runtime, plan: Plan[Any], of_host: Targets) -> Targets | None:
    """None while none of its pipelines can start, as what a broken one reaches isn't known."""
    factory, found = runtime.factory, list[Targets]()
    for call in plan.calls:
        try:
            if not runtime.verdict(factory, call.pipeline).problems:
                found.append(
                    pipeline_targets(runtime, factory, call.pipeline, call.parameters, of_host)
                )
        except HeadraceError:
            continue
    return {name: target for each in found for name, target in each.items()} if found else None


def _first_states(shelf: Shelf, plan: Plan[Any], targets: Targets) -> list[_State]:
    """State 0 may have been stored with no note of its targets. It is then taken to have had
    today's bindings, and `--allow` too if the trigger was ever served with that."""
    plain, allowed = (
        plan.key in (shelf.get(key, JsonObject) or {}) for key in (ARMING, ARMING_ON_REQUEST)
    )
    bound: Targets = {n: "stand-in" if t == "allowed" else t for n, t in targets.items()}
    if not allowed:
        return [_State(0, bound, bool(real_ones(bound)))] if plain else []
    _skip_windows_of(shelf, plan, replace(plan, state=1))
    other = _State(1, {}, True) if bound == targets else _State(1, bound, bool(real_ones(bound)))
    return [_State(0, targets, bool(real_ones(targets))), other]


def _skip_windows_of(shelf: Shelf, earlier: Plan[Any], plan: Plan[Any]) -> None:
    if isinstance(plan.rule, Tumbling) and (done := shelf.get(progress_key(earlier), Progress)):
        shelf.edit(progress_key(plan), Progress, Progress(grid=done.grid), done.counted_in)
