"""Configures Tank and runs it in a folder."""

import json
import math
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from yanetes_tank.exercise import Exercise

# Both are relative to the folder.
REPORT = "logs/run/test_data.log"
LOG = "console.log"
# For Tank to start and to write its report on a busy node.
SPARE_SECONDS = 60


def time_limit(exercise: Exercise) -> float:
    return exercise.requests / exercise.requests_per_second + exercise.timeout + SPARE_SECONDS


def run(exercise: Exercise, folder: Path, limit: float) -> str:
    """Says how Tank ended. None of its processes outlives the call."""
    (folder / "load.json").write_text(json.dumps(_config(exercise), ensure_ascii=False), encoding="utf-8")
    # The gun's method to call, and a missile that it ignores.
    (folder / "ammo").write_text("shoot\t-\n")
    environment = os.environ | {
        "JOBS_STORAGE_FILE": str(folder / "jobs"),
        # NumPy would start a thread for each of the node's cores.
        "OPENBLAS_NUM_THREADS": "1",
    }
    # Without its base config Tank has only the plugins that we name: no monitoring, uploads or resource checks.
    command = [sys.executable, "-m", "yanetes_tank.launch", "--no-rc", "--quiet", "--config", "./load.json"]
    with (folder / LOG).open("wb") as log:
        tank = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    try:
        return f"exited with code {tank.wait(limit)}"
    except subprocess.TimeoutExpired:
        return f"was stopped after {limit:.0f} s"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(tank.pid, signal.SIGKILL)
        tank.wait()


def _config(exercise: Exercise) -> dict[str, object]:
    # The schedule is in whole seconds, and the limit on loops over the ammo cuts the last one short.
    seconds = math.ceil(exercise.requests / exercise.requests_per_second)
    return {
        "core": {"artifacts_base_dir": "logs", "artifacts_dir": "run", "lock_dir": "."},
        "bfg": {
            "enabled": True,
            "package": "yandextank.plugins.Bfg",
            "ammofile": "./ammo",
            "ammo_type": "caseline",
            # `ammo_limit` lets one request too many through.
            "loop": exercise.requests,
            "use_caching": False,
            "instances": 1,
            "load_profile": {"load_type": "rps", "schedule": f"const({exercise.requests_per_second}, {seconds}s)"},
            "gun_type": "ultimate",
            "gun_config": {
                "module_path": str(Path(__file__).with_name("gun.py")),
                "module_name": "gun",
                "class_name": "Gun",
            },
        },
        "json_report": {"enabled": True, "package": "yandextank.plugins.JsonReport"},
    }
