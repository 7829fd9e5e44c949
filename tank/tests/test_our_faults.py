"""What is our fault is never put down to the candidate, and never keeps the pod running."""

import json
import select
import subprocess
import threading

import pytest
from candidate import in_turn, reply
from container import COMMAND, environment, exercise, run

from yanetes_tank import tank
from yanetes_tank.exercise import from_environment

NO_SOCKETS = """
def refuse(event, arguments):
    if event == "socket.connect":
        raise OSError(errno.EMFILE, "none left")
sys.addaudithook(refuse)
"""
NO_THREADS = """
import threading
start = threading.Thread.start
def refuse(thread):
    if thread.name.endswith("(_ask)"):
        raise RuntimeError("none left")
    start(thread)
threading.Thread.start = refuse
"""


def inject(folder, module, code):
    """Runs the code first in the process that `python -m MODULE` starts."""
    program = f"import errno, os, sys, time\nif {module!r} in sys.orig_argv:\n    exec({code!r})\n"
    (folder / "sitecustomize.py").write_text(program)
    return folder


@pytest.mark.parametrize("fault", [NO_SOCKETS, NO_THREADS], ids=["sockets", "threads"])
def test_a_request_that_we_cannot_make_is_unsent(serve, tmp_path, fault):
    outcome = run(exercise(serve(reply()).port), inject(tmp_path, "yanetes_tank.launch", fault))
    assert outcome.results() == {("unsent", 0): 3}


def test_a_warm_up_that_we_cannot_send_is_not_called_unreachable(refusing_port, tmp_path):
    outcome = run(exercise(refusing_port, warmUpMs=300), inject(tmp_path, "yanetes_tank", NO_SOCKETS))
    assert (outcome.code, outcome.lines) == (1, ["error: could not send the warm-up request: too many open files"])


def test_without_a_report_only_the_tail_of_the_log_is_shown(serve, tmp_path):
    crash = "for i in range(500): print('report', i, flush=True)\nos._exit(0)"
    outcome = run(exercise(serve(reply()).port), inject(tmp_path, "yanetes_tank.launch", crash))
    assert outcome.code == 1
    assert outcome.lines == [
        *(f"tank: report {i}" for i in range(480, 500)),
        "error: Tank exited with code 0, and its report has 0 of 3 results",
    ]


def test_a_short_report_is_printed_whatever_the_exit_code(serve, tmp_path):
    entry = {"tagged": {"answered": {"interval_real": {"len": 2, "max": 5}, "proto_code": {"count": {"200": 2}}}}}
    saved = json.dumps({"data": entry}) + '\n{"data": {"tag'
    crash = f"""
os.makedirs(os.path.dirname({tank.REPORT!r}))
with open({tank.REPORT!r}, "w") as report:
    report.write({saved!r})
print("out of luck", flush=True)
os._exit(7)
"""
    outcome = run(exercise(serve(reply()).port), inject(tmp_path, "yanetes_tank.launch", crash))
    assert outcome.code == 0
    assert outcome.lines == [
        "tank: out of luck",
        "error: Tank exited with code 7, and its report has 2 of 3 results",
        f"report {json.dumps(entry)}",
    ]


def test_a_tank_that_hangs_is_stopped(refusing_port, tmp_path, monkeypatch):
    inject(tmp_path, "yanetes_tank.launch", "time.sleep(600)")
    for name, value in environment(exercise(refusing_port), tmp_path).items():
        monkeypatch.setenv(name, value)
    assert tank.run(from_environment(), tmp_path, 1) == "was stopped after 1 s"


def test_sigterm_ends_the_worker_too(serve):
    asked, dropped = threading.Event(), threading.Event()

    def watch(connection, _):
        asked.set()
        if select.select([connection], [], [], 30)[0]:
            dropped.set()

    encoded = exercise(serve(in_turn(watch)).port, requests=1, timeoutMs=60_000)
    with subprocess.Popen(COMMAND, env=environment(encoded)) as container:
        assert asked.wait(60)
        container.terminate()
        assert container.wait(30) == 143
    assert dropped.wait(30)
