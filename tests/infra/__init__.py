import os
from pathlib import Path

# Keeps the engine's and the cluster's packages and the model between runs. Short, because it holds sockets.
DOWNLOADS = Path(os.environ.get("ORCHARD_TEST_INFRA", f"/var/tmp/orchard-infra-{os.getuid()}"))
