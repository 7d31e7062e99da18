/* Counts calls to functions that their library's description has no row for: cuSPARSE's,
 * cuDNN's, a few of the driver's, and those of a later release. */
#include <stdio.h>
#include <string.h>

#include "hook.h"

/* Their prototypes are unknown, so these thunks hand on every argument register and more stack
 * than any routine uses. That is harmless under the x86-64 and AArch64 conventions. */
#define EIGHT(type, p) type p##0, type p##1, type p##2, type p##3, type p##4, type p##5, type p##6, type p##7
#define PARAMETERS(word, real) \
    EIGHT(word, a), EIGHT(word, b), EIGHT(word, c), EIGHT(word, d), EIGHT(word, e), EIGHT(real, x)
typedef long (*any_function)(PARAMETERS(long, double));

static void *functions[CS_MAX_UNKNOWN_ROUTINES];
static bool may_order[CS_MAX_UNKNOWN_ROUTINES];

static __attribute__((noinline)) void note_call(int number, void *caller) {
    bool counted = cs_watching() && cs_count_unchecked(CS_ROUTINE_COUNT + number, (uintptr_t)caller);
    if (!may_order[number] || cs_covers_inner_calls(cs_innermost_call)) return;
    if (counted) cs_note_unknown_order();
    else cs_miss_work();
}

/* Their numbers are pasted together from octal digits. */
#define THUNK(number) \
    static long thunk_##number(PARAMETERS(long, double)) { \
        note_call(number, __builtin_return_address(0)); \
        return ((any_function)functions[number])(PARAMETERS(, )); \
    }
#define ADDRESS(number) (void *)thunk_##number,
#define ROW(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define PAGE(X, n) \
    ROW(X, n##0) ROW(X, n##1) ROW(X, n##2) ROW(X, n##3) ROW(X, n##4) ROW(X, n##5) ROW(X, n##6) ROW(X, n##7)
#define ALL(X) PAGE(X, 00) PAGE(X, 01) PAGE(X, 02) PAGE(X, 03) PAGE(X, 04) PAGE(X, 05) PAGE(X, 06) PAGE(X, 07)

ALL(THUNK)
static void *const thunks[] = {ALL(ADDRESS)};
_Static_assert(CS_LENGTH(thunks) == CS_MAX_UNKNOWN_ROUTINES, "one thunk for each");

/* NULL if none is left. A thunk keeps its name for good, since counts are filed under it. */
void *cs_claim_unknown(const char *name, void *function) {
    cs_ledger *ledger = cs_current_ledger();
    for (int i = 0; i < CS_MAX_UNKNOWN_ROUTINES; i++) {
        char *known = ledger->unknown_routines[i];
        size_t room = sizeof ledger->unknown_routines[i];
        if (functions[i] || (known[0] && strncmp(known, name, room - 1))) continue;
        if (!known[0]) snprintf(known, room, "%s", name);
        functions[i] = function, may_order[i] = cs_may_order_anything(name);
        return thunks[i];
    }
    return NULL;
}

void *cs_unknown_thunk(void *function) {
    for (int i = 0; i < CS_MAX_UNKNOWN_ROUTINES; i++)
        if (functions[i] == function) return thunks[i];
    return NULL;
}

void cs_note_unknown(void *thunk, bool *used) {
    for (int i = 0; i < CS_MAX_UNKNOWN_ROUTINES; i++) used[i] |= thunks[i] == thunk;
}

void cs_release_unknown(const bool *used) {
    for (int i = 0; i < CS_MAX_UNKNOWN_ROUTINES; i++)
        if (!used[i]) functions[i] = NULL;
}
