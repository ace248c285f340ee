"""confine.py PROFILE USER COMMAND...: runs a command under a seccomp profile, compiled by the runtimes' own library.

Root becomes USER first.
"""

import ctypes
import errno
import json
import os
import sys
from typing import Any

ALLOW, ERRNO = 0x7FFF0000, 0x00050000
OPERATORS = {"SCMP_CMP_EQ": 4, "SCMP_CMP_MASKED_EQ": 7}
UNKNOWN_CALL = -1


class Comparison(ctypes.Structure):
    _fields_ = (("index", ctypes.c_uint), ("op", ctypes.c_int), ("one", ctypes.c_uint64), ("two", ctypes.c_uint64))


def action(name: str, error: int = errno.EPERM) -> ctypes.c_uint32:
    return ctypes.c_uint32({"SCMP_ACT_ALLOW": ALLOW, "SCMP_ACT_ERRNO": ERRNO | error}[name])


def load(profile: dict[str, Any]) -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(action(profile["defaultAction"])))
    for rule in profile["syscalls"]:
        tests = [
            Comparison(it["index"], OPERATORS[it["op"]], it["value"], it.get("valueTwo", 0))
            for it in rule.get("args", [])
        ]
        verdict = action(rule["action"], rule.get("errnoRet", errno.EPERM))
        for name in rule["names"]:
            # Runtimes, too, pass over a call that is newer than their library.
            if (call := library.seccomp_syscall_resolve_name(name.encode())) != UNKNOWN_CALL:
                array = (Comparison * len(tests))(*tests)
                assert library.seccomp_rule_add_array(context, verdict, call, len(tests), array) == 0, name
    # This also sets no_new_privs.
    assert library.seccomp_load(context) == 0


with open(sys.argv[1]) as file:
    load(json.load(file))
user, command = int(sys.argv[2]), sys.argv[3:]
if os.geteuid() == 0:
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
os.execv(command[0], command)
