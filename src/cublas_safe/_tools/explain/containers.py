"""Formats that hold a log inside them: a notebook is read, and other JSON is recognised."""

import json
import re

from ..._report.errors import UsageError
from .prefixes import MARKER

UNESCAPE = "unescape it first, as with jq -r '.. | strings'"
_NOTEBOOK = re.compile(r'\s*+\{\s*+"(?:cells|metadata|nbformat|nbformat_minor)"\s*+:')
_NOTEBOOK_KEY = re.compile(r'"(?:cell_type|nbformat|kernelspec)"\s*+:')
# An object, perhaps after a timestamp; or a string, in an array or on a line of its own.
_JSON = re.compile(r'[^{]{0,100}+\{\s*+"[^"]{1,100}+"\s*+:|[\s\[]*+".*["\]},]\s*+$')


def is_json(line: str) -> bool:
    """Whether the line is JSON that would be misread as text, as a one-line message would not."""
    if f"\\n{MARKER} " in line:  # in a string of any language
        return True
    return ("\\n" in line or MARKER in line) and bool(_JSON.match(line))


def is_notebook(start: str) -> bool:
    return bool(_NOTEBOOK.match(start) and _NOTEBOOK_KEY.search(start))


def notebook_outputs(text: str) -> list[str]:
    """What the cells printed and raised. Their source and their rich output are no log."""
    try:
        outputs = [x for cell in json.loads(text)["cells"] for x in cell.get("outputs", ())]
        # The lines of a text keep their ends, and those of a traceback do not.
        texts = ["".join(x.get("text", "")) + "\n".join(x.get("traceback", ())) for x in outputs]
    except ValueError as error:
        raise UsageError(f"the notebook is not valid JSON: {error}") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError("the notebook is not in Jupyter's format 4") from None
    return [text.replace("\r", "\n") for text in texts]
