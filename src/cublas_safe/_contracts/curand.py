"""The description of cuRAND's host API."""

from . import failures
from .library import HandleKind, Library, by_pattern, plain
from .model import STREAM, Data, Effect, Family, Value

# fmt: off
_GENERATOR = Value("curandGenerator_t", role="handle")
_NEW = dict(generator="curandGenerator_t *", rng_type="curandRngType_t")
_REALS = (("", "R_32F", "float", 8), ("Double", "R_64F", "double", 16))
_WRITES_PAIRS = "100 <= VARIANT and VARIANT <= 121"
"""XORWOW, which is the default, and MRG32K3A store two normal numbers at once."""


def _generates(
    name: str, count: str, element: str, ctype: str, alignment: str | None = None, **more: str
) -> Family:
    output = Data(count, type=element, ctype=f"{ctype} *", alignment=alignment, side="AS_CREATED",
                  access="writes")
    return plain(f"curandGenerate{name}",
                 {"generator": _GENERATOR, "outputPtr": output, count: "size_t", **more})


_FAMILIES = (
    plain("curandCreateGenerator", _NEW, effect=Effect("creates", "generator", "rng_type")),
    plain("curandCreateGeneratorHost", _NEW,
          effect=Effect("creates", "generator", "rng_type", side="HOST")),
    plain("curandDestroyGenerator", dict(generator=_GENERATOR),
          effect=Effect("destroys", "generator")),
    plain("curandSetStream", dict(generator=_GENERATOR, stream=STREAM),
          effect=Effect("sets_stream", "generator", "stream")),
    plain("curandSetPseudoRandomGeneratorSeed",
          dict(generator=_GENERATOR, seed="unsigned long long")),
    plain("curandSetGeneratorOffset", dict(generator=_GENERATOR, offset="unsigned long long")),
    plain("curandSetGeneratorOrdering", dict(generator=_GENERATOR, order="curandOrdering_t")),
    plain("curandSetQuasiRandomGeneratorDimensions",
          dict(generator=_GENERATOR, num_dimensions="unsigned int")),
    plain("curandGenerateSeeds", dict(generator=_GENERATOR)),

    _generates("", "num", "R_32I", "unsigned int"),
    _generates("LongLong", "num", "R_64I", "unsigned long long"),
    *(_generates(f"Uniform{suffix}", "num", element, ctype)
      for suffix, element, ctype, _ in _REALS),
    *(_generates(f"{law}{suffix}", "n", element, ctype, f"{pair} if {_WRITES_PAIRS} else 0",
                 mean=ctype, stddev=ctype)
      for law in ("Normal", "LogNormal") for suffix, element, ctype, pair in _REALS),
    _generates("Poisson", "n", "R_32I", "unsigned int", **{"lambda": "double"}),
    _generates("PoissonMethod", "n", "R_32I", "unsigned int",
               **{"lambda": "double", "method": "curandMethod_t"}),
)

CURAND = Library(
    "cuRAND", files=("libcurand[.-]*",), prefix="curand", status="curandStatus_t",
    refusal=104,  # CURAND_STATUS_OUT_OF_RANGE: "argument out of range"
    inner_calls="covered", families=_FAMILIES, failures=failures.CURAND,
    moves_bits="curandGenerate curandGenerateLongLong",
    enums="curandMethod_t curandOrdering_t curandRngType_t", opaque="curandGenerator_t",
    handle=HandleKind("generator", "curandCreateGenerator", "curandDestroyGenerator"),
    exempt=by_pattern({
        "describes the library": "curandGetVersion curandGetProperty",
        "makes or frees a table for the device API": """
            curandCreatePoissonDistribution curandDestroyDistribution""",
        "gives the address of a constant table": """
            curandGetDirectionVectors?? curandGetScrambleConstants??""",
    }),
)
