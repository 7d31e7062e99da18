/* What each thunk stands in for. The hook layer fills this in. */
#include "core.h"

cs_original cs_originals[CS_ROUTINE_COUNT * CS_COPIES];
cs_export cs_exports[CS_MOST_EXPORTS];
atomic_int cs_export_count;

/* Our own calls go through the passes directly, so they must not go through a thunk as well. */
void *cs_unhooked(void *function) {
    for (size_t slot = 0; function && slot < CS_LENGTH(cs_originals); slot++)
        if (cs_originals[slot].thunk == function) return cs_originals[slot].function;
    for (int i = 0; function && i < cs_export_count; i++)
        if (cs_exports[i].thunk == function) return cs_exports[i].function;
    return function;
}
