/* Works out which array a kernel's pointer stands for. A pointer may have been moved out of its array, as for
 * indices that start at 1, and a kernel may be given the distance from one array to another. */
#include "libraries.h"

typedef struct {
    cs_array array;
    bool starts_it;
} own_array;

/* A pool's allocation is no array. One that the program has never had the address of is reached only by
 * accident, unless the pointer itself was moved. */
static bool lies_in_one_array(uint64_t first, int64_t bytes, const own_array *own) {
    cs_array array;
    cs_notes notes;
    if (!cs_find_live_array(first, &array) || (uint64_t)bytes > array.address + array.size - first)
        return false;
    if (array.generation == own->array.generation) return true;
    if (array.allocator == CS_BY_CUDA)
        return cs_is_one_array(&array) && own->array.address - array.address >= array.size;
    cs_find_notes(first, 0, &notes);
    return !own->starts_it || notes.taken || notes.passed;
}

/* Gives the bytes of its first piece, or 0 if some piece leaves its array. A stride is the distance to
 * another array only if it is longer than the first one. */
static int64_t first_piece_of(const cs_stretch *x, uint64_t pointer, const own_array *own) {
    cs_array array;
    int outer = x->count[1] > 1;
    uint64_t first = pointer + (uint64_t)x->offset;
    bool steps_away = cs_find_live_array(first, &array) && (uint64_t)x->step[outer] > array.size;
    int64_t apart = steps_away ? (x->count[outer] - 1) * x->step[outer] : 0, bytes = cs_span_of(x) - apart;
    return lies_in_one_array(first, bytes, own) && lies_in_one_array(first + (uint64_t)apart, bytes, own)
               ? bytes
               : 0;
}

/* True if each piece lies in one array. The region is then the lowest piece. */
static bool take_one_piece(cs_access *access, const cs_reach *reach, const own_array *own) {
    int64_t lowest = 0;
    bool has_highest = false;
    for (const cs_stretch *x = reach->stretches; x < reach->stretches + reach->stretch_count; x++) {
        int64_t bytes = first_piece_of(x, access->parameter, own);
        if (!bytes) return false;
        if (x->offset == cs_lowest(reach)->offset) lowest = bytes;
        has_highest |= x->offset + cs_span_of(x) == cs_end_of(cs_highest(reach));
    }
    if (lowest && has_highest) access->region.step[0] = lowest - 1;
    return lowest && has_highest;
}

/* The region has only the first and the last byte, since there may be holes in the memory between them. The
 * passes hold it to the array at its address. */
void cs_set_region(cs_access *access, const cs_reach *reach) {
    int64_t low = cs_lowest(reach)->offset, high = low + 1;
    for (const cs_witness *x = reach->last; x < reach->last + 2; x++)
        if (x->bytes) high = cs_max(high, cs_end_of(x) - x->spare);
    uint64_t pointer = access->parameter, first = pointer + (uint64_t)low, end = pointer + (uint64_t)high;
    cs_array own, other;
    access->region = (cs_region){first, 1, {2, 1}, {high - low - 1, 0}};
    if (!cs_find_live_array(pointer, &own) ||
        cs_lies_within(&access->region, own.address, own.address + own.size))
        return;
    if (take_one_piece(access, reach, &(own_array){own, pointer == own.address}) ||
        first - own.address < own.size)
        return;
    bool meets_own = first < own.address + own.size && end > own.address;
    if (meets_own || pointer == own.address || !cs_find_live_array(first, &other))
        access->region = (cs_region){pointer, cs_max(high, 1), {2, 1}, {cs_min(low, 0), 0}};
}
