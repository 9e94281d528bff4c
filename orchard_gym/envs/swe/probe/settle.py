"""Runs at the end of set-up, on the task's own Python: fixes file times and compiles installed code."""

import compileall
import os
import sys


def set_times(top, start, step):
    number = 0
    for folder, folders, files in os.walk(top):
        folders.sort()
        for name in [*sorted(files), "."]:
            path = os.path.join(folder, name)
            number += step
            os.utime(path, (start + number, start + number), follow_symlinks=False)
        for name in folders:
            os.utime(os.path.join(folder, name), (start, start), follow_symlinks=False)


def main(file_time, env, workspace):
    if env:  # or it is shared, and settled already
        set_times(env, file_time, 0)
        compileall.compile_dir(env, quiet=2, maxlevels=30)
        set_times(env, file_time, 0)
    # No two files share a time, so git sees a change by time and size alone, even after `mv`.
    set_times(workspace, file_time, 1)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3])
