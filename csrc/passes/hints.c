/* Evidence for a record: what a wrong pointer was meant to be, and what happened earlier. */
#include "core/locks.h"
#include "passes.h"
#include "state/arrays.h"

static struct {
    uint64_t host, device, bytes;
} copies[32];
static unsigned copy_count;

void cs_note_copy(cs_call *call) {
    if (!call->routine->is_copy || call->own || call->fault_count || call->access_count != 2) return;
    const cs_access *to = &call->accesses[call->accesses[1].writes];
    const cs_access *from = &call->accesses[!call->accesses[1].writes];
    if (to->pointer.kind != CS_DEVICE || from->pointer.kind != CS_HOST) return;
    cs_lock(CS_HINT_LOCK);
    /* What an earlier copy put in this place is gone. */
    for (size_t i = 0; i < CS_LENGTH(copies); i++)
        if (to->region.address - copies[i].device < copies[i].bytes) copies[i].bytes = 0;
    unsigned at = copy_count++ % CS_LENGTH(copies);
    copies[at].host = from->region.address;
    copies[at].device = to->region.address;
    bool packed = from->region.step[0] == from->region.run && to->region.step[0] == to->region.run;
    copies[at].bytes = (uint64_t)(from->region.run * (packed ? from->region.count[0] : 1));
    cs_unlock(CS_HINT_LOCK);
}

/* Where this host address was lately copied to, or 0 if that memory has been freed since. */
static uint64_t recent_copy_of(const cs_call *call, uint64_t host) {
    uint64_t device = 0;
    cs_lock(CS_HINT_LOCK);
    for (unsigned age = 1; !device && age <= CS_LENGTH(copies); age++) {
        unsigned at = (copy_count - age) % CS_LENGTH(copies);
        uint64_t offset = host - copies[at].host;
        if (offset < copies[at].bytes) device = copies[at].device + offset;
    }
    cs_unlock(CS_HINT_LOCK);
    cs_pointer found;
    cs_query(device, call->stream, &found);
    return found.kind == CS_DEVICE ? device : 0;
}

/* A device address with the same low 32 bits, or 0. Allocations lie near the call's other
 * pointers, below the shared libraries, or low in the address space (stream-ordered ones). */
uint64_t cs_untruncated(const cs_call *call, uint64_t address) {
    enum { REACH = 512 };
    if (address >> 32 && address >> 32 != UINT32_MAX) return 0;
    uint64_t libraries = ((uintptr_t)&copy_count >> 32) + 2, inside = 0;
    for (int i = 0; i < call->routine->argument_count + 2 * REACH; i++) {
        int step = i - call->routine->argument_count;
        uint64_t high = step < 0       ? (uint64_t)call->values[i] >> 32
                        : step < REACH ? libraries - (uint64_t)step
                                       : (uint64_t)(step - REACH);
        cs_pointer found;
        if (!high) continue;
        cs_query(high << 32 | (uint32_t)address, call->stream, &found);
        if (!found.size) continue;
        if (found.base == found.address) return found.address;
        /* An allocation of 4 GiB or more matches every address, so it proves nothing. */
        if (!inside && found.size < UINT32_MAX) inside = found.address;
    }
    return inside;
}

/* False if the map has nothing to add. */
static bool add_history(const cs_fault *fault, cs_record *record) {
    cs_array array;
    if (fault->kept_by) cs_name_site(fault->kept_by + 1, &record->earlier);
    if (fault->reused) return fault->kept_by;
    if (!cs_find_array(fault->access.region.address, &array)) return false;
    /* The map's word on a freed allocation counts only where the driver agrees. */
    bool gone = fault->rule == CS_INVALID_POINTER && array.allocator == CS_BY_CUDA && !array.alive;
    if (!gone && fault->rule != CS_USE_AFTER_FREE && (fault->rule != CS_OUT_OF_BOUNDS || !array.alive))
        return false;
    cs_name_site(array.born_from, &record->allocated);
    if (!array.alive) cs_name_site(array.died_from, &record->earlier);
    char died[sizeof record->earlier.stack];
    cs_array_stacks(&array, record->allocated.stack, array.alive ? died : record->earlier.stack, sizeof died);
    return true;
}

/* For its description. The newest view that starts at the address is the likeliest to be meant. */
static void add_note(const cs_call *call, cs_fault *fault) {
    cs_notes all;
    uint64_t address = fault->access.region.address;
    cs_find_notes(address, call->scope.id, &all);
    for (const cs_note *x = all.each; x < all.each + all.count; x++)
        if (!fault->note.itemsize || x->address == address) fault->note = *x;
}

void cs_add_hints(cs_call *call, cs_record *record) {
    cs_device_facts device = {0};
    if (cs_current_device() >= 0) cs_describe_device(cs_current_device(), &device);
    record->reaches_pageable = device.reaches_pageable;
    bool earlier_is_taken = call->conflict;
    if (call->conflict) {
        record->earlier = *call->first_of_conflict;
        cs_name_site(record->earlier.address, &record->earlier);
        record->faults->has_history = true;
    }
    for (cs_fault *fault = record->faults; fault < record->faults + record->fault_count; fault++) {
        uint64_t address = fault->access.region.address;
        if (!fault->note.itemsize) add_note(call, fault);
        if (fault->rule == CS_HOST_POINTER) fault->copied_to = recent_copy_of(call, address);
        if (fault->rule == CS_INVALID_POINTER && address) fault->untruncated = cs_untruncated(call, address);
        if (fault->certainty != CS_ADVICE && !record->refused && !cs_means_dead_context(fault->rule))
            cs_suspect_finding(fault->rule, &record->site);
        if (cs_means_dead_context(fault->rule))
            fault->has_history = fault->suspected = cs_last_suspected(&record->earlier);
        if (earlier_is_taken || fault->suspected) continue;
        bool about_handle = fault->rule == CS_POINTER_MODE || fault->rule == CS_INVALID_HANDLE;
        if (about_handle) cs_handle_history(call->routine->library, call->handle.address, &record->earlier);
        earlier_is_taken = about_handle || (address && add_history(fault, record));
        fault->has_history = earlier_is_taken;
    }
}
