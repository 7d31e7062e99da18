/* Holds an access to the notes of the array that it lies in: only they know its type and layout. An
 * array that was given to a wrapped call is meant as it stands. A bare address may stand for the
 * array's base, so a mismatch with its note is never more than probable. */
#include <string.h>

#include "core/arithmetic.h"
#include "passes.h"

typedef struct {
    int rule, certainty;
} mismatch;

cs_lines cs_lines_of(const cs_note *note) {
    int64_t step[2], length[2];
    int count = 0;
    for (int axis = 0; axis < note->axes; axis++) {
        if (note->shape[axis] < 2) continue;
        if (count == 2) return (cs_lines){0};
        step[count] = cs_abs(note->strides[axis]), length[count++] = note->shape[axis];
    }
    if (count == 1 && step[0] > note->itemsize) return (cs_lines){note->itemsize, step[0], 0};
    int inner = count == 2 && step[1] <= step[0];
    if (count < 2 || step[inner] != note->itemsize || step[!inner] < step[inner] * length[inner])
        return (cs_lines){0};
    return (cs_lines){step[inner] * length[inner], step[!inner], inner ? length[0] : 0};
}

bool cs_is_on_element(const cs_note *note, uint64_t address, int64_t bytes) {
    cs_lines lines = cs_lines_of(note);
    return lines.run == lines.step ||
           (int64_t)((address - note->low) % (uint64_t)lines.step) + bytes <= lines.run;
}

static bool takes_every_element(const cs_call *call, const cs_note *note, const cs_access *access) {
    if (access->reach)
        return note->axes >= 0 && cs_reaches_every_element(cs_reach_of(call, access), note, access->itemsize);
    const cs_region *region = &access->region;
    int64_t taken = cs_multiply(cs_multiply(region->run, region->count[0]), region->count[1]);
    return note->axes >= 0 && taken / access->itemsize == cs_elements_in(note);
}

/* Memory that is only written, and not element for element, is a workspace. So is what is read
 * after that, and an upload may have come from a staging buffer. Once an upload has been used, its
 * memory is free to be given another job. */
static bool type_fits(const cs_call *call, const cs_notes *all, const cs_note *note,
                      const cs_access *access) {
    if (!cs_has_type(call, access) || !cs_misreads(note, access->type)) return true;
    if (access->reach && cs_reinterprets(call, access, note)) return true;
    bool only_written = access->writes && !access->updates;
    if (only_written && note->uploaded && note->used) return true;
    bool may_be_staged = note->uploaded && access->type != CS_TYPE_POINTER;
    return (only_written || all->any_type || may_be_staged) && !takes_every_element(call, note, access);
}

const cs_note *cs_misread_at(const cs_notes *all, uint64_t address, int type, bool writes) {
    const cs_note *found = NULL;
    for (const cs_note *x = all->each; x < all->each + all->count; x++) {
        if (!cs_is_on_element(x, address, 1)) continue;
        if (all->any_type || !cs_misreads(x, type) || (writes && x->uploaded && x->used)) return NULL;
        if (x->address == address) found = x;
    }
    return found;
}

/* A packed matrix may be taken in any shape, except its own with the order mistaken. What a library
 * only writes may be its scratch. geam adds in either order, and is how an order is converted. */
static bool order_fits(cs_call *call, const cs_notes *all, const cs_note *note, const cs_access *access) {
    const cs_region *region = &access->region;
    cs_lines lines = cs_lines_of(note);
    bool only_written = access->writes && !access->updates;
    if (access->ld_argument < 0 || access->banded || region->address != note->address ||
        region->step[0] == lines.step || region->run / access->itemsize != lines.rows ||
        cs_multiply(region->count[0], access->itemsize) != lines.run)
        return true;
    if (strstr(call->routine->name, "geam") && (only_written || (!call->values[1] && !call->values[2])))
        return true;
    return !cs_has_type(call, access) || all->any_order ||
           (only_written && cs_caller_of(call)->kind != CS_BRIDGE);
}

static bool layout_fits(cs_call *call, const cs_notes *all, const cs_note *note, const cs_access *access) {
    if (access->reach) return cs_walks_by_strides(cs_reach_of(call, access), access, note);
    const cs_region *region = &access->region;
    cs_lines lines = cs_lines_of(note);
    /* A bare address is meant for the view, and not for its base, if the call takes just as much. */
    bool is_meant =
        note->given || cs_multiply(region->run, region->count[0]) == cs_elements_in(note) * note->itemsize;
    /* The address of a reversed view is not where its memory starts. */
    if (is_meant && note->low < note->address && !cs_lies_within(region, note->low, note->high)) return false;
    if (!lines.step || access->has_gaps) return true;
    if (lines.run == lines.step) return order_fits(call, all, note, access);
    if (!is_meant) return true;
    int64_t columns[] = {0, region->count[0] > 1, region->count[0] - 1};
    for (size_t i = 0; i < CS_LENGTH(columns); i++) {
        uint64_t column = region->address + (uint64_t)(columns[i] * region->step[0]);
        if (!cs_is_on_element(note, column, region->run)) return false;
    }
    return true;
}

