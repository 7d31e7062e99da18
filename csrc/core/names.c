/* Finds routines and libraries by the names that people and the loader give them. */
#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"
#include "image.h"

const char *cs_routine_name(int routine) {
    return routine >= 0 && routine < CS_ROUTINE_COUNT ? cs_routines[routine].name : NULL;
}

void cs_argument_name(const cs_routine *routine, int argument, char *name, size_t room) {
    const char *text = routine->arguments;
    while (argument-- > 0) text = strchr(text, ' ') + 1;
    while (*text && *text != ' ' && room-- > 1) *name++ = *text++;
    *name = 0;
}

static int compare_name(const void *name, const void *routine) {
    return strcmp(name, ((const cs_routine *)routine)->name);
}

int cs_routine_named(const char *name) {
    const cs_routine *found = bsearch(name, cs_routines, CS_ROUTINE_COUNT, sizeof *found, compare_name);
    return found ? (int)(found - cs_routines) : -1;
}

bool cs_matches_any(const char *const *patterns, const char *name) {
    while (*patterns && fnmatch(*patterns, name, 0)) patterns++;
    return *patterns != NULL;
}

static int compare_texts(const void *name, const void *entry) {
    return strcmp(name, *(const char *const *)entry);
}

const cs_library *cs_library_of(const char *name) {
    const cs_library *found = NULL;
    if (!strncmp(name, "__cudaLaunchKernel", 18) ||
        !strcmp(name, "__cudaPopCallConfiguration")) /* <<<...>>> */
        return &cs_libraries[CS_RUNTIME_LIBRARY];
    for (const cs_library *x = cs_libraries; x < cs_libraries + CS_LIBRARY_COUNT; x++)
        if (!strncmp(name, x->prefix, strlen(x->prefix)) &&
            (!found || strlen(x->prefix) > strlen(found->prefix)))
            found = x;
    if (found == &cs_libraries[CS_DRIVER_LIBRARY] && !isupper((unsigned char)name[2])) return NULL;
    return found && !cs_matches_any(cs_unwatched, name) ? found : NULL;
}

bool cs_is_counted(const char *name) {
    return !bsearch(name, cs_harmless, cs_harmless_count, sizeof *cs_harmless, compare_texts) &&
           cs_matches_any(cs_counted_prefixes, name) && !cs_matches_any(cs_exempt, name);
}

/* A library with no rows at all is followed through the calls that it makes to CUDA. */
int cs_may_order_anything(const char *name) { return !cs_matches_any(cs_rowless_prefixes, name); }

const char *cs_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool begins(const char *text, const char *start, char separator) {
    size_t length = strlen(start);
    return !strncmp(text, start, length) && (!text[length] || text[length] == separator);
}

/* "libmine" and "libmine.so" both name /some/where/libmine.so.1. */
int cs_names_library(const char *name, const char *path) {
    return begins(strchr(name, '/') ? path : cs_file_name(path), name, '.');
}

/* "cublasSgemm" also names cublasSgemm_v2 and cublasSgemm_v2_64. */
bool cs_names_routine(const char *name, const char *routine) { return begins(routine, name, '_'); }

typedef struct {
    const char *name;
    bool found;
} search;

static void look_for_name(const cs_image *image, void *context) {
    search *s = context;
    s->found = s->found || cs_names_library(s->name, image->path);
    for (size_t i = 0; !s->found && i < image->symbol_count; i++)
        s->found = cs_image_function(image, i) &&
                   cs_names_routine(s->name, image->names + image->symbols[i].st_name);
}

int cs_names_anything(const char *name) {
    search s = {name, false};
    for (int i = 0; i < CS_ROUTINE_COUNT && !s.found; i++)
        s.found = cs_names_routine(name, cs_routines[i].name);
    if (!s.found) cs_each_image(look_for_name, &s);
    return s.found;
}

int cs_library_range(uint64_t inside, uint64_t *range) {
    cs_image image;
    if (!cs_image_at(inside, &image)) return 0;
    range[0] = image.low;
    range[1] = image.high;
    return 1;
}

static bool is_cuda_library(const char *file) {
    for (const char *const *stem = cs_cuda_libraries; *stem; stem++) {
        size_t length = strlen(*stem);
        if (!strncmp(file, *stem, length) && (file[length] == '.' || file[length] == '-')) return true;
    }
    return false;
}

/* A prefix would not do: a library may well import a cuda_enabled of its own. */
static bool imports_routine(const cs_image *image) {
    for (size_t i = 0; i < image->symbol_count; i++) {
        const char *name = image->names + image->symbols[i].st_name;
        if (image->symbols[i].st_shndx == SHN_UNDEF && cs_routine_named(name) >= 0) return true;
    }
    return false;
}

enum { MOST_DEPENDENCIES = 256 };

static bool reaches_cuda(void *handle, void **seen, int *count) {
    for (int i = 0; i < *count; i++)
        if (seen[i] == handle) return false;
    struct link_map *map;
    cs_image image;
    if (*count == MOST_DEPENDENCIES || dlinfo(handle, RTLD_DI_LINKMAP, &map) ||
        !cs_image_at((uintptr_t)map->l_ld, &image))
        return false;
    seen[(*count)++] = handle;
    cs_image_read_symbols(&image);
    /* One that was linked without -lcublas finds its imports among the global symbols. */
    if (is_cuda_library(cs_file_name(image.path)) || imports_routine(&image)) return true;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED) continue;
        const char *name = image.names + entry->d_un.d_val;
        if (is_cuda_library(cs_file_name(name))) return true;
        void *needed = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
        bool reaches = needed && reaches_cuda(needed, seen, count);
        if (needed) dlclose(needed);
        else dlerror();
        if (reaches) return true;
    }
    /* A static CUDA runtime loads the driver by its name, as do libraries that bind late. */
    return cs_image_imports(&image, "dlopen") && cs_image_has_text(&image, "libcu", is_cuda_library);
}

int cs_uses_cuda(uint64_t library_handle) {
    void *seen[MOST_DEPENDENCIES];
    int count = 0;
    return reaches_cuda((void *)(uintptr_t)library_handle, seen, &count);
}
