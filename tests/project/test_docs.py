"""The manual's code runs, its links lead somewhere, and it leaves nothing public out."""

import ast
import re
import runpy
import sys
import textwrap
import tomllib

import pytest
from docs_support import BLOCK, RULES_PAGE, SECTIONS, prove_examples
from support import ROOT, SIMULATED, run, run_code

import cublas_safe as cs
from cublas_safe._guard.settings import OPTIONS, Settings
from cublas_safe._report.rules import RULES
from cublas_safe._tools.commands.main import _COMMANDS

DOCS = ROOT / "docs"
README = ROOT / "README.md"
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples" / "README.md", *sorted(DOCS.glob("*.md"))]
PAGES_WITH_CODE = [path for path in PAGES if "```python" in path.read_text()]
KEYWORDS = Settings.__annotations__
TESTED_APART = (RULES_PAGE, DOCS / "getting-started.md")
# The package, what it or its extras install, and the module that the first walk writes.
WHAT_USERS_HAVE = {"cublas_safe", "numpy", "cuda", "pytest", "torch", "matrices"}
# Their examples need the simulator's kernels or its second GPU, or leave the process changed.
RULES_RUN_ALONE = (
    *("launch-arguments", "launch-config", "kernel-fault", "kernel-timeout", "context-poisoned"),
    *("wrong-device", "forked-context", "leak", "index-overflow", "kernel-race"),
    "divergent-barrier",
)


def program(text):
    """The page's blocks, each on its own lines, so that a traceback gives the page's line."""
    lines = []
    for block in BLOCK.finditer(text):
        code = [line.removeprefix(block[1]) for line in block[2].splitlines()]
        if not (SIMULATED and code[0] == "# needs a GPU"):
            lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines)) + code
    return "\n".join(lines)


def page_id(path):
    return str(path.relative_to(ROOT))


def missing(page, wanted):
    text = (DOCS / page).read_text()
    return [words for words in wanted if words not in text]


@pytest.mark.parametrize("path", PAGES_WITH_CODE, ids=page_id)
def test_the_python_blocks_import_only_what_users_have(path):
    blocks = [textwrap.dedent(code) for _, code in BLOCK.findall(path.read_text())]
    nodes = list(ast.walk(ast.parse("\n".join(blocks))))
    modules = [x.module for x in nodes if isinstance(x, ast.ImportFrom)]
    modules += [alias.name for x in nodes if isinstance(x, ast.Import) for alias in x.names]
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names <= WHAT_USERS_HAVE


@pytest.mark.parametrize("path", [p for p in PAGES_WITH_CODE if p not in TESTED_APART], ids=page_id)
def test_the_python_blocks_run(path, tmp_path):
    text = path.read_text()
    assert len(BLOCK.findall(text)) == text.count("```python")
    (script := tmp_path / "page.py").write_text(program(text))
    runner = ["-m", "pytest", "-p", "cublas_safe._pytest.plugin"] * (path.stem == "testing")
    run(*runner, script, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def test_the_rules_page_has_a_section_for_each_rule_and_no_other():
    assert sorted(SECTIONS) == sorted(RULES)


@pytest.mark.parametrize("rule", [x for x in RULES if x not in (*RULES_RUN_ALONE, "native-crash")])
def test_a_rules_wrong_example_breaks_only_it_and_the_right_one_is_silent(rule, cuda):
    prove_examples(rule)


@pytest.mark.simulator
@pytest.mark.parametrize("rule", RULES_RUN_ALONE)
def test_so_do_the_examples_that_need_a_process_of_their_own(rule):
    run_code(f"import docs_support; docs_support.prove_examples({rule!r})")


@pytest.mark.no_sanitizer
def test_so_does_the_example_that_ends_its_process():
    done = run_code("import docs_support; docs_support.prove_examples('native-crash')", status=-11)
    assert done.stderr.count("[native-crash]") == 1
    assert "atoi(None)" in done.stderr


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", path.read_text()))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=page_id)
def test_links_lead_to_files_and_headings(path):
    links = re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", path.read_text()))
    for name, anchor in links:
        target = path.parent / name if name else path
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    text = README.read_text().partition("## Documentation")[2]
    assert [page for page in map(page_id, PAGES) if f"]({page})" not in text] == ["README.md"]


def test_every_command_and_json_field_is_documented():
    fields = (*cs.Report().to_json(), *cs.Finding.__dataclass_fields__)
    assert not missing("reference.md", [f"cublas-safe {name}" for name in _COMMANDS])
    assert not missing("reference.md", [f"`{name}`" for name in fields])


@pytest.mark.parametrize("name", OPTIONS)
def test_each_setting_is_described_with_the_places_that_take_it(name):
    settings = (DOCS / "reference.md").read_text().partition("## Ignore")[0]
    keywords, _, others = settings.partition("for a whole run:")
    (row,) = re.findall(rf"(?m)^\| `{name}` \| .*", keywords if name in KEYWORDS else others)
    assert ("Only for `run`" in row) == OPTIONS[name].only_run
    assert ("Only as a flag" in row) == OPTIONS[name].only_flag


def test_the_api_page_has_every_public_name_and_its_present_docstring():
    page = runpy.run_path(str(DOCS / "api_page.py"))["page"]()
    assert [x for x in cs.__all__ if not re.search(rf"### {x}\n|`{x}`.* are the same", page)] == []
    assert "| None |" not in page, "a public member has no docstring"
    assert page == (DOCS / "api.md").read_text(), "run `make docs`"


def test_the_changelog_starts_with_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    newest = re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1]
    assert newest == project["version"] == cs.__version__
