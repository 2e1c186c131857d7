#!/bin/sh
# An orchestrator that runs a worker, and restarts it. With `reuse` it has a bug: the restart keeps the session id.
set -eu

new_id() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n' | sed -E 's/(.{8})(.{4}).(.{3}).(.{3})(.{12})/\1-\2-4\3-8\4-\5/'; }

id=$(new_id)
claude -p "Start the work." --session-id "$id"

[ "${1:-}" = reuse ] || id=$(new_id)
claude -p "Start again." --session-id "$id" || echo "the worker did not come back" >&2
