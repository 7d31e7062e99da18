"""The program's parent under compute-sanitizer, run as a script with no packages.

The sanitizer does not tell the program's pid, passes on no signal, and has an exit status of its
own. So this script starts the program, and appends what it learns to a file of the supervisor's,
a JSON object a line. The file's first line says what to start.
"""

import json
import os
import signal
import sys

_POLL_SECONDS = 0.2


def _append(path: str, **facts: int) -> None:
    with open(path, "a") as file:
        file.write(json.dumps(facts) + "\n")


def main(path: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGTSTP})
    with open(path) as file:
        order = json.loads(file.readline())
    if not (child := os.fork()):
        _append(path, parent=os.getppid(), pid=os.getpid())
        signal.pthread_sigmask(signal.SIG_SETMASK, order["mask"])
        os.execv(order["command"][0], order["command"])
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if not os.path.exists(path):  # the supervisor was killed, or has given up
            os.kill(child, signal.SIGKILL)
            return
        signal.sigtimedwait({signal.SIGCHLD}, _POLL_SECONDS)
    _append(path, status=os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    main(sys.argv[1])
