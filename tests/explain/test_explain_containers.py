"""Logs inside notebooks, JSON and XML, and text whose encoding cannot be told."""

import json

import pytest
from explain_support import NAMES, explained, kinds, log

from cublas_safe._tools.explain import decoding

SOURCE = ['raise RuntimeError("CUDA error: out of memory")\n']


def notebook(*outputs, **options):
    cells = [{"cell_type": "markdown", "source": SOURCE}]
    cells.append({"cell_type": "code", "source": SOURCE, "outputs": outputs})
    return json.dumps({"cells": cells, "nbformat": 4}, **options)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_read_as_its_output(name, indent, monkeypatch):
    expected, text = explained(log(name)), log(name)
    monkeypatch.setattr(decoding, "CHUNK", 1000)
    outputs = {"text": text}, {"text": text.splitlines(True)}, {"traceback": text.splitlines()}
    for output in outputs:
        assert explained(notebook({"data": {}}, output, indent=indent)) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (notebook(), "nothing recognisable"),
        (notebook({"text": log("cpp-null")})[:-40], "the notebook is not valid JSON"),
        (notebook({"text": 3}), "not in Jupyter's format 4"),
        ('{"nbformat": 3, "worksheets": []}', "not in Jupyter's format 4"),
        ('<?xml version="1.0"?>\n<ComputeSanitizerOutput>\n', "without --xml"),
    ],
)
def test_what_cannot_be_read_is_named(text, words):
    with pytest.raises(ValueError, match=words):
        explained(text)


JSON_FORMS = {
    "docker": lambda text: "".join(f"{json.dumps({'log': x})}\n" for x in text.splitlines(True)),
    "one string": lambda text: json.dumps({"stderr": text}),
    "indented": lambda text: json.dumps({"runs": [{"stderr": text}]}, indent=2),
    "list": lambda text: json.dumps(text.splitlines(True), indent=2),
    "stamped": lambda text: f"12:00:07 {json.dumps({'message': text})}",
}


@pytest.mark.parametrize("form", JSON_FORMS)
@pytest.mark.parametrize("name", ["cpp-null", "traceback-far"])
def test_a_log_inside_json_is_refused_by_name(name, form):
    text = JSON_FORMS[form](log(name))
    for whole in (text, f"{text}\n{log('cpp-clean')}"):
        with pytest.raises(ValueError, match=r"the log is JSON.*jq"):
            explained(whole)


def test_a_sanitizers_log_inside_a_python_string_is_refused_by_name():
    with pytest.raises(ValueError, match="a string with escapes"):
        explained(f"stdout={log('cpp-null').encode()!r}")


def test_json_beside_a_plain_error_is_noted():
    result = explained(f"{json.dumps({'stderr': log('traceback-far')})}\n{log('cpp-null')}")
    assert [cause["kind"] for cause in result["causes"]] == ["null-pointer"]
    assert result["notes"][0].startswith("1 line of JSON went unread")


def test_other_json_changes_nothing():
    settings = json.dumps({"metadata": {"prompt": "a\nb", "device": "cuda"}})
    assert explained(f"{settings}\n{log('cpp-clean')}") == explained(log("cpp-clean"))
    assert kinds('{"level": "error", "msg": "CUDA error: misaligned address"}') == ["sticky-error"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "start", ["\u4e00\u6b21", "\u8bad\u4e00", "\u3000a", "\u2500\u2500", "\xe9"]
)
@pytest.mark.parametrize("name", ["cpp-null", "cpp-clean", "traceback-far"])
def test_utf16_without_a_mark_is_read_rightly_or_named(name, start, encoding):
    try:
        outcome = explained(f"{start}\n{log(name)}".encode(encoding)) == explained(log(name))
    except ValueError as error:
        outcome = "UTF-16 with no byte-order mark" in str(error)
    assert outcome


def test_text_with_a_mark_is_not_blamed_on_its_encoding():
    with pytest.raises(ValueError, match=r"its libraries$"):
        explained("hello".encode("utf-16"))
