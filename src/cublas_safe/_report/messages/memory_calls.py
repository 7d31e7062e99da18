"""Words for a wrong free, and for a flat copy of memory that is not flat."""

from ..finding import Finding
from ..pointer import Kind
from .call_faults import CallFault


def is_about_free(x: CallFault) -> bool:
    effect = x.routine.family.effect
    return effect is not None and (effect.kind, effect.subject) == ("frees", x.name)


def of_free(x: CallFault) -> Finding:
    pointer, rule = x.span.pointer, x.rule
    if rule == "use-after-free":
        predicate, hint = "was freed already", "free it once, and then set the pointer to null"
    elif pointer.kind is Kind.HOST:
        predicate = "is host memory that CUDA did not allocate"
        hint = "free it with what allocated it; cudaHostUnregister undoes a registration"
    elif rule != "invalid-pointer":
        own = "cudaFreeHost" if pointer.kind is Kind.PINNED else "cudaFree"
        predicate, hint = f"is {pointer}", f"free it with {own}"
    elif pointer.base is not None:
        predicate = f"lies {pointer.address - pointer.base:,} bytes into its allocation"
        hint = "free the address that the allocation gave; a pool frees its own arrays"
    else:
        predicate = "is no allocation"
        hint = "it may be freed already, or truncated: declare it c_void_p in argtypes"
    return x.of_pointer(predicate, hint, *x.history)


def of_flat_copy(x: CallFault) -> Finding:
    shape = x.fault.shape
    if shape.is_cuda_array:
        predicate = "is the handle of a CUDA array, not an address"
        hint = "use cudaMemcpy2DToArray or cudaMemcpy2DFromArray"
    else:
        predicate = (
            f"has rows of {shape.width:,} bytes that lie {shape.pitch:,} apart, but the copy takes "
            f"its {shape.rows:,} rows to be packed"
        )
        hint = "use cudaMemcpy2D, with the pitch that the allocation gave"
    return x.of_pointer(predicate, hint)
