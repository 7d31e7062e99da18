/* A library often makes the same calls on the same arrays, step after step. While no array and no note has
 * changed, the passes would find what they found before, so a thread keeps its latest clean calls. */
#include <string.h>

#include "passes.h"

typedef struct {
    uint64_t key;
    int count;
    cs_access accesses[8];
} clean_call;

static _Thread_local struct {
    uint64_t changes; /* as of its last call */
    clean_call each[16];
} recent;

/* Where arrays come and go between any two calls, as they do in a framework, nothing is kept. */
bool cs_may_repeat(cs_call *call) {
    if (!cs_is_foreign(call)) return false;
    uint64_t *last = &CS_OF_THREAD(recent)->changes,
             changes = cs_map_changes() + cs_note_changes() + cs_generation;
    if (*last != changes) return *last = changes, false;
    uint64_t function = call->foreign_call ? call->foreign_call->function : 0;
    call->key = cs_mix(cs_mix(CS_HASH(changes), call->scope.id), call->stream) +
                cs_mix(CS_HASH(function), (uint64_t)cs_device_of(call));
    return true;
}

static bool recall(cs_call *call, uint64_t key) {
    const clean_call *known = &CS_OF_THREAD(recent)->each[(call->key = key | 1) >> 60];
    if (known->key != call->key || call->fault_count) return false;
    /* Memory can be freed unseen. Only a launch goes by the map alone, as it does the first time. */
    for (int i = 0; !call->request && i < known->count; i++)
        if (!cs_is_still_allocated(&known->accesses[i].pointer)) return false;
    memcpy(call->accesses, known->accesses, (size_t)known->count * sizeof *known->accesses);
    call->validated = call->access_count = known->count;
    return call->is_repeat = call->decided = true;
}

bool cs_repeats_launch(cs_call *call, const uint64_t *arguments) {
    const cs_footprint *f = call->request->footprint;
    if (!cs_may_repeat(call)) return false;
    uint64_t key = call->key;
    for (int i = 0; i < f->count; i++) key = cs_mix(key, arguments[f->each[i].word]);
    for (uint64_t words = cs_unknown_words(f); words; words &= words - 1)
        key = cs_mix(key, arguments[__builtin_ctzll(words)]);
    return recall(call, cs_mix(key, f->serial));
}

bool cs_repeats_call(cs_call *call, unsigned zeros) {
    uint64_t key = CS_HASH(call->return_address) +
                   cs_mix(CS_HASH(call->routine->number), zeros << 1 | call->device_mode);
    for (int i = 0; i < call->routine->argument_count; i++) key = CS_HASH(key + (uint64_t)call->values[i]);
    return recall(call, cs_mix(key, call->key));
}

/* The map does not follow memory that is registered or mapped by hand, nor one GPU's access to another. */
static bool stays_as_it_is(const cs_call *call, const cs_access *x) {
    if (call->request && !x->reach) return true;
    return x->pointer.kind == CS_DEVICE && !x->pointer.in_pieces &&
           x->pointer.device == call->handle.device && (x->reach || x->exact);
}

void cs_keep_clean_call(const cs_call *call) {
    clean_call *kept = &CS_OF_THREAD(recent)->each[call->key >> 60];
    if (call->had_fault || call->undecided || call->gives_result ||
        call->access_count > (int)CS_LENGTH(kept->accesses))
        return;
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (!stays_as_it_is(call, x)) return;
    kept->key = call->key, kept->count = call->access_count;
    memcpy(kept->accesses, call->accesses, (size_t)kept->count * sizeof *kept->accesses);
}
