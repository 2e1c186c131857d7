import json
import subprocess

import pytest

run = subprocess.run(["hostcontract", "test", "--format", "json"], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("result", json.loads(run.stdout)["results"], ids=lambda result: "{case} on {target}".format(**result))
def test_case(result):
    assert result["ok"], result["why"]


def test_everything_was_checked_and_nothing_else_is_wrong():
    assert run.returncode == 0, run.stdout
