/* A library often launches the same kernels on the same arrays, step after step. While no array and no note
 * has changed, the passes would find what they found before, so a thread keeps its latest clean launches. */
#include <string.h>

#include "passes.h"

typedef struct {
    uint64_t key;
    int count;
    cs_access accesses[8];
} clean_launch;

static clean_launch *place_of(uint64_t key) {
    static _Thread_local clean_launch all[16];
    return &(*CS_OF_THREAD(all))[key >> 60];
}

static uint64_t mix(uint64_t key, uint64_t part) { return CS_HASH((key ^ key >> 32) + part); }

bool cs_repeats_launch(cs_call *call, const uint64_t *arguments) {
    cs_request *r = call->request;
    const cs_footprint *f = r->footprint;
    uint64_t key =
        mix(mix(mix(CS_HASH(f->serial), call->scope.id), call->stream), (uint64_t)call->handle.device);
    key = mix(mix(key, cs_map_changes() + cs_note_changes()),
              call->foreign_call ? call->foreign_call->function : 0);
    for (int i = 0; i < f->count; i++) key = mix(key, arguments[f->each[i].word]);
    for (uint64_t words = cs_unknown_words(f); words; words &= words - 1)
        key = mix(key, arguments[__builtin_ctzll(words)]);
    const clean_launch *known = place_of(r->key = key | 1);
    if (known->key != r->key || call->fault_count) return false;
    memcpy(call->accesses, known->accesses, (size_t)known->count * sizeof *known->accesses);
    call->validated = call->access_count = known->count;
    return r->is_repeat = true;
}

/* The map does not follow memory that is registered, or mapped by hand. */
void cs_keep_clean_launch(const cs_call *call) {
    const cs_request *r = call->request;
    clean_launch *kept = place_of(r->key);
    if (call->had_fault || call->access_count > (int)CS_LENGTH(kept->accesses)) return;
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (x->reach && (x->pointer.kind != CS_DEVICE || x->pointer.in_pieces)) return;
    kept->key = r->key, kept->count = call->access_count;
    memcpy(kept->accesses, call->accesses, (size_t)kept->count * sizeof *kept->accesses);
}
