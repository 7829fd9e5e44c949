"""Runs the entry point as the pod does, and reads its log as the operator does."""

import base64
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "yanetes_tank"]


@dataclass
class Outcome:
    code: int
    lines: list[str]

    def entries(self) -> list[dict]:
        """Of a run that went as it should, whose log has nothing else."""
        assert self.code == 0, self.lines
        assert all(line.startswith("report ") for line in self.lines), self.lines
        return [json.loads(line.removeprefix("report ")) for line in self.lines]

    def results(self) -> Counter[tuple[str, int]]:
        """How many there are of each tag and code."""
        results = Counter()
        for entry in self.entries():
            for tag, figures in entry["tagged"].items():
                counts = figures["proto_code"]["count"]
                assert sum(counts.values()) == figures["interval_real"]["len"]
                results.update({(tag, int(code)): count for code, count in counts.items()})
        return results


def encode(value: object) -> str:
    return base64.b64encode(json.dumps(value).encode()).decode()


def exercise(port: int, /, **fields: object) -> str:
    target = {"address": "127.0.0.1", "port": port, "protocol": "http", "path": "/", "headers": []}
    load = {"requests": 3, "requestsPerSecond": 100, "timeoutMs": 20_000, "warmUpMs": 20_000}
    return encode(target | load | fields)


def environment(encoded: str | None, first_on_path: Path | None = None) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name != "EXERCISE"}
    variables["PYTHONPATH"] = os.pathsep.join(str(folder) for folder in (first_on_path, SOURCE) if folder)
    return variables if encoded is None else variables | {"EXERCISE": encoded}


def run(encoded: str | None, first_on_path: Path | None = None, **variables: str) -> Outcome:
    done = subprocess.run(
        COMMAND,
        env=environment(encoded, first_on_path) | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=180,
    )
    return Outcome(done.returncode, done.stdout.splitlines())
