/* Holds a scalar that Python has made for a launch to the type that the kernel computes with. */
#include <string.h>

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

static void doubt(cs_call *call, int parameter, uint64_t address, int type, const cs_note *note) {
    cs_access scalar = {{address, 1, {1, 1}, {0, 0}},
                        .entry = parameter,
                        .parameter = address,
                        .attribute = -1,
                        .argument = -1,
                        .type = type,
                        .side = CS_ON_HOST,
                        .itemsize = (int)call->signature->parameters[parameter].size};
    cs_fault *fault = cs_doubt(call, &scalar, CS_WRONG_DTYPE, CS_PROBABLE);
    if (fault) fault->note = *note;
}

/* Zero is zero in every type, and a part of a float is no number at all. */
static void check_object(cs_call *call, int parameter, uint64_t address, int type) {
    cs_note note = call->foreign_call->parameters[parameter];
    size_t size = call->signature->parameters[parameter].size;
    static const char zeros[16];
    if (!note.is_number || !memcmp((const void *)(uintptr_t)address, zeros, (size_t)note.itemsize)) return;
    note.address = note.low = address, note.high = address + (uint64_t)note.itemsize;
    if ((note.kind == CS_FLOAT && (size_t)note.itemsize != size) ||
        (type != CS_TYPE_BYTES && is_misread(&note, type)))
        doubt(call, parameter, address, type, &note);
}

void cs_check_scalars(cs_call *call, const void *const *values) {
    const cs_request *r = call->request;
    for (int i = 0; r->parameters && i < call->signature->count; i++) {
        int type = r->footprint ? cs_type_computed(r->footprint->traits.numbers[i]) : CS_TYPE_BYTES;
        uint64_t address = (uintptr_t)values[i];
        bool is_object = call->foreign_call && call->foreign_call->parameters;
        if (is_object) check_object(call, i, address, type);
        if (is_object || type == CS_TYPE_BYTES || cs_is_in(r->stack, address)) continue;
        cs_notes all;
        cs_find_notes(address, 0, &all);
        int unfit = 0;
        while (unfit < all.count && cs_elements_in(&all.each[unfit]) == 1 &&
               is_misread(&all.each[unfit], type))
            unfit++;
        if (unfit && unfit == all.count) doubt(call, i, address, type, all.each);
    }
}
