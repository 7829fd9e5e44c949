import base64

import pytest
from container import encode, exercise, run


def assert_refused(encoded, complaint):
    outcome = run(encoded)
    assert outcome.code == 2
    [line] = outcome.lines
    assert line.startswith(f"error: bad EXERCISE: {complaint}")


@pytest.mark.parametrize(
    ("encoded", "complaint"),
    [
        (None, "it is not set"),
        ("{Я}", "it is not base64 of JSON"),
        (base64.b64encode(b"\xff{").decode(), "it is not base64 of JSON"),
        (encode([]), "it is not a JSON object"),
        (encode({}), "address is no IP"),
    ],
)
def test_what_is_no_exercise_is_refused(encoded, complaint):
    assert_refused(encoded, complaint)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("address", "localhost"),
        ("address", "127.0.0.1.1"),
        ("port", "80"),
        ("protocol", "udp"),
        ("path", "no-slash"),
        ("path", "/ HTTP/1.1\r\nreport {}"),
        ("headers", {}),
        ("headers", ["A: b"]),
        ("headers", [{"name": "A b", "value": ""}]),
        ("headers", [{"name": "A", "value": "b\nreport {}"}]),
        ("headers", [{"name": "A", "value": "\ud800"}]),
        ("requests", 0),
        ("requests", 1001),
        ("requests", True),
        ("requestsPerSecond", 101),
        ("timeoutMs", 9),
        ("warmUpMs", -1),
    ],
)
def test_a_bad_field_is_named(refusing_port, field, value):
    assert_refused(exercise(refusing_port, **{field: value}), field)
