/* Refuses a call that writes memory which is also another operand's. */
#include "passes.h"

static bool coincide(const cs_region *a, const cs_region *b) {
    return a->address == b->address && a->run == b->run && a->count[0] == b->count[0] &&
           (a->count[0] == 1 || a->step[0] == b->step[0]) && a->count[1] == b->count[1] &&
           (a->count[1] == 1 || a->step[1] == b->step[1]);
}

/* A row and a column of one matrix meet in their first element, which is then worked in place. */
static cs_region past_first_column(cs_region region) {
    region.address += (uint64_t)region.step[0];
    region.count[0]--;
    return region;
}

static int compare(const cs_region *a, const cs_region *b, bool in_place) {
    if (!in_place || a->address != b->address || a->run != b->run) return cs_check_overlap(a, b);
    if (coincide(a, b)) return CS_FINE;
    cs_region rest_of_a = past_first_column(*a), rest_of_b = past_first_column(*b);
    return cs_check_overlap(&rest_of_a, &rest_of_b);
}

/* Neither access is at fault by itself, so both are still compared with the rest. */
static void note(cs_call *call, int verdict, const cs_access *written, int other) {
    call->undecided |= verdict == CS_UNDECIDED;
    if (verdict != CS_OVERLAP) return;
    cs_fault *fault = cs_add_fault(call, CS_OVERLAP, written->argument);
    fault->access = *written;
    fault->other_argument = other;
}

static bool is_compared(const cs_access *access) {
    return !access->refused && access->sized && !access->partial && !access->by_mode && !access->in_place &&
           access->entry < 0;
}

/* Each has been held to its allocation already. */
static bool lie_apart(const cs_access *one, const cs_access *other) {
    const cs_pointer *a = &one->pointer, *b = &other->pointer;
    if (one->block && other->block) return one->block != other->block;
    return a->size && b->size && a->base != b->base && !a->in_pieces && !b->in_pieces;
}

void cs_validate_overlaps(cs_call *call, cs_access *added) {
    if (!is_compared(added)) return;
    if (added->writes && added->region.count[1] > 1)
        note(call, cs_check_self_overlap(&added->region), added, -1);
    for (const cs_access *earlier = call->accesses; earlier < added; earlier++) {
        if ((!added->writes && !earlier->writes) || lie_apart(added, earlier) || !is_compared(earlier))
            continue;
        /* A copy onto itself changes nothing, and CUDA accepts it. */
        bool in_place = added->may_be >> earlier->argument & 1 || earlier->may_be >> added->argument & 1 ||
                        call->routine->is_copy;
        const cs_access *written = added->writes ? added : earlier;
        note(call, compare(&added->region, &earlier->region, in_place), written,
             (written == added ? earlier : added)->argument);
    }
}
