#include "notes.h"

#include <string.h>
#include <sys/mman.h>

#include "core/locks.h"
#include "ranges.h"

/* It belongs to an entry of the map for good, and serves each block that the entry stands for. It is most of
 * the 900 bytes or so that a noted array costs. */
typedef struct {
    uint64_t address, generation, upload_era;
    int count, taken, passed;
    uint64_t passed_in; /* the first foreign call in which a library was given the block */
    cs_unused_address unused, stale;
    cs_note each[CS_NOTES_IN_BLOCK]; /* the oldest first */
} block_notes;

atomic_bool cs_has_uploads, cs_writes_were_missed;
static cs_argument_notes *calls_under_way, *spare_lists;
static uint64_t upload_era, use_count, change_count;

uint64_t cs_note_changes(void) { return CS_LOAD(change_count); }
static void count_change(void) { CS_STORE(change_count, change_count + 1); }
static void lock_for_change(void) { cs_lock(CS_NOTE_LOCK), count_change(); }

/* It needs the lock. malloc might hand out the block of a temporary that NumPy has just freed, which
 * would overwrite the data and hide the mistake. The memory is zeroed, and is never given back. */
static void *carve(size_t bytes) {
    enum { CHUNK = 1 << 18 };
    static char *next;
    static size_t left;
    if (left < bytes) {
        void *chunk = mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (chunk == MAP_FAILED) return NULL;
        next = chunk, left = CHUNK;
    }
    next += bytes, left -= bytes;
    return next - bytes;
}

static void remove_note(block_notes *its, int index) {
    count_change();
    memmove(&its->each[index], &its->each[index + 1], (size_t)(--its->count - index) * sizeof *its->each);
}

/* A block in the place of an earlier one starts afresh, but for an address that may still be about. */
static void start_afresh(block_notes *its, const cs_array *block) {
    if (its->address != block->address) its->stale.address = 0;
    else if (its->unused.address) its->stale = its->unused;
    its->address = block->address, its->generation = block->generation;
    its->count = its->taken = its->passed = 0;
    its->passed_in = 0;
    its->unused = (cs_unused_address){0};
}

/* It needs the lock. Null if the block has none, or has gone since it was found. */
static block_notes *notes_of(const cs_array *block, bool create) {
    if (!*block->notes && create) CS_STORE(*block->notes, carve(sizeof(block_notes)));
    block_notes *its = *block->notes;
    if (!its || its->generation > block->generation) return NULL;
    if (its->generation != block->generation) start_afresh(its, block);
    if (cs_writes_were_missed) upload_era++, cs_writes_were_missed = false;
    for (int i = its->count; its->upload_era != upload_era && i--;)
        if (its->each[i].uploaded) remove_note(its, i);
    its->upload_era = upload_era;
    return its;
}

static void add_found(cs_notes *found, const cs_note *note, bool given) {
    found->any_type |= note->any_type, found->any_order |= note->any_order;
    /* With no room left, the last one stands for those that are left out, and fits as they might. */
    bool is_full = found->count == CS_LENGTH(found->each);
    cs_note *copy = &found->each[is_full ? found->count - 1 : found->count++];
    *copy = *note;
    copy->given = given && !is_full;
    if (is_full) copy->kind = CS_RECORDS, copy->axes = -1, copy->readonly = false;
}

void cs_find_notes(uint64_t address, uint64_t scope, cs_notes *found) {
    found->count = found->taken = found->passed = 0;
    found->any_type = found->any_order = false;
    found->stale.address = 0;
    bool has_notes = cs_find_live_array(address, &found->block) && CS_LOAD(*found->block.notes);
    if (!has_notes && !CS_LOAD(calls_under_way)) return;
    cs_lock(CS_NOTE_LOCK);
    const block_notes *its = has_notes ? notes_of(&found->block, false) : NULL;
    for (int i = 0; its && i < its->count; i++)
        if (cs_note_holds(&its->each[i], address)) add_found(found, &its->each[i], false);
    if (its) found->stale = its->stale, found->taken = its->taken, found->passed = its->passed;
    if (its) found->is_fresh = its->stale.time == use_count;
    for (const cs_argument_notes *call = calls_under_way; call; call = call->next)
        for (const cs_note *x = call->each; x < call->each + call->count; x++)
            if (cs_note_holds(x, address)) add_found(found, x, x->given && call->call == scope);
    cs_unlock(CS_NOTE_LOCK);
}

bool cs_is_same_view(const cs_note *a, const cs_note *b) {
    size_t bytes = (size_t)(a->axes < 0 ? 0 : a->axes) * sizeof *a->shape;
    return a->address == b->address && a->high == b->high && a->kind == b->kind &&
           a->itemsize == b->itemsize && a->axes == b->axes && a->readonly == b->readonly &&
           a->uploaded == b->uploaded && !memcmp(a->shape, b->shape, bytes) &&
           !memcmp(a->strides, b->strides, bytes);
}

/* A view that was simply dropped could be the one that fits a call. So the two oldest become one
 * note, which fits whatever either did. */
static void make_room(block_notes *its) {
    const cs_note *oldest = &its->each[0];
    cs_note *both = &its->each[1];
    if (oldest->low < both->low) both->low = oldest->low;
    if (oldest->high > both->high) both->high = oldest->high;
    if (oldest->kind != both->kind || oldest->itemsize != both->itemsize) both->kind = CS_RECORDS;
    both->axes = -1;
    both->readonly &= oldest->readonly, both->uploaded &= oldest->uploaded;
    both->any_type |= oldest->any_type, both->any_order |= oldest->any_order;
    remove_note(its, 0);
}

