"""The real Tank, through the entry point."""

import threading
from collections import Counter

import pytest
from candidate import hang_up, in_turn, repeat, reply, send, stay_silent
from container import exercise, run

OK = b"HTTP/1.1 200 OK\r\n"


def test_the_default_exercise_gives_only_the_agreed_fields(serve):
    pod = serve(reply())
    outcome = run(exercise(pod.port, requests=9, requestsPerSecond=3))
    assert outcome.results() == {("answered", 200): 9}
    for entry in outcome.entries():
        times = entry["tagged"]["answered"]["interval_real"]
        count, slowest = times["len"], times["max"]
        figures = {"interval_real": {"len": count, "max": slowest}, "proto_code": {"count": {"200": count}}}
        assert entry == {"tagged": {"answered": figures}}
        assert isinstance(slowest, int)
    defaults = f"Host: 127.0.0.1:{pod.port}\r\nUser-Agent: yanetes-interview\r\nAccept: */*\r\nConnection: close"
    assert pod.heads == [f"GET / HTTP/1.1\r\n{defaults}\r\n\r\n".encode()] * 10


@pytest.mark.parametrize("requests", [1, 9, 250])
def test_each_result_arrives_exactly_once(serve, requests):
    # A status for each request, so that a lost result cannot hide behind a doubled one.
    pod = serve(lambda connection, number: reply(400 + number)(connection, number))
    results = run(exercise(pod.port, requests=requests)).results()
    assert results == {("answered", 400 + number): 1 for number in range(1, requests + 1)}
    assert len(pod.heads) == requests + 1


def test_no_request_waits_for_an_earlier_one(serve):
    everyone = threading.Barrier(120, timeout=30)

    def answer_when_all_have_asked(connection, number):
        everyone.wait()
        reply()(connection, number)

    pod = serve(in_turn(answer_when_all_have_asked))
    assert run(exercise(pod.port, requests=120)).results() == {("answered", 200): 120}


def test_slow_and_dripping_answers_time_out(serve):
    slow = [
        stay_silent,
        repeat(OK + b"X-Drip: ", b"a", 0.05),
        repeat(OK + b"Content-Length: 9000\r\n\r\n", b"a", 0.05),
        repeat(b"", b"HTTP/1.1 100 Continue\r\n\r\n", 0.05),
    ]
    pod = serve(in_turn(*slow))
    assert run(exercise(pod.port, requests=4, timeoutMs=500)).results() == {("timeout", 0): 4}


def test_each_kind_of_answer_gets_its_tag(serve):
    elsewhere = serve(reply())
    cases = [
        (reply(500), ("answered", 500)),
        (reply(302, f"Location: http://127.0.0.1:{elsewhere.port}/\r\n"), ("answered", 302)),
        (send(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n"), ("answered", 204)),
        (send(b"HTTP/1.0 201 Until the end\r\n\r\nbody"), ("answered", 201)),
        (send(b"HTTP/1.1 202 Cut short\r\nContent-Length: 100\r\n\r\nbody"), ("answered", 202)),
        (send(b"HTTP/1.1 203 Garbled\r\nTransfer-Encoding: chunked\r\n\r\nnot hex\r\n"), ("answered", 203)),
        (repeat(b"HTTP/1.1 206 Endless\r\n\r\n", b"a" * 4096, 0.001), ("answered", 206)),
        (hang_up, ("broken_connection_closed", 0)),
        (send(b"report {}\r\n\r\n"), ("broken_invalid_response", 0)),
        (repeat(OK + b"X-Endless: ", b"a" * 4096, 0.001), ("broken_invalid_response", 0)),
    ]
    pod = serve(in_turn(*(behaviour for behaviour, _ in cases)))
    assert run(exercise(pod.port, requests=len(cases))).results() == Counter(result for _, result in cases)
    assert elsewhere.heads == []


def test_a_pod_that_stops_listening_after_the_warm_up_is_broken(serve):
    def answer_once(connection, number):
        pod.refuse()
        reply()(connection, number)

    pod = serve(answer_once)
    assert run(exercise(pod.port)).results() == {("broken_connection_refused", 0): 3}


def test_https_takes_any_certificate(serve, self_signed):
    pod = serve(reply(), tls=self_signed)
    assert run(exercise(pod.port, protocol="https")).results() == {("answered", 200): 3}


def test_tcp_only_connects(serve):
    pod = serve(hang_up)
    assert run(exercise(pod.port, protocol="tcp")).results() == {("answered", 0): 3}
    pod.close()
    assert pod.heads == [b""] * 4


def test_ipv6(serve):
    pod = serve(reply(), address="::1")
    assert run(exercise(pod.port, address="::1")).results() == {("answered", 200): 3}
    assert f"\r\nHost: [::1]:{pod.port}\r\n".encode() in pod.heads[-1]


def test_path_and_headers_arrive_as_written_and_nothing_else_is_contacted(serve, tmp_path):
    # Python imports this into every process, Tank's too.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def note(event, arguments):\n"
        "    if event.startswith(('socket.connect', 'socket.send', 'socket.getaddr', 'socket.gethostby')):\n"
        "        with open(os.environ['CONTACTS'], 'a') as file:\n"
        "            file.write(f'{event} {arguments[-1]}\\n')\n"
        "sys.addaudithook(note)\n"
    )
    pod, proxy = serve(reply()), serve(reply())
    path = "/@other-host/../%0d%0a/[Host:x]?a={b}&c=${HOME}&d=%s\\"
    headers = [
        ("host", f"127.0.0.1:{proxy.port}"),
        ("X-Twice", "[a: b]\t!!python/none # ${HOME} 'Я\"  "),
        ("x-twice", ""),
        ("USER-AGENT", "mine"),
        ("Connection", "keep-alive"),
        ("Transfer-Encoding", "chunked"),
    ]
    encoded = exercise(pod.port, path=path, headers=[{"name": name, "value": value} for name, value in headers])
    proxies = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], f"http://127.0.0.1:{proxy.port}")
    outcome = run(encoded, tmp_path, CONTACTS=str(tmp_path / "contacts"), no_proxy="", NO_PROXY="", **proxies)

    assert outcome.results() == {("answered", 200): 3}
    head = (
        f"GET {path} HTTP/1.1\r\nHost: {headers[0][1]}\r\nX-Twice: {headers[1][1]}\r\nX-Twice: \r\n"
        "User-Agent: mine\r\nAccept: */*\r\nConnection: close\r\n\r\n"
    )
    assert pod.heads == [head.encode()] * 4
    assert (tmp_path / "contacts").read_text().splitlines() == [f"socket.connect ('127.0.0.1', {pod.port})"] * 4


def test_the_warm_up_is_retried_until_any_answer_and_not_scored(serve):
    pod = serve(lambda connection, n: [hang_up, hang_up, reply(503), reply()][min(n, 3)](connection, n))
    assert run(exercise(pod.port)).results() == {("answered", 200): 3}
    assert len(pod.heads) == 6


def test_a_refusing_pod_is_unreachable(refusing_port):
    outcome = run(exercise(refusing_port, warmUpMs=1000))
    assert (outcome.code, outcome.lines) == (0, ["unreachable connection refused"])


def test_a_silent_pod_is_unreachable(serve):
    outcome = run(exercise(serve(stay_silent).port, warmUpMs=300))
    assert (outcome.code, outcome.lines) == (0, ["unreachable timed out"])
