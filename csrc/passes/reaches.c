/* What a kernel's PTX shows beyond a contract's extents: wrapped indices, the alignment of each access, and
 * the way in which it walks an array. */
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

static int declared_type(const cs_call *call, int parameter) {
    const cs_declared *declared = &call->signature->parameters[parameter].declared;
    return declared->is_pointer ? declared->type : CS_TYPE_BYTES;
}

/* A declared integer may be any data that is moved as words. */
int cs_type_declared(const cs_call *call, int parameter) {
    int type = declared_type(call, parameter);
    return type == CS_TYPE_POINTER || cs_is_float_kind(cs_kind_of_element(type)) ? type : CS_TYPE_BYTES;
}

static bool has_declared_type(const cs_call *call, const cs_access *access, const cs_note *note) {
    int type = declared_type(call, access->entry);
    return type != CS_TYPE_BYTES && !cs_misreads(note, type);
}

int cs_changes_by_kernel(const cs_call *call, const cs_access *access, const cs_note *note) {
    bool keeps_type = note ? has_declared_type(call, access, note) ||
                                 (access->type != CS_TYPE_BYTES && !cs_misreads(note, access->type))
                           : declared_type(call, access->entry) != CS_TYPE_BYTES;
    return CS_CHANGES_ORDER | (keeps_type ? 0 : CS_CHANGES_TYPE);
}

static CS_RARE void check_wrap(cs_call *call, cs_access *access, const cs_witness *x) {
    cs_array array = {.address = access->pointer.base, .size = access->pointer.size};
    cs_find_live_array(access->region.address, &array);
    uint64_t meant = access->parameter + (uint64_t)x->offset + (uint64_t)x->lost - array.address;
    if (meant < array.size && array.size - meant >= (uint64_t)x->bytes)
        cs_refuse(call, access, CS_INDEX_OVERFLOW)->witness = *x;
}

void cs_validate_reach(cs_call *call, cs_access *access) {
    const cs_reach *reach = cs_reach_of(call, access);
    if (reach && reach->wrapped.bytes) check_wrap(call, access, &reach->wrapped);
    if (reach && reach->misaligned.bytes && !access->refused)
        cs_refuse(call, access, CS_MISALIGNED)->witness = reach->misaligned;
}

static int64_t span_of(const cs_reach *reach) {
    return cs_end_of(cs_highest(reach)) - cs_lowest(reach)->offset;
}
static int64_t bytes_in(const cs_note *note) { return cs_multiply(cs_elements_in(note), note->itemsize); }

static bool has_stretch_of(const cs_reach *reach, int64_t bytes) {
    for (const cs_stretch *x = reach->stretches; x < reach->stretches + reach->stretch_count; x++)
        if (cs_multiply(cs_multiply(x->run, x->count[0]), x->count[1]) == bytes) return true;
    return false;
}

bool cs_reaches_every_element(const cs_reach *reach, const cs_note *note, int itemsize) {
    int64_t bytes = cs_multiply(cs_elements_in(note), itemsize);
    return span_of(reach) == bytes || has_stretch_of(reach, bytes);
}

/* A kernel that is declared for the array's type casts on purpose. Integers may be storage for anything: the
 * kernel then takes all their bytes, or one field of each record. A compiler also reads just the lower half
 * of an index. */
bool cs_reinterprets(const cs_call *call, const cs_access *access, const cs_note *note) {
    const cs_reach *reach = cs_reach_of(call, access);
    if (note->address != access->parameter || has_declared_type(call, access, note)) return true;
    if (cs_is_float_kind(note->kind)) return false;
    bool takes_neighbours = false;
    for (const cs_stretch *x = reach->stretches; x < reach->stretches + reach->stretch_count; x++)
        takes_neighbours |= x->run > access->itemsize;
    return reach->number == CS_NOT_FOLLOWED || !takes_neighbours ||
           (note->itemsize != access->itemsize && span_of(reach) == bytes_in(note));
}

/* Looks at the first gap of each axis, from the innermost outwards. */
static bool touches_gap(const cs_reach *reach, const cs_note *note) {
    int64_t filled = note->itemsize;
    for (int64_t done = 0;;) {
        int64_t stride = CS_HUGE, length = 0;
        for (int axis = 0; axis < note->axes; axis++)
            if (note->shape[axis] > 1 && note->strides[axis] > done && note->strides[axis] < stride)
                stride = note->strides[axis], length = note->shape[axis];
        if (!length) return false;
        cs_region gap = {note->address + (uint64_t)filled, stride - filled, {1, 1}, {0, 0}};
        for (const cs_stretch *x = reach->stretches; x < reach->stretches + reach->stretch_count; x++) {
            cs_region touched = cs_region_of(x, note->address);
            if (cs_check_overlap(&touched, &gap) == CS_OVERLAP) return true;
        }
        filled = cs_add(filled, cs_multiply(stride, length - 1)), done = stride;
    }
}

/* An address is meant for the view, and not for its base, if the kernel takes just as many bytes from there.
 */
bool cs_walks_by_strides(const cs_reach *reach, const cs_access *access, const cs_note *note) {
    if (note->address != access->parameter || note->axes < 0 || note->uploaded || cs_lowest(reach)->offset)
        return true;
    int64_t bytes = bytes_in(note), span = span_of(reach), room = (int64_t)(note->high - note->address);
    if (span == bytes && span > room) return false;
    if (cs_is_dense(note) ||
        (span != bytes && !note->given && !(span < room && has_stretch_of(reach, bytes))))
        return true;
    return !touches_gap(reach, note);
}

/* Hashes of the array's shape and of its order of axes, if the kernel takes all of it and its views agree. */
void cs_note_order(cs_call *call, const cs_access *access, const cs_notes *all) {
    cs_axes_order found = {0};
    for (const cs_note *x = all->each; x < all->each + all->count; x++) {
        cs_axes_order its = {0, 0, .is_stale = all->any_order, .is_row_major = true};
        if (x->axes < 2 || x->address != access->parameter || !cs_is_dense(x) ||
            span_of(cs_reach_of(call, access)) != bytes_in(x))
            return;
        int64_t before = CS_HUGE;
        for (int axis = 0; axis < x->axes; axis++) {
            if (x->shape[axis] == 1) continue;
            its.shape = CS_HASH(its.shape + (uint64_t)x->shape[axis]);
            its.strides = CS_HASH(its.strides + (uint64_t)(x->strides[axis] / x->itemsize));
            its.is_row_major &= x->strides[axis] < before, before = x->strides[axis];
        }
        if (found.shape && (found.shape != its.shape || found.strides != its.strides)) return;
        found = its;
    }
    call->request->orders[access->reach - 1] = found;
}

/* Of two arrays that are walked in step, the one that is not row-major is likelier to be the surprise. */
void cs_compare_orders(cs_call *call) {
    cs_access *end = call->accesses + call->access_count;
    for (cs_access *to = call->accesses; to < end && to->reach; to++) {
        const cs_axes_order *written = &call->request->orders[to->reach - 1];
        for (cs_access *from = call->accesses; written->shape && from < end && from->reach; from++) {
            const cs_axes_order *read = &call->request->orders[from->reach - 1];
            if (read->shape != written->shape || read->strides == written->strides || read->is_stale ||
                !(cs_reach_of(call, to)->in_step & cs_bit_of_word(cs_reach_of(call, from)->word)))
                continue;
            cs_fault *fault = cs_doubt(call, read->is_row_major ? to : from, CS_WRONG_LAYOUT, CS_PROBABLE);
            if (fault) fault->other_argument = (read->is_row_major ? from : to)->entry;
        }
    }
}
