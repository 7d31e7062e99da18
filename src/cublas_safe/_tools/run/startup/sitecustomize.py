"""`cublas-safe run` puts this folder on PYTHONPATH, so every Python below it starts here.

The guard imports standard modules such as json and signal before the program starts, so a file of
the same name beside the script does not hide them.
"""

import os
import sys


def _has_ended(run_file: str) -> bool:
    """Once the run has ended, the path leads nowhere, or to another process's file."""
    try:
        return not os.readlink(run_file).startswith("/memfd:cublas-safe-run")
    except (FileNotFoundError, ProcessLookupError):
        return True


def _is_resource_tracker() -> bool:
    """multiprocessing's, or joblib's copy. It runs no code of the user's, and nobody awaits it."""
    command = getattr(sys, "orig_argv", [""])[-1]  # the interpreter may be an old one
    module = command.partition(" import main;")[0]
    return sys.argv == ["-c"] and module in (
        "from multiprocessing.resource_tracker",
        "from joblib.externals.loky.backend.resource_tracker",
    )


def _guard(run_file: str) -> None:
    if _is_resource_tracker() or _has_ended(run_file):
        return
    try:
        from cublas_safe._tools.run.process import start

        start(run_file)
    except Exception as error:  # such as another interpreter, without the package
        if _has_ended(run_file):
            raise OSError("the run ended while it was starting") from error
        with open(run_file, "a", errors="backslashreplace") as file:
            file.write(f"{sys.executable} ran unguarded: {error!r}\n")


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    try:
        _guard(os.environ.get("CUBLAS_SAFE_RUN", ""))
    except OSError as error:  # such as a process of another user, or in a sandbox
        if sys.stderr:
            sys.stderr.write(f"cublas-safe: process {os.getpid()} runs unguarded: {error}\n")

    # This module has taken the place of any other sitecustomize, which must still run.
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_start()
