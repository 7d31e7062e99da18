"""Baseline files as editors save them and merges damage them, and the words of an entry."""

import json
import os
from collections import Counter

import pytest
from ci_support import each_command

import cublas_safe as cs
from cublas_safe._report import baseline_file
from cublas_safe._report.baseline_entries import Entry, entries_of
from cublas_safe._report.errors import UsageError

TEXT = """{
  "version": 1,
  "audit": [
  ],
  "runtime": [
    {"file": "gr\\u00f6\\u00dfe.py", "rule": "leak", "routine": "f", "severity": "warning", "places": 2},
    {"file": "z.py", "rule": "host-pointer", "routine": "g", "severity": "error", "places": 1}
  ]
}
"""  # noqa: E501
LAST = TEXT.splitlines()[6]
KNOWN = {
    Entry("z.py", "host-pointer", "g", "", "", "error"): 1,
    Entry("größe.py", "leak", "f", "", "", "warning"): 2,
}
FORMATTED = json.dumps(json.loads(TEXT), indent="\t", sort_keys=True, ensure_ascii=False)
SAVED = {
    "as written": TEXT.encode(),
    "Windows line ends": TEXT.replace("\n", "\r\n").encode(),
    "a byte-order mark": FORMATTED.encode("utf-8-sig"),
    "UTF-16, from PowerShell": FORMATTED.replace("\n", "\r\n").encode("utf-16"),
    "through a formatter": FORMATTED.encode(),
    "one line": json.dumps(json.loads(TEXT), separators=(",", ":")).encode(),
    "blank lines and spaces": ("\n" + TEXT.replace("\n", "  \n\n")).encode(),
    "an entry from both sides of a merge": TEXT.replace(LAST, f"{LAST},\n{LAST}").encode(),
    "defaults left out": TEXT.replace(', "places": 1', "").replace('"audit": [\n  ],', "").encode(),
}
DAMAGED = [
    (b"", "line 1"),
    (TEXT[:150].encode(), "line 6"),
    (TEXT.replace(LAST, f"<<<<<<< HEAD\n{LAST}\n=======\n>>>>>>> main").encode(), "line 7"),
    (TEXT.replace(LAST + "\n", "").encode(), "line [67]"),
    (FORMATTED.encode("cp1252"), "can't decode"),
    (b"[" * 100_000, "while decoding a JSON array"),
    (b"[]", 'no "version"'),
    (json.dumps(cs.Report().to_json()).encode(), "section 'errors'"),
    *(
        (TEXT.replace(old, new).encode(), cause)
        for old, new, cause in [
            ('"version": 1', '"version": 2', "version is 2"),
            ('"audit"', '"runtime"', "'runtime' is given twice"),
            ("[\n  ]", "null", "'audit' must be a list"),
            (LAST, "3", "entry 2 of 'runtime': it must be an object"),
            ('"leak"', '"leek"', "entry 1 of 'runtime'.*'leek'"),
            ('"file": "z', '"fiel": "z', "entry 2 .*'fiel'"),
            ('"g"', "7", "routine must be a string"),
            ('"places": 2', '"places": "2"', "places must be a whole number"),
            ('"error"', '"fatal"', "severity must be"),
            ('"places": 2', '"via": "a.py"', "via must be a list of files"),
        ]
    ),
]


def test_it_is_written_in_order_with_an_entry_on_each_line(tmp_path):
    (path := tmp_path / "known.json").touch(0o640)
    (link := tmp_path / "link.json").symlink_to(path)
    baseline_file.write(str(link), {"audit": Counter(), "runtime": Counter(KNOWN)})
    assert path.read_text() == TEXT
    assert path.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["known.json", "link.json"]


@pytest.mark.parametrize("form", SAVED)
def test_it_is_read_however_it_was_saved(form, tmp_path):
    (path := tmp_path / "known.json").write_bytes(SAVED[form])
    assert baseline_file.read(str(path)) == {"audit": {}, "runtime": KNOWN}


@pytest.mark.parametrize(("content", "cause"), DAMAGED, ids=[x for _, x in DAMAGED])
def test_a_damaged_one_is_refused_with_the_cause(content, cause, tmp_path):
    (path := tmp_path / "known.json").write_bytes(content)
    with pytest.raises(UsageError, match=f"known.json is not a valid baseline: .*{cause}"):
        baseline_file.read(str(path))


@each_command
def test_a_bad_path_or_file_stops_the_command_before_any_code_runs(project):
    project.make_mistakes("S", above="open('ran', 'w')\n")
    project.write("damaged.json", TEXT[:150])
    project.write("known.json", TEXT)
    for *options, cause in [
        ("--baseline=damaged.json", "not a valid baseline"),
        ("--write-baseline=damaged.json", "not a valid baseline"),
        ("--baseline=absent.json", "there is no baseline"),
        ("--baseline=mine", "not a regular file"),
        ("--write-baseline=no/known.json", "there is no folder"),
        ("--baseline=known.json", "--json=known.json", "would overwrite the baseline"),
    ]:
        assert cause in project.check(*options, status=4 if project.front_end == "pytest" else 2)
    assert not (project.folder / "ran").exists()
    assert (project.folder / "damaged.json").read_text() == TEXT[:150]
    assert (project.folder / "known.json").read_text() == TEXT


@each_command
def test_one_that_cannot_be_written_in_the_end_accepts_nothing(project):
    project.make_mistakes("S", above="import os; os.rmdir('out')\n")
    (project.folder / "out").mkdir()
    text = project.check("--write-baseline=out/known.json", status=1)
    assert "could not be written" in text and "] cublasSscal_v2" in text


@pytest.mark.parametrize(
    ("location", "caller"),
    [
        ("{}/src/mine/blas.py:3", "run() in _mine.cpython-311-x86_64-linux-gnu.so"),
        ("/venv/lib/python3.13/site-packages/mine/blas.py:90", "run() in _mine.abi3.so.1.2"),
    ],
)
def test_an_entry_outlasts_an_install_and_a_rebuild(location, caller, tmp_path):
    (tmp_path / "src/mine").mkdir(parents=True)
    (tmp_path / "src/mine/__init__.py").touch()
    place = {"caller": caller, "location": location.format(tmp_path)}
    finding = cs.Finding("host-pointer", "f", "A", "at 0x7f00", also=("B",), **place)
    assert entries_of(finding, tmp_path) == [
        Entry("mine/blas.py", "host-pointer", "f", x, "run() in _mine", "error") for x in "AB"
    ]


def test_a_guard_takes_no_baseline():
    with pytest.raises(UsageError, match="give it to run, audit or pytest"):
        cs.guard(baseline="known.json")
