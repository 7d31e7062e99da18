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

/* Field by field, since the compiler would clear the whole of it first. */
static inline cs_use *add(cs_work *work, cs_region region, bool writes) {
    static const cs_use blank = {.argument = -1, .entry = -1, .itemsize = 1};
    if (work->count == CS_LENGTH(work->uses)) return NULL;
    cs_use *use = &work->uses[work->count++];
    memcpy(&use->time, &blank.time, sizeof blank - offsetof(cs_use, time));
    use->region = region, use->by = work->by, use->writes = writes;
    use->generation = cs_last_generation();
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
        cs_use *use = add(work, x->region, x->writes);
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
        cs_use *use = each->manner == CS_USES_AS_FLAG ? NULL : add(work, region, each->manner != CS_READS);
        if (!use) continue;
        use->entry = (short)x->entry, use->itemsize = (short)x->itemsize;
        use->is_atomic = each->manner == CS_UPDATES_ATOMICALLY, use->pinned = x->pointer.kind == CS_PINNED;
    }
}

/* Whatever the kernel does there conflicts with a write of the whole array, as a read of some part does. */
static void list_some_part(const cs_call *call, cs_work *work, const cs_access *x) {
    cs_array array;
    if (!cs_find_live_array(x->parameter, &array) || cs_uses_heap(array.allocator)) return;
    cs_use *use = add(work, bytes_at(array.address, array.size), false);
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

/* The generation of the map when the last work was listed, or 0 if there may have been later work. */
static uint64_t take_turn(void) {
    static _Atomic uint64_t generation_of_last_work;
    uint64_t earlier = atomic_load_explicit(&generation_of_last_work, memory_order_relaxed);
    atomic_store_explicit(&generation_of_last_work, cs_last_generation(), memory_order_relaxed);
    return cs_work_was_missed ? 0 : earlier;
}

bool cs_list_kernel_work(cs_call *call, cs_kernel_work *work) {
    const cs_request *r = call->request;
    if (!r || !r->function || !r->parameters || cs_is_foreign(call) || call->caller.kind >= CS_NVIDIA ||
        !cs_have_driver() || !(call->kernel = cs_kernel_of(r->function)))
        return false;
    const cs_operands *all = &call->kernel->operands;
    work->by = cs_origin_of(call), work->time = 0, work->generation = cs_last_generation(),
    work->fresh_after = take_turn();
    cs_kernel_array *array = work->each;
    uint32_t elements = all->counted ? (uint32_t)word_at(r, 0, 0, 4) : 0;
    for (const cs_operand *x = all->each; x < all->each + all->count; x++) {
        uint64_t address = word_at(r, x->parameter, x->within, 8);
        if (!cs_is_likely_address(address)) continue;
        if (all->sized_arrays) elements = (uint32_t)word_at(r, x->parameter, 8, 4);
        /* An input that is broadcast has fewer elements than the kernel works on. */
        bool has_all = all->dense || x->role == CS_OUTPUT ||
                       (x->role == CS_FLAT_INPUT && word_at(r, x->parameter, 24, 8));
        *array++ = (cs_kernel_array){address, has_all ? elements : 0, all->dense && elements ? elements : 1,
                                     x->role};
    }
    work->count = (int)(array - work->each);
    if (all->sized_arrays && work->count) array[-1].role = CS_OUTPUT, array[-1].elements = elements;
    return true;
}

static void list_freed(const cs_call *call, cs_work *work) {
    cs_array array;
    if (!cs_find_allocation(cs_subject(call), &array) || !array.alive) return;
    cs_use *use = add(work, bytes_at(array.address, array.size), true);
    use->frees = true;
    use->argument = (short)call->routine->effect.subject;
}

void cs_list_uses(cs_call *call, cs_work *work) {
    take_turn();
    work->count = 0;
    work->by = cs_origin_of(call);
    if (call->signature) list_parameters(call, work);
    else if (call->routine->effect.kind == CS_FREES) list_freed(call, work);
    else list_operands(call, work);
}
