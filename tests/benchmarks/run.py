#!/usr/bin/env python3
"""Measures the figures in docs/performance.md. Usage: run.py [large] [small] [live]"""

import json
import os
import statistics
import subprocess
import sys
import time
import tomllib
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target/benchmarks"
BINARY = ROOT / "target/dist/hostcontract"
NEWEST = {host: tomllib.loads((ROOT / f"hosts/{host}/host.toml").read_text())["host"]["verified"][-1] for host in ["claude", "codex"]}
CAPTURE = ROOT / f"fixtures/claude/{NEWEST['claude']}/orchestration/hooks.ndjson"


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def medians(runs, *commands, stdin=""):
    """Each command's median seconds. They take turns, so that a change in load falls on all."""
    times = [[] for _ in commands]
    for _ in range(runs):
        for command, taken in zip(commands, times):
            started = time.perf_counter()
            output(*command, input=stdin)
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) for taken in times]


def peak_megabytes(*command):
    """GNU time starts the command itself, so this script's own memory is not counted in."""
    output("time", "--format=%M", "--output", WORK / "peak", *command)
    return int((WORK / "peak").read_text()) / 1000


def repeated(megabytes):
    text = CAPTURE.read_text()
    session = json.loads(text.splitlines()[0])["session_id"]
    path = WORK / f"{megabytes}.ndjson"
    with path.open("w") as file:
        for number in range(megabytes * 10**6 // len(text)):
            file.write(text.replace(session, str(uuid.UUID(int=number))))
        # The system would otherwise write it out during the timed runs.
        file.flush()
        os.fsync(file.fileno())
    return path


def top_level_schemas():
    events = {json.loads(line)["hook_event_name"] for line in CAPTURE.read_text().splitlines()}
    schemas = {}
    for event in events:
        full = json.loads(output(BINARY, "show", "claude", event, "--schema"))
        types = {key: {"type": field["type"]} for key, field in full["properties"].items() if "type" in field}
        schemas[event] = {"type": "object", "required": [key for key in full["required"] if key in types], "properties": types}
    (WORK / "schemas.json").write_text(json.dumps(schemas))
    return WORK / "schemas.json"


def large():
    output("npm", "install", "--silent", "--no-save", "--prefix", WORK, "ajv@8")
    file = repeated(200)
    ours, baseline = medians(7, [BINARY, "check", file], ["node", Path(__file__).with_name("ajv.mjs"), top_level_schemas(), file])
    print(f"200 MB: check {ours:.2f} s in {peak_megabytes(BINARY, 'check', file):.0f} MB; Ajv {baseline:.2f} s, {baseline / ours:.1f} times as long")
    tenfold = repeated(2000)
    ours, longer = medians(7, [BINARY, "check", file], [BINARY, "check", tenfold])
    print(f"2 GB: check {longer:.2f} s in {peak_megabytes(BINARY, 'check', tenfold):.0f} MB, {longer / ours:.1f} times as long as 200 MB")
    file.unlink()
    tenfold.unlink()


def small():
    [checking] = medians(100, [BINARY, "check", CAPTURE])
    print(f"one capture: check {checking * 1000:.1f} ms")
    log = WORK / "recorded.ndjson"
    hooks = [["sh", "-c", command, BINARY, log] for command in ['"$0" record "$1"', 'cat >> "$1"']]
    ours, cat = medians(500, *hooks, stdin=CAPTURE.read_text().splitlines()[2] + "\n")
    print(f"one payload: record {ours * 1000:.2f} ms; cat >> {cat * 1000:.2f} ms, a ratio of {ours / cat:.2f}")
    log.unlink()
    counts = [1, 201]
    for count in counts:
        cases = '[[case]]\nshell = "ls"\nexpect = "runs"\n' * count
        (WORK / f"{count}.toml").write_text(f'format = 1\ntargets = ["claude"]\nadapter.default.command = "true"\n{cases}')
    one, many = medians(9, *([BINARY, "test", "--file", WORK / f"{count}.toml"] for count in counts))
    print(f"offline test: {(many - one) / 200 * 1000:.2f} ms a case with its hook, `true`; {one * 1000:.1f} ms for a run of one")


def live():
    for target in [f"{host}@{version}" for host, version in NEWEST.items()]:
        output(BINARY, "install", target)
        for scenario in ["smoke", "orchestration"]:
            walls, ratios = [], []
            for _ in range(3):
                started = time.perf_counter()
                report = output(BINARY, "live", target, "--scenario", scenario, "--format", "json", stderr=subprocess.DEVNULL)
                walls.append(time.perf_counter() - started)
                ratios.append(walls[-1] / json.loads(report)["runs"][0]["host_seconds"])
            print(f"{scenario} on {target}: {statistics.median(walls):.2f} s, {statistics.median(ratios):.2f} times the host's processes")


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in [large, small, live]}
    if not set(sys.argv[1:]) <= set(benchmarks):
        sys.exit(__doc__)
    output("cargo", "build", "--profile", "dist", "--locked", cwd=ROOT)
    WORK.mkdir(exist_ok=True)
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
