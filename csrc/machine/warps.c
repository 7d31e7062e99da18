/* What the threads of a warp do together: shuffles, votes, matches, reductions and __syncwarp(). Threads meet
 * once all those that their mask names have come to the same kind of instruction, or have ended. */
#include "machine.h"

/* A thread that takes no part gives zero, where PTX does not say what it gives. */
static uint64_t shuffle(const step *s, int lane, const row values, uint64_t b, uint64_t c) {
    int distance = b & 31, segment = c >> 8 & 31, limit = (lane & segment) | (c & 31 & ~segment);
    int source = HAS(s, up)     ? lane - distance
                 : HAS(s, down) ? lane + distance
                 : HAS(s, bfly) ? lane ^ distance
                                : (lane & segment) | (distance & ~segment);
    bool is_inside = HAS(s, up) ? source >= limit : source <= limit;
    return (uint32_t)values[is_inside ? source : lane] | (uint64_t)is_inside << 32;
}

static uint64_t result_for(const step *s, int lane, uint32_t lanes, const row values) {
    uint32_t chosen = 0;
    if (*s->opcode == 'e')
        return (uint64_t)__builtin_ctz(lanes) | (uint64_t)(lane == __builtin_ctz(lanes)) << 32;
    if (*s->opcode == 'r') {
        uint64_t total = values[__builtin_ctz(lanes)];
        EACH_LANE (other, lanes & (lanes - 1)) total = sim_combine(s, s->x.type, total, values[other]);
        return total;
    }
    EACH_LANE (other, lanes)
        chosen |= (uint32_t)(*s->opcode == 'v' ? values[other] & 1
                                               : cs_extend(values[other] ^ values[lane], s->x.type) == 0)
                  << other;
    if (*s->opcode == 'm') return HAS(s, any) ? chosen : chosen == lanes ? lanes | (uint64_t)1 << 32 : 0;
    return HAS(s, all)   ? chosen == lanes
           : HAS(s, any) ? !!chosen
           : HAS(s, uni) ? !chosen || chosen == lanes
                         : chosen;
}

/* They may have come to different copies of the instruction, each with its own registers. */
static void meet(warp *w, uint32_t lanes, uint32_t mask) {
    row in[3] = {0}, scratch;
    for (uint32_t left = lanes, here; left; left &= ~here) {
        const step *s = waited_at(w, __builtin_ctz(left));
        here = 0;
        EACH_LANE (lane, left) here |= (uint32_t)(waited_at(w, lane) == s) << lane;
        for (int i = 0; i < s->x.inputs - 1 && i < 3; i++) {
            const uint64_t *values = read_term(w, &s->in[i], scratch);
            EACH_LANE (lane, here) in[i][lane] = values[lane];
        }
    }
    EACH_LANE (lane, lanes) {
        const step *s = waited_at(w, lane);
        uint64_t result = *s->opcode == 's' ? shuffle(s, lane, in[0], in[1][lane], in[2][lane])
                          : s->x.outputs    ? result_for(s, lane, lanes & mask ?: lanes, in[0])
                                            : 0;
        for (int i = 0; i < s->x.outputs && i < 2; i++) output(w, s, i)[lane] = result >> 32 * i;
    }
    w->meeting &= ~lanes;
    sim_order_lanes(w, lanes);
}

static bool are_alike(const step *a, const step *b) {
    return a == b || (*a->opcode == *b->opcode && !memcmp(a->modifiers, b->modifiers, sizeof a->modifiers));
}

void sim_resolve_meetings(warp *w) {
    for (uint32_t left = w->meeting, peers; left; left &= ~peers) {
        int first = __builtin_ctz(left);
        uint32_t mask = w->masks[first] & w->live;
        peers = 0;
        EACH_LANE (lane, left)
            peers |= (uint32_t)((w->masks[lane] & w->live) == mask &&
                                are_alike(waited_at(w, lane), waited_at(w, first)))
                     << lane;
        if (!(mask & ~peers)) meet(w, peers, mask);
    }
}

static void run_meeting(warp *w, const step *s) {
    row scratch;
    const uint64_t *masks = read_term(w, &s->in[s->x.inputs - 1], scratch);
    EACH_LANE (lane, w->active) w->masks[lane] = (uint32_t)masks[lane];
    w->meeting |= w->active;
    sim_pause(w);
    sim_resolve_meetings(w);
}

static void run_active_mask(warp *w, const step *s) {
    if (s->x.outputs) FILL_LANES(w, output(w, s, 0), w->active);
}

/* The stream stays busy for as long as any warp has slept. */
static void run_sleep(warp *w, const step *s) {
    enum { LONGEST = 1000000 };
    w->slept += (uint64_t)cs_min((uint32_t)read_lane(w, s->in, __builtin_ctz(w->active)), LONGEST);
    if (w->slept > w->launch->outcome->slept) w->launch->outcome->slept = w->slept;
}

/* The forms without .sync have one input fewer. */
const recipe sim_warp_recipes[] = {
    {"shfl", "b", ".sync .up .down .bfly .idx", 4, run_meeting, NULL},
    {"vote", "pb", ".sync .all .any .uni .ballot", 2, run_meeting, NULL},
    {"match", "b", ".sync .any .all", 2, run_meeting, NULL},
    {"redux", "bus", ".sync .add .min .max .and .or .xor", 2, run_meeting, NULL},
    {"elect", "-", ".sync", 1, run_meeting, NULL},
    {"bar barrier", NULL, ".sync .cta .aligned .arrive .red .popc .and .or", 1, sim_run_barrier, NULL},
    {"bar", "-", ".warp .sync", 1, run_meeting, NULL},
    {"activemask", "b", "", 0, run_active_mask, NULL},
    {"nanosleep", "u", "", 1, run_sleep, NULL},
    {0}};
