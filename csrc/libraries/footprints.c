/* Makes an access of each pointer that a kernel uses, and gives the faults in them their witnesses. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libraries.h"
#include "state/modules.h"

cs_access *cs_add_parameter(cs_call *call, int parameter, uint64_t pointer) {
    cs_access *access = cs_add_access(call, -1, &(cs_region){pointer, 1, {1, 1}, {0, 0}});
    if (!access) return NULL;
    access->entry = parameter, access->parameter = pointer, access->side = CS_ON_DEVICE;
    access->sized = false;
    return access;
}

static cs_access *add_word(cs_call *call, int word, uint64_t pointer) {
    const cs_footprint *f = call->request->footprint;
    int parameter = call->signature->count - 1;
    while (parameter && f->traits.offsets[parameter] > 8 * word) parameter--;
    cs_access *access = cs_add_parameter(call, parameter, pointer);
    if (access && call->signature->parameters[parameter].size > 8)
        access->attribute = 8 * word - f->traits.offsets[parameter];
    return access;
}

static void add_reach(cs_call *call, const cs_reach *reach, uint64_t pointer) {
    cs_access *access = add_word(call, reach->word, pointer);
    if (!access) return;
    access->reach = (int)(reach - call->request->footprint->each) + 1;
    access->sized = true, access->writes = reach->last[true].bytes;
    cs_give_type(call, access, reach->number);
    cs_set_region(access, reach);
}

/* A write goes before a read, since it is certain to do harm. */
static const cs_witness *witness_of_overrun(const cs_fault *fault, const cs_reach *reach) {
    const cs_access *x = &fault->access;
    uint64_t start = fault->array.known ? x->region.address + (uint64_t)fault->array.low : x->pointer.base;
    int64_t low = (int64_t)(start - x->parameter);
    int64_t high =
        low + (fault->array.known ? fault->array.high - fault->array.low : (int64_t)x->pointer.size);
    for (int writes = 2; writes--;) {
        if (reach->last[writes].bytes && cs_end_of(&reach->last[writes]) - reach->last[writes].spare > high)
            return &reach->last[writes];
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

static void check_variable(cs_call *call, const cs_footprint *f) {
    const cs_witness *x = &f->in_variable;
    int64_t size = f->variable.size < 0 ? call->request->shape.shared : f->variable.size;
    bool is_outside = x->offset < 0 || cs_end_of(x) - x->spare > size;
    cs_fault *fault = cs_add_fault(call, is_outside ? CS_OUT_OF_BOUNDS : CS_MISALIGNED, -1);
    fault->witness = *x, fault->value = size, fault->least = f->variable.size;
    fault->access.side = f->variable.space == CS_SHARED ? CS_ANYWHERE : CS_ON_DEVICE;
    if (is_outside && !x->writes && size) fault->certainty = CS_PROBABLE;
    snprintf(fault->variable, sizeof fault->variable, "%s", f->variable.name);
}

/* The first fault of a rule speaks for the others. */
static int by_importance(const void *one, const void *other) {
    const cs_fault *a = one, *b = other;
    int reads = (a->rule == CS_OUT_OF_BOUNDS && !a->witness.writes) -
                (b->rule == CS_OUT_OF_BOUNDS && !b->witness.writes);
    return reads ? reads : (int)(a->access.entry - b->access.entry);
}

void cs_check_footprint(cs_call *call, const uint64_t *arguments) {
    cs_request *r = call->request;
    const cs_footprint *f = r->footprint;
    r->may_order |= f->traits.may_order;
    if (f->in_variable.bytes) check_variable(call, f);
    if (cs_repeats_launch(call, arguments)) return;
    uint64_t unknown = cs_unknown_words(f);
    for (const cs_reach *x = f->each; x < f->each + f->count; x++)
        add_reach(call, x, arguments[x->word]), unknown &= ~cs_bit_of_word(x->word);
    for (; unknown; unknown &= unknown - 1) {
        int word = __builtin_ctzll(unknown);
        cs_access *access = arguments[word] ? add_word(call, word, arguments[word]) : NULL;
        if (!access) continue;
        access->writes = f->unknown.written >> word & 1;
        cs_give_type(call, access, f->traits.numbers_behind[word]);
    }
    cs_validate(call);
    cs_compare_orders(call);
    for (cs_fault *fault = call->faults; fault < call->faults + call->fault_count; fault++) {
        add_witness(call, fault);
        memcpy(fault->file, f->traits.file, sizeof fault->file);
    }
    if (call->fault_count > 1)
        qsort(call->faults, (size_t)call->fault_count, sizeof *call->faults, by_importance);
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
