"""Calls of the routines whose shapes lie in arrays or descriptors, and so not in the table."""

from ctypes import byref, c_int32, c_int64, c_size_t, c_void_p, sizeof

from cublas_safe._contracts.elements import ELEMENT_OF_CODE
from cublas_safe._contracts.vocabulary import CONSTANTS
from prover import cases

_FLOAT = CONSTANTS["R_32F"]
_POINTER_MODE, _TRANSA, _TRANSB, _TRANSFORM_POINTER_MODE = 2, 3, 4, 1
_ORDER, _BATCH_COUNT, _BATCH_STRIDE = 1, 5, 6


def _stored(rows, cols, turned):
    return (cols, rows) if turned else (rows, cols)


def _operations(setting):
    return [min(CONSTANTS[setting.choices[name]], 1) for name in ("transa", "transb")]


def grouped_case(routine, setting):
    case = cases.start(routine, setting)
    (m, n, k), (transa, transb) = setting.sizes, _operations(setting)
    groups = [
        {"transa": transa, "transb": transb, "m": m, "n": n, "k": k, "size": 1},
        {"transa": transb, "transb": transa, "m": k, "n": m, "k": n, "size": 2},
    ]
    for matrix, rows, cols in ("Amk", "Bkn", "Cmn"):
        letter, blocks = matrix.lower(), []
        for group in groups:
            height, width = _stored(group[rows], group[cols], group.get(f"trans{letter}"))
            ld = group[f"ld{letter}"] = height + setting.padding
            blocks += [(width - 1) * ld + height] * group["size"]
        case.add(f"{matrix}array", blocks)
    for key in groups[0]:
        case.add("group_size" if key == "size" else f"{key}_array", [[g[key] for g in groups]])
    for name in ("alpha_array", "beta_array"):
        case.add(name, [len(groups)])
    return case


def set_attribute(library, kind, descriptor, attribute, value):
    setter = getattr(library, f"cublasLt{kind}SetAttribute")
    assert setter(c_void_p(descriptor), attribute, byref(value), c_size_t(sizeof(value))) == 0


def _create(library, kind, *arguments, attributes=()):
    made = c_void_p()
    assert getattr(library, f"cublasLt{kind}Create")(byref(made), *arguments) == 0
    for attribute, value in attributes:
        set_attribute(library, kind, made.value, attribute, value)
    return made.value


def _add_matrix(library, case, setting, name, shape, code=_FLOAT, **more):
    """The odd settings are row-major, and the padded ones are batches."""
    row_major, batch = setting.padding % 2, 2 if setting.padding else 1
    run, lines = _stored(*shape, row_major)
    ld = run + setting.padding
    stride = lines * ld + setting.padding
    attributes = [(_ORDER, c_int32(row_major)), (_BATCH_COUNT, c_int32(batch))]
    attributes.append((_BATCH_STRIDE, c_int64(stride)))
    sizes = map(c_int64, (*shape, ld))
    layout = _create(library, "MatrixLayout", code, *sizes, attributes=attributes)
    case.values[f"{name}desc"] = layout
    extent = (batch - 1) * stride + (lines - 1) * ld + run
    case.add(name, [extent], ELEMENT_OF_CODE[code].dtype, **more)


def matmul_case(library, routine, setting):
    case = cases.start(routine, setting)
    (m, n, k), (transa, transb) = setting.sizes, _operations(setting)
    options = {_POINTER_MODE: case.device_mode, _TRANSA: transa, _TRANSB: transb}
    attributes = [(attribute, c_int32(value)) for attribute, value in options.items()]
    code = CONSTANTS[setting.element]
    compute, scale = cases.compute_type(code), cases.scale_type(code)
    operation = _create(library, "MatmulDesc", compute, scale, attributes=attributes)
    case.values.update(computeDesc=operation, algo=0)
    shapes = {"A": _stored(m, k, transa), "B": _stored(k, n, transb), "C": (m, n), "D": (m, n)}
    for name, shape in shapes.items():
        _add_matrix(library, case, setting, name, shape, code)
    for name in ("alpha", "beta"):
        case.add(name, [1], ELEMENT_OF_CODE[scale].dtype)
    cases.add_from_table(case, "workspace", 0)
    return case


def transform_case(library, routine, setting):
    case = cases.start(routine, setting)
    mode = [(_TRANSFORM_POINTER_MODE, c_int32(case.device_mode))]
    case.values["transformDesc"] = _create(library, "MatrixTransformDesc", _FLOAT, attributes=mode)
    for name, checks in (("A", ("side",)), ("B", ("side",)), ("C", ("side", "extent"))):
        _add_matrix(library, case, setting, name, setting.sizes[:2], checks=checks)
    for name in ("alpha", "beta"):
        case.add(name, [1], "float32", checks=())
    return case


def case_of(library, routine, setting):
    if routine.name == "cublasLtMatmul":
        return matmul_case(library, routine, setting)
    if routine.name == "cublasLtMatrixTransform":
        return transform_case(library, routine, setting)
    return (grouped_case if "Grouped" in routine.name else cases.plain_case)(routine, setting)
