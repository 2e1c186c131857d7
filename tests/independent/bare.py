"""Starts a host once for each command, as a user could without hostcontract, and prints the seconds that this took.

    unshare --net python3 bare.py HOST PROGRAM PROJECT COMMAND...

The commands really run, in a copy of PROJECT. The start of Python is not counted.
"""

import subprocess
import sys
import tempfile
import time

import real_host


def main(host: str, program: str, project: str, *commands: str) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    started = time.perf_counter()
    for command in commands:
        with tempfile.TemporaryDirectory() as scratch:
            real_host.session(host, program, project, [], command, scratch).check_returncode()
    print(time.perf_counter() - started)


main(*sys.argv[1:])
