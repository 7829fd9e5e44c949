"""Reads what Tank left behind."""

import json
from dataclasses import dataclass
from pathlib import Path

TAIL_LINES = 20
TAIL_COLUMNS = 300


@dataclass(frozen=True)
class Entry:
    """One second of the run."""

    summary: str
    results: int


def entries(report: Path) -> list[Entry]:
    found = []
    for line in _lines(report):
        try:
            tagged = json.loads(line)["data"]["tagged"]
        except ValueError:
            # A Tank that was killed can leave half a line. The report is then short, which the operator sees.
            continue
        kept = {
            tag: {
                "interval_real": {"len": figures["interval_real"]["len"], "max": figures["interval_real"]["max"]},
                "proto_code": {"count": figures["proto_code"]["count"]},
            }
            for tag, figures in tagged.items()
        }
        results = sum(figures["interval_real"]["len"] for figures in kept.values())
        found.append(Entry(json.dumps({"tagged": kept}), results))
    return found


def tail(log: Path) -> list[str]:
    return [line[:TAIL_COLUMNS] for line in _lines(log)[-TAIL_LINES:]]


def _lines(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8", errors="replace").splitlines() if file.exists() else []
