"""Our load test for BFG's `ultimate` gun. Tank loads this file by its path.

BFG has a process for each request under way, and one that waits for a slow answer misses its next turn. So we use a
single worker, which keeps the schedule and gives each request a thread.
"""

import gc
import resource
from contextlib import AbstractContextManager
from threading import Thread
from typing import Protocol

from yanetes_tank.exercise import from_environment
from yanetes_tank.request import Answer, ask


class Meter(Protocol):
    def measure(self, marker: str) -> AbstractContextManager[dict[str, object]]: ...


class Gun:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        # Not from Tank's config or ammo, whose formats would give the path and the headers a meaning.
        self._exercise = from_environment()
        self._threads: list[Thread] = []

    def setup(self, _parameter: str) -> None:
        # A collection that walked all of pandas would count towards the candidate's time.
        gc.freeze()
        # A thousand sockets do not safely fit under the usual soft limit of 1024.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def shoot(self, _missile: str) -> None:
        thread = Thread(target=self._ask)
        try:
            thread.start()
        except RuntimeError:
            self._record(Answer("unsent"))
        else:
            self._threads.append(thread)

    def teardown(self) -> None:
        for thread in self._threads:
            thread.join()

    def _ask(self) -> None:
        self._record(ask(self._exercise.target, self._exercise.timeout))

    def _record(self, answer: Answer) -> None:
        # We ask outside `measure`, which would record a bug of ours as the candidate's HTTP 500.
        tag = f"broken_{answer.cause.replace(' ', '_')}" if answer.kind == "broken" else answer.kind
        with self._meter.measure(tag) as sample:
            sample["proto_code"] = answer.status
            sample["interval_real"] = int(answer.seconds * 1e6)
            sent = sample["send_ts"]
            assert isinstance(sent, float)
            sample["send_ts"] = sent - answer.seconds
