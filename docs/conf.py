"""Sphinx's settings for `make docs`. The source folder is the checkout, and README.md is home."""

import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

project = "cublas_safe"
release = metadata.version("cublas-safe")
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "examples/README.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 3
smartquotes = False  # they would make a dash of the hyphens in a flag
html_theme = "furo"
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def add_sidebar(app: Any, name: str, source: list[str]) -> None:
    """Each row of the README's table of pages becomes a section of the sidebar."""
    if name == root_doc:
        table = source[0].partition("## Documentation")[2]
        for caption, links in re.findall(r"(?m)^\| (.+?) \| (\[.*)", table):
            pages = "\n".join(re.findall(r"\]\((\S+)\.md\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def add_index(app: Any, error: Exception | None) -> None:
    if not error:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Any) -> None:
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_index)
