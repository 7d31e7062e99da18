/* Holds a scalar that Python has made for a launch to the type that the kernel computes with. */
#include "core/arithmetic.h"
#include "passes.h"
#include "state/signatures.h"

/* An unsigned integer may carry any bits. A wider integer has the narrower one at its start, and ctypes pads
 * a narrower one with zeros, which is right unless it is negative. */
static bool is_misread(const cs_note *note, int type) {
    if (cs_is_float_kind(cs_kind_of_element(type)))
        return note->kind != CS_UNSIGNED && cs_misreads(note, type);
    bool is_integer = note->kind == CS_SIGNED || note->kind == CS_UNSIGNED;
    if (!is_integer || note->itemsize >= cs_itemsize(type)) return cs_is_float_kind(note->kind);
    return !note->is_number || (note->kind == CS_SIGNED && *(const int8_t *)(uintptr_t)(note->high - 1) < 0);
}

void cs_check_scalars(cs_call *call, const void *const *values) {
    const cs_request *r = call->request;
    for (int i = 0; r->parameters && i < call->signature->count; i++) {
        int type = cs_type_computed(r->footprint->traits.numbers[i]);
        uint64_t address = (uintptr_t)values[i];
        if (type == CS_TYPE_BYTES || cs_is_in(r->stack, address)) continue;
        cs_notes all;
        cs_find_notes(address, 0, &all);
        int unfit = 0;
        while (unfit < all.count && cs_elements_in(&all.each[unfit]) == 1 &&
               is_misread(&all.each[unfit], type))
            unfit++;
        if (!unfit || unfit < all.count) continue;
        cs_access scalar = {{address, 1, {1, 1}, {0, 0}},
                            .entry = i,
                            .parameter = address,
                            .attribute = -1,
                            .argument = -1,
                            .type = type,
                            .side = CS_ON_HOST,
                            .itemsize = 1};
        cs_fault *fault = cs_doubt(call, &scalar, CS_WRONG_DTYPE, CS_PROBABLE);
        if (fault) fault->note = *all.each;
    }
}
