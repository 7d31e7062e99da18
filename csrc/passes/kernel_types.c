/* The type that a kernel takes an array for: by what its PTX computes with, and by its declaration. */
#include "core/arithmetic.h"
#include "passes.h"
#include "state/signatures.h"

int cs_type_computed(int number) {
    switch (number & ~CS_NOT_FOLLOWED) {
    case CS_F16: return CUDA_R_16F;
    case CS_BF16: return CUDA_R_16BF;
    case CS_F32: return CUDA_R_32F;
    case CS_F64: return CUDA_R_64F;
    case CS_I32: return CS_R_32I;
    case CS_I64: return CS_R_64I;
    default: return CS_TYPE_BYTES;
    }
}

int cs_type_declared(const cs_call *call, const cs_access *access) {
    const cs_declared *declared = &call->signature->parameters[access->entry].declared;
    return declared->is_pointer ? declared->type : CS_TYPE_BYTES;
}

static bool is_among(int type, int numbers) {
    for (; numbers; numbers &= numbers - 1)
        if (cs_type_computed(numbers & -numbers) == cs_real_type(type)) return true;
    return false;
}

/* A declared integer may be any data that is moved as words, so it counts only where the kernel computes. */
void cs_give_type(const cs_call *call, cs_access *access, int number) {
    const cs_footprint *f = call->request->footprint;
    int declared = cs_type_declared(call, access);
    bool is_float = cs_is_float_kind(cs_kind_of_element(declared));
    bool is_computed = number == CS_NOT_FOLLOWED && is_among(declared, f->traits.numbers_unfollowed);
    access->is_moved = is_float && access->reach && !is_computed && !(number & ~CS_NOT_FOLLOWED);
    bool counts = declared == CS_TYPE_POINTER || is_computed || access->is_moved || (is_float && !f);
    access->type = counts ? declared : cs_type_computed(number);
    access->itemsize = cs_itemsize(access->type);
}

bool cs_is_declared_for(const cs_call *call, const cs_access *access, const cs_note *note) {
    int type = cs_type_declared(call, access);
    return type != CS_TYPE_BYTES && !cs_misreads(note, type);
}

int cs_changes_by_kernel(const cs_call *call, const cs_access *access, const cs_note *note) {
    bool keeps_type = note ? cs_is_declared_for(call, access, note) ||
                                 (access->type != CS_TYPE_BYTES && !cs_misreads(note, access->type))
                           : cs_type_declared(call, access) != CS_TYPE_BYTES;
    return CS_CHANGES_ORDER | (keeps_type ? 0 : CS_CHANGES_TYPE);
}

bool cs_reinterprets(const cs_call *call, const cs_access *access, const cs_note *note) {
    const cs_reach *reach = cs_reach_of(call, access);
    if (note->address != access->parameter || cs_is_declared_for(call, access, note)) return true;
    bool is_as_wide = note->itemsize == access->itemsize;
    bool counts_elements = cs_reaches_every_element(reach, note, access->itemsize);
    /* A move of words counts the array's bytes, and not its elements. */
    if (access->is_moved) return is_as_wide || !counts_elements;
    if (cs_is_float_kind(note->kind)) return false;
    /* Integers may be storage for anything. The kernel then takes all of them, or the lower half of each. */
    int64_t left = cs_bytes_in(note) - cs_span_of_reach(reach);
    if (!is_as_wide && left >= 0 && left < note->itemsize) return true;
    if (cs_type_declared(call, access) != CS_TYPE_BYTES) return false;
    /* Where no type is declared, it may also take a part, or one field of each record. */
    bool takes_neighbours = false;
    for (const cs_stretch *x = reach->stretches; x < reach->stretches + reach->stretch_count; x++)
        takes_neighbours |= x->run > access->itemsize;
    return !takes_neighbours || !(is_as_wide || counts_elements);
}
