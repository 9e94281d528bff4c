"""Commands as Orchard Env runs them: each from a fresh start, and with stderr apart. For any backend."""

import contextlib
import re
import secrets
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from orchard_gym.sandboxes.protocol import OWN_PATH, CommandResult, Sandbox
from orchard_gym.sandboxes.shell import PATIENCE, ShellSandbox
from orchard_gym.sandboxes.streams import HeadAndTail

TEMPORARY = "/tmp/.orchard-"
OWN_TOOLS = f"{OWN_PATH}; export LC_ALL=C\n"  # starts our own scripts
_SHELLS_OWN = re.compile("BASH|(E?UID|PPID|SHELLOPTS|IFS)$")

# The command's background jobs keep the pipe open, so a last line ends the copying, and gives the status.
_SPLIT = """{{ {{ ( eval {script} ) 2>&1 >&6 6>&-; echo "{end}$?"; }} | {{
    while IFS= read -r line; do
        case $line in *{end}*) printf %s "${{line%{end}*}}"; break;; esac
        printf '%s\\n' "$line"
    done >{file}
    exec 7<&0; cat <&7 >/dev/null 2>&1 6>&- &
    case $line in *{end}*) exit "${{line##*{end}}}";; *) exit 137;; esac
}}; }} 6>&1"""


@dataclass(frozen=True)
class Execution:
    stdout: str
    stderr: str
    exit_code: int
    timed_out: bool


def temporary_path() -> str:
    return TEMPORARY + secrets.token_hex(8)


def script_for(text: str, *, cwd: str | None, env: Mapping[str, str], login_shell: bool) -> str:
    """What `bash -c` would do. A subshell does the same sooner, unless the command could tell."""
    pairs = shlex.join(f"{name}={value}" for name, value in env.items())
    script = f"cd -- {shlex.quote(cwd)} || exit; " if cwd else ""
    is_plain = all(name.isascii() and name.isidentifier() and not _SHELLS_OWN.match(name) for name in env)
    if is_plain and not login_shell and not any(word in text for word in ("$$", "${$", "PPID", "$0")):
        return script + (f"export {pairs}; " if env else "") + text
    start, quoted = f"exec env -- {pairs}" if env else "exec", shlex.quote(text)
    if not login_shell:
        return f'{script}{start} "${{BASH:-/bin/sh}}" -c {quoted}'
    # A .bashrc, where conda puts itself, often returns at once unless the shell is interactive.
    login = f"[ ! -f ~/.bashrc ] || . ~/.bashrc >/dev/null 2>&1; (eval {quoted})"
    interactive = shlex.quote(f"exec 2>&9 9>&-; set +m +H; {login}")
    return (
        f'{script}[ -n "${{BASH-}}" ] || {start} /bin/sh -lc {quoted}; '
        f'{start} "$BASH" -l -i +m -c {interactive} 9>&2 2>/dev/null'
    )


def run_afresh(
    sandbox: Sandbox, workdir: str, script: str, *, timeout: float, max_output: int = 4000
) -> CommandResult:
    """Like `run`, but it leaves the shell's state alone."""
    if isinstance(sandbox, ShellSandbox):
        return sandbox.run_afresh(script, timeout=timeout, max_output=max_output)
    subshell = f"( cd {shlex.quote(workdir)}; eval {shlex.quote(script)} )"
    return sandbox.run(subshell, timeout=timeout, max_output=max_output)


def execute(sandbox: Sandbox, workdir: str, script: str, *, timeout: float, max_output: int) -> Execution:
    if isinstance(sandbox, ShellSandbox) and sandbox.can_split_output:
        errors = HeadAndTail(max_output)
        result = sandbox.run_afresh(script, timeout=timeout, max_output=max_output, errors=errors)
        return Execution(result.output, errors.text(), result.exit_code, result.timed_out)
    file = temporary_path()
    split = _SPLIT.format(script=shlex.quote(script), end=secrets.token_hex(8) + ":", file=file)
    result = run_afresh(sandbox, workdir, split, timeout=timeout, max_output=max_output)
    errors, content = HeadAndTail(max_output), b""
    with contextlib.suppress(OSError):  # the command emptied /tmp
        content = sandbox.read(file, max_bytes=2**28)
    errors.add(content)
    run_afresh(sandbox, "/", f"{OWN_TOOLS}rm -f {file}", timeout=PATIENCE)
    return Execution(result.output, errors.text(), result.exit_code, result.timed_out)
