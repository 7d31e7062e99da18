/* Holds an access to the Python array that it lies in: only the array knows its type and layout.
 * An array that was handed to a wrapped call is meant as it stands. One that was merely found in a
 * variable may stand for its base, so a mismatch with it is never more than probable. */
#include <string.h>

#include "core/arithmetic.h"
#include "passes.h"

typedef struct {
    int rule, certainty;
} mismatch;

static bool on_element(const cs_owner *owner, uint64_t address, int64_t bytes) {
    if (!owner->step) return true;
    return (int64_t)((address - owner->low) % (uint64_t)owner->step) + bytes <= owner->run ||
           owner->run == owner->step;
}

bool cs_type_fits(const cs_owner *owner, const cs_access *access) {
    int type = access->type;
    if (!cs_itemsize(type) || cs_has_type(owner->fits, type)) return true;
    /* Work arrays are carved up to hold pivots and pointer tables beside the numbers. */
    bool bookkeeping = type == CS_TYPE_POINTER || type == CS_R_32I || type == CS_R_64I;
    return bookkeeping && access->region.address != owner->address;
}

/* A sum of untransposed matrices comes out the same in either order. */
static bool is_elementwise(const cs_call *call) {
    return strstr(call->routine->name, "geam") && !call->values[1] && !call->values[2];
}

static bool layout_fits(const cs_call *call, const cs_owner *owner, const cs_access *access) {
    const cs_region *region = &access->region;
    if (!owner->step || access->has_gaps) return true;
    if (owner->run == owner->step) {
        /* A packed array may be read in any shape, except its own with the order mistaken. */
        if (access->ld_argument < 0 || access->banded || region->address != owner->address) return true;
        if (owner->position < 0 && (access->type == CS_TYPE_BYTES || is_elementwise(call))) return true;
        return region->step[0] == owner->step || region->run / access->itemsize != owner->lines ||
               cs_multiply(region->count[0], access->itemsize) != owner->run;
    }
    /* A view that was merely found is meant only if the call takes just as many elements. */
    if (owner->position < 0 && cs_multiply(region->run, region->count[0]) != owner->bytes) return true;
    int64_t columns[] = {0, region->count[0] > 1, region->count[0] - 1};
    for (size_t i = 0; i < CS_LENGTH(columns); i++) {
        uint64_t column = region->address + (uint64_t)(columns[i] * region->step[0]);
        if (!on_element(owner, column, region->run)) return false;
    }
    return true;
}

static cs_extent extent_of(const cs_owner *owner, uint64_t address) {
    return (cs_extent){(int64_t)(owner->low - address),
                       (int64_t)(owner->high - address),
                       .known = true,
                       .alive = true,
                       .position = owner->position,
                       .allocator = -1};
}

static bool holds(const cs_owner *owner, const cs_region *region) {
    __int128 low, high;
    cs_region_bounds(region, &low, &high);
    cs_extent ends = extent_of(owner, region->address);
    return low >= ends.low && high <= ends.high;
}

static mismatch judge(const cs_call *call, const cs_owner *owner, const cs_access *access) {
    bool given = owner->position >= 0, fits = cs_type_fits(owner, access);
    /* Complex numbers in a flat real array are a common habit, but also a common slip. */
    bool may_fit = !fits && cs_has_type(owner->may_fit, access->type);
    if (given && !fits && !may_fit) return (mismatch){CS_WRONG_DTYPE, CS_CERTAIN};
    if (given && !holds(owner, &access->region)) return (mismatch){CS_OUT_OF_BOUNDS, CS_CERTAIN};
    if (access->writes && owner->readonly) return (mismatch){CS_READ_ONLY, given ? CS_CERTAIN : CS_PROBABLE};
    if (!fits && (given || !may_fit)) return (mismatch){CS_WRONG_DTYPE, CS_PROBABLE};
    return (mismatch){layout_fits(call, owner, access) ? CS_FINE : CS_WRONG_LAYOUT, CS_PROBABLE};
}

static int gravity(mismatch m) { return !m.rule ? 0 : m.certainty == CS_PROBABLE ? 1 : 2; }

/* Of several views, the one that suits the call counts. */
static const cs_owner *best_owner(const cs_call *call, const cs_access *access, bool given, mismatch *found) {
    const cs_owner *best = NULL;
    uint64_t address = access->region.address;
    for (const cs_owner *owner = call->owners; owner < call->owners + call->owner_count; owner++) {
        if ((owner->position >= 0) != given || address < owner->low || address >= owner->high ||
            owner->whole || !on_element(owner, address, 1))
            continue;
        mismatch candidate = judge(call, owner, access);
        if (!best || gravity(candidate) < gravity(*found)) best = owner, *found = candidate;
    }
    return best;
}

/* A `whole` owner says only where some memory ends. That is certain whichever views share it,
 * unless one of them reaches further, which shows that the memory was borrowed. */
static void check_memory(cs_call *call, cs_access *access) {
    const cs_region *region = &access->region;
    const cs_owner *memory = NULL;
    bool held = false;
    for (const cs_owner *owner = call->owners; owner < call->owners + call->owner_count; owner++) {
        if (region->address < owner->low || region->address >= owner->high) continue;
        held |= holds(owner, region);
        if (owner->whole) memory = owner;
    }
    /* Separate arrays can be passed as one batch, with the distance between them as its stride. */
    if (!memory || (region->count[1] > 1 && (uint64_t)region->step[1] > memory->high - memory->low)) return;
    access->owned = access->exact = true;
    if (!held) cs_refuse(call, access, CS_OUT_OF_BOUNDS)->array = extent_of(memory, region->address);
}

void cs_validate_owner(cs_call *call, cs_access *access) {
    if (!call->owner_count) return;
    /* What is lent to a guard is for a library's workers. A Python thread has its own variables. */
    if (call->copied_owners && !call->scope.wrapped && cs_on_python_thread()) return;
    mismatch found;
    const cs_owner *owner = best_owner(call, access, true, &found);
    bool given = owner != NULL;
    if (given) access->owned = access->exact = true;
    else check_memory(call, access);
    if (access->refused || (!given && !(owner = best_owner(call, access, false, &found)))) return;
    if (!found.rule || (given && found.certainty && access->verdict == CS_OUT_OF_BOUNDS)) return;
    cs_fault *fault = found.certainty == CS_CERTAIN ? cs_refuse(call, access, found.rule)
                                                    : cs_doubt(call, access, found.rule, found.certainty);
    if (fault) fault->array = extent_of(owner, access->region.address);
}
