/* Notes the user's code that needed CUDA when it had not started. Python asks later whether it ever
 * did start, since a runtime's first call comes before that. */
#include <stdio.h>

#include "core/image.h"
#include "core/locks.h"
#include "passes.h"

static cs_need need;
static _Atomic uint64_t count;
static _Atomic uintptr_t low, size; /* of the library, if it has a static runtime */

void cs_note_need_of_cuda(uint64_t inside, bool is_static) {
    cs_image image;
    if (!cs_image_at(inside, &image)) image = (cs_image){.path = ""};
    cs_lock(CS_HINT_LOCK);
    count++;
    need.is_static = is_static;
    snprintf(need.library, sizeof need.library, "%s", image.path);
    low = image.low;
    size = is_static ? image.high - image.low : 0;
    cs_unlock(CS_HINT_LOCK);
}

/* A static runtime tries only once, and after that fails every call unseen. */
void cs_note_call_of(uint64_t function) {
    if (function - low < size) count++;
}

void cs_read_need(cs_need *copy) {
    cs_lock(CS_HINT_LOCK);
    *copy = need, copy->count = count;
    cs_unlock(CS_HINT_LOCK);
}
