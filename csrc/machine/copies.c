/* Asynchronous copies to shared memory, and the barriers there that count arrivals and bytes in phases.
 * Thrust's transform uses both from sm_90 on. A copy counts as a store of the thread that asked for it. */
#include "machine.h"

typedef struct {
    uint64_t phase : 1, expected : 20, pending : 20;
    int64_t bytes : 23;
} counter;

/* It gives the phase before the change. */
static uint64_t count(warp *w, const step *s, int lane, const cs_term *address, int arrivals, int64_t bytes) {
    counter x;
    char *data = sim_locate(w, s, lane, read_lane(w, address, lane), sizeof x, &(array *){NULL});
    if (!data) return 0;
    memcpy(&x, data, sizeof x);
    if (HAS(s, init)) x = (counter){0, (unsigned)arrivals, 0, 0}, x.pending = x.expected, arrivals = 0;
    uint64_t phase = x.phase;
    x.pending -= arrivals, x.bytes += bytes;
    if ((arrivals || bytes) && !x.pending && !x.bytes) x.phase++, x.pending = x.expected;
    w->launch->changes += arrivals || bytes;
    return memcpy(data, &x, sizeof x), phase;
}

static void run_counter(warp *w, const step *s) {
    bool waits = HAS(s, try_wait) || HAS(s, test_wait);
    if (HAS(s, arrive)) sim_release_work(w, s);
    if (waits) w->has_polled = true, w->acquired = tick(w->launch);
    EACH_LANE (lane, w->active) {
        int given = s->x.inputs > 1 ? (int)read_lane(w, &s->in[1], lane) : 1,
            bytes = HAS(s, expect_tx) ? given : 0;
        int arrivals = HAS(s, expect_tx) ? HAS(s, arrive) : HAS(s, arrive) || HAS(s, init) ? given : 0;
        uint64_t phase = count(w, s, lane, s->in, arrivals, bytes);
        if (s->x.outputs) output(w, s, 0)[lane] = waits ? phase != (given & 1u) : phase;
    }
}

/* What is not read is filled with zeros. */
static void copy(warp *w, struct copy x) {
    enum { PIECE = 4 };
    const char *source = x.read ? sim_kernel_span(w->launch->context, x.from, x.read, SIM_READ) : "";
    if ((x.to | (x.read ? x.from : 0) | x.bytes) % cs_min(x.bytes ?: 1, 16))
        return sim_end(w, CUDA_ERROR_MISALIGNED_ADDRESS);
    if (!source) return sim_end(w, CUDA_ERROR_ILLEGAL_ADDRESS);
    for (uint32_t at = 0; at < x.bytes && !w->launch->is_over; at += PIECE) {
        array *a;
        char *data = sim_locate(w, x.s, x.lane, x.to + at, PIECE, &a);
        uint64_t piece = 0;
        if (at < x.read) memcpy(&piece, source + at, (size_t)cs_min(PIECE, x.read - at));
        if (data)
            sim_check_write(w, x.s, x.lane, a, a->address + (uint64_t)(data - a->data), PIECE, piece),
                memcpy(data, &piece, PIECE);
    }
}

/* A bulk copy is made at once. Any other is made only when its thread waits for it, so a wait that is missing
 * gives a wrong result here too. */
static void run_copy(warp *w, const step *s) {
    EACH_LANE (lane, w->active) {
        uint32_t bytes = (uint32_t)read_lane(w, &s->in[2], lane),
                 last = s->x.inputs > 3 ? (uint32_t)read_lane(w, &s->in[3], lane) : bytes;
        bool is_limited = s->x.inputs > 3 && !HAS(s, bulk) && s->in[3].bits < 64;
        struct copy x = {
            s, read_lane(w, &s->in[0], lane), read_lane(w, &s->in[1], lane), bytes, bytes, .lane = (int)lane};
        if (is_limited) x.read = s->in[3].bits == 1 ? (last & 1 ? 0 : bytes) : (uint32_t)cs_min(last, bytes);
        if (HAS(s, bulk)) {
            copy(w, x), sim_release_work(w, s), count(w, s, lane, &s->in[3], 0, -(int64_t)bytes);
            continue;
        }
        struct copy *all = w->copy_count & (w->copy_count - 1)
                               ? w->copies
                               : realloc(w->copies, 2 * (w->copy_count + 1) * sizeof x);
        if (!all) return sim_give_up(w, "so many copies in the memory that is left");
        (w->copies = all)[w->copy_count++] = x;
    }
}

/* A copy's age is the number of its thread's commits since it was asked for. */
static void run_wait(warp *w, const step *s) {
    uint32_t kept = 0, youngest = HAS(s, wait_group) ? (uint32_t)read_lane(w, s->in, 0) + 1 : 0;
    for (uint32_t i = 0; i < w->copy_count; i++) {
        struct copy x = w->copies[i];
        bool is_own = w->active >> x.lane & 1;
        x.age += is_own && HAS(s, commit_group);
        if (is_own && !HAS(s, commit_group) && x.age >= youngest) copy(w, x);
        else w->copies[kept++] = x;
    }
    w->copy_count = kept;
    if (HAS(s, arrive)) sim_release_work(w, s);
    EACH_LANE (lane, HAS(s, noinc) ? w->active : 0) count(w, s, lane, s->in, 1, 0);
}

const recipe sim_copy_recipes[] = {
    {"mbarrier", "b",
     ".init .inval .arrive .expect_tx .try_wait .test_wait .parity .release .acquire .relaxed .cta", 1,
     run_counter, NULL},
    {"cp", "-", ".async .ca .cg", 3, run_copy, NULL},
    {"cp", "-", ".async .bulk .mbarrier::complete_tx::bytes", 4, run_copy, NULL},
    {"cp", "-", ".async .wait_group", 1, run_wait, NULL},
    {"cp", "-", ".async .commit_group .wait_all", 0, run_wait, NULL},
    {"cp", "b", ".async .mbarrier .arrive .noinc", 1, run_wait, NULL},
    {"fence", "-", ".proxy .async .mbarrier_init .release .cluster", 0, sim_run_nothing, NULL},
    {0}};
