"""Random pipelines fail, are edited and are recovered, and no effect ever happens twice."""

import json
import tempfile
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from headrace.runs.records import ActivityRun
from headrace.runs.recovery.history import CannotRecover
from headrace.testing.harness import SandboxedFactory
from tests.orchestration.reruns import API, edit, post
from tests.support.factories import activity, execute, for_each, pipeline, write_factory

ITEMS = "abcd"


@dataclass(eq=False)
class Node:
    kind: str
    number: int
    name: str
    optional: bool = False
    """The next step runs even if this one fails."""
    body: list = field(default_factory=list)
    items: list = field(default_factory=list)


class Model:
    """A tree of steps, each after the one before it. A POST's path names it and its item."""

    def __init__(self, random):
        self.random, self.numbers = random, count()
        self.root = Node("Root", -1, "Main")
        self.root.body = [self.node([]) for _ in range(random.randint(2, 4))]

    def node(self, around, body=None):
        kinds = ["If", "Until", *([] if "ForEach" in around else ["ForEach"] * 3 + ["Call"])]
        is_leaf = body is None and (len(around) > 1 or self.random.random() < 0.5)
        kind, number = "Post" if is_leaf else self.random.choice(kinds), next(self.numbers)
        node = Node(kind, number, f"N{number}", optional=self.random.random() < 0.15)
        node.items = self.random.choices(ITEMS, k=self.random.randint(1, 4))
        if not is_leaf:
            size = self.random.randint(1, 2)
            node.body = body or [self.node([*around, kind]) for _ in range(size)]
        return node

    def walk(self, node=None, around=()):
        for inner in (node := node or self.root).body:
            yield inner, (*around, node)
            yield from self.walk(inner, (*around, node))

    def edit(self):
        random = self.random
        node, around = random.choice(list(self.walk()))
        siblings, kinds = around[-1].body, [each.kind for each in around[1:]]
        place = siblings.index(node)
        match random.choice(["add", "remove", "rename", "wrap", "move", "items", "items"]):
            case "add":
                siblings.insert(place + random.randint(0, 1), self.node(kinds))
            case "remove" if len(siblings) > 1:
                siblings.remove(node)
            case "rename":
                node.name += "x"
            case "wrap" if node.kind == "Post":
                siblings[place] = self.node(kinds, [node])
            case "move" if node.kind == "Post" and len(siblings) > 1:
                siblings.remove(node)
                to = random.choice(list(self.walk()))[1][-1].body
                to.insert(random.randint(0, len(to)), node)
            case "items":
                for each, _ in self.walk():
                    each.items = random.choices(ITEMS, k=random.randint(1, 4))

    def effects(self):
        """Each path that an undisturbed run requests, with its step and the steps around that."""
        for node, around in self.walk():
            items = next((each.items for each in around if each.kind == "ForEach"), "-")
            for item in items if node.kind == "Post" else ():
                yield f"{node.number}/{item}", (*around, node)

    def pipelines(self):
        found = {}

        def written(nodes, item):
            afters = ({n.name: "Completed" if n.optional else "Succeeded"} for n in nodes)
            return [one(*each, item) for each in zip(nodes, [None, *afters], strict=False)]

        def one(node, after, item):
            body = written(node.body, "@{item()}" if node.kind == "ForEach" else item)
            match node.kind:
                case "Post":
                    return post(node.name, after, f"{node.number}/{item}")
                case "ForEach":
                    in_turn = bool(node.number % 2)
                    return for_each(node.name, node.items, *body, after=after, isSequential=in_turn)
                case "Call":
                    found[f"Child{node.number}"] = pipeline(*body)
                    return execute(node.name, f"Child{node.number}", after)
                case "If":
                    return activity(
                        node.name, "IfCondition", after, expression="@true", ifTrueActivities=body
                    )
            return activity(node.name, "Until", after, expression="@true", activities=body)

        return {"Main": pipeline(*written(self.root.body, "-"))} | found


