"""Write the shim's generated files from this tree's contract table. Usage: launch.py FILE...

Each file comes from the module of the same name.
"""

import importlib
import sys
from pathlib import Path


def main(*outputs: str) -> None:
    # Ahead of any installed copy, and of the import hook that an editable install leaves.
    sys.path.insert(0, str(Path(__file__).parents[2] / "src"))
    sys.meta_path.sort(key=lambda finder: not isinstance(finder, type))
    from soundness import problems

    from cublas_safe._contracts.table import LIBRARIES

    if found := list(problems(LIBRARIES)):
        sys.exit("\n  ".join(["The contract table cannot be built:", *found]))
    for output in map(Path, outputs):
        text = "".join(importlib.import_module(output.stem).source())
        if not output.exists() or output.read_text() != text:  # an unchanged file is not rebuilt
            output.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
