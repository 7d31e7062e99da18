/* Notes which library needed CUDA before it had started. That is normal for a runtime's first call, so Python
 * asks later whether CUDA ever did start. */
#include <stdio.h>

#include "core/image.h"
#include "core/locks.h"
#include "passes.h"

static cs_need need;
static bool is_new;

void cs_note_need_of_cuda(uint64_t inside, bool is_static) {
    cs_image image;
    if (!cs_image_at(inside, &image)) image = (cs_image){.path = ""};
    cs_lock(CS_HINT_LOCK);
    is_new = true;
    need.is_static = is_static;
    snprintf(need.library, sizeof need.library, "%s", image.path);
    cs_unlock(CS_HINT_LOCK);
}

int cs_take_need(cs_need *copy) {
    cs_lock(CS_HINT_LOCK);
    bool was_new = is_new;
    is_new = false;
    if (copy) *copy = need;
    cs_unlock(CS_HINT_LOCK);
    return was_new;
}