class Trial:
    def __init__(self, factory, model):
        self.factory, self.model = factory, model
        self.done, self.most = Counter(), Counter()
        self.excused = set()
        """Steps that needn't run: their failure was optional, or their child had succeeded."""
        self.cancel_after = None
        factory.host.runtime.log.watchers.append(self.watch)

    def watch(self, record):
        if self.cancel_after is not None and isinstance(record, ActivityRun):
            self.cancel_after -= 1
            if self.cancel_after == 0:
                self.factory.host.cancel_all()

    def attempt(self, start, failure_rate):
        """Run with some paths broken, and count what took effect."""
        random, effects = self.model.random, list(self.model.effects())
        self.most |= Counter(path for path, _ in effects)
        self.excused |= {way[-1].number for _, way in effects if any(step.optional for step in way)}
        broken = {path for path, _ in effects if random.random() < failure_rate}
        self.factory.host.workspace.config.mocks.clear()
        for path in broken:
            self.factory.mock_url(f"{API}/{path}", status=500)
        self.cancel_after = random.choice([None, None, None, 2, 5, 9]) if failure_rate else None
        self.factory.requests.clear()
        try:
            return start()
        finally:
            outbox = self.factory.host.workspace.sandbox.outbox
            sent = map(json.loads, outbox.read_bytes().splitlines() if outbox.exists() else ())
            self.done = Counter(request["url"].removeprefix(f"{API}/") for request in sent)
            assert not self.done - self.most, "an effect was repeated"
            both = {p for p in self.done if p[-1] != "-" and f"{p[:-1]}-" in self.done}
            assert not both, "an effect was repeated in or out of a loop"

    def recover(self, run, failure_rate):
        # A whole new list is refused unless allowed, and here its items really are new.
        loops = [node.name for node, _ in self.model.walk() if node.kind == "ForEach"]
        start = partial(self.factory.rerun, run, from_failed=True, allow_repeat=loops)
        return self.attempt(start, failure_rate)

    def edit(self):
        before = {(path, way[1:-1]) for path, way in self.model.effects()}
        counts = Counter(path for path, _ in self.model.effects())
        for _ in range(self.model.random.randint(0, 2)):
            self.model.edit()
        grown = Counter(path for path, _ in self.model.effects()) - counts
        calls = {step for _, way in before for step in way if step.kind == "Call"}
        for path, way in self.model.effects():
            if calls.intersection(way) and (path in grown or (path, way[1:-1]) not in before):
                self.excused.add(way[-1].number)
        edit(self.factory, self.model.pipelines())

    def recover_a_child(self, run):
        calls = [r for r in run.activity_runs if r.activity_type == "ExecutePipeline"]
        failed = [call for call in calls if call.status == "Failed" and not call.reused]
        names = self.model.pipelines()
        if failed and failed[0].output["pipelineName"] in names:
            self.recover(self.factory.child(failed[0]), 0.2)

    def recover_after_edits(self, run, failure_rate):
        before = deepcopy(self.model.root)
        self.edit()
        with suppress(CannotRecover):
            return self.recover(run, failure_rate)
        event("a rerun was refused, and the edits were undone")
        assert self.factory.requests == []
        self.model.root = before
        edit(self.factory, self.model.pipelines())
        return self.recover(run, failure_rate)

    def carry_out(self):
        random, refusal = self.model.random, None
        run = self.attempt(lambda: self.factory.run("Main"), 0.3)
        try:
            for failure_rate in [0.2] * random.randint(0, 2) + [0]:
                if random.random() < 0.5:
                    self.recover_a_child(run)
                run = self.recover_after_edits(run, failure_rate)
        except CannotRecover as error:
            refusal = str(error)
        if refusal:
            event("a cancel cut a request off")
            assert "had begun to commit or send" in refusal
            return
        assert run.status == "Succeeded", run.message
        effects = self.model.effects()
        due = Counter(path for path, way in effects if way[-1].number not in self.excused)
        assert not due - self.done, "an effect was left out"


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_no_effect_is_repeated_and_none_is_left_out(random):
    model = Model(random)
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_factory(Path(temporary, "factory"), model.pipelines())
        with SandboxedFactory(folder, Path(temporary, "sandbox")) as factory:
            Trial(factory, model).carry_out()
