/* What a kernel's PTX shows beyond a contract's extents: wrapped indices, the alignment of each access, and
 * the way in which it walks an array. */
#include "core/arithmetic.h"
#include "passes.h"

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

static bool has_stretch_of(const cs_reach *reach, int64_t bytes) {
    for (const cs_stretch *x = reach->stretches; x < reach->stretches + reach->stretch_count; x++)
        if (cs_multiply(cs_multiply(x->run, x->count[0]), x->count[1]) == bytes) return true;
    return false;
}

bool cs_reaches_every_element(const cs_reach *reach, const cs_note *note, int itemsize) {
    int64_t bytes = cs_multiply(cs_elements_in(note), itemsize);
    return cs_span_of_reach(reach) == bytes || has_stretch_of(reach, bytes);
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

/* An address is meant for the view, and not for its base, if the kernel takes just as many bytes. */
bool cs_walks_by_strides(const cs_reach *reach, const cs_access *access, const cs_note *note) {
    if (note->address != access->parameter || note->axes < 0 || note->uploaded || cs_lowest(reach)->offset)
        return true;
    int64_t bytes = cs_bytes_in(note), span = cs_span_of_reach(reach),
            room = (int64_t)(note->high - note->address);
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
            !has_stretch_of(cs_reach_of(call, access), cs_bytes_in(x)))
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

/* An optimiser's momentum, say, is updated and goes into another array. It keeps whatever order it is walked
 * in. */
static bool is_state(const cs_call *call, const cs_access *access) {
    const cs_footprint *f = call->request->footprint;
    const cs_reach *own = cs_reach_of(call, access);
    for (const cs_reach *x = f->each; access->writes && x < f->each + f->count; x++)
        if (x != own && x->in_step & cs_bit_of_word(own->word)) return true;
    return false;
}

/* Of two arrays that are walked in step, the one that is not row-major is likelier to be the surprise. */
void cs_compare_orders(cs_call *call) {
    cs_access *end = call->accesses + call->access_count;
    for (cs_access *to = call->accesses; to < end && to->reach; to++) {
        const cs_axes_order *written = &call->request->orders[to->reach - 1];
        for (cs_access *from = call->accesses; written->shape && from < end && from->reach; from++) {
            const cs_axes_order *read = &call->request->orders[from->reach - 1];
            if (read->shape != written->shape || read->strides == written->strides || read->is_stale ||
                is_state(call, to) || is_state(call, from) ||
                !(cs_reach_of(call, to)->in_step & cs_bit_of_word(cs_reach_of(call, from)->word)))
                continue;
            cs_fault *fault = cs_doubt(call, read->is_row_major ? to : from, CS_WRONG_LAYOUT, CS_PROBABLE);
            if (fault) fault->other_argument = (read->is_row_major ? from : to)->entry;
        }
    }
}
