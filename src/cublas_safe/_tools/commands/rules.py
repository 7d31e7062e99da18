"""Show a rule's meaning and repair, or a routine's contract."""

import argparse
import fnmatch

from ..._report.errors import unknown
from ..._report.rules import RULES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="RULE-or-ROUTINE", help="by default, list all")


def execute(arguments: argparse.Namespace) -> int:
    from ..._contracts.table import EXEMPT, LIBRARIES, ROUTINES
    from .contract_text import coverage, describe

    name = arguments.name
    if name is None:
        width = max(map(len, RULES))
        print(*(f"{rule:{width}}  {x.meaning}" for rule, x in RULES.items()), sep="\n")
        print(f"\n{coverage()}")
    elif name in RULES:
        print(f"{name}: {RULES[name].meaning}\nrepair: {RULES[name].repair}")
    elif routines := [ROUTINES[x] for x in _spellings(name) if x in ROUTINES]:
        print("\n\n".join(map(describe, routines)))
    elif reasons := [why for pattern, why in EXEMPT.items() if fnmatch.fnmatchcase(name, pattern)]:
        print(f"{name} needs no contract: {reasons[0]}")
    elif counted := [x for x in LIBRARIES if not x.families and name.startswith(x.prefix)]:
        print(f"{counted[0].name} has no contracts, so calls of {name} are counted as unchecked")
    else:
        raise unknown("rule or routine", name, [*RULES, *ROUTINES])
    return 0


def _spellings(name: str) -> list[str]:
    """The header's cublasSgemm is the exported cublasSgemm_v2; both are shown."""
    full = name if name.startswith(("cu", "nccl")) else f"cublas{name[:1].upper()}{name[1:]}"
    modern = f"{full.removesuffix('_64')}_v2{'_64' * full.endswith('_64')}"
    return [modern, full]
