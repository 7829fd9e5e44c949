"""How a pod or a node becomes a vector. `Signals` and `Words` in lib/rank do the same."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FEATURES = 1922
SIGNALS = ("ready", "free_cpu", "free_memory", "traffic", "labels", "restarts", "matched", "deleting")

Vectors = NDArray[np.float32]
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Example:
    """A pod or a node. A signal that is None is missing."""

    name: str
    labels: Mapping[str, str]
    signals: Mapping[str, float | None]


def feature(word: str) -> int:
    """The feature of a word, by the 32-bit FNV-1a hash of its UTF-8."""
    state = 0x811C9DC5
    for byte in word.encode():
        state = (state ^ byte) * 0x01000193 % 2**32
    return len(SIGNALS) + state % (FEATURES - len(SIGNALS))


def hashed(name: str, labels: Mapping[str, str]) -> list[int]:
    """The features that a name and labels set to 1, in order."""
    words = [f"name:{part}" for part in re.split(r"[-.]", name) if part]
    for key, value in labels.items():
        words += [f"label:{key}", f"label:{key}={value}"]
    return sorted(set(map(feature, words)))


def vectors(examples: Sequence[Example]) -> Vectors:
    """One row for each example, stored by column as CatBoost prefers."""
    rows = np.zeros((len(examples), FEATURES), dtype=np.float32, order="F")
    for row, example in zip(rows, examples, strict=True):
        row[: len(SIGNALS)] = [example.signals[signal] for signal in SIGNALS]
        row[hashed(example.name, example.labels)] = 1
    return rows
