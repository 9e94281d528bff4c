"""Runs each line's JSON-encoded code as the main module, and answers with what it printed and raised."""

import contextlib
import io
import json
import os
import sys
import traceback
import types

if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that a library's own output cannot pass for an answer
    sys.path[0] = os.getcwd()
    this_module = sys.modules["__main__"]
    page = sys.modules["__main__"] = types.ModuleType("__main__")
    for line in sys.stdin:
        error = None
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(json.loads(line), vars(page))
            except Exception:
                error = traceback.format_exc()
        print(json.dumps([printed.getvalue(), error]), file=answers, flush=True)
