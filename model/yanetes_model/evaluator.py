"""Calls the Rust evaluator through its program, `rank`."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .features import Example


@dataclass(frozen=True)
class Evaluator:
    program: str

    def ask(self, *arguments: str | Path) -> list[Any]:
        """The lines that the program prints, each read as JSON."""
        done = subprocess.run([self.program, *arguments], stdout=subprocess.PIPE, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def refusal(self, model: Path) -> str:
        """Why the program refuses a model, or nothing if it is usable."""
        done = subprocess.run([self.program, "check", model], capture_output=True, text=True, check=False)
        return done.stderr if done.returncode else ""


def write_objects(path: Path, examples: Sequence[Example]) -> Path:
    path.write_text("".join(json.dumps(asdict(example)) + "\n" for example in examples))
    return path
