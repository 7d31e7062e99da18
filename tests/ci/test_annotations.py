"""The workflow commands of `--output-format github`."""

import re
from urllib.parse import unquote

import pytest
from ci_support import each_command, each_way, through

from cublas_safe import Finding
from cublas_safe._report.annotations import annotation_lines

GITHUB = "--output-format=github"


def commands(text):
    """All that a runner would obey, as (name, properties, message)."""
    found = []
    for line in re.split("[\r\n]", text):
        assert "##[" not in line
        if line.lstrip().startswith("::"):
            name, pairs, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups()
            properties = dict(map(unquote, pair.split("=", 1)) for pair in pairs.split(","))
            found.append((name, properties, unquote(message)))
    return found


@each_way
def test_each_new_finding_is_annotated_once_at_its_line(project):
    project.make_mistakes("S")
    assert commands(project.check("--write-baseline=known.json", GITHUB, status=0)) == []
    project.make_mistakes("SD")
    text = project.check("--baseline=known.json", GITHUB, status=1)
    [(name, properties, message)] = commands(text)
    assert name == "error" and message.startswith(f"[{project.rule}] cublasDscal_v2: ")
    assert properties == {
        "file": "mine/blas.py",
        "line": "9",
        "title": f"cublas-safe: {project.rule}",
    }
    assert "\n  hint: " in message


@each_command
def test_the_format_comes_from_pyproject_and_paths_start_at_the_workspace(project):
    project.make_mistakes("S")
    project.write("pyproject.toml", '[tool.cublas-safe]\noutput-format = "github"')
    text = project.check(status=1, GITHUB_WORKSPACE=str(project.folder.parent))
    assert [x[1]["file"] for x in commands(text)] == ["project/mine/blas.py"]
    assert commands(project.check("--output-format=text", status=1)) == []
    misuse = 4 if project.front_end == "pytest" else 2
    assert "must be text or github" in project.check("--output-format=gitlab", status=misuse)


@through("run", "pytest")
def test_a_failure_with_no_finding_is_annotated(project):
    project.make_mistakes("")
    [(name, properties, message)] = commands(project.check("--require-calls", GITHUB, status=1))
    assert (name, properties) == ("error", {"title": "cublas-safe"}) and "require-calls" in message


@through("run", "audit")
def test_a_files_name_stays_text_in_all_that_is_printed(project):
    name = "a,line=1::%0A\n::warning title=x::y ##[error]z"
    project.make_mistakes("S")
    outside, project.folder = (
        project.folder.parent,
        project.folder.rename(project.folder.with_name(name)),
    )
    project.write(
        "mine/blas.py",
        "import os; os.chdir('..')\n" + (project.folder / "mine/blas.py").read_text(),
    )
    # Python's own traceback would print the name as it is.
    project.write("main.py", "import mine.blas\ntry: mine.blas.work()\nexcept Exception: pass")
    text = project.check(GITHUB, "--json=/dev/stdout", status=1, GITHUB_WORKSPACE=str(outside))
    [(_, properties, _)] = commands(text)
    assert properties["line"] == "9"
    assert properties["file"] == name.replace("##[", r"##\x5b") + "/mine/blas.py"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("100%0A, a::b", "100%0A, a::b"),
        ("a\r\n::error x=1::b", r"a\r\n::error x=1::b"),
        ("##[error]a", r"##\x5berror]a"),
        ("größe \x1b[2J \udcff", r"größe \x1b[2J \udcff"),
    ],
)
def test_so_does_a_message(text, shown):
    finding = Finding("leak", "cublasCreate_v2", None, text, severity="warning")
    lines = annotation_lines({"output_format": "github"}, [finding], [text])
    assert [(name, message) for name, _, message in commands("\n".join(lines))] == [
        ("error", shown),
        ("warning", f"[leak] cublasCreate_v2: {shown}"),
    ]


def test_an_installed_librarys_finding_goes_to_the_projects_own_frame(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    stack = (f"{tmp_path}/.venv/site-packages/x.py:3", "/elsewhere/y.py:4", f"{tmp_path}/z.py:5")
    finding = Finding("leak", "f", None, "text", location=stack[0], stack=stack)
    [(_, properties, _)] = commands(*annotation_lines({"output_format": "github"}, [finding], []))
    assert (properties["file"], properties["line"]) == ("z.py", "5")
