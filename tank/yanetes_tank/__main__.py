"""The container's entry point.

The operator reads the lines that start with `report ` or `unreachable `. Every other line starts with `error: ` or
`tank: `. The exit code is 0 if there was a line for the operator, 2 for a bad exercise, and otherwise 1.
"""

import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from yanetes_tank import report, tank
from yanetes_tank.exercise import BadExerciseError, Exercise, from_environment
from yanetes_tank.warm_up import warm_up


def main() -> int:
    # A container's first process is deaf to a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        exercise = from_environment()
    except BadExerciseError as error:
        _complain(f"bad EXERCISE: {error}")
        return 2

    answer = warm_up(exercise.target, exercise.warm_up)
    if answer.kind == "unsent":
        _complain(f"could not send the warm-up request: {answer.cause}")
        return 1
    if answer.kind != "answered":
        print(f"unreachable {answer.cause}")
        return 0

    try:
        with TemporaryDirectory(prefix="tank-") as folder:
            return _hold(exercise, Path(folder))
    except OSError as error:
        _complain(f"could not run Tank: {error}")
        return 1


def _hold(exercise: Exercise, folder: Path) -> int:
    ending = tank.run(exercise, folder, tank.time_limit(exercise))
    entries = report.entries(folder / tank.REPORT)
    results = sum(entry.results for entry in entries)
    if results != exercise.requests:
        for line in report.tail(folder / tank.LOG):
            print(f"tank: {line}", file=sys.stderr)
        _complain(f"Tank {ending}, and its report has {results} of {exercise.requests} results")
    for entry in entries:
        print(f"report {entry.summary}")
    return 0 if entries else 1


def _complain(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
