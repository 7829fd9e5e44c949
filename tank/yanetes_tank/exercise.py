"""The exercise, as the operator hands it over: base64 of JSON in the variable EXERCISE."""

import base64
import ipaddress
import json
import os
import re
from dataclasses import dataclass

PROTOCOLS = ("http", "https", "tcp")
# Whatever these let through is safe to put in a request's head as it is.
PATH = re.compile(r"/[!-~]*")
HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
HEADER_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")


class BadExerciseError(Exception):
    """The message is one line, and quotes nothing that a user wrote."""


@dataclass(frozen=True)
class Target:
    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int
    protocol: str
    path: str
    headers: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Exercise:
    """Times are in seconds."""

    target: Target
    requests: int
    requests_per_second: int
    timeout: float
    warm_up: float


def from_environment() -> Exercise:
    encoded = os.environ.get("EXERCISE")
    if not encoded:
        raise BadExerciseError("it is not set")
    try:
        fields = json.loads(base64.b64decode(encoded, validate=True))
    except (ValueError, RecursionError):
        raise BadExerciseError("it is not base64 of JSON") from None
    if not isinstance(fields, dict):
        raise BadExerciseError("it is not a JSON object")
    return Exercise(
        target=_target(fields),
        requests=_number(fields, "requests", 1, 1000),
        requests_per_second=_number(fields, "requestsPerSecond", 1, 100),
        timeout=_number(fields, "timeoutMs", 10, 60_000) / 1000,
        warm_up=_number(fields, "warmUpMs", 1, 3_600_000) / 1000,
    )


def _target(fields: dict[str, object]) -> Target:
    try:
        address = ipaddress.ip_address(_text(fields.get("address"), re.compile(r"[0-9A-Fa-f.:]+"), "address is no IP"))
    except ValueError:
        raise BadExerciseError("address is no IP") from None
    port = _number(fields, "port", 1, 65535)
    protocol = fields.get("protocol")
    if not isinstance(protocol, str) or protocol not in PROTOCOLS:
        raise BadExerciseError("protocol must be http, https or tcp")
    if protocol == "tcp":
        return Target(address, port, protocol, "/", ())
    path = _text(fields.get("path"), PATH, "path must start with a slash and be percent-encoded")
    headers = fields.get("headers")
    if not isinstance(headers, list):
        raise BadExerciseError("headers must be a list")
    return Target(address, port, protocol, path, tuple(_header(header, i) for i, header in enumerate(headers)))


def _header(header: object, index: int) -> tuple[str, str]:
    if not isinstance(header, dict):
        raise BadExerciseError(f"headers[{index}] must have a name and a value")
    return (
        _text(header.get("name"), HEADER_NAME, f"headers[{index}].name is not a header's name"),
        _text(header.get("value"), HEADER_VALUE, f"headers[{index}].value must be text without control characters"),
    )


def _text(value: object, pattern: re.Pattern[str], complaint: str) -> str:
    if not isinstance(value, str) or not pattern.fullmatch(value):
        raise BadExerciseError(complaint)
    return value


def _number(fields: dict[str, object], name: str, least: int, most: int) -> int:
    value = fields.get(name)
    if type(value) is not int or not least <= value <= most:
        raise BadExerciseError(f"{name} must be a whole number from {least} to {most}")
    return value
