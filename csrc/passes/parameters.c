/* Judges a kernel's pointer where no PTX shows what is done with it. The kernel may never use it, so nothing
 * here is more than probable. */
#include <string.h>

#include "core/arithmetic.h"
#include "passes.h"
#include "state/arrays.h"
#include "state/signatures.h"

static const cs_declared *declared_of(const cs_call *call, const cs_access *access) {
    return &call->signature->parameters[access->entry].declared;
}

/* One past the end of an array is often the start of the next, or of nothing. Another parameter of the same
 * type then holds the start. */
static bool is_end_pointer(const cs_call *call, const cs_access *access) {
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        if (x->parameter >= access->parameter ||
            strcmp(declared_of(call, x)->spelling, declared_of(call, access)->spelling))
            continue;
        cs_notes its;
        its.block.size = 0;
        cs_find_notes(x->parameter, 0, &its);
        bool ends = its.block.size && its.block.address + its.block.size == access->parameter;
        for (int i = 0; i < its.count; i++) ends |= its.each[i].high == access->parameter;
        if (ends) return true;
    }
    return false;
}

/* A pointer to one host number is how libraries pass a scalar that the kernel will not read. */
static bool is_host_array(const cs_notes *notes, int type, const cs_array *array) {
    enum { LARGEST_SCALAR = 16 };
    uint64_t one = type == CS_TYPE_BYTES ? LARGEST_SCALAR : (uint64_t)cs_itemsize(type);
    if (array && cs_uses_heap(array->allocator) && array->size > one) return true;
    for (const cs_note *x = notes->each; x < notes->each + notes->count; x++)
        if (x->high - x->low > one) return true;
    return false;
}

static bool starts_array(const cs_notes *notes, uint64_t address) {
    cs_array array;
    for (const cs_note *x = notes->each; x < notes->each + notes->count; x++)
        if (x->address == address) return true;
    return cs_find_array(address, &array) && array.address == address;
}

/* Any number matches some place inside a large allocation, so only an array's start is evidence. */
static bool has_lost_bits(const cs_call *call, const cs_access *access) {
    uint64_t address = access->parameter;
    bool is_small = address + CS_SMALLEST_ADDRESS < 2 * CS_SMALLEST_ADDRESS; /* such as -1, for "none" */
    uint64_t whole =
        is_small || address % 2 || !declared_of(call, access)->is_pointer ? 0 : cs_untruncated(call, address);
    if (!whole) return false;
    cs_notes notes;
    cs_pointer allocation;
    cs_find_notes(whole, 0, &notes);
    cs_query(whole, call->stream, &allocation);
    return allocation.base == whole || starts_array(&notes, whole);
}

/* A pointer for indices that start at 1 lies in the array before its own. */
static bool may_be_moved_back(const cs_array *array, uint64_t address) {
    cs_array next;
    return address != array->address &&
           cs_find_live_array((array->address + array->size + CS_POOL_UNIT - 1) & -CS_POOL_UNIT, &next);
}

static int judge_memory(const cs_call *call, const cs_notes *notes, cs_access *access) {
    cs_array array;
    bool known = cs_find_array(access->parameter, &array);
    if (known && array.alive && !cs_uses_heap(array.allocator)) return CS_FINE;
    cs_query(access->parameter, call->stream, &access->pointer);
    bool dead = known && !array.alive && !may_be_moved_back(&array, access->parameter);
    switch (access->pointer.kind) {
    case CS_HOST:
        if (call->scope.flags & CS_ALLOW_PAGEABLE) return CS_FINE;
        if (is_host_array(notes, cs_type_declared(call, access), known ? &array : NULL))
            return CS_HOST_POINTER;
        return !known && has_lost_bits(call, access) ? CS_INVALID_POINTER : CS_FINE;
    case CS_INVALID:
        return dead ? CS_USE_AFTER_FREE : has_lost_bits(call, access) ? CS_INVALID_POINTER : CS_FINE;
    case CS_UNKNOWN: return CS_FINE;
    default: return dead && array.allocator != CS_BY_CUDA ? CS_USE_AFTER_FREE : CS_FINE;
    }
}

/* One float format for another, or integers for a type that is both declared and computed with. What the
 * kernel may write is let pass if it could be scratch. */
static const cs_note *find_misread(const cs_call *call, const cs_notes *all, const cs_access *access) {
    const cs_note *found = cs_misread_at(all, access->parameter, access->type, access->writes);
    const cs_request *r = call->request;
    if (!found || cs_is_declared_for(call, access, found)) return NULL;
    if (!cs_is_float_kind(found->kind) && !(r->footprint && cs_type_declared(call, access) == access->type))
        return NULL;
    int64_t sizes[CS_MAX_PARAMETERS + 1] = {(int64_t)r->shape.grid[0] * r->shape.block[0]};
    for (int i = 0; i < call->signature->count; i++)
        if (call->signature->parameters[i].size <= sizeof *sizes)
            memcpy(&sizes[i + 1], r->values[i], call->signature->parameters[i].size);
    return access->writes && cs_may_be_workspace(found, sizes, call->signature->count + 1) ? NULL : found;
}

void cs_validate_parameter(cs_call *call, cs_access *access) {
    if (!call->signature || access->reach) return;
    access->refused = true; /* its extent is unknown, so no later pass can say more */
    cs_notes notes;
    cs_find_notes(access->parameter, call->scope.id, &notes);
    int rule = judge_memory(call, &notes, access);
    bool is_stale = !rule && cs_is_stale(call, &notes, access);
    const cs_note *unfit = rule || is_stale ? NULL : find_misread(call, &notes, access);
    if (is_stale || unfit) rule = is_stale ? CS_USE_AFTER_FREE : CS_WRONG_DTYPE;
    if (access->writes && !rule && notes.count)
        access->changes = cs_changes_by_kernel(call, access, notes.each);
    access->starts_array = starts_array(&notes, access->parameter);
    if ((rule || access->starts_array) && is_end_pointer(call, access)) rule = access->starts_array = 0;
    if (!rule) return;
    cs_query(access->parameter, call->stream, &access->pointer);
    cs_fault *fault = cs_doubt(call, access, rule, CS_PROBABLE);
    if (fault && unfit) fault->note = *unfit;
    if (fault && is_stale) cs_mark_as_stale(fault, &notes);
}
