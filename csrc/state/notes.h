/* The notes that were taken of arrays, by address. A note is kept with its block in the map of
 * arrays, and so ends with that block. Memory that the map does not know has notes only for the
 * length of a foreign call. Any thread may call these. */
#ifndef CS_NOTES_H
#define CS_NOTES_H
#include "arrays.h"
#include "state.h"

enum { CS_NOTES_IN_BLOCK = 4 };

/* An address that went out, and that nothing has been seen to use. */
typedef struct {
    uint64_t address;
    uint64_t function, call; /* the library function that was given it, and in which foreign call; or 0 */
    uint64_t time;           /* how many uses of any memory there had been when it was taken */
} cs_unused_address;

typedef struct {
    int count;
    cs_note each[2 * CS_NOTES_IN_BLOCK]; /* those that hold the address */
    bool any_type, any_order;            /* one of them says so */
    /* The rest counts only if the address of `stale` is not 0. */
    cs_array block;
    cs_unused_address stale; /* it is that of an earlier array in the same place */
    bool is_fresh;           /* no memory has been used since that was taken */
    int taken, passed;       /* how often the program took its address, and passed that to a library */
} cs_notes;

/* A note is `given` only to the scope of the wrapped call that was given its array. */
void cs_find_notes(uint64_t address, uint64_t scope, cs_notes *found);

/* Frameworks take addresses for many reasons of their own, so only the program's can go stale. */
enum cs_taker { CS_NO_TAKER, CS_SOME_TAKER, CS_PROGRAM_TAKES };
/* A note with no `itemsize` describes nothing, and only counts as the taking of its address. */
void cs_keep_note(const cs_array *block, const cs_note *note, int taker);

bool cs_is_same_view(const cs_note *a, const cs_note *b);

/* An address among the arguments of a foreign call. */
typedef struct {
    uint64_t address, function, call; /* the function is 0 if it is one of NVIDIA's */
    int times, sources;               /* the arguments that hold it, and the different objects behind them */
    bool has_old_integer;             /* one is the very integer that an earlier array gave out */
    bool may_be_copies;               /* they may all have been made from one integer */
} cs_passing;

/* True if one of them must have come from an array that has gone. The block may be dead. */
bool cs_pass_address(const cs_array *block, const cs_passing *passing);

/* What a call does to memory, as bits. */
enum { CS_CHANGES_ORDER = 1, CS_CHANGES_TYPE = 2, CS_ENDS_UPLOAD = 4 };
void cs_use_memory(uint64_t low, uint64_t high, int changes, uint64_t call);
extern atomic_bool cs_has_uploads;
uint64_t cs_note_changes(void); /* rises whenever a note, or what is known of an address, changes */

/* The notes of one foreign call's arguments. They do not lie on the stack, which a greenlet moves. */
typedef struct cs_argument_notes {
    struct cs_argument_notes *next;
    uint64_t call;
    int count;
    cs_note each[128];
} cs_argument_notes;

cs_argument_notes *cs_new_argument_notes(void);   /* or null */
void cs_show_arguments(cs_argument_notes *notes); /* once they are filled in */
void cs_end_argument_notes(cs_argument_notes *notes);

/* Whoever allocated it has its address, with no array to take that from. */
static inline bool cs_is_bare_allocation(const cs_array *block) {
    return block->allocator == CS_BY_CUDA && block->born_from;
}

static inline bool cs_note_holds(const cs_note *note, uint64_t address) {
    return address >= note->low && address < note->high;
}

#endif
