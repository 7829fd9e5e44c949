"""Tank's own command line, with two substitutions."""

import socket

from yandextank.core import cli
from yandextank.plugins import Bfg

from yanetes_tank.generator import LosslessBfg

if __name__ == "__main__":
    Bfg.Plugin = LosslessBfg
    # Tank looks up its own host's name to label the job, and would wait for a DNS server that it cannot reach.
    socket.getfqdn = lambda name="": name or socket.gethostname()
    cli.main()
