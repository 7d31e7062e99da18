/* Makes an access of each pointer that a kernel uses, and gives the faults in them their witnesses. */
#include <stdio.h>
#include <string.h>

#include "libraries.h"
#include "state/modules.h"

cs_access *cs_add_parameter(cs_call *call, int parameter, uint64_t pointer) {
    cs_access *access = cs_add_access(call, -1, &(cs_region){pointer, 1, {1, 1}, {0, 0}});
    if (!access) return NULL;
    access->entry = parameter, access->parameter = pointer, access->side = CS_ON_DEVICE;
    access->type = cs_type_declared(call, parameter), access->sized = false;
    return access;
}

static cs_access *add_word(cs_call *call, int word, uint64_t pointer) {
    const cs_footprint *f = call->request->footprint;
    int parameter = call->signature->count - 1;
    while (parameter && f->offsets[parameter] > 8 * word) parameter--;
    cs_access *access = cs_add_parameter(call, parameter, pointer);
    if (access && call->signature->parameters[parameter].size > 8)
        access->attribute = 8 * word - f->offsets[parameter];
    return access;
}

/* A pointer may have been moved out of its array, as for indices that start at 1. It then lies in some other
 * array, or in none. That is not so if it is the start of its array, and the program has never had the
 * address of the one that is touched. */
static bool means_own_array(const cs_array *own, uint64_t pointer, uint64_t low, uint64_t high) {
    cs_notes touched;
    if (low < own->address + own->size && high > own->address) return true;
    if (!cs_find_live_array(low, &touched.block)) return true;
    cs_find_notes(low, 0, &touched);
    return pointer == own->address && touched.block.allocator != CS_BY_CUDA && !touched.taken &&
           !touched.passed;
}

/* The region has only the first and the last byte, since there may be holes in the memory between them. If
 * the kernel steps from one array to another, the passes have to see those steps. */
static void set_region(cs_access *access, const cs_reach *reach) {
    int64_t low = cs_lowest(reach)->offset, high = cs_end_of(cs_highest(reach));
    uint64_t pointer = access->parameter, first = pointer + (uint64_t)low;
    const cs_stretch *x = reach->stretches;
    cs_array own;
    cs_region steps = x->count[1] > 1
                          ? (cs_region){first, x->run, {x->count[0], x->count[1]}, {x->step[0], x->step[1]}}
                          : (cs_region){first, x->run, {1, x->count[0]}, {0, x->step[0]}};
    bool has_steps = reach->stretch_count == 1 && x->offset == low && cs_span_of(x) == high - low;
    access->region = has_steps ? steps : (cs_region){first, 1, {2, 1}, {high - low - 1, 0}};
    if (has_steps && low && low == (1 - steps.count[1]) * steps.step[1]) /* they lead back from the pointer */
        access->region.address = pointer, access->region.step[1] = -steps.step[1];
    else if (low && cs_find_live_array(pointer, &own) && first - own.address >= own.size &&
             means_own_array(&own, pointer, first, pointer + (uint64_t)high))
        access->region = (cs_region){pointer, cs_max(high, 1), {2, 1}, {cs_min(low, 0), 0}};
}

static void add_reach(cs_call *call, const cs_reach *reach, uint64_t pointer) {
    cs_access *access = add_word(call, reach->word, pointer);
    if (!access) return;
    access->reach = (int)(reach - call->request->footprint->each) + 1;
    access->sized = true, access->writes = reach->last[true].bytes;
    if (reach->number != CS_NOT_FOLLOWED && access->type != CS_TYPE_POINTER)
        access->type = cs_type_computed(reach->number);
    access->itemsize = cs_itemsize(access->type);
    set_region(access, reach);
}

/* A write goes before a read, since it is certain to do harm. */
static const cs_witness *witness_of_overrun(const cs_fault *fault, const cs_reach *reach) {
    const cs_access *x = &fault->access;
    uint64_t start = fault->array.known ? x->region.address + (uint64_t)fault->array.low : x->pointer.base;
    int64_t low = (int64_t)(start - x->parameter);
    int64_t high =
        low + (fault->array.known ? fault->array.high - fault->array.low : (int64_t)x->pointer.size);
    for (int writes = 2; writes--;) {
        if (reach->last[writes].bytes && cs_end_of(&reach->last[writes]) > high) return &reach->last[writes];
        if (reach->first[writes].bytes && reach->first[writes].offset < low) return &reach->first[writes];
    }
    return cs_highest(reach);
}

static void add_witness(const cs_call *call, cs_fault *fault) {
    const cs_reach *reach = cs_reach_of(call, &fault->access);
    if (!reach || fault->witness.bytes) return;
    fault->witness = *(fault->rule == CS_OUT_OF_BOUNDS  ? witness_of_overrun(fault, reach)
                       : fault->rule == CS_READ_ONLY    ? &reach->first[true]
                       : fault->rule == CS_WRONG_LAYOUT ? cs_highest(reach)
                                                        : cs_lowest(reach));
    bool cannot_fault = fault->rule == CS_OUT_OF_BOUNDS && !fault->witness.writes &&
                        fault->access.verdict != CS_OUT_OF_BOUNDS;
    if (cannot_fault || fault->rule == CS_WRONG_DTYPE) fault->certainty = CS_PROBABLE;
}

static void check_shared_memory(cs_call *call, const cs_footprint *f) {
    const cs_witness *x = &f->in_shared;
    int64_t size = f->shared.size < 0 ? call->request->shape.shared : f->shared.size;
    bool is_outside = x->offset < 0 || cs_end_of(x) > size;
    cs_fault *fault = cs_add_fault(call, is_outside ? CS_OUT_OF_BOUNDS : CS_MISALIGNED, -1);
    fault->witness = *x, fault->value = size, fault->least = f->shared.size;
    if (is_outside && !x->writes && size) fault->certainty = CS_PROBABLE;
    snprintf(fault->variable, sizeof fault->variable, "%s", f->shared.name);
}

void cs_check_footprint(cs_call *call, const uint64_t *arguments, const void *const *values) {
    cs_request *r = call->request;
    const cs_footprint *f = r->footprint;
    r->may_order |= f->may_order;
    if (f->in_shared.bytes) check_shared_memory(call, f);
    cs_check_scalars(call, values);
    if (cs_repeats_launch(call, arguments)) return;
    uint64_t unknown = cs_unknown_words(f);
    for (const cs_reach *x = f->each; x < f->each + f->count; x++)
        add_reach(call, x, arguments[x->word]), unknown &= ~cs_bit_of_word(x->word);
    for (; unknown; unknown &= unknown - 1) {
        int word = __builtin_ctzll(unknown);
        cs_access *access = arguments[word] ? add_word(call, word, arguments[word]) : NULL;
        if (access) access->writes = f->unknown.written >> word & 1;
    }
    cs_validate(call);
    cs_compare_orders(call);
    for (cs_fault *fault = call->faults; fault < call->faults + call->fault_count; fault++) {
        add_witness(call, fault);
        memcpy(fault->file, f->file, sizeof fault->file);
    }
    for (cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        const cs_reach *reach = cs_reach_of(call, x);
        if (!reach) continue;
        if (!x->writes && f->unknown.written & cs_bit_of_word(reach->word))
            x->changes = cs_changes_by_kernel(call, x, NULL);
        /* The host may be watching a small piece of its own memory. */
        r->may_order |= x->writes && x->pointer.kind != CS_DEVICE &&
                        cs_end_of(&reach->last[true]) - reach->first[true].offset <= 8;
    }
}
