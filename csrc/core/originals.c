/* What each thunk stands in for. The hook layer fills this in. */
#include "core.h"

cs_original cs_originals[CS_ROUTINE_COUNT * CS_COPIES];

/* Our own calls go through the passes directly, so they must not go through a thunk as well. */
void *cs_unhooked(void *function) {
    for (size_t slot = 0; function && slot < CS_LENGTH(cs_originals); slot++)
        if (cs_originals[slot].thunk == function) return cs_originals[slot].function;
    return function;
}
