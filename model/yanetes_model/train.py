"""Trains the built-in model.

The trees are fitted in parts, each on its own features and its own share of the target, and then summed. A tree that
mixed them would let a pod's name or state change what a restart costs. In a sum, an ordering that holds for one pod
holds for all.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from catboost import CatBoost, Pool, sum_models

from .examples import examples
from .features import SIGNALS, Vectors, feature, vectors

COMMITTED = Path(__file__).resolve().parents[2] / "lib/rank/model.json"
SEED = 1922
EXAMPLES = 6000
# Lifts the worst pod above zero, so that a score can serve as a weight.
BIAS = 0.45

READY, FREE_CPU, FREE_MEMORY, TRAFFIC, LABELS, RESTARTS, MATCHED, DELETING = range(len(SIGNALS))


@dataclass(frozen=True)
class Part:
    trees: int
    learning_rate: float
    # For each feature, what a value gains by exceeding each border. A missing value exceeds none.
    gains: Mapping[int, Mapping[float, float]]


def even(borders: Sequence[float], total: float) -> dict[float, float]:
    return dict.fromkeys(borders, total / len(borders))


SHARES = [step / 25 for step in range(1, 25)]
NAME_PARTS = {"prod": 1, "stable": 1, "main": 1, "canary": -1, "test": -1, "debug": -1, "tmp": -1}

PARTS = (
    Part(1, 1, {READY: {0.5: 0.32}, DELETING: {0.5: -0.36}, LABELS: even([8.5, 12.5], -0.0001)}),
    Part(15, 0.15, {FREE_CPU: even(SHARES, 0.06)}),
    Part(15, 0.15, {FREE_MEMORY: even(SHARES, 0.06)}),
    Part(4, 0.5, {TRAFFIC: {0: 0.01} | even([1, 10, 100, 1000], 0.02)}),
    Part(6, 0.4, {RESTARTS: even([0.5, 1.5, 2.5, 4.5, 9.5, 19.5, 49.5, 99.5], -0.06)}),
    Part(5, 0.4, {MATCHED: {0: 0.03} | even([0.15, 0.3, 0.45, 0.6, 0.75, 0.9], 0.06)}),
    # Words only break ties: together they are worth less than the least step of another part.
    Part(2, 1, {feature(f"name:{part}"): {0.5: sign * 0.00002} for part, sign in NAME_PARTS.items()}),
)


def fit(part: Part, rows: Vectors, folder: Path) -> CatBoost:
    steps = [(index, border, gain) for index, gains in part.gains.items() for border, gain in gains.items()]
    target = sum(gain * (rows[:, index] > border) for index, border, gain in steps)
    directions = {index: 1 if gain > 0 else -1 for index, _, gain in steps}
    borders = folder / "borders.tsv"
    borders.write_text("".join(f"{index}\t{border}\tMin\n" for index, border, _ in steps))
    # Constant columns stand in for ignored_features, which fails on missing values when borders are given.
    own = np.zeros_like(rows)
    own[:, list(part.gains)] = rows[:, list(part.gains)]
    model = CatBoost(
        {
            "loss_function": "RMSE",
            "iterations": part.trees,
            "depth": 4,
            "learning_rate": part.learning_rate,
            "input_borders": str(borders),
            "nan_mode": "Min",
            # Constraints on several features at once bend the fit, and each of those has only a border or two.
            "monotone_constraints": directions if len(directions) == 1 else {},
            # The target has no noise, so there is nothing to regularise.
            "bootstrap_type": "No",
            "l2_leaf_reg": 0,
            "model_shrink_rate": 0,
            "random_strength": 0,
            "random_seed": SEED,
            "thread_count": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
    )
    return model.fit(Pool(own, target, thread_count=1))


def train() -> bytes:
    """The model as CatBoost's JSON, without the dates, identifiers and paths that differ from run to run."""
    rows = vectors(examples(SEED, EXAMPLES))
    with TemporaryDirectory() as name:
        folder = Path(name)
        model = sum_models([fit(part, rows, folder) for part in PARTS])
        scale, bias = model.get_scale_and_bias()
        model.set_scale_and_bias(scale, bias + BIAS)
        model.save_model(folder / "model.json", format="json")
        document = json.loads((folder / "model.json").read_bytes())
    document["model_info"] = {}
    return json.dumps(document, separators=(",", ":"), sort_keys=True).encode() + b"\n"


if __name__ == "__main__":
    COMMITTED.write_bytes(train())
