/* Checks the way in which a foreign launch passes its parameters, and then the parameters. */
#include <string.h>

#include "libraries.h"
#include "state/modules.h"

/* The system call is slow, and can mostly be skipped: the values lie on the stack or close together. */
static bool can_read(const cs_request *r, uint64_t address, size_t size, uint64_t *known_page) {
    uint64_t ends[] = {address, address + size - 1};
    if (!size || cs_is_in(r->stack, address)) return true;
    for (size_t i = 0; i < CS_LENGTH(ends); i++) {
        if (ends[i] >> 12 != *known_page && !cs_readable(ends[i])) return false;
        *known_page = ends[i] >> 12;
    }
    return true;
}

/* The bytes from there to the end of the Python buffer that holds it, if one does. */
static uint64_t room_at(const cs_request *r, uint64_t address) {
    cs_array array;
    if (cs_is_in(r->stack, address)) return UINT64_MAX;
    if (cs_find_live_array(address, &array) && cs_uses_heap(array.allocator))
        return array.address + array.size - address;
    cs_notes all;
    cs_find_notes(address, 0, &all);
    for (const cs_note *x = all.each; x < all.each + all.count; x++)
        if (x->memory_high) return x->memory_high - address;
    return UINT64_MAX;
}

static bool refuse(cs_call *call, int argument, int entry, uint64_t given, uint64_t needed) {
    cs_fault *fault = cs_add_fault(call, CS_LAUNCH_ARGUMENTS, argument);
    fault->access.entry = entry;
    fault->value = (int64_t)given, fault->least = (int64_t)needed;
    return false;
}

static bool read_table(cs_call *call, int argument, const void **values) {
    const cs_signature *s = call->signature;
    void **table = call->attempt->parameters;
    uint64_t page = UINT64_MAX, entries = room_at(call->attempt, (uintptr_t)table) / sizeof *table;
    if (call->foreign_call && call->foreign_call->parameters)
        entries = (uint64_t)call->foreign_call->parameter_count;
    if (entries < (uint64_t)s->count) return refuse(call, argument, -1, entries, (uint64_t)s->count);
    if (!can_read(call->attempt, (uintptr_t)table, (size_t)s->count * sizeof *table, &page)) {
        for (entries = 0; entries < (uint64_t)s->count && cs_readable((uintptr_t)&table[entries]);) entries++;
        return refuse(call, argument, -1, entries, (uint64_t)s->count);
    }
    memcpy(values, table, (size_t)s->count * sizeof *table);
    for (int i = 0; i < s->count; i++)
        if (!can_read(call->attempt, (uintptr_t)values[i], s->parameters[i].size, &page))
            return refuse(call, argument, i, (uintptr_t)values[i], (uint64_t)s->count);
    return true;
}

static bool read_buffer(cs_call *call, int argument, const void **values) {
    const cs_signature *s = call->signature;
    const char *buffer;
    uint64_t page = UINT64_MAX, size = cs_packed_buffer(call->attempt, &buffer);
    uint64_t needed = s->parameters[s->count - 1].offset + s->parameters[s->count - 1].size;
    if (!buffer) return false; /* the driver rejects that by itself */
    uint64_t room = room_at(call->attempt, (uintptr_t)buffer);
    if (room < needed && room < size) size = room;
    if (size >= needed && !can_read(call->attempt, (uintptr_t)buffer, needed, &page)) size = 0;
    /* The driver takes too few bytes without a word, and answers too many with "out of resources". */
    if (size != needed) return refuse(call, argument, -1, size, needed);
    for (int i = 0; i < s->count; i++) values[i] = buffer + s->parameters[i].offset;
    return true;
}

/* With no PTX, a kernel may be setting a flag in any memory that the host can watch. */
static bool host_can_watch(const cs_call *call, const cs_parameter *parameter, const void *value) {
    uint64_t word = 0;
    cs_array array;
    cs_pointer found;
    if (parameter->size == sizeof word && !parameter->declared.is_const) memcpy(&word, value, sizeof word);
    if (!cs_is_likely_address(word) || (cs_find_live_array(word, &array) && array.allocator == CS_BY_TORCH))
        return false;
    cs_query(word, call->stream, &found);
    return found.kind == CS_PINNED || found.kind == CS_MANAGED;
}

static void check_typed_pointers(cs_call *call, const void **values) {
    const cs_signature *s = call->signature;
    for (int i = 0; i < s->count; i++) {
        uint64_t pointer = 0;
        call->request->may_order |= host_can_watch(call, &s->parameters[i], values[i]);
        if (s->parameters[i].declared.is_pointer) memcpy(&pointer, values[i], sizeof pointer);
        cs_access *access = pointer ? cs_add_parameter(call, i, pointer) : NULL;
        if (!access) continue;
        /* This never accuses: it only lets the kernel change the array's type, and take it as scratch. */
        access->writes = !s->parameters[i].declared.is_const;
        cs_give_type(call, access, 0);
    }
    cs_validate(call);
}

static __attribute__((noinline)) void check_values(cs_call *call, const void **values) {
    cs_request *r = call->attempt;
    uint64_t arguments[CS_WORDS];
    cs_axes_order orders[CS_MOST_POINTERS];
    call->handle.device = cs_current_device();
    r->reading =
        cs_find_footprint(call->signature, call->handle.device, &r->shape, values, arguments, &r->footprint);
    r->values = values, r->orders = orders;
    for (int i = 0; r->footprint && i < r->footprint->count; i++) orders[i].shape = 0;
    cs_check_scalars(call, values);
    if (r->footprint) cs_check_footprint(call, arguments);
    else check_typed_pointers(call, values);
    r->values = NULL, r->orders = NULL;
    for (cs_fault *x = call->faults; x < call->faults + call->fault_count; x++)
        if (x->access.entry >= 0)
            memcpy(x->declared, call->signature->parameters[x->access.entry].declared.spelling,
                   sizeof x->declared);
}

/* No GPU takes these sizes. The driver's rejection is explained afterwards, and says more than an overrun. */
static bool cannot_start(const cs_launch_shape *x) {
    return (double)x->block[0] * x->block[1] * x->block[2] > 1024 || x->block[2] > 64 ||
           x->grid[0] > INT32_MAX || x->grid[1] > UINT16_MAX || x->grid[2] > UINT16_MAX;
}

bool cs_find_parameters(cs_call *call, int table_argument, int buffer_argument, const void **values) {
    cs_request *r = call->attempt;
    const cs_kernel *kernel = call->kernel = cs_kernel_of(r->function);
    const char *library = call->caller.kind == CS_USER ? call->caller.path : "";
    const cs_signature *s = call->signature = kernel ? cs_signature_of(kernel, library) : NULL;
    r->stack = cs_own_stack();
    r->reading = CS_READ_IN_PART; /* if it goes no further than its table */
    if (!s || cannot_start(&r->shape)) return false;
    if (!s->count) return true;
    if (!r->parameters && call->foreign_call && call->foreign_call->parameters)
        return read_table(call, table_argument, values);
    if (!r->parameters == !r->extra) return false;
    return r->parameters ? read_table(call, table_argument, values)
                         : read_buffer(call, buffer_argument, values);
}

void cs_read_parameters(cs_call *call, int table_argument, int buffer_argument) {
    const void *values[CS_MAX_PARAMETERS];
    if (!call->request->function || !cs_have_driver() || call->context_is_dead) return;
    cs_follow_kernels_origin(call, call->request->function);
    if (cs_is_foreign(call) && cs_find_parameters(call, table_argument, buffer_argument, values))
        check_values(call, values);
}
