/* Checks the way in which a foreign launch passes its parameters, and lists the typed pointers. */
#include <string.h>

#include "libraries.h"
#include "state/signatures.h"

/* The system call is slow, and can mostly be skipped: the values lie on the stack or close together. */
static bool can_read(uint64_t address, size_t size, uint64_t *known_page) {
    uint64_t ends[] = {address, address + size - 1};
    if (!size || cs_on_own_stack(address)) return true;
    for (size_t i = 0; i < CS_LENGTH(ends); i++) {
        if (ends[i] >> 12 != *known_page && !cs_readable(ends[i])) return false;
        *known_page = ends[i] >> 12;
    }
    return true;
}

/* The bytes from there to the end of the Python buffer that holds it, if one does. */
static uint64_t room_at(uint64_t address) {
    cs_array array;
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
    void **table = call->request->parameters;
    uint64_t page = UINT64_MAX, entries = room_at((uintptr_t)table) / sizeof *table;
    if (entries < (uint64_t)s->count) return refuse(call, argument, -1, entries, (uint64_t)s->count);
    if (!can_read((uintptr_t)table, (size_t)s->count * sizeof *table, &page)) {
        for (entries = 0; entries < (uint64_t)s->count && cs_readable((uintptr_t)&table[entries]);) entries++;
        return refuse(call, argument, -1, entries, (uint64_t)s->count);
    }
    memcpy(values, table, (size_t)s->count * sizeof *table);
    for (int i = 0; i < s->count; i++)
        if (!can_read((uintptr_t)values[i], s->parameters[i].size, &page))
            return refuse(call, argument, i, (uintptr_t)values[i], (uint64_t)s->count);
    return true;
}

static bool read_buffer(cs_call *call, int argument, const void **values) {
    const cs_signature *s = call->signature;
    const char *buffer;
    uint64_t page = UINT64_MAX, size = cs_packed_buffer(call->request, &buffer);
    uint64_t needed = s->parameters[s->count - 1].offset + s->parameters[s->count - 1].size;
    if (!buffer) return false; /* the driver rejects that by itself */
    uint64_t room = room_at((uintptr_t)buffer);
    if (room < size) size = room;
    if (size >= needed && !can_read((uintptr_t)buffer, needed, &page)) size = 0;
    if (size < needed) return refuse(call, argument, -1, size, needed);
    for (int i = 0; i < s->count; i++) values[i] = buffer + s->parameters[i].offset;
    return true;
}

/* What the other parameters say of how much of its arrays the kernel uses. */
static void read_numbers(cs_request *r, const cs_signature *s, const void **values) {
    for (const cs_parameter *p = s->parameters; p < s->parameters + s->count; p++, values++) {
        if (p->declared.is_pointer || p->declared.is_real) continue;
        int64_t number = p->size > sizeof number ? -1 : 0; /* a structure may say anything */
        if (!number) memcpy(&number, *values, p->size);
        r->number_hash = (uint32_t)(CS_HASH(r->number_hash + (uint64_t)number) >> 32);
        if (r->number_count < (int)CS_LENGTH(r->numbers)) r->numbers[r->number_count++] = number;
    }
}

void cs_read_parameters(cs_call *call, int table_argument, int buffer_argument) {
    cs_request *r = call->request;
    if (!r->function || !cs_is_foreign(call) || !cs_have_driver() || call->context_is_dead) return;
    const cs_kernel *kernel = call->kernel = cs_kernel_of(r->function);
    const cs_signature *s = call->signature = kernel ? cs_signature_of(kernel, call->caller.path) : NULL;
    const void *values[CS_MAX_PARAMETERS];
    if (!s || !s->count || !r->parameters == !r->extra) return;
    if (!(r->parameters ? read_table(call, table_argument, values)
                        : read_buffer(call, buffer_argument, values)))
        return;
    for (int i = 0; s->typed && i < s->count; i++) {
        const cs_declared *declared = &s->parameters[i].declared;
        uint64_t address = 0;
        if (declared->is_pointer) memcpy(&address, values[i], sizeof address);
        cs_access *access =
            address ? cs_add_access(call, -1, &(cs_region){address, 1, {1, 1}, {0, 0}}) : NULL;
        if (!access) continue;
        access->entry = i;
        access->side = CS_ON_DEVICE;
        access->type = declared->type;
        access->alignment = declared->alignment;
        access->writes = !declared->is_const;
        access->sized = false;
    }
    if (call->access_count) read_numbers(r, s, values);
    r->values = values;
    cs_validate(call);
    r->values = NULL;
}
