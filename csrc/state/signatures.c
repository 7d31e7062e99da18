#include "signatures.h"

#include <stdlib.h>
#include <string.h>

/* The table only grows, so a launch reads it without a lock. */
static _Atomic(cs_signature *) buckets[1024];

/* The types count only if they agree with the driver, whose sizes cannot be wrong. */
static void add_types(cs_signature *s, const char *path) {
    char stub[CS_LONGEST_SYMBOL];
    const char *name = cs_whole_kernel_name(s->kernel);
    if (!name || (strncmp(name, "_Z", 2) && !cs_find_stub(path, name, stub))) return;
    cs_declared *declared = calloc(CS_MAX_PARAMETERS, sizeof *declared);
    if (!declared) return;
    int count = cs_read_mangled_name(strncmp(name, "_Z", 2) ? stub : name, declared);
    s->of_a_library = count == CS_LIBRARY_KERNEL;
    s->damaged = count == CS_UNREADABLE_NAME;
    s->typed = count == s->count;
    for (int i = 0; s->typed && i < count; i++)
        s->typed = !declared[i].is_pointer || s->parameters[i].size == sizeof(void *);
    for (int i = 0; s->typed && i < count; i++) s->parameters[i].declared = declared[i];
    free(declared);
}

static cs_signature *learn(const cs_kernel *kernel, const char *path) {
    size_t offset, size;
    int count = 0;
    while (count < CS_MAX_PARAMETERS && cs_ask_parameter(kernel, (size_t)count, &offset, &size)) count++;
    cs_signature *s = calloc(1, sizeof *s + (size_t)count * sizeof *s->parameters);
    if (!s) return NULL;
    s->kernel = kernel;
    s->count = count;
    for (int i = 0; i < count; i++)
        cs_ask_parameter(kernel, (size_t)i, &s->parameters[i].offset, &s->parameters[i].size);
    add_types(s, path);
    return s;
}

static bool are_alike(const cs_signature *a, const cs_signature *b) {
    size_t start = offsetof(cs_signature, kernel);
    size_t end = offsetof(cs_signature, parameters) + (size_t)a->count * sizeof *a->parameters;
    return a->count == b->count && !memcmp((const char *)a + start, (const char *)b + start, end - start);
}

const cs_signature *cs_signature_of(const cs_kernel *kernel, const char *path) {
    _Atomic(cs_signature *) *bucket = &buckets[CS_HASH((uintptr_t)kernel) >> 54];
    unsigned now = cs_kernel_era;
    cs_signature *s, *fresh;
    for (s = *bucket; s; s = s->next)
        if (s->kernel == kernel && s->era == now) return s;
    if (!(fresh = learn(kernel, path))) return NULL;
    for (s = *bucket; s && !are_alike(s, fresh);) s = s->next;
    if (s) {
        free(fresh);
    } else {
        (s = fresh)->next = *bucket;
        while (!atomic_compare_exchange_weak(bucket, &s->next, s)) continue;
    }
    s->era = now;
    return s;
}
