/* Lists the memory that a call's queued work is sure to use. Bytes that it may not touch are left out. */
#include <string.h>

#include "ordering.h"
#include "state/arrays.h"
#include "state/kept_stacks.h"
#include "state/signatures.h"

atomic_bool cs_has_seen_foreign_work;

/* A ctypes call's stack is read once for each place. Any other call's would have to be read each time, so it
 * is read only when a race is possible, and then only at intervals. */
static const char *stack_of(const cs_call *call, bool foreign) {
    enum { BEFORE_FOREIGN_WORK = 100 };
    static atomic_int taken;
    const cs_foreign_call *foreign_call = call->foreign_call;
    if (foreign_call && foreign) return cs_stack_of_place(foreign_call->place, cs_python_stack);
    if (call->scope.flags & CS_DEEP || (foreign && cs_any_capture())) return cs_kept_stack(false);
    if (!cs_has_seen_two_streams()) return NULL;
    if (!cs_has_seen_foreign_work && (taken >= BEFORE_FOREIGN_WORK || ++taken < 0)) return NULL;
    return cs_stack_now_and_again(cs_python_stack);
}

cs_origin cs_origin_of(cs_call *call) {
    cs_origin by = {.kernel = call->kernel,
                    .stream = call->stream,
                    .own = call->own,
                    .routine = (short)call->routine->number};
    if (!call->own && cs_any_capture()) cs_find_written_name(call);
    if (!call->own) by.foreign = cs_is_foreign(call), by.caller = call->caller.address;
    by.stack = stack_of(call, by.foreign);
    return by;
}

static cs_use *add(cs_work *work, const cs_region *region, bool writes) {
    if (work->count == CS_LENGTH(work->uses)) return NULL;
    cs_use *use = &work->uses[work->count++];
    *use =
        (cs_use){*region,       work->by,        .generation = work->generation, .argument = -1, .entry = -1,
                 .itemsize = 1, .writes = writes};
    return use;
}

static cs_region bytes_at(uint64_t address, uint64_t count) {
    return (cs_region){address, (int64_t)count, {1, 1}, {0, 0}};
}

static void list_operands(cs_call *call, cs_work *work) {
    for (cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        if (call->own && !call->validated) cs_query(x->region.address, call->stream, &x->pointer);
        int kind = x->pointer.kind;
        if (x->refused || cs_region_empty(&x->region) || kind > CS_PINNED) continue;
        cs_use *use = add(work, &x->region, x->writes);
        if (!use) return;
        use->argument = (short)x->argument;
        use->itemsize = (short)x->itemsize;
        use->somewhere = x->partial || x->banded;
        use->pinned = kind == CS_PINNED;
    }
}

/* A flag is meant to be used by several streams at once. */
static void list_stretches(const cs_call *call, cs_work *work, const cs_access *x) {
    const cs_reach *reach = cs_reach_of(call, x);
    for (const cs_stretch *each = reach->stretches; each < reach->stretches + reach->stretch_count; each++) {
        cs_region region = cs_region_of(each, x->parameter);
        cs_use *use = each->manner == CS_USES_AS_FLAG ? NULL : add(work, &region, each->manner != CS_READS);
        if (!use) continue;
        use->entry = (short)x->entry, use->itemsize = (short)x->itemsize;
        use->is_atomic = each->manner == CS_UPDATES_ATOMICALLY, use->pinned = x->pointer.kind == CS_PINNED;
    }
}

/* Whatever the kernel does there conflicts with a write of the whole array, as a read of some part does. */
static void list_some_part(const cs_call *call, cs_work *work, const cs_access *x) {
    cs_array array;
    if (!cs_find_live_array(x->parameter, &array) || cs_uses_heap(array.allocator)) return;
    cs_region whole = bytes_at(array.address, array.size);
    cs_use *use = add(work, &whole, false);
    if (!use) return;
    const cs_declared *declared = &call->signature->parameters[x->entry].declared;
    use->entry = (short)x->entry, use->somewhere = true, use->pinned = array.allocator == CS_BY_CUPY_PINNED;
    const cs_footprint *f = call->request->footprint;
    if (f)
        use->may_be_unused =
            !(f->unknown.used &
              cs_bit_of_word((f->traits.offsets[x->entry] + (x->attribute < 0 ? 0 : x->attribute)) / 8));
    if (declared->is_pointer) use->itemsize = (short)cs_itemsize(declared->type);
    if (array.allocator == CS_BY_TORCH && array.size % CS_POOL_UNIT == 0) use->padding = CS_POOL_UNIT - 1;
}

static void list_parameters(cs_call *call, cs_work *work) {
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (x->starts_array) list_some_part(call, work, x);
        else if (x->reach && !x->refused) list_stretches(call, work, x);
}

static uint64_t word_at(const cs_request *r, int parameter, size_t within, size_t bytes) {
    uint64_t word = 0;
    memcpy(&word, (const char *)r->parameters[parameter] + within, bytes);
    return word;
}

static void list_frameworks_arrays(const cs_call *call, cs_work *work, uint64_t fresh_after) {
    const cs_request *r = call->request;
    const cs_operands *all = &call->kernel->operands;
    cs_use *use = NULL;
    uint64_t elements = all->counted ? word_at(r, 0, 0, 4) : 0;
    for (const cs_operand *x = all->each; x < all->each + all->count; x++) {
        uint64_t address = word_at(r, x->parameter, x->within, 8);
        if (!cs_is_likely_address(address)) continue;
        if (all->sized_arrays) elements = word_at(r, x->parameter, 8, 4);
        cs_region first = bytes_at(address, all->dense && elements ? elements : 1);
        if (!(use = add(work, &first, x->role == CS_OUTPUT))) return;
        /* An input that is broadcast has fewer elements than the kernel works on. */
        bool has_stride = x->role == CS_FLAT_INPUT && word_at(r, x->parameter, 24, 8);
        if (all->dense || use->writes || has_stride) use->elements = (uint32_t)elements;
        if (x->role == CS_EITHER) use->fresh_after = fresh_after;
    }
    if (all->sized_arrays && use) use->writes = true, use->elements = (uint32_t)elements;
}

static void list_freed(const cs_call *call, cs_work *work) {
    cs_array array;
    if (!cs_find_allocation(cs_subject(call), &array) || !array.alive) return;
    cs_region whole = bytes_at(array.address, array.size);
    cs_use *use = add(work, &whole, true);
    use->frees = true;
    use->argument = (short)call->routine->effect.subject;
}

void cs_list_uses(cs_call *call, cs_work *work) {
    static _Atomic uint64_t generation_of_last_work;
    const cs_request *r = call->request;
    uint64_t fresh_after = atomic_load_explicit(&generation_of_last_work, memory_order_relaxed);
    work->generation = cs_last_generation();
    work->count = 0;
    if (fresh_after != work->generation) generation_of_last_work = work->generation;
    if (cs_work_was_missed) fresh_after = 0;
    bool is_frameworks = r && r->function && r->parameters && !cs_is_foreign(call) &&
                         call->caller.kind < CS_NVIDIA && !call->context_is_dead && cs_have_driver();
    if (is_frameworks) call->kernel = cs_kernel_of(r->function);
    work->by = cs_origin_of(call);
    if (is_frameworks && call->kernel) list_frameworks_arrays(call, work, fresh_after);
    else if (call->signature) list_parameters(call, work);
    else if (call->routine->effect.kind == CS_FREES) list_freed(call, work);
    else list_operands(call, work);
}
