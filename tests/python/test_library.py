"""The library for Python on real hosts. It runs in an empty repository."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from hostcontract import Error, Failure, mock_model, session

STREAM = ["--output-format", "stream-json", "--verbose", "--include-partial-messages"]
ASK = {"claude": ["claude", "-p"], "codex": ["codex", "exec", "--skip-git-repo-check"], "copilot": ["copilot", "--allow-all", "-p"]}
COUNTER = 'cat >/dev/null; echo $PPID >>"$HOME/calls"; echo "call $(wc -l <"$HOME/calls") of $(sort -u "$HOME/calls" | wc -l) hosts" >&2; exit 2'


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_steps_share_one_session_and_hooks_run_once(hostcontract, host):
    s = hostcontract.session(host, command=COUNTER)
    for number in 1, 2, 3:
        assert f"call {number} of 1 hosts" in s.step(shell=f"echo {number}").reason


def test_a_step_that_needs_another_set_up_keeps_the_earlier_ones(hostcontract):
    s = hostcontract.session("claude", command=COUNTER)
    s.step(shell="ls")
    assert "call 2 of" in s.step(mcp={"server": "db", "tool": "drop"}).reason


def test_a_failed_hook_fails_its_step_with_the_story():
    with session("claude", command="echo broken >&2; exit 1") as s, pytest.raises(Failure, match=r"(?s)step: .*ls.*stderr +broken"):
        s.step(shell="ls")


@pytest.mark.parametrize("step, words", [({"shel": "ls"}, "did you mean `shell`"), ({"shell": ["a", "b"]}, "exactly one action")])
def test_a_mistaken_step_is_named(step, words):
    with session("claude", command="true") as s, pytest.raises(Error, match=words):
        s.step(**step)


@pytest.mark.parametrize("host", ASK)
def test_requests_have_one_shape(hostcontract, host):
    model = hostcontract.mock_model([host], instructions={".": "RULE 17"})
    model.on("Go", [{"think": "Hm."}, {"shell": "echo made | tee file"}, {"stream": ["It ", "is ", "done."]}], times=2)
    for _ in range(2):
        assert "It is done." in model.run([*ASK[host], "Go"]).stdout
    first, second, third, _ = model.requests()
    assert first.session == second.session != third.session
    assert (second.host, second.prompt, second.tool_results[0].worked) == (host, "Go", True)
    assert "made" in second.tool_results[0].text and second.tools
    assert "RULE 17" in second.system + "".join(message.text for message in second.messages)
    assert model.read("file") == "made\n" and not Path("file").exists()


def test_thinking_and_deltas_reach_the_program(hostcontract):
    model = hostcontract.mock_model(["claude"])
    model.on("Go", [{"tool": {"name": "Bash", "input": {"command": "true"}}}, {"think": "Hm."}, {"stream": ["a", "b"]}])
    lines = model.run(["claude", "-p", "Go", *STREAM]).stdout.splitlines()
    deltas = [json.loads(line).get("event", {}).get("delta", {}) for line in lines]
    assert [text for delta in deltas if (text := delta.get("thinking") or delta.get("text"))] == ["Hm.", "a", "b"]


@pytest.mark.parametrize(
    "prompt, steps, words",
    [
        ("Other", [{"say": "x"}], 'the script for `Other` got no prompt; the prompts were "Go'),
        ("Go", [{"shell": "false"}], 'the step `shell "false"` .* failed'),
        ("Go", [{"tool": {"name": "Nothing"}}], "`tool Nothing`"),
        ("Go", [{"reached": ["rule"]}], 'the nearest text that did is "Go and never push to master"'),
    ],
)
@pytest.mark.parametrize("host", ["claude", "codex"])
def test_what_did_not_happen_fails(host, prompt, steps, words):
    with pytest.raises(Failure, match=words), mock_model([host], text={"rule": {"text": "Go and never push to main"}}) as model:
        model.on(prompt, steps)
        model.run([*ASK[host], "Go and never push to master"])


def test_a_command_that_fails_through_a_named_tool_has_not_worked():
    with pytest.raises(Failure, match="`tool exec_command`"), mock_model(["codex"]) as model:
        model.on("Go", [{"tool": {"name": "exec_command", "input": {"cmd": "exit 3"}}}])
        model.run([*ASK["codex"], "Go"])


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_host_can_be_stalled_and_killed(hostcontract, host):
    model = hostcontract.mock_model([host])
    model.on("Wait", [{"interrupt_model": 60}])
    program = model.spawn([*ASK[host], "Wait"], stdin=subprocess.DEVNULL)
    model.wait_for_request("Wait")
    model.stall(host)
    assert [process.host for process in model.running()] == [host]
    model.kill()
    assert (program.wait(), model.running()) == (-9, [])


def test_an_sdk_in_this_process_gets_a_host_in_the_sandbox(monkeypatch):
    monkeypatch.setenv("OF_THE_TEST", "hidden")
    with mock_model(["claude"]) as model:
        program = model.program("claude")
        model.on("Go", [{"shell": "echo $OF_THE_TEST$OF_THE_SDK >seen"}], repeat=True)
        subprocess.run([program, "-p", "Go"], env={**os.environ, "OF_THE_SDK": "given"}, input=b"", check=True)
        assert model.read("seen") == "given\n" and not Path("seen").exists()
        assert model.run(["sh", "-c", f"echo changed >>{program}"]).returncode != 0 or "changed" not in Path(program).read_text()
        with pytest.raises(Error, match="add this script before"):
            model.on("Late", [{"reject": {"shell": "ls"}}])


def test_a_bypassed_gateway_is_named(capsys):
    with mock_model(["claude"]) as model:
        model.run(["claude", "-p", "Go"], env={"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, check=True)
    assert "ANTHROPIC_BASE_URL, and the run bypassed that" in capsys.readouterr().err


def test_nothing_outlives_a_test_that_is_interrupted():
    with pytest.raises(KeyboardInterrupt), mock_model(["claude"]) as model:
        program = model.spawn(["sleep", "600"])
        raise KeyboardInterrupt
    assert program.wait() != 0


def test_an_unused_script_fails_the_test_that_has_the_fixture(pytester):
    pytester.makepyfile("def test_it(hostcontract): hostcontract.mock_model(['claude']).on('Go', [{'say': 'x'}])")
    pytester.runpytest("-p", "hostcontract.pytest_plugin").assert_outcomes(failed=1)


def test_a_file_that_one_step_writes_is_not_there_before_it(hostcontract):
    s = hostcontract.session("claude", command='grep -q Write && test -e b.txt && echo It exists. >&2 && exit 2; exit 0')
    s.step(edit={"path": "b.txt", "content": "x"}, expect="runs")
    s.step(read="b.txt", files_after={"b.txt": {"is": "x"}})
    s.step(edit={"path": "b.txt", "old": "x", "new": "y"}, files_after={"b.txt": {"is": "y"}})


def test_a_command_that_the_sandbox_allows_is_not_rejected():
    with pytest.raises(Failure, match="the call should have been refused"), mock_model(["codex"]) as model:
        model.on("Go", [{"reject": {"shell": "true"}}])
        model.run([*ASK["codex"], "-s", "workspace-write", "Go"])