static mismatch judge(cs_call *call, const cs_notes *all, const cs_note *note, const cs_access *access) {
    int certainty = note->given ? CS_CERTAIN : CS_PROBABLE;
    if (!type_fits(call, all, note, access)) return (mismatch){CS_WRONG_DTYPE, certainty};
    if (note->given && !cs_lies_within(&access->region, note->low, note->high))
        return (mismatch){CS_OUT_OF_BOUNDS, CS_CERTAIN};
    if (access->writes && note->readonly) return (mismatch){CS_READ_ONLY, certainty};
    return (mismatch){layout_fits(call, all, note, access) ? CS_FINE : CS_WRONG_LAYOUT, CS_PROBABLE};
}

/* Some objects show where all their memory ends, and that holds for every view of it. */
static void check_memory(cs_call *call, const cs_notes *all, cs_access *access) {
    const cs_region *region = &access->region;
    const cs_note *known = NULL;
    for (const cs_note *x = all->each; x < all->each + all->count; x++)
        if (x->memory_high > (known ? known->memory_high : 0)) known = x;
    if (!known) return;
    /* Separate arrays can be passed as one batch, with the distance between them as its stride. */
    if (region->count[1] > 1 && (uint64_t)region->step[1] > known->memory_high - known->memory_low) return;
    access->owned = access->exact = true;
    if (cs_lies_within(region, known->memory_low, known->memory_high)) return;
    cs_fault *fault = cs_refuse(call, access, CS_OUT_OF_BOUNDS);
    fault->array = cs_extent_of(known->memory_low, known->memory_high, region->address);
}

static int gravity(mismatch m) { return !m.rule ? 0 : m.certainty == CS_PROBABLE ? 1 : 2; }

void cs_validate_description(cs_call *call, cs_access *access) {
    if (call->own || !cs_is_foreign(call)) return;
    uint64_t address = access->region.address;
    cs_notes all;
    cs_find_notes(address, call->scope.id, &all);
    cs_fault *stale =
        cs_is_stale(call, &all, access) ? cs_doubt(call, access, CS_USE_AFTER_FREE, CS_PROBABLE) : NULL;
    if (stale) cs_mark_as_stale(stale, &all);
    if (stale || !all.count) return;
    bool given = false;
    for (const cs_note *x = all.each; x < all.each + all.count; x++) {
        /* ctypes pads a number with zeros, and the prototype's check has judged it as a scalar. */
        if (x->is_number && access->by_mode && cs_caller_of(call)->kind == CS_BRIDGE) return;
        given |= x->given && cs_is_on_element(x, address, 1);
    }
    if (given) access->owned = access->exact = true;
    else check_memory(call, &all, access);

    /* Of several views, the one that suits the call counts. */
    const cs_note *best = NULL;
    mismatch found = {.rule = CS_FINE};
    for (const cs_note *x = all.each; !access->refused && x < all.each + all.count; x++) {
        if (x->given != given || !cs_is_on_element(x, address, 1)) continue;
        mismatch candidate = judge(call, &all, x, access);
        if (!best || gravity(candidate) <= gravity(found)) best = x, found = candidate;
    }
    if (best && !found.rule && access->reach) {
        cs_note_order(call, access, &all);
        if (access->writes) access->changes = cs_changes_by_kernel(call, access, best);
    } else if (best && !found.rule && access->writes) {
        /* A copy that fills the whole array is an output too. */
        bool is_filled =
            address == best->low &&
            (uint64_t)cs_multiply(access->region.run, access->region.count[0]) == best->high - best->low;
        bool keeps_type = cs_has_type(call, access) ? !cs_misreads(best, access->type)
                                                    : is_filled && call->routine->is_copy;
        cs_lines lines = cs_lines_of(best);
        bool keeps_order =
            keeps_type && (access->updates || !lines.step || access->region.step[0] == lines.step);
        access->changes = (keeps_type ? 0 : CS_CHANGES_TYPE) | (keeps_order ? 0 : CS_CHANGES_ORDER) |
                          (cs_has_type(call, access) ? 0 : CS_ENDS_UPLOAD);
    }
    if (!found.rule || (given && found.certainty && access->verdict == CS_OUT_OF_BOUNDS)) return;
    cs_fault *fault = found.certainty == CS_CERTAIN ? cs_refuse(call, access, found.rule)
                                                    : cs_doubt(call, access, found.rule, found.certainty);
    if (fault) fault->array = cs_extent_of(best->low, best->high, address), fault->note = *best;
}
