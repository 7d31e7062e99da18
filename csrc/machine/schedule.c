/* Decides which threads run next. Blocks run one after another, unless one waits for a later one. In a warp
 * the threads that are furthest behind go first, so those that have parted meet again. */
#include <fenv.h>

#include "machine.h"

/* Threads rest after so many backward branches and calls, or after far fewer if they only wait for a flag. */
enum {
    PATIENCE = 1 << 16,
    COST_OF_WAITING = PATIENCE / 16,
    ROUNDS_FOR_NEW_BLOCK = 256,
    MOST_THREADS_AT_ONCE = 1 << 16
};
enum { UNWRITTEN = 0x7f }; /* what shared memory starts as, so that a first store changes it */

void sim_pause(warp *w) {
    EACH_LANE (lane, w->active) w->pcs[lane] = w->pc;
    w->active = 0;
}

void sim_spend_patience(warp *w) {
    launch *l = w->launch;
    bool waits = w->has_polled && w->changes == l->changes;
    w->has_polled = false, w->changes = l->changes;
    if ((w->patience -= waits ? COST_OF_WAITING : 1) > 0) return;
    w->patience = PATIENCE, w->resting |= w->active, w->join = 0;
    l->has_rested = true, l->has_waited |= waits;
}

void sim_run_branch(warp *w, const step *s) {
    uint32_t taken = 0, target = s->x.target;
    if (s->in->kind == CS_NUMBER) taken = -(uint32_t)(s->in->number & 1);
    else
        for (int lane = 0; lane < LANES; lane++)
            taken |= (uint32_t)(w->registers[s->in->index][lane] & 1) << lane;
    taken = (s->in->negated ? ~taken : taken) & w->active;
    if (!taken) return;
    uint32_t others = w->active & ~taken;
    EACH_LANE (lane, others) w->pcs[lane] = w->pc;
    if (others) w->join = 0;
    w->active = taken;
    if (target < w->pc) sim_spend_patience(w);
    w->pc = target;
}

void sim_run_exit(warp *w, const step *s) {
    w->live &= ~w->active, w->active = 0;
    if (!w->live) w->block->live &= ~(1u << w->index);
    sim_resolve_meetings(w), sim_resolve_barriers(w);
}

static uint32_t ready_in(const warp *w) { return w->live & ~(w->resting | w->at_barrier | w->meeting); }

/* A deeper call comes before any instruction of its caller. */
static void choose(warp *w, uint32_t ready) {
    uint64_t best = UINT64_MAX, next = UINT64_MAX;
    EACH_LANE (lane, ready) {
        uint64_t rank = (uint64_t)~w->frames[lane] << 32 | w->pcs[lane];
        if (rank < best) next = best, best = rank, w->active = 0;
        else if (rank > best && rank < next) next = rank;
        w->active |= (uint32_t)(rank == best) << lane;
    }
    w->pc = (uint32_t)best, w->join = next >> 32 == best >> 32 ? (uint32_t)next : UINT32_MAX;
}

static void take_turn(warp *w) {
    launch *l = w->launch;
    const step *steps = l->code->steps;
    for (uint32_t ready; !l->is_over && (ready = ready_in(w)); sim_pause(w)) {
        uint64_t count = 0;
        choose(w, ready);
        unsigned threads = (unsigned)__builtin_popcount(w->active); /* they part only at their last step */
        for (; w->active && w->pc < w->join; w->pc++, steps[w->pc - 1].run(w, &steps[w->pc - 1]))
            count += threads;
        l->outcome->instructions += count;
    }
    w->resting = 0;
}

static void free_blocks(launch *l, block *first) {
    for (block *b; (b = first); free(b)) {
        first = b->next;
        for (uint32_t i = 0; b->warps && i < l->warp_count; i++) {
            free(b->warps[i].registers), free(b->warps[i].copies);
            for (int lane = 0; lane < LANES; lane++) free(b->warps[i].stacks[lane]);
        }
        for (uint32_t i = 0; b->shared && i < l->code->shared_count; i++) sim_forget_uses(&b->shared[i]);
        free(b->warps), free(b->shared), free(b->memory);
    }
}

static block *new_block(launch *l) {
    const struct sim_code *code = l->code;
    block *b = calloc(1, sizeof *b);
    if (!b) return NULL;
    b->memory = malloc(RESERVED_BYTES + code->shared_bytes + l->request->shared);
    b->shared = calloc(code->shared_count, sizeof *b->shared);
    b->warps = calloc(l->warp_count, sizeof *b->warps);
    if (!b->memory || !b->shared || !b->warps) return free_blocks(l, b), NULL;
    for (uint64_t i = 0; i < code->shared_count; i++)
        b->shared[i] = (array){.address = SHARED_WINDOW + shared_address(i),
                               .size = i ? (uint64_t)code->shared[i].size : l->request->shared,
                               .data = b->memory + code->shared[i].offset,
                               .shared = &code->shared[i],
                               .may_change = true};
    for (uint32_t i = 0; i < l->warp_count; i++) {
        warp *w = &b->warps[i];
        w->launch = l, w->block = b, w->index = i;
        if (!(w->registers = calloc(code->program.register_count + 1, sizeof(row))))
            return free_blocks(l, b), NULL;
        for (uint32_t lane = 0; lane < LANES; lane++) {
            cs_witness x = sim_witness(l, code->steps, i * LANES + lane);
            for (int axis = 0; axis < 3; axis++) w->position[axis][lane] = x.thread[axis];
        }
    }
    return b;
}

