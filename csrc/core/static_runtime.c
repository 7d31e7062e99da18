/* Finds the function of a static CUDA runtime that a call of the driver comes from. Such functions
 * are hidden, so only the symbol table on disk has them. Nothing in the file is trusted. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include "core.h"
#include "image.h"
#include "locks.h"

enum { MOST_FUNCTIONS = 256, MOST_FRAMES = 24 };
static const char *const error_readers[] = {"cudaGetLastError", "cudaPeekAtLastError"};

/* It is never changed or freed. */
typedef struct runtime {
    struct runtime *next;
    uintptr_t low, high;
    unsigned long long unloads; /* after a further unload, another file may lie there */
    void *last_error[2];
    int count;
    bool has_own_launch;           /* for <<<...>>>, from CUDA 13 on */
    uintptr_t lookup, lookup_size; /* of the function by which <<<...>>> gets its kernel */
    struct {
        uintptr_t start, size;
        const cs_routine *routine; /* null for a launch that gives a status */
    } functions[MOST_FUNCTIONS];
} runtime;

static void add_functions(runtime *found, uintptr_t base, int file, const ElfW(Shdr) * table) {
    ElfW(Shdr) texts;
    ElfW(Sym) *symbols = cs_read_section(file, table);
    char *names = cs_section_header(file, table->sh_link, &texts) ? cs_read_section(file, &texts) : NULL;
    for (size_t i = 0; symbols && names && i < table->sh_size / sizeof *symbols; i++) {
        const ElfW(Sym) *s = &symbols[i];
        if (!s->st_size || s->st_name >= texts.sh_size) continue;
        found->has_own_launch |= !strcmp(names + s->st_name, "__cudaLaunchKernel");
        if (!strcmp(names + s->st_name, "__cudaGetKernel"))
            found->lookup = base + s->st_value, found->lookup_size = s->st_size;
        if (strncmp(names + s->st_name, "cuda", 4)) continue;
        for (int peeks = 0; peeks < 2; peeks++)
            if (!strcmp(names + s->st_name, error_readers[peeks]))
                found->last_error[peeks] = (void *)(base + s->st_value);
        int routine = cs_routine_named(names + s->st_name);
        bool launches = !fnmatch("cudaLaunch*Kernel*", names + s->st_name, 0);
        if ((routine < 0 && !launches) || found->count == MOST_FUNCTIONS) continue;
        found->functions[found->count].start = base + s->st_value;
        found->functions[found->count].size = s->st_size;
        found->functions[found->count++].routine = routine < 0 ? NULL : &cs_routines[routine];
    }
    free(symbols);
    free(names);
}

static runtime *read_runtime(const cs_image *image) {
    runtime *found = calloc(1, sizeof *found);
    if (!found) return NULL;
    found->low = image->low, found->high = image->high;
    int file = open(image->path, O_RDONLY | O_CLOEXEC);
    ElfW(Shdr) section;
    for (unsigned i = 0; cs_section_header(file, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB) add_functions(found, image->base, file, &section);
    if (file >= 0) close(file);
    return found;
}

static const runtime *runtime_in(const cs_image *image) {
    static runtime *known;
    unsigned long long unloads = cs_unload_count();
    cs_lock(CS_LOADER_LOCK);
    runtime *r = known;
    while (r && (r->low != image->low || r->unloads != unloads)) r = r->next;
    if (!r && (r = read_runtime(image))) r->unloads = unloads, r->next = known, known = r;
    cs_unlock(CS_LOADER_LOCK);
    return r;
}

typedef struct {
    const runtime *runtime;
    const cs_routine *routine;
    uint64_t caller;
    int frames;
    bool is_launch, is_lookup;
} search;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context) {
    search *s = context;
    const runtime *r = s->runtime;
    uintptr_t address = _Unwind_GetIP(frame);
    if (s->routine) {
        if (address > r->low && address <= r->high) s->caller = address;
        return _URC_END_OF_STACK;
    }
    s->is_lookup |= address - 1 - r->lookup < r->lookup_size;
    for (int i = 0; i < r->count; i++)
        if (address - 1 - r->functions[i].start < r->functions[i].size)
            s->routine = r->functions[i].routine, s->is_launch |= !s->routine;
    return ++s->frames < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static search search_from(uint64_t caller) {
    cs_image image;
    search s = {.runtime = cs_image_at(caller - 1, &image) ? runtime_in(&image) : NULL, .caller = caller};
    if (s.runtime && s.runtime->count) _Unwind_Backtrace(visit_frame, &s);
    return s;
}

const cs_routine *cs_static_runtime_routine(uint64_t *caller) {
    search s = search_from(*caller);
    return *caller = s.caller, s.routine;
}

bool cs_static_launch_gives_status(uint64_t caller) {
    search s = search_from(caller);
    return s.is_launch && s.runtime->has_own_launch;
}

bool cs_static_launch_seeks_kernel(uint64_t caller) { return search_from(caller).is_lookup; }

void *cs_last_error_function(uint64_t inside, bool only_peeks) {
    cs_image image;
    if (!cs_image_at(inside, &image)) return NULL;
    cs_image_read_symbols(&image);
    void *exported = cs_unhooked(cs_image_lookup(&image, error_readers[only_peeks]));
    const runtime *r = exported ? NULL : runtime_in(&image);
    return r ? r->last_error[only_peeks] : exported;
}
