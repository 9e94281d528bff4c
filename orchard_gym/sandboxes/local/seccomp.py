"""A system-call filter that keeps commands from killing PID 1.

Signals cannot do that from inside, but a debugger or a lowered CPU limit can. That would look like
a kill from outside, and so would let an agent turn a failure into a fault.
"""

import errno
import platform
import struct

# By machine: the audit architecture, and the numbers of ptrace and prlimit64.
_MACHINES = {"x86_64": (0xC000003E, 101, 302), "aarch64": (0xC00000B7, 117, 261)}
_LOAD, _JUMP_IF_EQUAL, _JUMP, _RETURN = 0x20, 0x15, 0x05, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM


def protect_init() -> bytes:
    """The compiled filter; on other machines, one that allows everything."""
    architecture, ptrace, prlimit = _MACHINES.get(platform.machine(), (0, 0, 0))
    program = [  # operation, instructions to skip if equal, and if not, operand
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_JUMP_IF_EQUAL, 0, 8, architecture),
        (_LOAD, 0, 0, _NUMBER),
        (_JUMP_IF_EQUAL, 0, 2, ptrace),
        (_LOAD, 0, 0, _SECOND_ARGUMENT),
        (_JUMP, 0, 0, 2),
        (_JUMP_IF_EQUAL, 0, 3, prlimit),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_JUMP_IF_EQUAL, 0, 1, 1),
        (_RETURN, 0, 0, _DENY),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)


def protect_init_profile() -> dict[str, object]:
    """The same filter as an OCI profile, for a runtime that compiles its own."""
    rules = [
        {
            "names": [name],
            "action": "SCMP_ACT_ERRNO",
            "args": [{"index": at, "value": 1, "op": "SCMP_CMP_EQ"}],
        }
        for name, at in (("ptrace", 1), ("prlimit64", 0))
    ]
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}
