"""What interfaces.py times of the Python library."""

import json
import sys

from hostcontract import mock_model, session

task, host, sources, count = sys.argv[1:]
commands = [f"echo {step}" for step in range(int(count))]
if task == "session":
    with session(host, **json.loads(sources)) as own:
        for command in commands:
            own.step(shell=command)
else:
    with mock_model([host]) as model:
        model.on("Go", [{"shell": command} for command in commands])
        model.run(["claude", "-p", "Go"], check=True)
