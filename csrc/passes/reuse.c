/* Finds the address of an array that has gone, where another array has its memory by now. The two
 * addresses are the same number, so the evidence is in the counts: the old one went out and was never
 * used, and the number now turns up more often than the new array has given it out. */
#include "core/image.h"
#include "passes.h"

__attribute__((no_sanitize("address", "thread"))) static bool has_word(uint64_t low, uint64_t high,
                                                                       uint64_t word) {
    for (uint64_t at = (low + 7) & -(uint64_t)8; at + 8 <= high; at += 8) {
        if ((at < low + 8 || at % 4096 == 0) && !cs_readable(at)) return false;
        if (*(const volatile uint64_t *)(uintptr_t)at == word) return true;
    }
    return false;
}

/* In the library's own variables, or in a plan or a handle that this call was given. */
static bool has_stored(const cs_image *library, const cs_foreign_call *foreign_call, uint64_t address) {
    enum { PLAN_BYTES = 2048, MOST_VARIABLE_BYTES = 1 << 20 };
    for (int i = 0; i < foreign_call->address_count; i++) {
        uint64_t plan = foreign_call->addresses[i];
        cs_array array;
        if (plan && !cs_find_live_array(plan, &array) && has_word(plan, plan + PLAN_BYTES, address))
            return true;
    }
    for (const ElfW(Phdr) *x = library->segments; x < library->segments + library->segment_count; x++) {
        uint64_t low = library->base + x->p_vaddr;
        uint64_t bytes = x->p_memsz < MOST_VARIABLE_BYTES ? x->p_memsz : MOST_VARIABLE_BYTES;
        if (x->p_type == PT_LOAD && x->p_flags & PF_W && has_word(low, low + bytes, address)) return true;
    }
    return false;
}

static bool was_kept_by_library(const cs_call *call, const cs_notes *notes, uint64_t address) {
    int uses = 0, given = notes->passed > notes->taken ? notes->passed : notes->taken;
    for (int i = 0; i < call->access_count; i++) uses += call->accesses[i].region.address == address;
    /* Whoever called cudaMalloc has the address too, and may have passed it inside a structure. */
    if (!given && cs_is_bare_allocation(&notes->block)) given = 1;
    cs_image library;
    if (uses <= given || !call->foreign_call || !cs_image_at(notes->stale.function, &library)) return false;
    uint64_t size = library.high - library.low;
    return call->foreign_call->function - library.low < size &&
           notes->block.born_from - library.low >= size && has_stored(&library, call->foreign_call, address);
}

bool cs_is_stale(cs_call *call, const cs_notes *notes, const cs_access *access) {
    uint64_t address = access->region.address;
    bool was_passed = call->foreign_call && call->foreign_call->stale_address == address;
    if (!address || (!was_passed && notes->stale.address != address)) return false;
    /* Where the number occurs twice, nothing says which is the old one. The first stands for both. */
    for (const cs_access *x = call->accesses; x < access; x++)
        if (x->region.address == address) return false;
    if (was_passed || notes->stale.function) return was_passed || was_kept_by_library(call, notes, address);
    /* cffi shows us no arguments, but those of a routine that it calls itself are the same. */
    return !call->foreign_call && !call->request && cs_caller_of(call)->kind == CS_BRIDGE && !notes->taken &&
           notes->is_fresh && !cs_is_bare_allocation(&notes->block);
}

void cs_mark_as_stale(cs_fault *fault, const cs_notes *notes) {
    fault->reused = true;
    if (notes->stale.address == fault->access.region.address) fault->kept_by = notes->stale.function;
}
