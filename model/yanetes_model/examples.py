"""Synthetic pods and nodes. Rare states are common here, so that training sees enough of each."""

from random import Random

from .features import Example

APPS = ("api", "cart", "db", "gateway", "maps", "search", "web", "worker")
STAGES = ("canary", "debug", "dev", "main", "prod", "stable", "test", "tmp")
SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def examples(seed: int, count: int) -> list[Example]:
    random = Random(seed)
    return [node(random) if random.random() < 0.2 else pod(random) for _ in range(count)]


def pod(random: Random) -> Example:
    app = random.choice(APPS)
    name = "-".join([app, *random.sample(STAGES, random.randrange(3)), suffix(random, 10), suffix(random, 5)])
    labels = {"app.kubernetes.io/name": app} | other_labels(random)
    signals = shared_signals(random, labels) | {
        "traffic": random.choice([0.0, random.random() * 10 ** random.randrange(-1, 5)]),
        "restarts": random.randrange(random.choice([4, 12, 150])),
        "matched": random.choice([None, 0.0, 1.0, random.random(), random.random()]),
    }
    if random.random() < 0.05:
        signals |= {"free_cpu": None, "free_memory": None}
    return Example(name, labels, signals)


def node(random: Random) -> Example:
    name = f"node-{random.randrange(1000)}.{random.choice(STAGES)}.internal"
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"} | other_labels(random)
    return Example(name, labels, shared_signals(random, labels) | {"traffic": None, "restarts": 0, "matched": None})


def shared_signals(random: Random, labels: dict[str, str]) -> dict[str, float | None]:
    return {
        "ready": random.random() < 0.7,
        "free_cpu": random.random(),
        "free_memory": random.random(),
        "labels": len(labels),
        "deleting": random.random() < 0.2,
    }


def other_labels(random: Random) -> dict[str, str]:
    return {f"example.com/key-{index}": suffix(random, 1) for index in range(random.randrange(16))}


def suffix(random: Random, length: int) -> str:
    return "".join(random.choices(SUFFIX_LETTERS, k=length))
