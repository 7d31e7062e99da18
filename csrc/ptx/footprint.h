/* What a launch is shown to touch, before it runs. An access counts only if its address and its path
 * follow from the arguments, since nothing is known of memory. */
#ifndef CS_FOOTPRINT_H
#define CS_FOOTPRINT_H
#include <stdatomic.h>

#include "ptx.h"

/* What a value is computed with, as bits. One that passes through shared memory is not followed. */
enum {
    CS_F16 = 1,
    CS_BF16 = 2,
    CS_F32 = 4,
    CS_F64 = 8,
    CS_I32 = 16,
    CS_I64 = 32,
    CS_NOT_FOLLOWED = 64,
    CS_BITS = 128
};

/* A set of the parameters' 8-byte words has a bit for each of the first, and then these. */
enum { CS_NEAR_WORDS = 60, CS_MOST_POINTERS = 32, CS_WORDS = CS_PARAMETER_BYTES / 8 };
#define CS_FAR_WORD ((uint64_t)1 << 60)
#define CS_IN_VARIABLE ((uint64_t)1 << 61)
#define CS_FROM_MEMORY ((uint64_t)1 << 62)
#define CS_ANY_WORD (CS_IN_VARIABLE - 1)
static inline uint64_t cs_bit_of_word(int word) {
    return word < CS_NEAR_WORDS ? (uint64_t)1 << word : CS_FAR_WORD;
}

/* What holds for an instruction in every launch. */
typedef struct {
    uint64_t bases, sources; /* the words that its address, and the value that it stores, may come from */
    uint32_t join;           /* where all paths from it meet, or UINT32_MAX if none ends well */
    uint32_t loop_end;       /* 1 plus the last instruction of the loop that it begins, or 0 */
    uint8_t number;          /* what its data is computed with */
    bool is_for_shared;      /* it bears only on accesses to shared memory */
} cs_facts;

/* What holds for a kernel in every launch. Each footprint has a copy, since it may outlive the kernel. */
typedef struct {
    bool may_order;   /* it may wait for other work, or tell it to go on */
    uint64_t stored;  /* the words through which it may write other than atomically */
    uint64_t updated; /* and atomically */
    /* What is computed with: each scalar, the data behind each word, and the values that are not followed. */
    uint8_t numbers[CS_MAX_PARAMETERS], numbers_behind[CS_NEAR_WORDS], numbers_unfollowed;
    int word_count;
    uint16_t offsets[CS_MAX_PARAMETERS];
    char file[CS_PATH_SIZE];
} cs_traits;

typedef struct {
    cs_program program; /* only what bears on an address or a path is left */
    cs_facts *facts;
    cs_traits traits;
    uint64_t read, escaped; /* words; the second are stored, and so may be used in any way */
    /* The bits of the arguments that some walk has depended on, and the words that it has read whole.
     * Of those, a value that cannot be an address always counts. */
    uint64_t relied_on[CS_WORDS];
    bool is_whole_word[CS_WORDS];
} cs_analysis;

static inline bool cs_may_be_address(uint64_t word) { return word >> 32 && !(word >> 57); }

enum cs_manner { CS_READS, CS_WRITES, CS_UPDATES_ATOMICALLY, CS_USES_AS_FLAG };

/* Runs of `run` bytes at offset + i*step[0] + j*step[1] from a pointer. Every byte is touched. */
typedef struct {
    int64_t offset, run, count[2], step[2];
    int manner;
} cs_stretch;

/* What is touched through one pointer. */
typedef struct {
    int word, number, stretch_count;
    uint64_t in_step;             /* the words whose elements go into its own, each at the same index */
    cs_witness first[2], last[2]; /* of the reads, and of the writes */
    cs_witness misaligned, wrapped;
    cs_stretch stretches[8]; /* the largest */
} cs_reach;

typedef struct {
    uint64_t read, written; /* words */
    int count, given_up;    /* unknown accesses and branches; those of them that more work would show */
    uint64_t used;          /* the words that are sure to be used, though it is not known where */
} cs_unknowns;

typedef struct {
    atomic_int users;
    uint64_t serial; /* no other footprint ever has it */
    cs_unknowns unknown;
    cs_witness in_variable; /* an access outside a shared or __device__ array, or else a misaligned one */
    cs_variable variable;
    cs_traits traits;
    int count;
    cs_reach each[];
} cs_footprint;

typedef struct {
    unsigned block[3], grid[3], shared;
} cs_sizes;

static inline int64_t cs_span_of(const cs_stretch *x) {
    return x->run + (x->count[0] - 1) * x->step[0] + (x->count[1] - 1) * x->step[1];
}

/* The words through which it may touch more than is shown. */
static inline uint64_t cs_unknown_words(const cs_footprint *f) {
    return (f->unknown.read | f->unknown.written) & (cs_bit_of_word(f->traits.word_count) - 1);
}

static inline int64_t cs_end_of(const cs_witness *x) { return x->offset + x->bytes; }

static inline const cs_witness *cs_lowest(const cs_reach *x) {
    return &x->first[!x->first[0].bytes || (x->first[1].bytes && x->first[1].offset <= x->first[0].offset)];
}

static inline const cs_witness *cs_highest(const cs_reach *x) {
    return &x->last[!x->last[0].bytes ||
                    (x->last[1].bytes && cs_end_of(&x->last[1]) >= cs_end_of(&x->last[0]))];
}

static inline int64_t cs_span_of_reach(const cs_reach *x) {
    return cs_end_of(cs_highest(x)) - cs_lowest(x)->offset;
}

/* flow.c. It takes over the program. Null if that is too tangled, or memory has run out. */
cs_analysis *cs_analyse(cs_program *program);
void cs_free_analysis(cs_analysis *analysis);

/* walk.c. Only one thread may be in it at a time. The caller frees the result, which may be null. */
cs_footprint *cs_walk(cs_analysis *analysis, const cs_sizes *sizes, const uint64_t *arguments);

#endif
