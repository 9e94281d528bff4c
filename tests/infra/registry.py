"""A folder served on loopback: images as a registry has them, and anything else as plain files."""

import contextlib
import functools
import gzip
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.infra.apptainers import config_of, digest, to_tar

_OCI = "application/vnd.oci.image"


def _described(kind, data):
    return {"mediaType": f"{_OCI}.{kind}", "digest": digest(data), "size": len(data)}


def _manifest_and_blobs(layers):
    config, packed = config_of(layers), [gzip.compress(layer, 0) for layer in layers]
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_OCI}.manifest.v1+json",
        "config": _described("config.v1+json", config),
        "layers": [_described("layer.v1.tar+gzip", layer) for layer in packed],
    }
    return json.dumps(manifest).encode(), [config, *packed]


def oci_archive(*layers):
    manifest, blobs = _manifest_and_blobs(layers)
    index = {"schemaVersion": 2, "manifests": [_described("manifest.v1+json", manifest)]}
    files = {"blobs/": b"", "blobs/sha256/": b""}
    files |= {f"blobs/{digest(blob).replace(':', '/')}": blob for blob in (manifest, *blobs)}
    return to_tar(
        files | {"index.json": json.dumps(index).encode(), "oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}
    )


class _Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path):
        return f"{_OCI}.manifest.v1+json" if "/manifests/" in path else super().guess_type(path)

    def log_message(self, *arguments):
        self.server.requests.append(self.requestline)


class Registry(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=folder))
        self.folder, self.requests, self.address = folder, [], f"127.0.0.1:{self.server_port}"
        (folder / "v2").mkdir(parents=True)

    def push(self, name, *layers):
        """The image's name, without its tag `latest`."""
        manifest, blobs = _manifest_and_blobs(layers)
        files = {"manifests/latest": manifest, f"manifests/{digest(manifest)}": manifest}
        for path, data in (files | {f"blobs/{digest(blob)}": blob for blob in blobs}).items():
            (file := self.folder / "v2" / name / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        return f"{self.address}/{name}"


@contextlib.contextmanager
def serving(folder):
    with Registry(folder) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        try:
            yield registry
        finally:
            registry.shutdown()
