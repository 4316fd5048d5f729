"""Concurrency inside one orchestration.

A flow is a generator that yields the durable tasks that it waits for, and is resumed once any of
them is complete.
"""

from collections import deque
from collections.abc import Generator, Sequence
from typing import Any

from durabletask.task import Task

type Flow[T] = Generator[Sequence[Task[Any]], None, T]


def result_of[T](task: Task[T]) -> Flow[T]:
    if not task.is_complete:
        yield (task,)
    return task.get_result()


class Branches[K, T]:
    """Flows that run side by side."""

    def __init__(self) -> None:
        self._waiting: dict[K, tuple[Flow[T], Sequence[Task[Any]]]] = {}
        self._finished: deque[tuple[K, T]] = deque()

    def __len__(self) -> int:
        return len(self._waiting) + len(self._finished)

    def start(self, key: K, flow: Flow[T]) -> None:
        try:
            self._waiting[key] = (flow, next(flow))
        except StopIteration as finish:
            self._waiting.pop(key, None)
            self._finished.append((key, finish.value))

    def next_finished(self) -> Flow[tuple[K, T]]:
        while not self._finished:
            for key, (flow, tasks) in tuple(self._waiting.items()):
                if any(task.is_complete for task in tasks):
                    self.start(key, flow)
            if not self._finished:
                yield [task for _, tasks in self._waiting.values() for task in tasks]
        return self._finished.popleft()
