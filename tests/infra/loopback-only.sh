#!/bin/bash
# Run a command that starts Ray where only loopback exists: by default Ray reaches for outside addresses.
set -euo pipefail
private=$(mktemp -d /tmp/og-ray-XXXXXX) # short, because it holds sockets
trap 'rm -rf "$private"' EXIT
echo '{}' >"$private/ray_bootstrap_config.yaml" # or it asks for cloud metadata
export PLAYWRIGHT_BROWSERS_PATH=${PLAYWRIGHT_BROWSERS_PATH:-$HOME/.cache/ms-playwright}
export HOME=$private RAY_TMPDIR=$private
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # or it probes a public address to learn its own
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
unset RAY_ADDRESS
[ "$(id -u)" = 0 ] && user=() || user=(--map-current-user --keep-caps)
unshare --net "${user[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
