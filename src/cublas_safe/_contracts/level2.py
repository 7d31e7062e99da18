"""Level 2: a matrix and vectors."""

from dataclasses import replace

from .model import (
    DIAGONAL,
    FILL_MODE,
    HANDLE,
    INTEGER,
    OPERATION,
    PACKED,
    SCALAR,
    SIZE,
    STRIDE,
    Data,
    Family,
    scalar,
    triangle,
    vector,
)

# fmt: off
_GENERAL = dict(handle=HANDLE, trans=OPERATION, m=SIZE, n=SIZE)
_SYMMETRIC = dict(handle=HANDLE, uplo=FILL_MODE, n=SIZE)
_TRIANGULAR = dict(handle=HANDLE, uplo=FILL_MODE, trans=OPERATION, diag=DIAGONAL, n=SIZE)

_GENERAL_A = Data("m", "n", ld="lda")
_GENERAL_X = vector("n if trans == OP_N else m", "incx")
_GENERAL_Y = vector("m if trans == OP_N else n", "incy", access="updates")
_X, _Y = vector("n", "incx"), vector("n", "incy")
_SCALED_X, _SCALED_Y = (replace(x, scaled_by="alpha") for x in (_X, _Y))
_NEW_X, _NEW_Y = vector("n", "incx", access="updates"), vector("n", "incy", access="updates")

# A band keeps column j's diagonal element in row ku, and ends with the matrix's last row.
_GENERAL_BAND = Data("kl + ku + 1", "min(n, m + ku)", ld="lda", partial=True,
                     last="ku + 1 + min(kl, m - min(n, m + ku))")
_HALF_BAND = Data("k + 1", "n", ld="lda", partial=True, last="k + 1 if uplo == UPPER else 1")

# Only gemv accepts an increment of zero.
_STEP = replace(INTEGER, nonzero=True)

_EMPTY = "m == 0 or n == 0"
_EMPTY_BATCH = "m == 0 or n == 0 or batchCount == 0"
# Precisions, then the types of the scalars and of y.
_BATCHED = (("S D C Z", "T", "T"), ("HSH TST", "R_32F", "T"), ("HSS TSS", "R_32F", "R_32F"))
_SPARED_BY = {"S D C Z": "alpha", "HSH TST": None, "HSS TSS": "alpha"}

