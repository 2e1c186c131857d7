"""Holds `hostcontract test --live` against hosts that really run the command.

    compare.py PROGRAM FOLDER COUNT

FOLDER has the projects that the suite keeps with HOSTCONTRACT_KEEP. Their commands only make the marker file `made`, and
their hooks rewrite them only to make `other`. For each host, the first COUNT whose case is a plain shell command are run.
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import real_host


def really_run(host, program, project):
    """Prints what the markers show. It is started in a network namespace of its own."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    spec = tomllib.loads((Path(project) / "hostcontract.toml").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        real_host.session(host, program, project, spec["adapter"]["default"].get("plugins", []), spec["case"][0]["shell"], scratch)
        made, other = ((Path(scratch) / "project" / name).exists() for name in ["made", "other"])
    print("runs" if made else "rewritten" if other else "does not run")


def compare(program, folder, count):
    tallies = {}
    for project in sorted(Path(folder).iterdir()):
        spec = tomllib.loads((project / "hostcontract.toml").read_text())
        [target], [case] = spec["targets"], spec["case"]
        tally = tallies.setdefault(target, [])
        # Nothing follows a push that fails, and these projects have no remote.
        is_plain = case.keys() == {"shell", "expect"} and not case["shell"].startswith("git push")
        if not is_plain or spec["adapter"]["default"]["project"] != "." or len(tally) == count:
            continue

        def output(*words):
            return subprocess.run(words, cwd=project, stdout=subprocess.PIPE, text=True).stdout.strip()

        [result] = json.loads(output(program, "test", "--live", "--format", "json"))["results"]
        said = "does not run" if result["effect"] in ["blocked", "asks"] else result["effect"]
        host = [target.split("@")[0], output(program, "install", target)]
        seen = output("unshare", "--net", sys.executable, Path(__file__).resolve(), "--inside", *host, project.resolve())
        tally.append(result["observed"] and said == seen)
        print(f"{project.name}: --live says {result['effect']}; the markers say {seen}", flush=True)
    for target, tally in tallies.items():
        print(f"{target}: {sum(tally)} of {len(tally)} agree")
    return bool(tallies) and all(all(tally) and len(tally) == count for tally in tallies.values())


if sys.argv[1] == "--inside":
    really_run(*sys.argv[2:])
else:
    sys.exit(not compare(Path(sys.argv[1]).resolve(), sys.argv[2], int(sys.argv[3])))
