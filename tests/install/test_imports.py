"""What is loaded when. `benchmarks/startup.py` has the times."""

import subprocess
import sys


def newly_loaded(code):
    script = (
        "import sys, gymnasium, pettingzoo; before = set(sys.modules)\n"
        f"{code}\nprint(*set(sys.modules) - before)"
    )
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_import_only_registers():
    assert newly_loaded("import orchard_gym") == {
        "orchard_gym",
        "orchard_gym.core",
        "orchard_gym.core.team_ids",
    }


def test_making_an_env_loads_no_client_and_no_extra():
    make = "for name in 'SWE', 'GUI', 'Claw': gymnasium.make(f'orchard_gym:Orchard/{name}-v0')"
    packages = {name.partition(".")[0] for name in newly_loaded(make)}
    assert not packages & {"docker", "openai", "playwright", "django", "fastapi", "mcp", "ray", "torch"}
