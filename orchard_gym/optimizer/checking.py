"""Whether a harness compiles and imports. Importing runs its code, so this happens in a sandbox."""

import contextlib

from orchard_gym.core.errors import Fault
from orchard_gym.optimizer.harness import Files, Unfit
from orchard_gym.sandboxes import SandboxSpec, SandboxWrecked
from orchard_gym.sandboxes.runtimes import start_first

_SECONDS = 60
_SCRIPT = """
import pathlib, sys, traceback
sys.path.insert(0, "")
try:
    for file in sorted(pathlib.Path().rglob("*.py")):
        compile(file.read_bytes(), str(file), "exec")
    import main
except Exception as error:
    if not (isinstance(error, ModuleNotFoundError) and sys.argv[1:] == ["installs"]):
        traceback.print_exception(type(error), error, error.__traceback__.tb_next)
        sys.exit(1)
"""
# A module may read these as it is imported.
_VARIABLES = dict.fromkeys(
    (
        *("ORCHARD_PROMPT", "ORCHARD_SYSTEM_PROMPT", "ORCHARD_MODEL", "ORCHARD_MCP_URL"),
        *("OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    ),
    "none",
) | {"ORCHARD_PROMPT_FILE": "/dev/null"}


def check_loads(files: Files, runtime: str, *, installs: bool) -> None:
    """With `installs`, episodes have packages that this sandbox lacks, so a missing one passes."""
    _, sandbox = start_first(runtime, SandboxSpec(variables=_VARIABLES))
    with contextlib.closing(sandbox):
        try:
            for path, text in files.items():
                sandbox.write(path, text.encode())
            sandbox.write("/tmp/check.py", _SCRIPT.encode())
        except OSError as error:
            raise Fault(f"The harness cannot be put in a sandbox: {error}", code="setup_failed") from None
        try:
            command = "python3 /tmp/check.py" + " installs" * installs
            result = sandbox.run(command, timeout=_SECONDS, max_output=2000)
        except SandboxWrecked as error:
            raise Unfit(f"Importing main.py wrecked its sandbox: {error}") from None
    if result.timed_out:
        raise Unfit(f"Importing main.py took over {_SECONDS} seconds.")
    if result.exit_code:
        raise Unfit(f"It does not compile or import:\n{result.output.strip()}")