static void add_note(block_notes *its, const cs_note *note) {
    for (int i = 0; i < its->count; i++)
        if (cs_is_same_view(&its->each[i], note)) return;
    if (its->count == CS_NOTES_IN_BLOCK) make_room(its);
    cs_note *kept = &its->each[its->count++];
    *kept = *note, kept->memory_low = kept->memory_high = 0; /* the map knows the block's bounds */
    if (note->uploaded) cs_has_uploads = true;
}

void cs_keep_note(const cs_array *block, const cs_note *note, int taker) {
    lock_for_change();
    block_notes *its = notes_of(block, true);
    if (its && note->itemsize) add_note(its, note);
    if (its && taker != CS_NO_TAKER && its->taken < INT32_MAX) its->taken++;
    if (its && taker == CS_PROGRAM_TAKES && !its->unused.function)
        its->unused.address = note->address, its->unused.time = use_count;
    cs_unlock(CS_NOTE_LOCK);
}

/* An address can also be had in ways that we do not watch, so the counts alone prove nothing. */
static bool is_stale(const block_notes *its, const cs_array *block, const cs_passing *x) {
    if (x->sources <= its->taken || cs_is_bare_allocation(block) || block->born_in_capture) return false;
    if (x->has_old_integer) return true;
    if (its->stale.address != x->address || its->stale.function) return false;
    return its->taken ? !x->may_be_copies : its->stale.time == use_count;
}

static bool pass_to_block(block_notes *its, const cs_array *block, const cs_passing *x) {
    bool stale = block->alive && is_stale(its, block, x);
    if (!stale && its->stale.address == x->address && !its->stale.function) its->stale.address = 0;
    if (!x->function) {
        if (!its->unused.function) its->unused.address = 0;
        return stale;
    }
    /* The library may have put this array in the place of the one that has gone. */
    if (its->stale.function && (its->stale.function == x->function || its->passed_in)) its->stale.address = 0;
    if (!its->passed_in) its->passed_in = x->call, its->passed = x->times;
    its->unused = (cs_unused_address){x->address, x->function, x->call, use_count};
    return stale;
}

bool cs_pass_address(const cs_array *block, const cs_passing *passing) {
    bool create = passing->function && block->alive;
    if (!create && !CS_LOAD(*block->notes)) return false;
    lock_for_change();
    block_notes *its = notes_of(block, create);
    /* A dead block's memory may be anybody's, unless this is the address that its array gave out. */
    bool stale = its && (block->alive || its->unused.address == passing->address) &&
                 pass_to_block(its, block, passing);
    cs_unlock(CS_NOTE_LOCK);
    return stale;
}

/* False if the note ends. */
static bool change(cs_note *note, uint64_t low, uint64_t high, int changes) {
    if (high <= note->low || low >= note->high) return true;
    int had = note->any_order * CS_CHANGES_ORDER | note->any_type * CS_CHANGES_TYPE | CS_ENDS_UPLOAD;
    if (!note->used || changes & ~had) count_change();
    note->used = true;
    note->any_order |= changes & CS_CHANGES_ORDER, note->any_type |= changes & CS_CHANGES_TYPE;
    return !note->uploaded || !(changes & (CS_ENDS_UPLOAD | CS_CHANGES_TYPE));
}

void cs_use_memory(uint64_t low, uint64_t high, int changes, uint64_t call) {
    cs_array block;
    bool has_notes = cs_find_live_array(low, &block) && CS_LOAD(*block.notes);
    if (!has_notes && !(changes && CS_LOAD(calls_under_way))) return;
    cs_lock(CS_NOTE_LOCK);
    use_count++;
    block_notes *its = has_notes ? notes_of(&block, false) : NULL;
    for (int i = its ? its->count : 0; i--;)
        if (!change(&its->each[i], low, high, changes)) remove_note(its, i);
    /* A use in another call than the one that was given the address shows that the library keeps it. */
    if (its && (!its->unused.function || its->unused.call == call)) its->unused = (cs_unused_address){0};
    for (cs_argument_notes *each = calls_under_way; each; each = each->next)
        for (int i = 0; i < each->count; i++) change(&each->each[i], low, high, changes);
    cs_unlock(CS_NOTE_LOCK);
}

cs_argument_notes *cs_new_argument_notes(void) {
    cs_lock(CS_NOTE_LOCK);
    cs_argument_notes *notes = spare_lists ? spare_lists : carve(sizeof *notes);
    if (notes) spare_lists = notes->next, notes->count = 0;
    cs_unlock(CS_NOTE_LOCK);
    return notes;
}

void cs_show_arguments(cs_argument_notes *notes) {
    lock_for_change();
    notes->next = calls_under_way;
    CS_STORE(calls_under_way, notes);
    cs_unlock(CS_NOTE_LOCK);
}

void cs_end_argument_notes(cs_argument_notes *notes) {
    lock_for_change();
    cs_argument_notes **link = &calls_under_way;
    while (*link != notes) link = &(*link)->next;
    CS_STORE(*link, notes->next);
    notes->next = spare_lists, spare_lists = notes;
    cs_unlock(CS_NOTE_LOCK);
}
