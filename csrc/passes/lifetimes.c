/* Records the births and deaths of allocations and handles, and holds an access to the
 * array that the map knows at its address. */
#include "passes.h"
#include "state/arrays.h"
#include "state/kept_stacks.h"

/* A framework cuts its allocations up by itself, and only some of them tell us how. */
bool cs_is_one_array(const cs_array *array) {
    if (array->allocator != CS_BY_CUDA || !array->born_from) return true;
    return cs_kind_of_code(array->born_from) != CS_FRAMEWORK;
}

/* Memory can be freed unseen, and anything may be mapped there afterwards. */
static bool is_credible(const cs_array *array, const cs_pointer *pointer) {
    return pointer->kind != (cs_uses_heap(array->allocator) ? CS_DEVICE : CS_HOST);
}

int64_t cs_room_in_array(const cs_pointer *pointer) {
    cs_array array;
    bool known = cs_find_array(pointer->address, &array) && is_credible(&array, pointer);
    if (!known || !array.alive || array.allocator == CS_BY_CUDA) return -1;
    return (int64_t)(array.address + array.size - pointer->address);
}

cs_extent cs_extent_of(uint64_t low, uint64_t high, uint64_t address) {
    return (cs_extent){(int64_t)(low - address), (int64_t)(high - address), .known = true, .alive = true,
                       .allocator = -1};
}

bool cs_lies_within(const cs_region *region, uint64_t low, uint64_t high) {
    __int128 first, end;
    cs_region_bounds(region, &first, &end);
    return region->address + first >= low && region->address + end <= high;
}

static bool fits(const cs_region *region, const cs_array *array) {
    return cs_lies_within(region, array->address, array->address + array->size);
}

/* Separate arrays can be passed as one batch, with the distance between them as its stride. */
static bool is_batch_of_arrays(const cs_region *region, const cs_array *array) {
    cs_region block = *region;
    cs_array last;
    block.count[1] = 1;
    bool apart = region->step[1] < 0 || (uint64_t)region->step[1] > array->size;
    if (region->count[1] < 2 || !apart || region->step[1] % CS_POOL_UNIT || !fits(&block, array))
        return false;
    block.address += (uint64_t)(region->count[1] - 1) * (uint64_t)region->step[1];
    return cs_find_array(block.address, &last) && last.alive && fits(&block, &last) &&
           block.address - last.address == region->address - array->address;
}

void cs_validate_array(cs_call *call, cs_access *access) {
    cs_array array;
    const cs_region *region = &access->region;
    access->exact |= call->own && !call->routine->is_copy; /* only a copy takes bare addresses */
    bool no_pool = access->pointer.kind == CS_DEVICE && !cs_has_seen_pools();
    if (access->exact || !(no_pool ? cs_find_allocation : cs_find_array)(region->address, &array) ||
        !is_credible(&array, &access->pointer))
        return;
    cs_fault *fault = NULL;
    /* The driver has judged its own allocations already, unless they are from a pool on the host. */
    bool has_no_range = access->pointer.kind == CS_PINNED && access->pointer.in_pieces && array.alive;
    if (array.allocator == CS_BY_CUDA && !has_no_range) {
        access->exact = array.alive && cs_is_one_array(&array);
    } else if (!array.alive) {
        if (!call->own) fault = cs_doubt(call, access, CS_USE_AFTER_FREE, CS_PROBABLE);
    } else {
        access->exact = true;
        if (!fits(region, &array) && !is_batch_of_arrays(region, &array))
            fault = cs_refuse(call, access, CS_OUT_OF_BOUNDS);
    }
    if (!fault) return;
    fault->array = cs_extent_of(array.address, array.address + array.size, region->address);
    fault->array.alive = array.alive, fault->array.allocator = array.allocator;
}

