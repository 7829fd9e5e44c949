"""Checks the Rust evaluator against CatBoost itself, and the committed model against its training script."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from catboost import CatBoost, Pool

from .evaluator import Evaluator, write_objects
from .examples import examples
from .features import FEATURES, SIGNALS, Example, Scores, Vectors, feature, hashed, vectors
from .train import COMMITTED, train

COUNT = 10_000
TOLERANCE = 1e-9
QUIET = {"random_seed": 1, "thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
ODD_NAMES = [("", {}), ("-.a--a.", {"": ""}), ("Яndex-😀", {"ключ": "a=b", "a.b/c-d": ""})]


def require(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def other_model(path: Path) -> Path:
    """Unlike the committed model, its trees mix features, and CatBoost chose its borders and wrote the whole file."""
    random = np.random.default_rng(2)
    rows = vectors(examples(2, 1000))
    words = [feature(word) for word in ("name:web", "name:prod", "label:app.kubernetes.io/name=db")]
    rows[:, FEATURES - 1] = random.normal(size=len(rows))
    rows[::7, FEATURES - 1] = np.nan
    used = rows[:, [*range(len(SIGNALS)), *words, FEATURES - 1]]
    target = (np.nan_to_num(used / np.nanstd(used, axis=0), nan=3) * random.uniform(1, 2, used.shape[1])).sum(axis=1)
    options = {"iterations": 37, "depth": 9, "nan_mode": "Max", "per_float_feature_quantization": ["2:nan_mode=Min"]}
    model = CatBoost(QUIET | options | {"rsm": 0.3, "learning_rate": 0.3}).fit(Pool(rows, target, thread_count=1))
    model.set_scale_and_bias(-2.7, 19.22)
    model.save_model(path, format="json")
    used_features = features_with_borders(path)
    treatments = {stated["nan_value_treatment"] for stated in used_features}
    splits_on_words = any(stated["feature_index"] in words for stated in used_features)
    require(len(treatments) == 3 and splits_on_words, "the second model has every NaN treatment, and splits on words")
    return path


def without_nans(model: Path, path: Path) -> Path:
    """The same model with has_nans off, which overrides a feature's treatment of NaN."""
    document = json.loads(model.read_bytes())
    for stated in document["features_info"]["float_features"]:
        stated["has_nans"] = False
    path.write_text(json.dumps(document))
    return path


def features_with_borders(model: Path) -> list[Any]:
    return [stated for stated in json.loads(model.read_bytes())["features_info"]["float_features"] if stated["borders"]]


def edge_vectors(model: Path, usual: Vectors) -> Vectors:
    """Half of the values that the model reads become a border, a border's neighbour, an extreme or NaN."""
    random = np.random.default_rng(3)
    rows = usual.copy(order="F")
    infinity = np.float32(np.inf)
    extremes = np.array([np.nan, np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0], dtype=np.float32)
    for stated in features_with_borders(model):
        borders = np.array(stated["borders"], dtype=np.float32)
        with np.errstate(over="ignore"):
            edges = np.concatenate([borders, np.nextafter(borders, infinity), np.nextafter(borders, -infinity)])
        chosen = random.permutation(len(rows))[: len(rows) // 2]
        # Repeated and not drawn, so that none is left out.
        rows[chosen, stated["feature_index"]] = np.resize(np.concatenate([edges, extremes]), len(chosen))
    return rows


def predict(model: Path, rows: Vectors) -> Scores:
    loaded = CatBoost().load_model(model, format="json")
    return np.asarray(loaded.predict(Pool(rows, thread_count=1), prediction_type="RawFormulaVal", thread_count=1))


def compare(what: str, ours: list[float], theirs: Scores) -> None:
    gap = np.abs(np.array(ours) - theirs).max()
    require(len(ours) == COUNT and gap <= TOLERANCE, f"{what}: {len(ours)} scores differ by at most {gap:.3g}")


def check_scores(evaluator: Evaluator, folder: Path) -> None:
    sample = examples(1, COUNT)
    objects, usual = write_objects(folder / "objects", sample), vectors(sample)
    other = other_model(folder / "other.json")
    models = {"committed": COMMITTED, "second": other, "second, no has_nans": without_nans(other, folder / "off.json")}
    for name, model in models.items():
        rows = edge_vectors(model, usual)
        (folder / "vectors").write_bytes(rows.astype("<f4", copy=False).tobytes(order="C"))
        compare(f"{name}, edge vectors", evaluator.ask("dense", model, folder / "vectors"), predict(model, rows))
        compare(f"{name}, pods and nodes", evaluator.ask("score", model, objects), predict(model, usual))
    compare("built into the program", evaluator.ask("score", "builtin", objects), predict(COMMITTED, usual))


def check_words(evaluator: Evaluator, folder: Path) -> None:
    sample = examples(4, 1000) + [Example(name, labels, {}) for name, labels in ODD_NAMES]
    ours = evaluator.ask("words", write_objects(folder / "words", sample))
    require(ours == [hashed(example.name, example.labels) for example in sample], "both sides hash words alike")


def check_refusals(evaluator: Evaluator, folder: Path) -> None:
    rows = [[row % 5, row % 7] for row in range(70)]
    target = [(first + second) % 3 for first, second in rows]
    kinds: list[tuple[str, dict[str, object], str]] = [
        ("categorical_features", {"cat_features": [0]}, "json"),
        ("not symmetric", {"grow_policy": "Depthwise"}, "json"),
        ("3 output dimensions", {"loss_function": "MultiClass"}, "json"),
        ("binary format", {}, "cbm"),
    ]
    for cause, options, file_format in kinds:
        CatBoost(QUIET | {"iterations": 3} | options).fit(rows, target).save_model(folder / "bad", format=file_format)
        require(cause in evaluator.refusal(folder / "bad"), f"a real model is refused for: {cause}")


def main(program: str) -> None:
    with TemporaryDirectory() as folder:
        for check in (check_words, check_scores, check_refusals):
            check(Evaluator(program), Path(folder))
    require(train() == COMMITTED.read_bytes(), "`model/build train` gives the committed model")


if __name__ == "__main__":
    main(sys.argv[1])
