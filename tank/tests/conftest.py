import socket
import ssl
import subprocess

import pytest
from candidate import Candidate


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **options):
        started.append(Candidate(*arguments, **options))
        return started[-1]

    yield start
    for candidate in started:
        candidate.close()


@pytest.fixture
def refusing_port():
    """Bound, so that nobody else can listen on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def self_signed(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=another.test"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
