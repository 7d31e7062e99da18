/* Runs a kernel with all its threads and real memory, and checks what they do. The 32 threads of a warp take
 * each step together, and warps and blocks take turns in a fixed order, so every run is the same. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include "ptx/integers.h"
#include "ptx/text.h"
#include "simulator/kernels.h"

enum { LANES = 32, MOST_WARPS = SIM_MOST_THREADS / LANES, BARRIERS = 16 };
typedef uint64_t row[LANES]; /* one register of each thread in a warp */

typedef union {
    uint64_t all;
    uint32_t low;
    double wide;
    float single;
} number_bits;

#define EACH_LANE(lane, mask) \
    for (uint32_t rest_##lane = (mask), lane; rest_##lane && (lane = __builtin_ctz(rest_##lane), 1); \
         rest_##lane &= rest_##lane - 1)
/* The compiler makes vector instructions of the first loop. */
#define FILL_LANES(w, to, value) \
    do { \
        uint64_t *to_ = (to); \
        if ((w)->active == UINT32_MAX) \
            for (int lane = 0; lane < LANES; lane++) to_[lane] = (value); \
        else \
            EACH_LANE (lane, (w)->active) to_[lane] = (value); \
    } while (0)

/* The address of a shared or local variable holds its number, and an offset from the middle of a window of
 * its own. So an index that leaves the variable still says which one it has left. A local address also holds
 * the place of its function's frame in the thread's stack. */
enum {
    SHARED_BITS = 22,
    LOCAL_BITS = 24,
    FRAME_SHIFT = LOCAL_BITS + 16,
    MOST_STACK = 1 << 20,
    FRAME_HEADER = 16
};
/* Cooperative groups keep their scratch in the reserved part of shared memory. */
enum { DYNAMIC_ARRAY, RESERVED_SHARED, FIRST_SHARED, RESERVED_BYTES = 1024 };
static inline uint64_t shared_address(uint64_t number) { return (2 * number + 3) << (SHARED_BITS - 1); }
static inline uint32_t local_number(uint64_t address) { return address >> LOCAL_BITS & UINT16_MAX; }
#define MIDDLE(bits) ((uint64_t)1 << ((bits) - 1))
#define SHARED_WINDOW ((uint64_t)1 << 61)
#define LOCAL_WINDOW ((uint64_t)1 << 62)

/* The modifiers that change what an instruction does. */
/* clang-format off */
#define SIM_MODIFIERS(X) \
    X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(ftz) X(sat) X(satfinite) X(relu) X(NaN) \
    X(approx) X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(lo) X(ls) X(hi) X(hs) X(equ) X(neu) X(ltu) X(leu) \
    X(gtu) X(geu) X(num) X(nan) X(and) X(or) X(add) X(min) X(max) X(inc) X(dec) X(cas) X(exch) \
    X(popc) X(cc) X(l) X(clamp) X(shiftamt) X(to) X(cta) X(release) X(acq_rel) X(up) X(down) X(bfly) \
    X(all) X(any) X(uni) X(arrive) X(red) X(aligned) X(volatile) X(relaxed) X(acquire) X(cg) \
    X(cv) X(wt) X(finite) X(infinite) X(number) X(notanumber) X(normal) X(subnormal) X(init) \
    X(expect_tx) X(try_wait) X(test_wait) X(bulk) X(wait_group) X(commit_group) X(noinc) X(s16x2)
/* clang-format on */
#define SIM_NUMBER_MODIFIER(name) MODIFIER_##name,
enum { SIM_MODIFIERS(SIM_NUMBER_MODIFIER) MODIFIER_COUNT };
#define HAS(s, name) ((s)->modifiers[MODIFIER_##name])

typedef struct warp warp;
typedef struct step step;
typedef void runner(warp *, const step *);
typedef uint64_t formula(const step *, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

#define FORMULA(name) static uint64_t name(const step *s, uint64_t a, uint64_t b, uint64_t c, uint64_t d)

/* How an instruction is run. It is not supported with a modifier that is not listed. */
typedef struct {
    const char *opcodes, *kinds, *modifiers; /* the second are those of its first type; null for any */
    int inputs;                              /* the fewest */
    runner *run;
    formula *compute; /* for each thread, if `run` is one that takes a formula */
} recipe;

/* An instruction that is ready to run. */
struct step {
    runner *run;
    formula *compute;
    cs_instruction x;
    cs_term *out, *in;
    uint64_t words; /* of the parameters, from which its address is made */
    uint32_t number;
    char opcode[12];
    bool modifiers[MODIFIER_COUNT];
    uint8_t used;                        /* a bit for each result that some instruction reads */
    bool is_known;                       /* whether or not its operands are */
    bool has_data_in_address, is_atomic; /* the second includes volatile accesses */
};

#define UNKNOWN_WORD ((uint64_t)1 << 63)

/* Where a shared or local variable lies. A part of a frame's one array starts at `low` in that. */
typedef struct {
    int64_t offset, low, size;
} place;

struct sim_code {
    cs_program program;
    cs_ptx *ptx;
    step *steps;
    place *locals, *shared;
    uint64_t *addresses;   /* of each variable; a module's are found for each launch */
    uint32_t *frame_sizes; /* of each function */
    uint32_t local_count, shared_count, shared_bytes;
};

/* An allocation that a launch has touched, or a shared variable of one block. */
typedef struct array {
    struct array *next;
    uint64_t address, size;
    char *data;
    const place *shared;
    struct sim_allocation *allocation;
    struct page **pages, *last_page;
    bool may_change; /* or else no thread can write it, and so none can race for it */
} array;

typedef struct {
    uint32_t arrived, expected;   /* in threads */
    uint32_t waiting;             /* a bit for each warp */
    uint32_t votes, voters, step; /* the last is 1 plus the instruction that all must come to, or 0 */
    uint64_t thread;              /* the first that came to that */
    uint64_t known[MOST_WARPS], acquired, agreed;
    bool has_fenced;
} barrier;

typedef struct block {
    struct block *next;
    uint64_t number, released[MOST_WARPS];
    unsigned position[3];
    uint32_t live; /* warps */
    bool has_global_uses;
    char *memory;
    array *shared;
    warp *warps;
    barrier barriers[BARRIERS];
} block;

typedef uint64_t release[2];

typedef struct {
    const struct sim_launch *request;
    struct sim_code *code;
    struct sim_outcome *outcome;
    CUcontext context;
    uint32_t threads, warp_count, array_count;
    uint64_t workspace;     /* of a cooperative grid's barrier */
    uint64_t time, changes; /* the first rises at each synchronisation, and the second with each write */
    release *released;
    uint64_t released_count; /* see races.c */
    array *arrays, **latest; /* the second is what each step last touched */
    bool has_waited, has_rested, is_over;
} launch;

struct warp {
    launch *launch;
    block *block;
    row *registers, position[3];
    uint32_t index, pc, join; /* the active threads go on from `pc` until they come to others at `join` */
    uint32_t active, live, resting, at_barrier, meeting, carries; /* a bit for each thread */
    uint32_t pcs[LANES], masks[LANES], frames[LANES], stack_sizes[LANES];
    char *stacks[LANES];
    struct copy {
        const step *s;
        uint64_t to, from;
        uint32_t bytes, read, age;
        int lane;
    } *copies; /* those that no thread has waited for yet */
    uint32_t copy_count;
    int patience;
    bool has_arrived, has_polled, has_fenced, has_met_others, has_partial_order;
    uint64_t changes, slept, thread; /* the last is the number of its first thread in the grid */
    /* See races.c. */
    uint64_t known[MOST_WARPS], acquired, agreed[LANES], seen[LANES][LANES];
};

/* steps.c */
const uint64_t *sim_read_other(warp *w, const cs_term *term, row scratch);
bool sim_read_float(cs_token word, cs_type type, int64_t *bits);
void sim_run_formula(warp *w, const step *s);
void sim_run_nothing(warp *w, const step *s);

/* Bits above the width of a register mean nothing. */
static inline const uint64_t *read_term(warp *w, const cs_term *term, row scratch) {
    bool is_plain = term->kind == CS_REGISTER && !term->number && !term->negated;
    return is_plain ? w->registers[term->index] : sim_read_other(w, term, scratch);
}

static inline uint64_t read_lane(warp *w, const cs_term *term, int lane) {
    row scratch;
    if (term->kind == CS_NUMBER) return (uint64_t)term->number;
    return read_term(w, term, scratch)[lane];
}

static inline uint64_t *output(warp *w, const step *s, int i) { return w->registers[s->out[i].index]; }

static inline const step *waited_at(const warp *w, int lane) {
    return &w->launch->code->steps[w->pcs[lane] - 1];
}

/* Time rises in such steps that races.c can keep an instruction's number in its low bits. */
enum { TICK = 4 * CS_MOST_INSTRUCTIONS * CS_WHOLE_SCALE };
static inline uint64_t tick(launch *l) { return l->time += TICK; }

static inline bool writes(const step *s) { return s->x.operation == CS_STORE || s->x.operation == CS_ATOMIC; }

static inline uint64_t word_at(const launch *l, int offset) {
    uint64_t word;
    return memcpy(&word, l->request->parameters + offset, sizeof word), word;
}

static inline bool fits(uint64_t offset, uint64_t bytes, uint64_t size) {
    return offset < size && size - offset >= bytes;
}

/* Each file's recipes end with an empty one. */
extern const recipe sim_bit_recipes[], sim_float_recipes[], sim_access_recipes[], sim_warp_recipes[],
    sim_copy_recipes[];
runner *sim_runner_of(const step *s);    /* bits.c, for the machine's own operations; or null */
runner *sim_quick_runner(const step *s); /* floats.c, if it is among the commonest; or null */
uint64_t sim_add_floats(cs_type type, bool flushes, uint64_t a, uint64_t b);
uint64_t sim_combine(const step *s, cs_type type, uint64_t a,
                     uint64_t b); /* bits.c: by .add, .min and so on */
uint64_t sim_integer(int operation, cs_type type, uint64_t a, uint64_t b);

/* specials.c. A special register is a term of this kind. */
enum { SPECIAL = CS_DIMENSION + 1 };
int sim_special_named(cs_token name); /* or -1 */
void sim_read_special(warp *w, int special, row value);

/* places.c */
bool sim_place_variables(struct sim_code *code);
void sim_trace_addresses(struct sim_code *code, uint64_t *scratch);

/* schedule.c */
runner sim_run_branch, sim_run_exit;
void sim_pause(warp *w); /* the active threads stop where they are */
void sim_spend_patience(warp *w);

/* mishaps.c. The first gives null if the launch has had one of this kind. It ends the launch if that is
 * grave. */
cs_mishap *sim_note_mishap(warp *w, int kind, const step *s, int lane);
runner sim_run_trap, sim_run_unsupported;
void sim_end(warp *w, CUresult status);
void sim_give_up(warp *w, const char *format, ...) __attribute__((format(printf, 2, 3)));
cs_witness sim_witness(const launch *l, const step *s, uint64_t thread);
void sim_name_array(const launch *l, cs_mishap *mishap, const array *a);

/* watch.c. The second may end the launch. */
void sim_start_watch(void);
void sim_watch(warp *w, uint64_t blocks_done, uint64_t blocks);
void sim_end_watch(void);

/* memory.c. The first gives null, and notes why, unless the thread may touch these bytes. */
char *sim_locate(warp *w, const step *s, int lane, uint64_t address, unsigned bytes, array **found);
void sim_free_array(array *a);

/* races.c. `value` is what a store is about to put there. */
void sim_check_write(warp *w, const step *s, int lane, array *a, uint64_t address, unsigned bytes,
                     uint64_t value);
void sim_check_reads(warp *w, const step *s, uint32_t lanes, array *a, const row addresses, unsigned bytes);
void sim_release_work(warp *w, const step *s);
void sim_release_loads(warp *w);
void sim_order_lanes(warp *w, uint32_t lanes);
void sim_tell_barrier(warp *w, barrier *b);
void sim_learn_from_barrier(warp *w, const barrier *b, bool is_of_block);
void sim_forget_uses(array *a);

/* calls.c */
runner sim_run_call, sim_run_return;
void sim_enter_kernel(warp *w);
/* Gives a call's argument, after it has set that to `value` unless this is null. The results come first. */
uint64_t sim_argument(warp *w, const step *s, int lane, int index, const uint64_t *value);
uint32_t sim_calling_line(const warp *w, int lane); /* the innermost that is known, or 0 */

/* library.c. The function of CUDA's own with this name, or null. */
runner *sim_library_function(cs_token name);

/* warps.c and barriers.c. These let threads go on, if all whom they wait for have come or ended. */
runner sim_run_barrier;
void sim_resolve_meetings(warp *w);
void sim_resolve_barriers(warp *w);
void sim_note_deadlock(block *b);

#endif