FAMILIES = (
    Family("cublas?gemv_v2", "S D C Z", idle=_EMPTY, arguments=dict(
        **_GENERAL, alpha=SCALAR, A=replace(_GENERAL_A, scaled_by="alpha"), lda=INTEGER,
        x=replace(_GENERAL_X, scaled_by="alpha"), incx=INTEGER,
        beta=SCALAR, y=_GENERAL_Y, incy=INTEGER,
    )),
    *(Family("cublas?gemvBatched", precisions, idle=_EMPTY_BATCH, arguments=dict(
        **_GENERAL, alpha=scalar(factor),
        Aarray=replace(_GENERAL_A, table=True, batch="batchCount"), lda=INTEGER,
        xarray=replace(_GENERAL_X, table=True, batch="batchCount"), incx=INTEGER,
        beta=scalar(factor),
        yarray=replace(_GENERAL_Y, table=True, batch="batchCount", type=result), incy=INTEGER,
        batchCount=SIZE,
    )) for precisions, factor, result in _BATCHED),
    *(Family("cublas?gemvStridedBatched", precisions, idle=_EMPTY_BATCH, arguments=dict(
        **_GENERAL, alpha=scalar(factor),
        A=replace(_GENERAL_A, batch="batchCount", stride="strideA",
                  scaled_by=_SPARED_BY[precisions]), lda=INTEGER, strideA=STRIDE,
        x=replace(_GENERAL_X, batch="batchCount", stride="stridex",
                  scaled_by=_SPARED_BY[precisions]), incx=INTEGER, stridex=STRIDE,
        beta=scalar(factor),
        y=replace(_GENERAL_Y, batch="batchCount", stride="stridey", type=result),
        incy=INTEGER, stridey=STRIDE, batchCount=SIZE,
    )) for precisions, factor, result in _BATCHED),
    Family("cublas?gbmv_v2", "S D C Z", idle=_EMPTY, arguments=dict(
        **_GENERAL, kl=SIZE, ku=SIZE, alpha=SCALAR, A=_GENERAL_BAND, lda=INTEGER,
        x=_GENERAL_X, incx=_STEP, beta=SCALAR, y=_GENERAL_Y, incy=_STEP,
    )),

    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, alpha=SCALAR, A=triangle("n", "lda"), lda=INTEGER,
        x=_X, incx=_STEP, beta=SCALAR, y=_NEW_Y, incy=_STEP,
    )) for name, precisions in (("symv", "S D C Z"), ("hemv", "C Z"))),
    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, k=SIZE, alpha=SCALAR, A=_HALF_BAND, lda=INTEGER,
        x=_X, incx=_STEP, beta=SCALAR, y=_NEW_Y, incy=_STEP,
    )) for name, precisions in (("sbmv", "S D"), ("hbmv", "C Z"))),
    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, alpha=SCALAR, AP=Data(PACKED),
        x=_X, incx=_STEP, beta=SCALAR, y=_NEW_Y, incy=_STEP,
    )) for name, precisions in (("spmv", "S D"), ("hpmv", "C Z"))),

    *(Family(f"cublas?{name}_v2", "S D C Z", idle="n == 0", arguments=dict(
        **_TRIANGULAR, A=triangle("n", "lda"), lda=INTEGER, x=_NEW_X, incx=_STEP,
    )) for name in ("trmv", "trsv")),
    *(Family(f"cublas?{name}_v2", "S D C Z", idle="n == 0", arguments=dict(
        **_TRIANGULAR, k=SIZE, A=_HALF_BAND, lda=INTEGER, x=_NEW_X, incx=_STEP,
    )) for name in ("tbmv", "tbsv")),
    # A unit diagonal is not read, so a caller may keep something else there.
    *(Family(f"cublas?{name}_v2", "S D C Z", idle="n == 0", arguments=dict(
        **_TRIANGULAR, AP=Data(PACKED, partial=True), x=_NEW_X, incx=_STEP,
    )) for name in ("tpmv", "tpsv")),

    *(Family(f"cublas?{name}_v2", precisions, idle=_EMPTY, arguments=dict(
        handle=HANDLE, m=SIZE, n=SIZE, alpha=SCALAR,
        x=replace(_SCALED_X, cols="m"), incx=_STEP, y=_SCALED_Y, incy=_STEP,
        A=Data("m", "n", ld="lda", access="updates"), lda=INTEGER,
    )) for name, precisions in (("ger", "S D"), ("geru", "C Z"), ("gerc", "C Z"))),
    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, alpha=scalar(factor), x=_SCALED_X, incx=_STEP,
        A=triangle("n", "lda", access="updates"), lda=INTEGER,
    )) for name, precisions, factor in (("syr", "S D C Z", "T"), ("her", "C Z", "REAL"))),
    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, alpha=SCALAR, x=_SCALED_X, incx=_STEP, y=_SCALED_Y, incy=_STEP,
        A=triangle("n", "lda", access="updates"), lda=INTEGER,
    )) for name, precisions in (("syr2", "S D C Z"), ("her2", "C Z"))),
    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, alpha=scalar("REAL"), x=_SCALED_X, incx=_STEP,
        AP=Data(PACKED, access="updates"),
    )) for name, precisions in (("spr", "S D"), ("hpr", "C Z"))),
    *(Family(f"cublas?{name}_v2", precisions, idle="n == 0", arguments=dict(
        **_SYMMETRIC, alpha=SCALAR, x=_SCALED_X, incx=_STEP, y=_SCALED_Y, incy=_STEP,
        AP=Data(PACKED, access="updates"),
    )) for name, precisions in (("spr2", "S D"), ("hpr2", "C Z"))),
)