/* So that there is something to mark as destroyed. */
static void adopt_handle(const cs_call *call) {
    const cs_routine *routine = call->routine;
    cs_handle handle = {cs_subject(call), .library = routine->library, .device = -1};
    if (handle.address) cs_handle_created(&handle, routine->number, 0, false);
}

/* A context takes its streams, events and modules with it. */
void cs_kinds_before(cs_call *call) {
    if (call->routine->ends_handle) cs_note_kind((uint64_t)call->values[0], 0);
    if (cs_may_end_context(call->routine)) cs_forget_kinds();
}

void cs_kinds_after(cs_call *call, int status) {
    if (!status && call->routine->makes_kind) cs_note_kind(cs_stored_in(call, 0), call->routine->makes_kind);
}

/* Before the call, since another thread may be given the same address before it returns. */
void cs_lifetimes_before(cs_call *call) {
    switch (call->routine->effect.kind) {
    case CS_FREES: cs_array_died(CS_BY_CUDA, cs_subject(call), call->caller.address); break;
    case CS_RESETS_CONTEXT: cs_forget_arrays(0, UINT64_MAX); break;
    case CS_DESTROYS:
        if (call->routine->library->handles_made_unseen) adopt_handle(call);
        call->last_handle_serial = cs_last_handle_serial();
        break;
    }
}

static void note_handle(cs_call *call) {
    const cs_routine *routine = call->routine;
    cs_handle made = {cs_made_handle(call), .library = routine->library, .device = cs_current_device(),
                      .side = routine->effect.side, .variant = (int)cs_amount(call)};
    if (made.device >= 0) cs_cu.cuCtxGetCurrent(&made.context);
    cs_handle_created(&made, routine->number, call->caller.address, call->scope.id);
    cs_note_new_handle(call->scope.id);
}

static void note_allocation(cs_call *call) {
    const cs_routine *routine = call->routine;
    uint64_t address = cs_stored_in(call, routine->effect.subject), size = cs_allocated_bytes(call);
    uint64_t caller = call->caller.address;
    /* A framework that allocates in stream order leaves the pooling to CUDA. */
    if (call->has_stream && cs_kind_of_code(caller) == CS_FRAMEWORK) caller = 0;
    uint64_t generation = cs_array_born(CS_BY_CUDA, address, size, caller);
    /* What is allocated in a stream may belong to a graph. */
    if (!cs_lists_new_blocks || !call->scope.id || call->has_stream || routine->effect.side == CS_ON_HOST ||
        !cs_is_foreign(call))
        return;
    cs_find_written_name(call);
    if (call->written_as) routine = call->written_as;
    const char *stack = call->foreign_call ? cs_stack_of_place(call->foreign_call->place, cs_python_stack)
                                           : cs_stack_now_and_again(cs_python_stack);
    cs_note_block(address, generation, routine->number, call->caller.address, stack);
}

void cs_lifetimes_after(cs_call *call, int status) {
    const cs_effect *effect = &call->routine->effect;
    const cs_library *library = call->routine->library;
    uint64_t caller = call->caller.address;
    bool guarded = call->scope.id;
    /* A plan that could not be made may still have been given a number, to destroy. */
    if (status && effect->kind == CS_CREATES && library->numbered_handles && cs_readable(cs_subject(call)))
        cs_forget_destroyed_handle(library, cs_made_handle(call));
    if (status) return;
    switch (effect->kind) {
    case CS_ALLOCATES: note_allocation(call); break;
    case CS_CREATES: note_handle(call); break;
    case CS_DESTROYS:
        cs_handle_destroyed(library, cs_subject_handle(call), call->last_handle_serial, caller, guarded);
        break;
    case CS_SETS_MODE:
        cs_handle_mode_set(library, cs_subject(call), (int)cs_amount(call), caller, guarded);
        break;
    case CS_SETS_STREAM:
        if (!call->handle.known || call->handle.stream != cs_amount(call))
            cs_handle_stream_set(library, cs_subject_handle(call), cs_amount(call));
        break;
    }
}
