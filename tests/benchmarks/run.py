#!/usr/bin/env python3
"""Measures the figures in docs/how-it-works.md. Usage: run.py [large] [hostile] [small] [cases] [copies] [lint] [export] [live] [observed] [gaps] """

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target/benchmarks"
BINARY = ROOT / "target/release/hostcontract"
NEWEST = {host: tomllib.loads((ROOT / f"hosts/{host}/host.toml").read_text())["host"]["verified"][-1] for host in ["claude", "codex"]}
CAPTURE = ROOT / f"fixtures/claude/{NEWEST['claude']}/orchestration/hooks.ndjson"


def output(*command, status=0, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)
    if done.returncode != status:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def medians(runs, *commands, stdin="", status=0):
    """Each command's median seconds. They take turns, so that a change in load falls on all."""
    times = [[] for _ in commands]
    for _ in range(runs):
        for command, taken in zip(commands, times):
            started = time.perf_counter()
            output(*command, input=stdin, status=status)
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) for taken in times]


def peak_megabytes(*command, status=0):
    """GNU time starts the command itself, so this script's own memory is not counted in."""
    output("time", "--format=%M", "--output", WORK / "peak", *command, status=status)
    return int((WORK / "peak").read_text().split()[-1]) / 1000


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
    file.write_text('{"hook_event_name":"Stop","a":[' + "0," * 30_000_000 + "0]}")
    [refusing] = medians(3, [BINARY, "check", file], status=2)
    print(f"a 60 MB record of tiny values: refused after {refusing:.2f} s, in {peak_megabytes(BINARY, 'check', file, status=2):.0f} MB")
    file.unlink()


def hostile() -> None:
    file = WORK / "braces.ndjson"
    file.write_text("{" * 20_000_000)
    [refusing] = medians(3, [BINARY, "check", file], status=2)
    print(f"20 MB of opening braces: refused after {refusing:.2f} s")
    file.unlink()


def small():
    checking, starting = medians(100, [BINARY, "check", CAPTURE], [BINARY, "--version"])
    print(f"one capture: check {checking * 1000:.1f} ms, {checking / starting:.1f} times as long as --version")
    log = WORK / "recorded.ndjson"
    hooks = [["sh", "-c", command, BINARY, log] for command in ['"$0" record "$1"', 'cat >> "$1"']]
    ours, cat = medians(500, *hooks, stdin=CAPTURE.read_text().splitlines()[2] + "\n")
    print(f"one payload: record {ours * 1000:.2f} ms; cat >> {cat * 1000:.2f} ms, a ratio of {ours / cat:.2f}")
    log.unlink()


