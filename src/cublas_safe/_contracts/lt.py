"""cuBLASLt. Its descriptors hold the shapes, types and pointer mode, so C reads them."""

from .model import STREAM, Data, Family, Value, scalar

DESCRIPTOR_POINTERS = {
    8: "BIAS_POINTER",
    11: "EPILOGUE_AUX_POINTER",
    17: "A_SCALE_POINTER",
    18: "B_SCALE_POINTER",
    20: "D_SCALE_POINTER",
    21: "AMAX_D_POINTER",
}
"""The pointers in a matmul descriptor whose side is checked, by CUBLASLT_MATMUL_DESC_ number."""

# fmt: off
_HANDLE = Value("cublasLtHandle_t")
_LAYOUT = Value("cublasLtMatrixLayout_t")
_SCALAR = scalar(by_reader=True)
_INPUT = Data(by_reader=True)
_OUTPUT = Data(by_reader=True, access="writes")
_IN_PART = ("a tiled or planar matrix, a vector of scalars or scales, an auxiliary buffer, or a "
            "bias that has no stated type beside 8-bit inputs, or whose D is row-major or a table")

FAMILIES = (
    Family("cublasLtMatmul", "", wide=False, reader="lt_matmul", in_part=_IN_PART, arguments=dict(
        lightHandle=_HANDLE, computeDesc=Value("cublasLtMatmulDesc_t"),
        alpha=_SCALAR, A=_INPUT, Adesc=_LAYOUT, B=_INPUT, Bdesc=_LAYOUT,
        beta=_SCALAR, C=_INPUT, Cdesc=_LAYOUT, D=_OUTPUT, Ddesc=_LAYOUT,
        algo=Value("const cublasLtMatmulAlgo_t *"),
        workspace=Data("workspaceSizeInBytes", access="writes", optional=True, partial=True,
                       alignment="16"),
        workspaceSizeInBytes=Value("size_t"), stream=STREAM,
    )),
    Family("cublasLtMatrixTransform", "", wide=False, reader="lt_transform",
           in_part="the inputs", arguments=dict(
        lightHandle=_HANDLE, transformDesc=Value("cublasLtMatrixTransformDesc_t"),
        alpha=_SCALAR, A=_INPUT, Adesc=_LAYOUT,
        beta=_SCALAR, B=_INPUT, Bdesc=_LAYOUT,
        C=_OUTPUT, Cdesc=_LAYOUT, stream=STREAM,
    )),
)
