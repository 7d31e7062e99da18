/* Follows what calls put into arrays, so that a note never speaks for contents that are gone. */
#include "core/arithmetic.h"
#include "passes.h"
#include "state/signatures.h"

static uint64_t foreign_call_of(const cs_call *call) {
    return call->foreign_call ? call->foreign_call->id : call->scope.id;
}

static bool is_packed(const cs_region *region) {
    return region->count[1] == 1 && (region->count[0] == 1 || region->step[0] == region->run);
}

/* The views of an array describe the destination of its upload too. An upload that stops short keeps
 * the array's shape, by which a size that was worked out for a narrower type shows. The host writes
 * managed memory unseen. A pool's blocks have arrays of their own, so a framework's uploads into them
 * are left out. */
static bool carry_notes(cs_call *call, const cs_access *to, const cs_access *from) {
    cs_array block;
    cs_notes source;
    if (from->pointer.kind == CS_DEVICE || to->pointer.kind != CS_DEVICE || !is_packed(&to->region) ||
        !is_packed(&from->region) || !cs_find_live_array(to->region.address, &block) ||
        (block.allocator != CS_BY_CUDA && !cs_is_foreign(call)))
        return false;
    uint64_t low = from->region.address, high = low + (uint64_t)(from->region.run * from->region.count[0]);
    cs_find_notes(low, 0, &source);
    bool starts_one = false;
    for (const cs_note *x = source.each; x < source.each + source.count; x++)
        starts_one |=
            x->address == low && x->low == low && x->high >= high && !x->is_number && cs_is_dense(x);
    if (!starts_one || source.any_type) return false;
    cs_use_memory(to->region.address, to->region.address + high - low, CS_ENDS_UPLOAD, foreign_call_of(call));
    for (cs_note *x = source.each; x < source.each + source.count; x++) {
        if (x->low != low || !cs_is_dense(x)) x->address = low, x->axes = -1;
        x->address += to->region.address - low;
        x->low = to->region.address, x->high = to->region.address + high - low;
        x->uploaded = true, x->used = x->readonly = false;
        cs_keep_note(&block, x, CS_NO_TAKER);
    }
    return true;
}

void cs_contents_before(cs_call *call) {
    if (!call->access_count) return;
    bool is_foreign = !call->own && cs_is_foreign(call);
    const cs_access *first = call->accesses, *carried = NULL;
    if (call->routine->is_copy && call->access_count == 2 && !call->own) {
        const cs_access *to = &first[first[1].writes];
        if (carry_notes(call, to, &first[!first[1].writes])) carried = to;
    }
    if (!is_foreign && !cs_has_uploads) return;
    for (const cs_access *x = first; x < first + call->access_count; x++) {
        __int128 low, high;
        cs_region_bounds(&x->region, &low, &high);
        /* What a table of pointers leads to is not known, and any of it may be written. */
        if (x->type == CS_TYPE_POINTER) cs_miss_writes();
        if (x == carried || (!is_foreign && !x->writes)) continue;
        /* A fill has no source, and leaves an array's type and order as they are. */
        bool is_fill = call->access_count == 1 && !call->request && !cs_has_type(call, x);
        int changes = x->writes && (is_fill || !is_foreign) ? CS_ENDS_UPLOAD : x->changes;
        cs_use_memory(x->region.address + (uint64_t)low, x->region.address + (uint64_t)high, changes,
                      foreign_call_of(call));
    }
}

/* A kernel may write anything through a pointer whose type is not known. */
void cs_note_untyped_pointers(cs_call *call, const cs_kernel *kernel, const uint64_t *words) {
    const cs_footprint *f = call->request->footprint;
    if (f && f->unknown.written & (CS_FAR_WORD | CS_FROM_MEMORY)) cs_miss_writes();
    if (f) return;
    const cs_signature *typed = call->signature && call->signature->typed ? call->signature : NULL;
    int changes = cs_is_foreign(call) ? CS_CHANGES_TYPE | CS_CHANGES_ORDER : CS_ENDS_UPLOAD;
    if (changes == CS_ENDS_UPLOAD && !cs_has_uploads) return;
    if (!kernel || kernel->word_count == CS_MAX_WORDS) cs_miss_writes();
    for (int i = 0; kernel && i < kernel->word_count; i++)
        if (words[i] >= CS_SMALLEST_ADDRESS &&
            !(typed && typed->parameters[kernel->words[i].parameter].declared.is_pointer))
            cs_use_memory(words[i], words[i] + 1, changes, foreign_call_of(call));
}
