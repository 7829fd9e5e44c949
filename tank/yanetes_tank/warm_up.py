"""The unscored request that comes before the exercise."""

import time

from yanetes_tank.exercise import Target
from yanetes_tank.request import Answer, ask


def warm_up(target: Target, patience: float) -> Answer:
    """Asks until there is an answer of any kind, or else gives the last failure."""
    deadline = time.monotonic() + patience
    pause = 0.1
    while True:
        answer = ask(target, deadline - time.monotonic())
        # Giving up a little early keeps the cause, which a last attempt with no time left would hide.
        if answer.kind == "answered" or time.monotonic() + pause * 2 >= deadline:
            return answer
        time.sleep(pause)
        pause = min(pause * 2, 1, patience / 10)