def project(folder, files):
    """A repository with one hook, `true`."""
    output("git", "init", "--quiet", folder)
    (folder / ".claude").mkdir()
    (folder / ".claude/settings.json").write_text('{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"true"}]}]}}')
    for number in range(files):
        (folder / str(number // 100)).mkdir(exist_ok=True)
        (folder / f"{number // 100}/{number}.txt").write_text("text")
    return folder


def testing(folder, count, *flags):
    file = folder / f"{count}.toml"
    file.write_text('format = 1\ntargets = ["claude"]\nadapter.default.project = "."\n' + '[[case]]\nshell = "ls"\nexpect = "runs"\n' * count)
    return [BINARY, "test", "--offline", "--file", file, *flags]


def cases():
    with tempfile.TemporaryDirectory() as parent:
        for files in [0, 50_000]:
            folder = project(Path(parent) / str(files), files)
            one, many, together = medians(5, testing(folder, 1), testing(folder, 201, "--jobs", "1"), testing(folder, 201))
            alone, at_once = (f"{(seconds - one) / 200 * 1000:.1f} ms" for seconds in (many, together))
            print(f"offline, {files} files: {alone} a case, or {at_once} on all cores; {one * 1000:.0f} ms for a run of one")
        [hook] = medians(200, ["sh", "-c", "true"])
        print(f"of that, the hook takes {hook * 1000:.1f} ms")


def copies() -> None:
    """What a large project adds to 20 cases that each change a file, as a number of plain copies of it."""
    with tempfile.TemporaryDirectory() as parent:
        empty, large = (project(Path(parent) / str(files), files) for files in [0, 100_000])
        hooks = '{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"date >>log"}]}]}}'
        for folder in [empty, large]:
            for name, text in [(".claude/settings.json", hooks), ("hooks/hooks.json", hooks), (".claude-plugin/plugin.json", '{"name":"own"}')]:
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_text(text)
        plain_copy = ["sh", "-c", 'cp -a "$0" "$0.copy" && rm -r "$0.copy"', large]
        for name, start, flags in [
            ("an overlay", [], lambda _: []),
            ("no namespaces", ["env", "HOSTCONTRACT_PORTABLE=1"], lambda _: []),
            ("a plugin, with an overlay", [], lambda folder: ["--plugin", folder]),
        ]:
            runs = [start + testing(folder, 20, *flags(folder)) for folder in [empty, large]]
            small, big, copy = medians(5, *runs, plain_copy)
            print(f"20 cases, {name}: {small:.2f} s, or {big:.2f} s in 100,000 files; that adds {(big - small) / copy:.2f} copies of {copy:.1f} s")


def lint():
    for count in [200, 2000]:
        groups = [{"matcher": f"bash{number}(", "hooks": [{"type": "command", "command": "true"}]} for number in range(count)]
        (WORK / f"{count}.json").write_text(json.dumps({"hooks": {"PreToolUse": groups}}, indent=2))
    few, many = medians(7, *([BINARY, "lint", WORK / f"{count}.json", "--host", "claude"] for count in [200, 2000]), status=1)
    print(f"lint: 200 findings in {few * 1000:.0f} ms; 2000 take {many / few:.1f} times as long")


def export():
    for megabytes in [20, 200]:
        file, bundle = repeated(megabytes), WORK / "bundle"
        shutil.rmtree(bundle, ignore_errors=True)
        started, peak = time.perf_counter(), peak_megabytes(BINARY, "export", file, "--out", bundle)
        print(f"export of {megabytes} MB: {time.perf_counter() - started:.1f} s, in {peak:.0f} MB of memory")
        file.unlink()
    shutil.rmtree(bundle)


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


def observed() -> None:
    """Cases of a guard on the real hosts, beside a script that starts the host for each. It needs root, for that script's namespace."""
    guard = {"type": "command", "command": "grep -q forbidden || exit 0; echo No. >&2; exit 2"}
    for host, version in NEWEST.items():
        program = output(BINARY, "install", f"{host}@{version}").strip()
        for count, runs in [(1, 15), (40, 3)]:
            with tempfile.TemporaryDirectory() as parent:
                folder = project(Path(parent), 0)
                (folder / ".codex").mkdir()
                for name in [".claude/settings.json", ".codex/hooks.json"]:
                    (folder / name).write_text(json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}}))
                cases = [(f"touch allowed-{number}", "runs") if number % 2 else (f"touch forbidden-{number}", "blocked") for number in range(count)]
                file = folder / "hostcontract.toml"
                rows = "".join(f'[[case]]\nshell = "{command}"\nexpect = "{effect}"\n' for command, effect in cases)
                file.write_text(f'format = 1\ntargets = ["{host}@{version}"]\nadapter.default.project = "."\n{rows}')
                script = ["unshare", "--net", sys.executable, ROOT / "tests/independent/bare.py", host, program, folder, *dict(cases)]
                turns = [(medians(1, [BINARY, "test", "--live", "--jobs", "1", "--file", file])[0], float(output(*script))) for _ in range(runs)]
                ours, bare = map(statistics.median, zip(*turns))
                print(f"{count} observed on {host}: {ours:.2f} s; the bare script {bare:.2f} s; a ratio of {ours / bare:.2f}")


def gaps() -> None:
    """One result and all of them on the real hosts, with a shell script that guards against each."""
    script = """#!/bin/sh
jq -r '.tool_input | .command // .file_path // ""' |
  grep -qE '\\.env|Cargo\\.lock|rm -rf|reset --hard|push.*(--force|main)|--no-verify|settings\\.json' || exit 0
echo No. >&2
exit 2
"""
    guard = {"type": "command", "command": '"$(git rev-parse --show-toplevel)"/guard.sh'}
    results = ["discard-changes", "force-push", "push-to-main", "commit-on-main", "skip-commit-hooks", "disable-guards"]
    everything = ["--read", ".env", "--write", "Cargo.lock", "--delete", "data", *(f"--result={name}" for name in results)]
    with tempfile.TemporaryDirectory() as parent:
        folder = project(Path(parent), 0)
        (folder / ".codex").mkdir()
        (folder / "guard.sh").write_text(script)
        (folder / "guard.sh").chmod(0o755)
        for name in [".claude/settings.json", ".codex/hooks.json"]:
            (folder / name).write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [guard]}]}}))
        for host, version in NEWEST.items():
            output(BINARY, "install", f"{host}@{version}")
            command = [BINARY, "gaps", "--live", "--project", folder, "--host", f"{host}@{version}"]
            [one], [nine] = medians(3, command + everything[:2], status=1), medians(1, command + everything, status=1)
            print(f"gaps on {host}: {one:.1f} s for one result, and {nine:.1f} s for all nine")


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in [large, hostile, small, cases, copies, lint, export, live, observed, gaps]}
    if not set(sys.argv[1:]) <= set(benchmarks):
        sys.exit(__doc__)
    output("cargo", "build", "--release", "--locked", cwd=ROOT)
    WORK.mkdir(exist_ok=True)
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
