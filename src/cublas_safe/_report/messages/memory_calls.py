"""Words for a wrong free, a wrong output parameter, and a flat copy of memory that is not flat."""

from ..finding import Finding
from ..pointer import Kind
from .call_faults import ALLOCATORS, CallFault


def is_about_free(x: CallFault) -> bool:
    effect = x.routine.family.effect
    return effect is not None and (effect.kind, effect.subject) == ("frees", x.name)


def of_free(x: CallFault) -> Finding:
    pointer, rule = x.span.pointer, x.rule
    if rule == "use-after-free":
        predicate, hint = "was freed already", "free it once, and then set the pointer to null"
    elif x.fault.array.known:
        whose = f"the pool of {ALLOCATORS[x.fault.array.allocator]}"
        predicate = (
            f"belongs to {whose}{', which has lent it to a live array' * x.fault.array.alive}"
        )
        hint = "leave it to its array's library; free only what your own code has allocated"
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


def is_about_output(x: CallFault) -> bool:
    return bool(x.name and not x.data and x.access.writes and x.access.attribute < 0)


def of_output(x: CallFault) -> Finding:
    size, ctype = x.access.region.run, x.routine.parameters[x.name]
    found = f"is {x.span.pointer}"
    if x.limits:
        found = f"has room for {x.limits[1]} bytes" if x.rule == "out-of-bounds" else "was freed"
    elif x.rule == "read-only":
        found = "is read-only"
    hint = f"pass the address of a variable of its type, {ctype.removesuffix('*').strip()}"
    return x.of_pointer(f"{found}, but the CPU stores {size} bytes there", hint)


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
