/* Gets between a program and NVIDIA's libraries, and runs each call through the passes. */
#ifndef CS_HOOK_H
#define CS_HOOK_H
#include "passes/passes.h"

/* patch.c */
int cs_hooks_enable(const char *probe_path);
int cs_hooks_rescan(void);
int cs_hooked_any(void);

/* replacements.c */
uint64_t cs_hooked(uint64_t function);
int cs_routine_at(uint64_t thunk); /* its number, or -1 */

/* Only C reads the rest. */
#include <errno.h>

#include "core/image.h"

/* dispatch.c. If cs_begin() is true, the thunk calls the original and then cs_end(). `read` is
 * generated from the routine's row: it checks the values, and lists the accesses. `record` may be
 * null. cs_end() is false if the thunk has to return a failure in place of success. */
bool cs_begin(cs_call *call, int slot, void (*read)(cs_call *), void *caller, const int64_t *values);
bool cs_end(cs_call *call, int status, void (*record)(cs_call *));

/* replacements.c: from a hooked function to its thunk. The first two need CS_PATCH_LOCK. */
void cs_note_hooked(uintptr_t function);
uintptr_t cs_thunk_for(uintptr_t function); /* or 0 */
void cs_could_not_hook(const char *library);
void cs_hook_given_function(cs_call *call);

/* driver_search.c */
void cs_hook_driver_search(const cs_image *image);

static inline void cs_note_outcome(cs_call *call, int status) {
    if (!call->scope.id || (!status && !cs_holds_failures)) return;
    int saved = errno;
    if (status) cs_note_failure(call, status);
    else if (cs_is_foreign(call)) cs_note_success(call);
    errno = saved;
}

/* patch.c. The layer above sees each new library, and is told when a scan is over. */
extern void (*cs_watch_image)(const cs_image *image), (*cs_after_scan)(void);

/* unknown_routines.c */
bool cs_is_for_user_alone(void *thunk);
/* A call of one of those functions. If the first is true, the thunk calls the original and then the second.
 */
bool cs_concerns_us(cs_export *export, uint64_t caller);
bool cs_begin_export(cs_call *call, cs_export *export, uint64_t caller, const int64_t *values);
void cs_end_export(cs_call *call, const cs_export *export, int status);

/* unknown_thunks.c. They need CS_PATCH_LOCK. */
void *cs_claim_export(const char *name, const cs_library *library, void *function); /* null if none is left */
void cs_mark_export(void *thunk, bool *used);
void cs_release_exports(const bool *used);

/* Generated. */
extern void *const cs_thunks[CS_ROUTINE_COUNT * CS_COPIES];
void cs_find_getters(void *(*find)(const void *image, const char *name), const void *image,
                     cs_getters by_library[CS_LIBRARY_COUNT]);

#endif
