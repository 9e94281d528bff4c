"""Files. The sandbox's own shell opens each path, so `..` and links lead nowhere but inside it."""

import base64
import binascii
import errno
import re
import secrets
import shlex
import stat
import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi import Request as HttpRequest

from orchard_gym.sandboxes.execution import OWN_TOOLS
from orchard_gym.sandboxes.parts import PART
from orchard_gym.sandboxes.protocol import DEFAULT_TIMEOUT, MiB
from orchard_gym.sandboxes.requests import MAX_OUTPUT, Refused, Request, execution_of
from orchard_gym.sandboxes.service import schemas
from orchard_gym.sandboxes.service.routes.common import (
    POLLABLE,
    REPEATABLE,
    SANDBOX,
    ask,
    request_id,
    within_preference,
)

MAX_DOWNLOAD = 48 * MiB  # as base64, the largest body
_LISTING_ERRORS = {
    202: (errno.ENOENT, "No such file or directory"),
    203: (errno.ENOTDIR, "Not a directory"),
    204: (errno.EACCES, "Permission denied"),
}

router = APIRouter(tags=["files"])


async def write_file(
    http: HttpRequest, sandbox_id: str, path: str, data: bytes, own_id: str, *, append: bool = False
) -> None:
    for start in range(0, max(len(data), 1), PART):
        arguments = {"path": path, "append": append or start > 0, "size": len(data)}
        await ask(
            http, sandbox_id, Request("write", arguments, data[start : start + PART], f"{own_id}-{start}")
        )


@router.post(SANDBOX + "/files", response_model=schemas.Uploaded, openapi_extra=REPEATABLE)
async def upload_file(http: HttpRequest, sandbox_id: str, body: schemas.Upload) -> Any:
    """Create or replace a file, and the folders above it."""
    try:
        data = base64.b64decode("".join(body.content.split()), validate=True)
    except (binascii.Error, ValueError):
        raise Refused("`content` is not base64.") from None
    await write_file(http, sandbox_id, body.path, data, request_id(http))
    return {"path": body.path, "size": len(data)}


@router.get(SANDBOX + "/files", response_model=schemas.Download)
async def download_file(http: HttpRequest, sandbox_id: str, path: schemas.Path) -> Any:
    """A file of up to 48 MiB. `content` gives a larger one in parts."""

    async def read(offset: int | None) -> bytes:
        arguments = {"path": path, "max_bytes": PART, "offset": offset}
        return (await ask(http, sandbox_id, Request("read", arguments))).data

    try:
        data = await read(None)
    except OSError as error:
        if error.errno != errno.EFBIG:
            raise
        data = b""
        while len(data) % PART == 0 and (part := await read(len(data))):
            data += part
            if len(data) > MAX_DOWNLOAD:
                raise OSError(errno.EFBIG, f"File is larger than {MAX_DOWNLOAD} bytes", path) from None
    return {"path": path, "content": base64.b64encode(data).decode(), "size": len(data)}


@router.get(SANDBOX + "/files/list", response_model=schemas.Listing)
async def list_files(http: HttpRequest, sandbox_id: str, path: schemas.Path = ".") -> Any:
    """A folder's entries, by name. A link shows as what it leads to."""
    mark, folder = secrets.token_hex(6), shlex.quote(path if path.startswith("/") else f"./{path}")
    # Marked, since background jobs print here too.
    own, followed = (f"-c '{mark}{letter} %f %s %Y %n//' {{}} +" for letter in ("", "L"))
    script = (
        f"{OWN_TOOLS}[ -e {folder} ] || exit 202; [ -d {folder} ] || exit 203; "
        f"cd -P {folder} && [ -r . ] || exit 204; "
        f"find . -mindepth 1 -maxdepth 1 -exec stat {own} -type l -exec stat -L {followed}; [ $? -le 1 ]"
    )
    arguments = {"script": script, "timeout": DEFAULT_TIMEOUT, "max_output": MAX_OUTPUT}
    done = execution_of(await ask(http, sandbox_id, Request("execute", arguments)))
    if done.exit_code:
        raise OSError(
            *_LISTING_ERRORS.get(done.exit_code, (errno.EIO, done.stderr[-200:] or "No listing")), path
        )
    if len(done.stdout.encode()) > MAX_OUTPUT:
        raise OSError(errno.EFBIG, "Too many entries to list", path)
    lines = re.findall(rf"{mark}(L?) ([0-9a-f]+) (\d+) (-?\d+) \./([^/]+)//\n", done.stdout)
    files = {
        name: {
            "name": name,
            "type": "directory" if stat.S_ISDIR(int(mode, 16)) else "file",
            "size": int(size),
            "modified": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(max(min(int(modified), 2**37), 0))),
        }
        for _, mode, size, modified, name in sorted(lines, key=lambda line: (line[4], line[0]))
    }
    return {"path": path, "files": list(files.values())}


@router.get(SANDBOX + "/content", response_class=Response, openapi_extra=POLLABLE)
async def read_content(
    http: HttpRequest,
    sandbox_id: str,
    path: schemas.Path,
    max_bytes: Annotated[int, Query(ge=0, le=PART)] = PART,
    offset: Annotated[int | None, Query(ge=0, lt=2**62)] = None,
) -> Response:
    """A file's bytes, or 413 if it has more than `max_bytes`. With `offset`, that many from there."""
    request = Request("read", {"path": path, "max_bytes": max_bytes, "offset": offset}, id=request_id(http))
    record = await within_preference(http, ask(http, sandbox_id, request))
    return Response(record.data, media_type="application/octet-stream")


@router.put(SANDBOX + "/content", response_model=schemas.Uploaded, openapi_extra=POLLABLE)
async def write_content(http: HttpRequest, sandbox_id: str, path: schemas.Path, append: bool = False) -> Any:
    """Make the body a file's content, or add it to the end."""
    data = await http.body()
    await within_preference(http, write_file(http, sandbox_id, path, data, request_id(http), append=append))
    return {"path": path, "size": len(data)}
