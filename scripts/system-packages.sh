#!/bin/sh
# Install the programs that this machine lacks. Off Linux, sandboxes need Docker instead.
set -eu
[ "$(uname)" = Linux ] || exit 0

missing=
need() { command -v "$1" >/dev/null || missing="$missing $2"; }
need bwrap bubblewrap
need git git
need patch patch
need curl curl
need setpriv util-linux

if command -v apt-get >/dev/null; then
    need ip iproute2
    need pgrep procps
    # Elsewhere, the Makefile has Playwright install the browser.
    if grep -qx 'ID=debian' /etc/os-release; then
        need chromium-headless-shell chromium-headless-shell
        [ -z "${WITH_FULL_CHROMIUM:-}" ] || need chromium chromium
        [ -z "${WITH_CHROMEDRIVER:-}" ] || need chromedriver chromium-driver
    fi
    for fonts in fonts-liberation fonts-noto-cjk; do
        dpkg -s $fonts 2>/dev/null | grep -q '^Status.* installed' || missing="$missing $fonts"
    done
    "${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
    install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq"
elif command -v dnf >/dev/null; then
    install="dnf install -y -q"
elif command -v pacman >/dev/null; then
    install="pacman -S --needed --noconfirm"
else
    install="echo 'Please install:'"
fi

[ -n "$missing" ] || exit 0
echo "Installing$missing" >&2
if [ "$(id -u)" = 0 ]; then sh -c "$install$missing"; else sudo sh -c "$install$missing"; fi
