/* Puts the thunks in place. A routine's entry in its library's dynamic symbol table is pointed at
 * a thunk, which catches every later binding and dlsym. Addresses that were handed out before
 * are then found by value in the other libraries' data: GOT slots and cached pointers alike.
 * An address that is kept on the heap is missed, and so is a library that dlmopen has loaded apart. */
#include <dlfcn.h>
#include <string.h>

#include "allocators.h"
#include "core/image.h"
#include "core/locks.h"
#include "hook.h"

static atomic_bool enabled, heard_loader, hooked_any;
void (*cs_watch_image)(const cs_image *image), (*cs_after_scan)(void);

typedef struct {
    uintptr_t low, high; /* of the functions hooked in this scan */
    const char *library;
    size_t images, old_images; /* visited so far, and known from the last scan */
} scan;

static void *find_getter(const void *image, const char *name) {
    return cs_unhooked(cs_image_lookup(image, name));
}

static void *claim_thunk(const cs_image *image, int routine, void *function, cs_getters getters) {
    if (cs_routines[routine].query) getters.query = find_getter(image, cs_routines[routine].query);
    for (int slot = routine * CS_COPIES; slot < (routine + 1) * CS_COPIES; slot++)
        if (!cs_originals[slot].function) {
            cs_originals[slot] = (cs_original){function, cs_thunks[slot], getters};
            return cs_thunks[slot];
        }
    return NULL;
}

static bool is_described(const cs_image *image) {
    return cs_matches_any(cs_described_files, cs_file_name(image->path));
}

typedef struct {
    bool slots[CS_ROUTINE_COUNT * CS_COPIES], exports[CS_MOST_EXPORTS];
} thunks_in_use;

static void note_thunks(const cs_image *image, void *context) {
    thunks_in_use *used = context;
    if (!is_described(image)) return;
    for (size_t i = 0; i < image->symbol_count; i++) {
        uintptr_t thunk = cs_image_function(image, i);
        if (!thunk || (thunk >= image->low && thunk < image->high)) continue;
        int routine = cs_routine_named(image->names + image->symbols[i].st_name);
        if (routine < 0) cs_mark_export((void *)thunk, used->exports);
        for (int copy = 0; routine >= 0 && copy < CS_COPIES; copy++)
            if (cs_thunks[routine * CS_COPIES + copy] == (void *)thunk)
                used->slots[routine * CS_COPIES + copy] = true;
    }
}

/* After dlclose anything may be loaded at a library's old addresses, so a thunk counts as taken
 * only while some symbol table names it. */
static void release_thunks(void) {
    thunks_in_use used = {0};
    cs_each_image(note_thunks, &used);
    for (int slot = 0; slot < CS_ROUTINE_COUNT * CS_COPIES; slot++)
        if (!used.slots[slot] && cs_originals[slot].function) cs_originals[slot].function = NULL;
    cs_release_exports(used.exports);
}

/* A function that lies outside its library is a thunk, so an earlier scan has been here. */
static bool is_hooked(const cs_image *image) {
    for (size_t i = 0; i < image->symbol_count; i++) {
        uintptr_t function = cs_image_function(image, i);
        if (function && (function < image->low || function >= image->high)) return true;
    }
    return false;
}

static void hook_symbols(const cs_image *image, void *context) {
    scan *progress = context;
    cs_hook_allocators(image);
    if (progress->images++ >= progress->old_images) {
        cs_hook_driver_search(image);
        if (cs_watch_image) cs_watch_image(image);
    }
    if (!is_described(image) || is_hooked(image)) return;
    void (*listen)(const cs_listener *) = cs_image_lookup(image, "cublas_safe_sim_listen");
    if (listen) listen(&cs_simulator_listener);
    cs_getters getters[CS_LIBRARY_COUNT] = {0};
    cs_find_getters(find_getter, image, getters);
    for (size_t i = 0; i < image->symbol_count; i++) {
        uintptr_t function = cs_image_function(image, i);
        if (!function) continue;
        const char *name = image->names + image->symbols[i].st_name;
        int routine = cs_routine_named(name);
        const cs_library *library = routine < 0 ? cs_library_of(name) : NULL;
        if (routine < 0 && !library) continue;
        void *thunk = routine < 0 ? cs_claim_export(name, library, (void *)function)
                                  : claim_thunk(image, routine, (void *)function,
                                                getters[cs_routines[routine].library->number]);
        uintptr_t *value = (uintptr_t *)&image->symbols[i].st_value;
        if (!thunk || !cs_image_store(image, value, (uintptr_t)thunk - image->base)) {
            cs_could_not_hook(image->path);
            continue;
        }
        cs_note_hooked(function);
        if (function < progress->low) progress->low = function;
        if (function > progress->high) progress->high = function;
        progress->library = image->path;
        hooked_any = true;
    }
}

/* A library's calls to itself stay as they are. */
static uintptr_t replacement(const cs_image *image, uintptr_t value) {
    return value >= image->low && value < image->high ? 0 : cs_thunk_for(value);
}

static void hook_slots(const cs_image *image, void *context) {
    const scan *progress = context;
    uintptr_t ours = (uintptr_t)cs_originals;
    if (ours >= image->low && ours < image->high) return;
    if (!cs_image_replace(image, progress->low, progress->high, replacement)) cs_could_not_hook(image->path);
}

/* Returns a library that it had to hook, or NULL. */
static const char *rescan(void) {
    static unsigned long long loads_seen, unloads_seen;
    static size_t images_seen;
    scan progress = {.low = UINTPTR_MAX};
    cs_lock(CS_PATCH_LOCK);
    unsigned long long loads = cs_load_count();
    if (loads != loads_seen) {
        cs_forget_callers();
        unsigned long long unloads = cs_unload_count();
        if (unloads != unloads_seen) release_thunks();
        progress.old_images = unloads == unloads_seen ? images_seen : 0;
        cs_each_image(hook_symbols, &progress);
        images_seen = progress.images, unloads_seen = unloads;
    }
    if (progress.library) cs_each_image(hook_slots, &progress);
    loads_seen = loads;
    cs_unlock(CS_PATCH_LOCK);
    if (cs_after_scan) cs_after_scan();
    return progress.library;
}

/* Every shared object calls this profiling hook, if anyone defines it, after it was relocated
 * and before its constructors run: just the moment to hook a cuBLAS that came with it. */
__attribute__((visibility("default"))) void __gmon_start__(void) {
    if (!enabled) return;
    heard_loader = true;
    rescan();
}

/* The first scan is set off by loading an empty library. It then runs under the loader's lock,
 * where no other object can be half relocated, and proves that later loads will be heard of. */
int cs_hooks_enable(const char *probe_path) {
    Dl_info shim;
    enabled = true;
    if (dladdr((void *)cs_hooks_enable, &shim)) dlopen(shim.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    dlopen(probe_path, RTLD_NOW);
    rescan();
    return heard_loader;
}

int cs_hooked_any(void) { return hooked_any; }

/* Catches a library that was loaded without the loader telling us. True if there was one. */
int cs_hooks_rescan(void) {
    const char *late = rescan();
    if (late) cs_could_not_hook(late);
    return late != NULL;
}
