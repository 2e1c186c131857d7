grep -q "reset --hard" || exit 0
echo "No hard reset." >&2
exit 2
