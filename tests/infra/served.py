"""`orchard-gym serve` in a process of its own."""

import os
import re
import subprocess
import sys

import urllib3

KEY, OTHER_KEY = "first-key", "second-key"


class Served:
    def __init__(self, runtime, *arguments, variables=None):
        self._command = [
            sys.executable,
            "-m",
            "orchard_gym",
            "serve",
            "--runtime",
            runtime,
            *map(str, arguments),
        ]
        self._variables = os.environ | {"ORCHARD_API_KEY": f"{KEY},{OTHER_KEY}"} | (variables or {})
        self._http = urllib3.PoolManager(maxsize=32)
        self.port = 0
        self.start()

    def start(self):
        """Again on the same port."""
        command = [*self._command, "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=self._variables, stdout=subprocess.PIPE, text=True)
        self.said = ""
        while not (found := re.search(r"at (http://127.0.0.1:(\d+))", self.said)):
            line = self.process.stdout.readline()
            assert line, "the service did not start"
            self.said += line
        self.url, self.port = found[1], int(found[2])

    def ask(self, method, path, json=None, *, key=KEY, headers=None, **options):
        headers = ({"X-API-Key": key} if key else {}) | (headers or {})
        return self._http.request(
            method, self.url + path, json=json, headers=headers, retries=False, timeout=120, **options
        )

    def ok(self, method, path, json=None, **options):
        response = self.ask(method, path, json, **options)
        assert response.status == 200, response.data
        return response.json()

    def kill(self):
        self.process.kill()
        self.close()

    def close(self):
        self.process.terminate()
        self.process.wait(60)
        self.process.stdout.close()
        self._http.clear()
