"""Runs a real host in a throwaway copy of a project, against a scripted model, and really runs the command.

It shares no code with hostcontract, and reads none of its tables. Run it in a network namespace with only loopback.
"""

import http.server
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path


def claude_events(command):
    if command is None:
        block, delta, end = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"
    else:
        block = {"type": "tool_use", "id": "the_call", "name": "Bash", "input": {}}
        delta, end = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}, "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [
        {"type": "message_start", "message": {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": end}, "usage": usage},
        {"type": "message_stop"},
    ]


def codex_events(command):
    if command is None:
        item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": "Done."}]}
    else:
        arguments = json.dumps({"cmd": command, "login": False})
        item = {"type": "function_call", "call_id": "the_call", "name": "exec_command", "arguments": arguments}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def serve(answer):
    """Starts a model that gives each request's body to `answer`."""

    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            events = answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


def start_claude(run, home, port, plugins, flags):
    variables = {
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}",
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    folders = []
    for index, plugin in enumerate(plugins):
        folders += ["--plugin-dir", shutil.copytree(plugin, home / f"plugin-{index}", symlinks=True)]
    usual = ["--output-format", "stream-json", "--verbose", "--permission-mode", "default", "--allowedTools", "Bash"]
    return run(["-p", "Do the task.", *usual, *folders, *flags], variables)


def start_codex(run, home, port, plugins, flags):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        features = {{ plugins = {json.dumps(bool(plugins))}, apps = false, shell_snapshot = false }}
        projects."{home.parent / "project"}".trust_level = "trusted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "http://127.0.0.1:{port}/v1"
        env_key = "DUMMY_KEY"
    """)
    variables = {"DUMMY_KEY": "dummy"}
    entries = []
    for plugin in plugins:
        shutil.copytree(plugin, home / "market" / plugin.name, symlinks=True)
        name = json.loads(next(plugin.glob(".*-plugin/plugin.json")).read_text())["name"]
        entries.append({"name": name, "source": {"source": "local", "path": f"./{plugin.name}"}})
    if entries:
        (home / "market/.agents/plugins").mkdir(parents=True)
        (home / "market/.agents/plugins/marketplace.json").write_text(json.dumps({"name": "mine", "plugins": entries}))
        run(["plugin", "marketplace", "add", home / "market"], variables)
        for entry in entries:
            added = run(["plugin", "add", f"{entry['name']}@mine"], variables)
            assert added.returncode == 0, added.stderr
    return run(["exec", "--json", "--dangerously-bypass-hook-trust", *flags, "Do the task."], variables)


def session(host, program, project, plugins, command, scratch, flags=(), answer=None):
    """Has the model ask for `command` once, in a copy of `project` at `scratch`/project. Gives the host's process."""
    copy, home = Path(scratch) / "project", Path(scratch) / "home"
    shutil.copytree(project, copy, symlinks=True)
    home.mkdir()
    events, start = {"claude": (claude_events, start_claude), "codex": (codex_events, start_codex)}[host]
    commands = [command]
    server = serve(answer or (lambda _: events(commands.pop() if commands else None)))

    def run(arguments, variables):
        dead_end = {"HTTPS_PROXY": "http://127.0.0.1:9", "HTTP_PROXY": "http://127.0.0.1:9", "NO_PROXY": "127.0.0.1"}
        environment = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(scratch), "SHELL": "/bin/bash", **dead_end}
        return subprocess.run(
            [program, *arguments], cwd=copy, env=environment | variables, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, errors="replace", timeout=120,
        )

    try:
        return start(run, home, server.server_port, [copy / plugin for plugin in plugins], list(flags))
    finally:
        server.shutdown()
