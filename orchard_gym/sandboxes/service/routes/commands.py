"""Run commands and apply patches. A sandbox takes one at a time."""

import asyncio
import contextlib
import shlex
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi import Request as HttpRequest

from orchard_gym.sandboxes.execution import OWN_TOOLS, TEMPORARY, script_for
from orchard_gym.sandboxes.requests import (
    MAX_COMMAND,
    MAX_OUTPUT,
    MAX_SECONDS,
    Record,
    Refused,
    Request,
    execution_of,
)
from orchard_gym.sandboxes.service import schemas
from orchard_gym.sandboxes.service.routes.common import (
    POLLABLE,
    REPEATABLE,
    SANDBOX,
    ask,
    fleet_of,
    request_id,
    within_preference,
)
from orchard_gym.sandboxes.service.routes.files import write_file
from orchard_gym.sandboxes.service.routes.quick import QuickRoute

_TIMED_OUT = "Command timed out"

router = APIRouter(tags=["commands"], route_class=QuickRoute)


def _job(sandbox_id: str, own_id: str, record: Record) -> dict[str, Any]:
    job = {
        "job_id": f"{sandbox_id}.{own_id}",
        "sandbox_id": sandbox_id,
        "command": record.label,
        "status": "running" if record.started_at else "queued",
        "stdout": "",
        "stderr": "",
        "exit_code": None,
        "error": None,
        "created_at": record.created_at,
        "started_at": record.started_at,
        "completed_at": record.completed_at,
    }
    if record.error:
        return job | {"status": "failed", "error": record.error["message"]}
    if record.completed_at is None:
        return job
    done = execution_of(record)
    return job | {
        "status": "failed" if done.exit_code else "succeeded",
        "stdout": done.stdout,
        "stderr": done.stderr,
        "exit_code": done.exit_code,
        "error": _TIMED_OUT if done.timed_out else None,
    }


@router.post(SANDBOX + "/run", response_model=schemas.RunResult, openapi_extra=POLLABLE)
async def run(http: HttpRequest, sandbox_id: str, body: schemas.RunRequest) -> Any:
    """Run a command as an env does: directory and exported variables carry over, and `output` has stderr."""
    arguments = {"command": body.command, "timeout": body.timeout_seconds, "max_output": body.max_output}
    record = await within_preference(
        http, ask(http, sandbox_id, Request("run", arguments, id=request_id(http)))
    )
    return {"output": record.data.decode(), **record.result}


@router.post(SANDBOX + "/exec", response_model=schemas.Job, openapi_extra=POLLABLE)
async def execute(http: HttpRequest, sandbox_id: str, body: schemas.ExecRequest) -> Any:
    """Run a command from a fresh start. Without `wait`, this answers at once with a job to ask about."""
    words = [body.command] if isinstance(body.command, str) else body.command
    label = (
        words[0] if len(words) == 1 else shlex.join(words)
    )  # in Orchard Env, a list of one is a script too
    script = script_for(label, cwd=body.cwd, env=body.env, login_shell=body.login_shell)
    if len(script) > 2 * MAX_COMMAND:
        raise Refused(f"`command` and `env` are longer than {MAX_COMMAND} characters.", status=413)
    arguments = {
        "script": script,
        "label": label,
        "timeout": body.timeout_seconds or 300,
        "max_output": MAX_OUTPUT,
    }
    request = Request("execute", arguments, id=request_id(http), wait=body.wait)
    return _job(sandbox_id, request.id, await within_preference(http, ask(http, sandbox_id, request)))


async def _find(http: HttpRequest, job_id: str, *, wait: bool) -> dict[str, Any]:
    sandbox_id, _, own_id = job_id.rpartition(".")
    if not sandbox_id:
        raise Refused("There is no such job.", status=404)
    record = await fleet_of(http).submit(
        http.scope["owner"], sandbox_id, Request("find", id=own_id, wait=wait)
    )
    if not record.created_at:  # the error is the lookup's, not the job's
        record.checked()
    if record.completed_at and not record.error and "stdout_size" not in record.result:
        raise Refused("There is no such job.", status=404)
    return _job(sandbox_id, own_id, record)


@router.get("/jobs/{job_id}", response_model=schemas.Job)
async def get_job(http: HttpRequest, job_id: str) -> Any:
    return await _find(http, job_id, wait=False)


@router.get("/jobs/{job_id}/wait", response_model=schemas.Job)
async def wait_for_job(
    http: HttpRequest, job_id: str, timeout: Annotated[float, Query(ge=0, le=MAX_SECONDS)] = 300
) -> Any:
    """The job once it is over, or as it is after `timeout` seconds."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            return await _find(http, job_id, wait=True)
    return await _find(http, job_id, wait=False)


@router.post(SANDBOX + "/apply_patch", response_model=schemas.PatchResult, openapi_extra=REPEATABLE)
async def apply_patch(http: HttpRequest, sandbox_id: str, body: schemas.PatchRequest) -> Any:
    """Apply a unified diff with `git apply`: all of it, or nothing."""
    own_id = request_id(http)
    file = TEMPORARY + own_id
    await write_file(
        http, sandbox_id, file, (body.patch.removesuffix("\n") + "\n").encode(), f"{own_id}-patch"
    )
    apply = script_for(f"git apply {file}", cwd=body.cwd, env={}, login_shell=False)
    script = f"({apply}); status=$?; {OWN_TOOLS}rm -f {file}; exit $status"
    arguments = {"script": script, "timeout": body.timeout_seconds or 30, "max_output": MAX_OUTPUT}
    done = execution_of(await ask(http, sandbox_id, Request("execute", arguments, id=own_id)))
    return {
        "success": not done.exit_code,
        "stdout": done.stdout,
        "stderr": done.stderr,
        "exit_code": done.exit_code,
        "error": _TIMED_OUT if done.timed_out else None,
    }
