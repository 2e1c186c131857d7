#!/bin/sh
# Meant to ask before every command. The decision belongs inside `hookSpecificOutput`, so Claude Code ignores it.
cat >/dev/null
echo '{"permissionDecision":"ask"}'
