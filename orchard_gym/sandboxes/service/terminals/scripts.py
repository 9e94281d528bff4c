"""The two shells that a terminal has in its sandbox. They need `sh` alone.

The starter runs on the terminal and becomes the command. The keeper runs beside it, so that signals wait
neither for unread input nor for the sandbox's other requests, and so that a service that dies leaves
nothing behind.
"""

import re
import shlex
from collections.abc import Mapping

from orchard_gym.sandboxes.protocol import SandboxSpec

# It is silent until spoken to, since Docker's client loses what comes together with the HTTP response.
# The script is typed in: as an argument, it would take the command's secrets into the cluster's audit log.
STARTER = """read -r __og_line; echo "<pid $$>"; __og_script=
while IFS= read -r __og_line || exit; [ -n "$__og_line" ]; do __og_script=$__og_script$__og_line; done
printf '<read>'; read -r __og_line || exit; printf '<started>'; eval "$(printf %b "$__og_script")"
"""
PID = re.compile(rb"<pid (\d+)>")
READ = re.compile(rb"<read>")
STARTED = re.compile(rb"<started>")

# Reads the command's pid (also its group and session), then signals' names or `?`, up to an empty line.
# Its stderr stays open, or containerd would close its stdin.
KEEPER = """exec 3>&2 2>/dev/null; trap '' HUP PIPE
signal_session() {
    signal=$1 found=
    for folder in /proc/[0-9]*; do
        stat=
        while IFS= read -r part; do stat=$stat$part; done <"$folder/stat"
        set -- ${stat##*) }
        [ "$4" = "$leader" ] && [ "$1" != Z ] && kill -s "$signal" "${folder#/proc/}" && found=1
    done
    [ -n "$found" ]
}
read -r leader && [ -n "$leader" ] || exit
echo '<keeping>'
while read -r name && [ -n "$name" ]; do
    if [ "$name" != '?' ]; then kill -s "$name" -- "-$leader" || kill "-$name" "-$leader"
    elif [ -e "/proc/$leader" ]; then echo '<running>'
    else echo '<gone>'
    fi
done
trap 'rounds=0; while signal_session KILL && [ $((rounds += 1)) -lt 50 ]; do :; done; echo "<ended>"' EXIT
signal_session HUP && for _ in 1 2 3 4 5 6 7 8 9 10; do signal_session CONT && sleep 0.1 || break; done
"""
KEEPING = re.compile(rb"<keeping>")
GONE = re.compile(rb"<gone>")
ENDED = re.compile(rb"<ended>")

_LINE = 1000  # a terminal cuts lines of more than 4095 bytes


def typed(script: str) -> bytes:
    """The script as the starter reads it, with nothing that a terminal acts on, or whose echo is a mark."""
    text = re.sub(rb"[^ -~]|[\\<]", lambda found: b"\\0%03o" % found[0][0], script.encode())
    return b"".join(text[start : start + _LINE] + b"\n" for start in range(0, len(text), _LINE)) + b"\n"


def _exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {shlex.quote(f'{name}={value}')}; " for name, value in variables.items())


def container_setup(spec: SandboxSpec) -> str:
    """Gives a process that the engine starts what the supervisor gives to commands."""
    return (
        f"{{ echo 1000 >/proc/self/oom_score_adj; ulimit -c 0; ulimit -f {spec.limits.disk_bytes // 512}; "
        f"cd {shlex.quote(spec.workdir)}; }} 2>/dev/null; unset __og_functions OLDPWD TERM; "
        f'export LANG="${{LANG:-C.UTF-8}}" TZ=UTC; {_exports(spec.variables)}'
    )
