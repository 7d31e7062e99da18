/* Whose call it is. The search through the loaded libraries is slow, so each thread keeps its
 * last few answers. */
#include <fnmatch.h>
#include <string.h>

#include "core/image.h"
#include "state.h"

typedef struct {
    uintptr_t low, size;
    const char *path, *label;
    int kind, number;
    bool has_label;
} library;

static atomic_uint era = 1;
_Atomic uint64_t cs_not_users[1 << CS_NOT_USERS_BITS];
_Thread_local int cs_running_python;
int (*cs_ask_who_runs)(void);

/* After an unload, another library may lie at the same addresses. */
void cs_forget_callers(void) {
    era++;
    for (size_t i = 0; i < CS_LENGTH(cs_not_users); i++) cs_not_users[i] = 0;
}

static const cs_caller_pattern *pattern_of(const char *path) {
    const cs_caller_pattern *p = cs_caller_patterns;
    while (p->pattern && fnmatch(p->pattern, path, 0)) p++;
    return p->pattern ? p : NULL;
}

/* An interpreter may have ctypes and libffi built in. */
int cs_kind_of_library(const char *path) {
    const cs_caller_pattern *p = pattern_of(path);
    return p ? p->kind : !*path || !fnmatch("libpython*", cs_file_name(path), 0) ? CS_BRIDGE : CS_USER;
}

static library look_up(uint64_t address) {
    cs_image image;
    if (!cs_image_at(address, &image))
        return (library){address & -(uintptr_t)4096, 4096, "", "generated code", CS_USER, -1, false};
    const char *file = *image.path ? cs_file_name(image.path) : "the program";
    const cs_caller_pattern *p = pattern_of(image.path);
    return (library){image.low,
                     image.high - image.low,
                     image.path,
                     p && *p->label ? p->label : file,
                     cs_kind_of_library(image.path),
                     -1,
                     p && *p->label};
}

static library *library_at(uint64_t address) {
    static _Thread_local struct {
        unsigned era, next;
        library each[8];
    } cached;
    __auto_type recent = CS_OF_THREAD(cached);
    library *each = recent->each;
    if (recent->era != era) {
        recent->era = era;
        for (size_t i = 0; i < CS_LENGTH(recent->each); i++) each[i].size = 0;
    }
    for (size_t i = 0; i < CS_LENGTH(recent->each); i++)
        if (address - each[i].low < each[i].size) return &each[i];
    library *slot = &each[recent->next++ % CS_LENGTH(recent->each)];
    *slot = look_up(address);
    return slot;
}

int cs_kind_of_code(uint64_t address) { return library_at(address)->kind; }

bool cs_may_be_users(uint64_t return_address) {
    if (cs_kind_of_code(return_address) <= CS_BRIDGE) return true;
    atomic_store_explicit(cs_place_among_not_users(return_address), return_address, memory_order_relaxed);
    return false;
}

static int number_of(const char *name, atomic_int *cached) {
    if (*cached < 0) *cached = cs_caller_number(name);
    return *cached;
}

int cs_own_caller_number(void) {
    static atomic_int number = -1;
    return number_of("cublas_safe", &number);
}

static bool framework_runs(void) {
    return (cs_running_python ?: cs_ask_who_runs ? cs_ask_who_runs() : CS_NOT_ASKED) == CS_FRAMEWORK_RUNS;
}

void cs_identify_caller(uint64_t address, uint64_t entered_from, const cs_foreign_call *foreign_call,
                        cs_caller *caller) {
    static atomic_int by_ctypes = -1, by_cffi = -1;
    library *from = library_at(address);
    if (from->kind == CS_RUNTIME && entered_from) from = library_at(address = entered_from);
    /* A function that ends in a jump leaves the bridge's return address. */
    if (from->kind == CS_BRIDGE && foreign_call && foreign_call->function) {
        bool jumped = cs_kind_of_code(foreign_call->function) == CS_USER;
        from = library_at(address = jumped ? foreign_call->function + 1 : address);
    }
    *caller = (cs_caller){address, from->path, from->kind, from->number};
    if (from->kind == CS_BRIDGE && !from->has_label)
        caller->number = foreign_call ? number_of("ctypes", &by_ctypes) : number_of("cffi", &by_cffi);
    else if (from->number < 0) caller->number = from->number = cs_caller_number(from->label);
    if (from->kind == CS_BRIDGE && framework_runs()) caller->kind = CS_FRAMEWORK;
}
