"""Draws the manual's pictures of findings from what `cublas-safe demo` prints."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

RULES = ("host-pointer", "out-of-bounds", "stream-race")
COLUMNS = 104
# rich's own template has a window's frame, and fetches a font from the web.
TEMPLATE = """<svg viewBox="0 0 {width} {terminal_height}" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
{styles}
</style>
<rect width="100%" height="100%" rx="8" fill="#1b1d23"/>
<g transform="translate(16, 10)">{matrix}</g>
</svg>
"""


def finding(printed: str, rule: str) -> str:
    """The command that found it, and the finding."""
    found = re.search(rf"(?m)^\S*cublas-safe: .*\[{rule}\].*\n( .*\n)+", printed)
    assert found, f"the demo shows no {rule}"
    command: str = re.findall(r"(?m)^\$ .*\n", printed[: found.start()])[-1]
    return command + found[0]


def picture(text: str) -> str:
    from rich.console import Console
    from rich.terminal_theme import MONOKAI
    from rich.text import Text

    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(text.rstrip() + "\n "))
    drawn = console.export_svg(code_format=TEMPLATE, theme=MONOKAI, unique_id="t")
    return re.sub(r' clip-path="[^"]*"', "", drawn)


if __name__ == "__main__":
    demo = [sys.executable, "-m", "cublas_safe", "demo", "--simulate"]
    environment = {**os.environ, "FORCE_COLOR": "1", "NO_COLOR": ""}
    printed = subprocess.check_output(demo, text=True, env=environment)
    for rule in RULES:
        Path(__file__).with_name(f"{rule}.svg").write_text(picture(finding(printed, rule)))
