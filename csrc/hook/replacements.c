/* Finds the thunk for the address of a function that was handed out before it was hooked. */
#include <stdio.h>
#include <string.h>

#include "core/locks.h"
#include "hook.h"

/* A filter over the hooked functions, which spares most words of a scan the search. */
static uint64_t maybe_hooked[4096];

static uint64_t *filter_word(uintptr_t function, uint64_t *bit) {
    uint64_t hash = CS_HASH(function) >> 46;
    *bit = (uint64_t)1 << hash % 64;
    return &maybe_hooked[hash / 64];
}

void cs_note_hooked(uintptr_t function) {
    uint64_t bit, *word = filter_word(function, &bit);
    *word |= bit;
}

uintptr_t cs_thunk_for(uintptr_t function) {
    uint64_t bit, *word = filter_word(function, &bit);
    if (!function || !(*word & bit)) return 0;
    for (size_t slot = 0; slot < CS_LENGTH(cs_originals); slot++)
        if (cs_originals[slot].function == (void *)function) return (uintptr_t)cs_originals[slot].thunk;
    for (int i = 0; i < cs_export_count; i++)
        if (cs_exports[i].function == (void *)function) return (uintptr_t)cs_exports[i].thunk;
    return 0;
}

uint64_t cs_hooked(uint64_t function) {
    cs_lock(CS_PATCH_LOCK);
    uintptr_t thunk = cs_thunk_for(function);
    cs_unlock(CS_PATCH_LOCK);
    return thunk ? thunk : function;
}

int cs_routine_at(uint64_t thunk) {
    for (size_t slot = 0; thunk && slot < CS_LENGTH(cs_originals); slot++)
        if ((uintptr_t)cs_originals[slot].thunk == thunk) return (int)(slot / CS_COPIES);
    return -1;
}

void cs_could_not_hook(const char *library) {
    cs_ledger *ledger = cs_current_ledger();
    snprintf(ledger->unhooked, sizeof ledger->unhooked, "%s", library);
}

/* A static CUDA runtime gets the driver's functions from cuGetProcAddress, by their base names.
 * It answers with the exported function of the right version, so the address identifies it. */
void cs_hook_given_function(cs_call *call) {
    uint64_t *function = (uint64_t *)(uintptr_t)cs_subject(call);
    const char *name = (const char *)(uintptr_t)call->values[call->routine->effect.amount];
    if (!function || !*function) return;
    uint64_t thunk = cs_hooked(*function);
    if (cs_is_foreign(call) || !cs_is_for_user_alone((void *)(uintptr_t)thunk)) *function = thunk;
    /* Should some driver answer with a private address, that must not pass in silence. */
    if (!strcmp(name, "cuLaunchKernel") && cs_routine_at(*function) < 0)
        cs_could_not_hook("what cuGetProcAddress gives to a static CUDA runtime");
}
