/* Pinning touches no data, and programs round the range out to whole pages. So it is held only to
 * being mapped host memory, and the passes, which would hold it to an array, do not see it. */
#include "libraries.h"

enum { IO_MEMORY = 4 }; /* the flag for another device's memory, which is no business of ours */

void cs_read_registration(cs_call *call, const cs_registration_arguments *at) {
    uint64_t address = (uint64_t)call->values[at->ptr];
    /* Clean-up code unregisters null as it frees null, and drops the status. */
    int64_t bytes = at->size < 0 ? address != 0 : call->values[at->size];
    if (!bytes || (at->flags >= 0 && call->values[at->flags] & IO_MEMORY)) return;
    cs_data range = {.rows = bytes,
                     .cols = 1,
                     .batch = 1,
                     .argument = at->ptr,
                     .ld = -1,
                     .type = CS_TYPE_BYTES,
                     .side = CS_ON_HOST};
    cs_access *access = cs_add_block(call, &range, address);
    if (!access) return;
    call->validated = call->access_count;
    access->verdict = cs_check_span(&access->region, CS_ON_HOST, 1, 0, &access->pointer);
    /* Programs register a range again, and go by the status that says that it is pinned already. */
    if (access->verdict == CS_FINE || access->pointer.kind == CS_PINNED) return;
    if (access->verdict == CS_UNDECIDED) call->undecided = true;
    else cs_refuse(call, access, access->verdict);
}
