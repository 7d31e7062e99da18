/* The barriers of a block. A warp arrives once all of its threads that have not ended are there. */
#include "machine.h"

static bool has_count(const step *s) { return s->x.inputs > 1 + HAS(s, red); }

static void note_split(warp *w, int kind, int lane, const step *other, uint64_t thread) {
    cs_mishap *x = sim_note_mishap(w, kind, waited_at(w, lane), lane);
    if (!x) return;
    x->is_in_warp[0] = w->meeting >> lane & 1;
    if (other)
        x->second = sim_witness(w->launch, other, thread), x->is_in_warp[1] = other->run != sim_run_barrier;
}

static void open_barrier(launch *l, block *owner, barrier *b) {
    bool is_of_block = b->waiting == owner->live && (!b->expected || b->expected >= l->threads);
    if (!b->arrived || (!is_of_block && (!b->expected || b->arrived < b->expected))) return;
    tick(l);
    EACH_LANE (index, b->waiting) {
        warp *w = &owner->warps[index];
        EACH_LANE (lane, b->voters ? w->at_barrier : 0) {
            const step *s = waited_at(w, lane);
            if (s->x.outputs)
                output(w, s, 0)[lane] = HAS(s, popc)  ? b->votes
                                        : HAS(s, and) ? b->votes == b->voters
                                                      : !!b->votes;
        }
        sim_learn_from_barrier(w, b, is_of_block);
        w->at_barrier = 0, w->has_arrived = false;
    }
    *b = (barrier){0};
}

static void arrive(warp *w) {
    int first = __builtin_ctz(w->live);
    const step *s = waited_at(w, first);
    EACH_LANE (lane, w->live)
        if (w->masks[lane] != w->masks[first]) return;
    barrier *b = &w->block->barriers[w->masks[first]];
    b->arrived += LANES, b->expected = has_count(s) ? (uint32_t)read_lane(w, &s->in[1], first) : 0;
    sim_tell_barrier(w, b);
    if (HAS(s, arrive)) w->at_barrier = 0;
    else b->waiting |= 1u << w->index, w->has_arrived = true;
    open_barrier(w->launch, w->block, b);
}

void sim_resolve_barriers(warp *w) {
    if (w->live && w->at_barrier == w->live && !w->has_arrived) arrive(w);
    for (int i = 0; !w->live && i < BARRIERS; i++) open_barrier(w->launch, w->block, &w->block->barriers[i]);
}

/* PTX requires that all of a block's threads come to the very same __syncthreads(). */
void sim_run_barrier(warp *w, const step *s) {
    row scratch[2];
    const uint64_t *names = read_term(w, s->in, scratch[0]),
                   *votes = read_term(w, &s->in[s->x.inputs - 1], scratch[1]);
    uint32_t lanes = w->active, first = (uint32_t)__builtin_ctz(lanes), at = w->pc;
    barrier *b = &w->block->barriers[names[first] % BARRIERS];
    EACH_LANE (lane, lanes) w->masks[lane] = names[lane] % BARRIERS;
    EACH_LANE (lane, HAS(s, red) ? lanes : 0) b->votes += votes[lane] & 1, b->voters++;
    w->at_barrier |= lanes;
    sim_pause(w);
    if ((HAS(s, aligned) || !strcmp(s->opcode, "bar")) && !has_count(s)) {
        if (!b->step) b->step = at, b->thread = w->thread + first;
        if (b->step != at)
            note_split(w, CS_SPLIT_AT_BARRIER, (int)first, &w->launch->code->steps[b->step - 1], b->thread);
    }
    sim_resolve_barriers(w);
}

void sim_note_deadlock(block *b) {
    warp *w = &b->warps[__builtin_ctz(b->live)];
    int first = __builtin_ctz(w->live);
    EACH_LANE (index, b->live) {
        const warp *other = &b->warps[index];
        EACH_LANE (lane, other->live)
            if (other->pcs[lane] != w->pcs[first] || other->masks[lane] != w->masks[first])
                return note_split(w, CS_DEADLOCKED, first, waited_at(other, lane), other->thread + lane);
    }
    note_split(w, CS_DEADLOCKED, first, NULL, 0);
}
