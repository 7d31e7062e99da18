/* The thunks of the functions that have no row. Their prototypes are unknown, so these hand on every argument
 * register and more stack than any routine uses. That is harmless under the x86-64 and AArch64 conventions.
 */
#include <stdio.h>
#include <string.h>

#include "hook.h"

#define SIX(type, p) type p##0, type p##1, type p##2, type p##3, type p##4, type p##5
#define SEVEN(type, p) SIX(type, p), type p##6
#define EIGHT(type, p) SEVEN(type, p), type p##7
#ifdef __x86_64__
#define REGISTERS(word, first, real) SIX(word, a), first pair, SEVEN(real, x)
#else
#define REGISTERS(word, first, real) EIGHT(word, a), first pair, SEVEN(real, x)
#endif
#define STACK(word) EIGHT(word, b), EIGHT(word, c), EIGHT(word, d), EIGHT(word, e), word f0, word f1

/* The first floating-point register has room for two numbers, and the second is the thunk's own. */
typedef double two_reals __attribute__((vector_size(16)));
#define IN_REGISTERS REGISTERS(long, two_reals, double)

/* This also passes on the result of a function that proves to give a real number. On AArch64 no C type is
 * returned in both x0 and d0, so there the real number is moved by hand. */
typedef struct {
    long status;
    double real;
} any_result;
#ifdef __aarch64__
#define TAKE_REAL(real) __asm__ volatile("fmov %d0, d0" : "=w"(real))
#define GIVE_REAL(real) __asm__ volatile("fmov d0, %d0" : : "w"(real) : "v0")
#else
#define TAKE_REAL(real)
#define GIVE_REAL(real)
#endif

static any_result watched(IN_REGISTERS, STACK(long)) {
    cs_export *export = &cs_exports[(int)pair[1]];
    const int64_t values[] = {a0, a1};
    cs_call call;
    if (!cs_begin_export(&call, export, (uintptr_t)__builtin_return_address(0), values))
        return (any_result){export->routine.library->refusal, 0};
    any_result result =
        ((any_result (*)(IN_REGISTERS, STACK(long)))export->function)(REGISTERS(, , ), STACK());
    TAKE_REAL(result.real);
    cs_end_export(&call, export, (int)result.status);
    GIVE_REAL(result.real);
    return result;
}

/* These two and the thunks end in jumps, which leave the stack's arguments and the return address where they
 * are. The build sees to that. */
static __attribute__((noinline)) long decide(IN_REGISTERS) {
    cs_export *export = &cs_exports[(int)pair[1]];
    void *volatile next =
        cs_concerns_us(export, (uintptr_t)__builtin_return_address(0)) ? (void *)watched : export->function;
    return ((long (*)(IN_REGISTERS))next)(REGISTERS(, , ));
}

/* A framework makes thousands of such calls in one step. This calls nothing, and so saves no register. */
static __attribute__((noinline)) long enter(IN_REGISTERS) {
    cs_export *export = &cs_exports[(int)pair[1]];
    bool passes = atomic_load_explicit(&export->is_for_user_alone, memory_order_relaxed) &&
                  (!cs_watching() || cs_is_known_as_not_users((uintptr_t)__builtin_return_address(0)));
    void *volatile next = passes ? export->function : (void *)decide;
    return ((long (*)(IN_REGISTERS))next)(REGISTERS(, , ));
}

/* Their numbers are pasted together from octal digits. */
#define THUNK(number) \
    static long thunk_##number(IN_REGISTERS) { return pair[1] = number, enter(REGISTERS(, , )); }
#define ADDRESS(number) (void *)thunk_##number,
#define ROW(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define PAGE(X, n) \
    ROW(X, n##0) ROW(X, n##1) ROW(X, n##2) ROW(X, n##3) ROW(X, n##4) ROW(X, n##5) ROW(X, n##6) ROW(X, n##7)
#define BOOK(X, n) \
    PAGE(X, n##0) \
    PAGE(X, n##1) PAGE(X, n##2) PAGE(X, n##3) PAGE(X, n##4) PAGE(X, n##5) PAGE(X, n##6) PAGE(X, n##7)
#define ALL(X) BOOK(X, 00) BOOK(X, 01) BOOK(X, 02) BOOK(X, 03) BOOK(X, 04) BOOK(X, 05) BOOK(X, 06) BOOK(X, 07)

ALL(THUNK)
static void *const thunks[] = {ALL(ADDRESS)};
_Static_assert(CS_LENGTH(thunks) == CS_MOST_EXPORTS, "one thunk for each");

static int first_free;

void *cs_claim_export(const char *name, const cs_library *library, void *function) {
    while (first_free < CS_MOST_EXPORTS && cs_exports[first_free].function) first_free++;
    if (first_free == CS_MOST_EXPORTS) return NULL;
    cs_export *x = &cs_exports[first_free];
    snprintf(x->name, sizeof x->name, "%s", name);
    x->routine = (cs_routine){
        x->name, "handle", .library = library, .number = -1, .argument_count = 1, .has_status = true};
    x->duties = 0;
    x->is_for_user_alone = false;
    x->function = function, x->thunk = thunks[first_free];
    if (first_free == cs_export_count) cs_export_count++;
    return x->thunk;
}

void cs_mark_export(void *thunk, bool *used) {
    for (int i = 0; i < cs_export_count; i++) used[i] |= thunks[i] == thunk;
}

void cs_release_exports(const bool *used) {
    for (int i = cs_export_count; i--;)
        if (!used[i]) cs_exports[i].function = NULL, first_free = i < first_free ? i : first_free;
}
