#!/usr/bin/env python3
"""Times each command on a small and a large input, and each library beside the command that does the same.

Usage: interfaces.py SMALL_PROJECT LARGE_PROJECT SMALL_LOG [ROW...]

The projects are repositories with hooks or plugins for Claude Code, and are copied first. SMALL_LOG has a few of its
payloads. The large log is fixtures/claude.
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from run import BINARY, NEWEST, ROOT, output

HERE = Path(__file__).resolve().parent
HOST = f"claude@{NEWEST['claude']}"
RUNS, PATIENCE = 5, 20

# For each row, the shell line of each interface. The variables are those of `inputs`.
ROWS: dict[str, dict[str, str]] = {
    "lint": {"cli": "$HC lint"},
    "doctor": {"cli": 'HOME=$PWD.home $HC doctor --host claude'},
    "check-up": {"cli": "$HC test --check-up"},
    "init": {"cli": "$HC init && mv hostcontract.toml init.toml"},
    "gaps": {"cli": "$HC gaps --host $HOST --read .env"},
    "test": {"cli": "$HC test --live --file init.toml"},
    "predicted": {"cli": "$HC test --offline --file init.toml", "rust": "$RUST cases init.toml"},
    "session": {
        "cli": "$HC test --live --file steps.toml",
        "rust": '$RUST session $HOST "$SOURCES" $STEPS',
        "python": '"$PYTHON" "$HERE/library.py" session $HOST "$SOURCES" $STEPS',
        "node": 'node "$HERE/library.mjs" session $HOST "$SOURCES" $STEPS',
    },
    "program": {
        "cli": "$HC live $HOST --scenario scenario.toml -- claude -p Go",
        "rust": "$RUST model $HOST {} $STEPS",
        "python": '"$PYTHON" "$HERE/library.py" model $HOST {} $STEPS',
        "node": 'node "$HERE/library.mjs" model $HOST {} $STEPS',
    },
    "live": {"cli": "$HC live $HOST --scenario $SCENARIO", "rust": "$RUST live $HOST $SCENARIO"},
    "check": {"cli": '$HC check "$LOG"', "rust": '$RUST check "$LOG"'},
    "lineage": {"cli": '$HC lineage "$LOG"', "rust": '$RUST lineage "$LOG"'},
    "export": {"cli": '$HC export "$LOG" --out bundle && rm -r bundle'},
    "learn": {"cli": '$HC learn "$RUN" --host $HOST --tables "$HERE/../../hosts"'},
    "record": {"cli": "$HC record recorded.ndjson <payload.json && rm recorded.ndjson"},
    "show": {"cli": "$HC show claude $THING"},
    "diff": {"cli": "$HC diff $OLD $HOST"},
    "matrix": {"cli": "$HC matrix --out $PWD.site"},
}


def inputs(project: Path, log: Path, is_large: bool) -> dict[str, str]:
    """Writes the files that the rows need into `project`, and gives their variables."""
    steps, plugins = 40 if is_large else 1, [str(file.parents[1]) for file in sorted(project.glob("plugins/*/hooks/hooks.json"))]
    adapter = f'adapter.default = {{ project = ".", plugins = {json.dumps(plugins)} }}'
    commands = ", ".join(f'{{ shell = "echo {step}" }}' for step in range(steps))
    (project / "steps.toml").write_text(f'format = 1\ntargets = ["{HOST}"]\n{adapter}\n[[case]]\nsteps = [{commands}]')
    (project / "scenario.toml").write_text(f"format = 1\n[[turn]]\nsteps = [{commands}]")
    (project / "payload.json").write_text(json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "word " * (10**6 if is_large else 1)}))
    # `doctor` looks at what is installed, so it finds the plugins' hooks in the user's settings.
    hooks: dict[str, list[object]] = {}
    for plugin in plugins:
        text = Path(plugin, "hooks/hooks.json").read_text().replace("${CLAUDE_PLUGIN_ROOT}", plugin)
        for event, groups in json.loads(text)["hooks"].items():
            hooks.setdefault(event, []).extend(groups)
    Path(f"{project}.home/.claude").mkdir(parents=True)
    Path(f"{project}.home/.claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    scenario = "wide-tree" if is_large else "smoke"
    return {
        "STEPS": str(steps),
        "SOURCES": json.dumps({"project": ".", "plugins": plugins}),
        "SCENARIO": scenario,
        "LOG": str(log),
        "RUN": str(ROOT / "fixtures/claude" / NEWEST["claude"] / ("" if is_large else "orchestration")),
        "THING": "--fields" if is_large else "Stop",
        "OLD": "claude@2.1.0" if is_large else "claude@2.1.350",
    }


def timed(line: str, project: Path, variables: dict[str, str]) -> tuple[float, int]:
    """The seconds and the exit code. A report with findings or unknown results is a result like any other."""
    started = time.perf_counter()
    done = subprocess.run(line, shell=True, cwd=project, env=variables, capture_output=True, text=True, check=False)
    if done.returncode != 0 and not (str(BINARY) in line and done.stdout):
        sys.exit(f"{line} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started, done.returncode


def rust_program() -> str:
    built = output("cargo", "build", "--release", "--locked", "--bins", "--bench=library_user", "--message-format=json", cwd=ROOT)
    return next(own["executable"] for own in map(json.loads, built.splitlines()) if own.get("target", {}).get("kind") == ["bench"])


def main(small_project: str, large_project: str, small_log: str, *rows: str) -> None:
    rust = rust_program()
    output(BINARY, "install", HOST)
    with tempfile.TemporaryDirectory() as parent:
        common = {
            "PATH": os.environ["PATH"],
            "HOME": parent,
            "HOSTCONTRACT_CACHE": os.environ.get("HOSTCONTRACT_CACHE", str(Path.home() / ".cache/hostcontract")),
            "HOSTCONTRACT_PROGRAM": str(BINARY),
            "PYTHONPATH": str(ROOT / "harness/library/python"),
            "PYTHON": sys.executable,
            "HERE": str(HERE),
            "HOST": HOST,
        }
        sizes = []
        for size, source, log in [("small", small_project, Path(small_log).resolve()), ("large", large_project, ROOT / "fixtures/claude")]:
            project = Path(shutil.copytree(source, Path(parent, size), symlinks=True))
            sizes.append((size, project, common | inputs(project, log, size == "large")))
        for row in rows or ROWS:
            lines = {name: line.replace("$HC", shlex.quote(str(BINARY))).replace("$RUST", shlex.quote(rust)) for name, line in ROWS[row].items()}
            for size, project, variables in sizes:
                # The interfaces take turns, so that a change in load falls on all.
                turns, started = [], time.perf_counter()
                while len(turns) < RUNS and time.perf_counter() - started < PATIENCE * len(lines):
                    turns.append([timed(line, project, variables) for line in lines.values()])
                medians = (
                    f"{name} {statistics.median(seconds for seconds, _ in runs):.3f} s (exit {max(code for _, code in runs)})"
                    for name, runs in zip(lines, zip(*turns))
                )
                print(f"{row}, {size}: {', '.join(medians)} ({len(turns)} runs)", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or not set(sys.argv[4:]) <= set(ROWS):
        sys.exit(__doc__)
    main(*sys.argv[1:])