/* What a warp knows of order is from before the block began, and so may stay. */
static void start_block(launch *l, block *b, uint64_t number) {
    b->has_global_uses = false, b->number = number, b->live = UINT32_MAX >> (MOST_WARPS - l->warp_count);
    tick(l);
    memcpy(b->position, sim_witness(l, l->code->steps, number * SIM_MOST_THREADS).block, sizeof b->position);
    memset(b->memory, UNWRITTEN, RESERVED_BYTES + l->code->shared_bytes + l->request->shared);
    for (barrier *x = b->barriers; x < b->barriers + BARRIERS; x++)
        if (x->arrived) *x = (barrier){0};
    for (warp *w = b->warps; w < b->warps + l->warp_count; w++) {
        w->live = UINT32_MAX >> (LANES - cs_min(LANES, l->threads - w->index * LANES));
        w->thread = number * SIM_MOST_THREADS + w->index * LANES, w->patience = PATIENCE;
        w->acquired = w->slept = w->copy_count = w->has_fenced = w->has_partial_order = 0;
        memset(w->pcs, 0, sizeof w->pcs), memset(w->frames, 0, sizeof w->frames);
        memset(w->agreed, 0, sizeof w->agreed);
        sim_enter_kernel(w);
    }
}

/* Each warp has one turn. */
static void run_round(launch *l, block *b) {
    uint32_t ready = 0;
    EACH_LANE (index, b->live) take_turn(&b->warps[index]);
    EACH_LANE (index, b->live) ready |= ready_in(&b->warps[index]);
    if (b->live && !ready && !l->is_over) sim_note_deadlock(b);
}

static bool run_blocks(launch *l) {
    const unsigned *grid = l->request->grid;
    uint64_t count = (uint64_t)grid[0] * grid[1] * grid[2], started = 0, done = 0, rounds = 0;
    block *first = NULL, **end = &first;
    for (bool needs_block = true; done < count && !l->is_over;) {
        if (needs_block && started < count && (started - done) * l->threads < MOST_THREADS_AT_ONCE) {
            if (!(*end = new_block(l))) break;
            start_block(l, *end, started++), end = &(*end)->next;
        }
        uint64_t changes = l->changes;
        l->has_rested = l->has_waited = false;
        for (block *b = first; b && !l->is_over; b = b->next) {
            if (!b->live) continue;
            sim_watch(&b->warps[__builtin_ctz(b->live)], done, count);
            run_round(l, b);
            done += !b->live;
            if (!b->live && started < count) start_block(l, b, started++), l->changes++;
        }
        needs_block = l->has_rested &&
                      ((l->has_waited && changes == l->changes) || ++rounds % ROUNDS_FOR_NEW_BLOCK == 0);
    }
    free_blocks(l, first);
    return done == count || l->is_over;
}

static bool find_variables(launch *l) {
    const cs_program *program = &l->code->program;
    for (uint32_t i = 0; i < program->variable_count; i++) {
        const cs_variable *x = &program->variables[i];
        const char *at = l->code->ptx->text + x->source;
        const struct sim_allocation *found;
        if (x->space != CS_GLOBAL && x->space != CS_CONSTANT) continue;
        cs_token name = cs_next_token(&at);
        if (!(found = sim_variable(l->request->kernel->module, l->context, name.at, name.length)))
            return false;
        l->code->addresses[i] = found->address;
    }
    return true;
}

void sim_execute(CUcontext context, const struct sim_launch *r, struct sim_outcome *outcome) {
    enum { WORKSPACE_BYTES = 64 };
    uint32_t threads = r->block[0] * r->block[1] * r->block[2];
    launch l = {r, r->kernel->code, outcome, context, threads, (threads + LANES - 1) / LANES, .time = TICK};
    struct sim_allocation *workspace =
        r->is_cooperative ? sim_allocate(context, SIM_DEVICE, WORKSPACE_BYTES) : NULL;
    l.workspace = workspace ? workspace->address : 0,
    l.latest = calloc(l.code->program.count + 1, sizeof *l.latest);
    fenv_t programs; /* it may flush small numbers to zero, or round another way */
    fegetenv(&programs), fesetenv(FE_DFL_ENV), sim_start_watch();
    if (!find_variables(&l))
        outcome->status = sim_cannot_run(r->kernel, "a variable whose first value it cannot work out");
    else if (!l.latest || !run_blocks(&l))
        outcome->status = sim_cannot_run(r->kernel, "so large a block in the memory that is left");
    sim_end_watch(), fesetenv(&programs);
    for (array *a; (a = l.arrays); sim_free_array(a)) l.arrays = a->next;
    if (workspace) sim_release(workspace);
    free(l.latest), free(l.released);
}
