"""The names that contracts may use: precisions, enumerations and sides."""

from typing import Literal

from .elements import ELEMENTS

PRECISIONS = {
    **dict.fromkeys(("S", "s"), ("R_32F", "R_32F")),
    **dict.fromkeys(("D", "d"), ("R_64F", "R_64F")),
    **dict.fromkeys(("C", "c", "Cs", "Sc"), ("C_32F", "R_32F")),
    **dict.fromkeys(("Z", "z", "Zd", "Dz"), ("C_64F", "R_64F")),
    **dict.fromkeys(("H", "HSH", "HSS"), ("R_16F", "R_16F")),
    **dict.fromkeys(("TST", "TSS"), ("R_16BF", "R_16BF")),
    **dict.fromkeys(("C2C", "R2C", "C2R"), ("C_32F", "R_32F")),
    **dict.fromkeys(("Z2Z", "D2Z", "Z2D"), ("C_64F", "R_64F")),
    # cuSOLVER's refining solvers: the data's precision, then the lowest that they compute in.
    **dict.fromkeys(("SS", "SH", "SB", "SX"), ("R_32F", "R_32F")),
    **dict.fromkeys(("DD", "DS", "DH", "DB", "DX"), ("R_64F", "R_64F")),
    **dict.fromkeys(("CC", "CK", "CE", "CY"), ("C_32F", "R_32F")),
    **dict.fromkeys(("ZZ", "ZC", "ZK", "ZE", "ZY"), ("C_64F", "R_64F")),
    "": ("BYTES", "BYTES"),
}
"""What stands for "?" in a family's name, with the types that T and REAL then mean."""

PER_ROUTINE = ("T", "REAL", "INDEX")
"""Types that vary within a family. INDEX is int, or int64_t in a _64 form."""
VARIANT = "VARIANT"
"""The number that the call's handle was created with, or 0 if that was not seen."""
OF_HANDLE = (VARIANT, "RANK", "RANKS")
"""What expressions know of the handle. RANKS is 0 for a communicator that is of no use."""

OPERATIONS = {"OP_N": 0, "OP_T": 1, "OP_C": 2}
FILL_MODES = {"LOWER": 0, "UPPER": 1, "FULL": 2}
DIAGONALS = {"NON_UNIT": 0, "UNIT": 1}
SIDE_MODES = {"LEFT": 0, "RIGHT": 1}
EIG_MODES = {"NOVECTOR": 0, "VECTOR": 1}
SOLVER_OPTIONS = {"RANGE_V": 1003, "JOB_A": ord("A"), "JOB_S": ord("S"), "COLUMNWISE": 0}
UNKNOWN_TYPE = -3
"""No argument tells the type of the elements, so only their side can be checked."""
LETTERS = {"N": 0, "T": 1, "C": 2, "L": 0, "U": 1, "R": 1}
"""The legacy API's options. A letter stands for the same number in every enumeration."""
POINTER_MODES = {"HOST_MODE": 0, "DEVICE_MODE": 1}
COPY_KINDS = {"H2H": 0, "H2D": 1, "D2H": 2, "D2D": 3, "INFERRED": 4}
SIDES = {"DEVICE": 0, "HOST": 1, "ANYWHERE": 2, "BY_MODE": 3, "AS_CREATED": 4}
"""BY_MODE follows the handle's pointer mode, and AS_CREATED the routine that made the handle."""

PassingEffect = Literal[
    "launches",
    "records_event",
    "awaits_event",
    "finishes_event",
    "finishes_stream",
    "orders_unseen",
]
"""These matter only while something is guarded. After one that `finishes`, the host knows that the
work is over. One that `orders_unseen` may make its stream wait for anything, or tell anyone."""

LastingEffect = Literal[
    "creates",
    "destroys",
    "sets_mode",
    "sets_stream",
    "configures",
    "allocates",
    "frees",
    "makes_cuda_array",
    "destroys_cuda_array",
    "begins_capture",
    "ends_capture",
    "instantiates_graph",
    "forgets_graph",
    "makes_event",
    "destroys_event",
    "destroys_stream",
    "begins_group",
    "ends_group",
    "drops_group",
    "finishes_all",
    "loads_binary",
    "loads_file",
    "gives_librarys_module",
    "gives_kernels_function",
    "unloads_kernels",
    "resets_context",
    "releases_context",
    "gives_function",
]
"""These are followed even while nothing is guarded, and inside other checked calls."""

EffectKind = Literal[PassingEffect, LastingEffect]

CONSTANTS = {
    **{name: element.code for name, element in ELEMENTS.items()},
    **OPERATIONS,
    **FILL_MODES,
    **DIAGONALS,
    **SIDE_MODES,
    **EIG_MODES,
    **SOLVER_OPTIONS,
    "UNKNOWN_TYPE": UNKNOWN_TYPE,
    **COPY_KINDS,
    **SIDES,
}
