/* Pinning touches no data, and programs round the range out to whole pages. So we check only that it is
 * mapped host memory, and skip the passes, which would check it against an array's bounds. */
#include "libraries.h"

enum { IO_MEMORY = 4 }; /* the flag for another device's memory, which we cannot check */

void cs_read_registration(cs_call *call, const cs_registration_arguments *at) {
    uint64_t address = (uint64_t)call->values[at->ptr];
    /* Clean-up code often unregisters a null pointer, and ignores the status. */
    int64_t bytes = at->size < 0 ? address != 0 : call->values[at->size];
    if (!bytes || (at->flags >= 0 && call->values[at->flags] & IO_MEMORY)) return;
    cs_data range = cs_one_element(at->ptr, CS_TYPE_BYTES, CS_ON_HOST, false);
    range.rows = bytes;
    cs_access *access = cs_add_block(call, &range, address);
    if (!access) return;
    call->validated = call->access_count;
    access->verdict = cs_check_span(&access->region, CS_ON_HOST, 1, 0, &access->pointer);
    /* Programs register a range twice on purpose, and rely on the "already registered" status. */
    if (access->verdict == CS_FINE || access->pointer.kind == CS_PINNED) return;
    if (access->verdict == CS_UNDECIDED) call->undecided = true;
    else cs_refuse(call, access, access->verdict);
}
