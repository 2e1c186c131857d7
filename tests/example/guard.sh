#!/bin/sh
# Denies `git reset --hard`. Its reply has a key of its own, which one host minds.
payload=$(cat)
case $payload in
*'reset --hard'*) ;;
*) exit 0 ;;
esac
case $payload in
*'"cursor_version"'*) echo '{"permission":"deny","user_message":"That would lose work."}' ;;
*) echo '{"guardVersion":3,"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"That would lose work."}}' ;;
esac
