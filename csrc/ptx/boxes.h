/* Many threads run as one. They form a box, with an axis for each dimension of the launch and for each loop
 * that is being skipped, and a value is a linear function on that box. Where an instruction would bend a
 * value, or send the threads different ways, the box is cut. */
#ifndef CS_BOXES_H
#define CS_BOXES_H
#include "footprint.h"

enum { CS_AXES = 10 };
typedef __int128 wide;

typedef struct {
    int64_t start, extent;
    int64_t scale; /* the threads or blocks in one step; they are counted from the last */
    int dimension; /* as in cs_term, or -1 for a loop */
    int parent;    /* the axis that it was split from, or -1 */
    uint8_t cuts[2];
} cs_axis;

typedef struct {
    int count, first_loop; /* the loops come last, the innermost at the end */
    cs_axis axes[CS_AXES];
} cs_box;

enum cs_knowledge { CS_DEPENDS_ON_DATA, CS_GIVEN_UP, CS_KNOWN };
enum { CS_NO_BASE = 0, CS_DISTANCE = INT16_MIN };

typedef struct {
    uint64_t first, steps[CS_AXES]; /* at the first corner, and along each axis of more than one place */
    uint64_t lost;                  /* what 32-bit wraps have taken from it */
    int16_t base;                   /* it includes word base - 1, or the address of variable -base - 1 */
    uint8_t knowledge;
    bool is_pointer;
} cs_value;

/* At a boundary the threads go different ways. Wraps, and other bends, may recur all along the axis. */
enum cs_cut_kind { CS_NO_CUT, CS_AT_BOUNDARY, CS_AT_WRAP, CS_AT_BEND };

/* The first `length` places of the axis can go on together. With a `period`, splitting the axis into one of
 * that length and one that counts the periods would do better. */
typedef struct {
    int kind, axis;
    int64_t length, period;
} cs_cut;
static const cs_cut no_cut;

/* boxes.c. Each gives the cut that the box needs first, if any. The values must be known. */
cs_cut cs_make_constant(const cs_box *box, const cs_value *x);
cs_cut cs_avoid_wraps(const cs_box *box, const cs_value *x, cs_type type);
cs_cut cs_apply(const cs_box *box, const cs_instruction *x, const cs_value *a, const cs_value *b,
                cs_value *result);

static inline bool cs_varies(const cs_box *box, const cs_value *x) {
    for (int i = 0; i < box->count; i++)
        if (x->steps[i]) return true;
    return false;
}

/* An access by a whole box, and by the iterations of loops that have been skipped. */
typedef struct {
    const cs_instruction *instruction;
    const cs_facts *facts;
    cs_value address;
    int count;
    int64_t extents[CS_AXES];
} cs_touch;

enum { CS_VARIABLE_ADDRESS = 1 << 24 };

/* touches.c. It gathers a launch's accesses. */
typedef struct {
    const cs_program *program;
    const cs_sizes *sizes;
    const uint64_t *arguments;
    cs_footprint *footprint; /* with room for the most pointers */
    uint64_t out_of_step[CS_MOST_POINTERS];
    unsigned load_count;
    cs_touch loads[16]; /* the latest */
} cs_gathering;

bool cs_gather(cs_gathering *all, const cs_box *box, const cs_touch *touch); /* false if there is no room */

#endif
