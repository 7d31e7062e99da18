"""What the tests of `explain` share."""

import io
from pathlib import Path

from cublas_safe._tools.explain.explanation import explain

LOGS = Path(__file__).parents[1] / "explain" / "logs"
NAMES = sorted(path.stem for path in LOGS.glob("*.log"))


def log(name):
    return (LOGS / f"{name}.log").read_text()


def explained(text):
    return explain(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def only_cause(text):
    (cause,) = explained(text)["causes"]
    return cause


def kinds(text):
    return [cause["kind"] for cause in explained(text)["causes"]]


def marked(*lines):
    return "".join(f"========= {line}\n" for line in lines)


def hit(name, number, routine):
    return marked(
        f'Program hit {name} (error {number}) due to "x" on CUDA API call to {routine}.', ""
    )


def prefixed(text, prefix):
    return "".join(prefix + line for line in text.splitlines(keepends=True))
