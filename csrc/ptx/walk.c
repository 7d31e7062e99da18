/* Walks a launch's threads through the kernel, the last threads first. It cuts the box where they part,
 * skips through regular loops, and passes over whatever a branch on data may or may not run. */
#include "walk.h"

#include <stdlib.h>
#include <string.h>

#include "values.h"

/* In steps of work, of some tens of nanoseconds each. After the first, only the ends of an irregular
 * pattern are followed. The first thread is given the last if the walk does not get to it. */
enum { EASY_WORK = 1500, SHARED_WORK = 3000, MOST_WORK = 16000, FIRST_THREADS_WORK = 2000 };
enum { SMALL_LAUNCH = 4096, SHORT_LOOP = 400, FEW_CUTS = 6, MOST_CUTS = 12, DEEPEST = 40, MOST_LOOPS = 8 };
enum { PROBED = UINT8_MAX };

typedef struct {
    uint32_t header, writes; /* how many there had been as the iteration began */
    uint32_t iterations, next_try;
    uint32_t irregular[6]; /* 1 plus each register that only seemed to change by a constant */
} loop;

typedef struct {
    uint32_t at;
    int loop_count, trial; /* unless it is 0, the second counts the loops up to the one that is being tried */
    cs_box box;
    loop loops[MOST_LOOPS];
} path;

static bool run(cs_walker *w, path *p);

static bool is_thrifty(const cs_walker *w) { return !w->is_thorough && w->time > EASY_WORK; }

/* Shared arrays are indexed alike in most blocks, and often in patterns that need many cuts. */
static bool leaves_shared_out(const cs_walker *w) {
    return !w->is_thorough && w->time > SHARED_WORK && w->unknown.given_up;
}

/* Gives where the paths meet again. */
static uint32_t pass_over_branch(cs_walker *w, uint32_t branch, int knowledge) {
    const cs_program *program = &w->analysis->program;
    uint32_t join = w->analysis->facts[branch].join, count = 1, visit = ++w->visit;
    w->unknown.given_up += knowledge == CS_GIVEN_UP;
    for (w->to_visit[0] = branch; count;) {
        uint32_t at = w->to_visit[--count];
        if (at == join || at == program->count || w->visits[at] == visit) continue;
        w->visits[at] = visit;
        w->time += at % 4 == 0;
        cs_pass_over(w, at, knowledge);
        count += (uint32_t)cs_successors(program, at, &w->to_visit[count]);
    }
    return join;
}

/* Takes some places off one end of an axis, and walks them to their end. */
static void walk_part(cs_walker *w, path *p, cs_cut cut, bool from_end) {
    uint32_t writes = w->write_count;
    path part = *p;
    cs_axis *rest = &p->box.axes[cut.axis], *its = &part.box.axes[cut.axis];
    its->extent = cut.length, rest->extent -= cut.length;
    if (from_end) its->start += rest->extent;
    else rest->start += cut.length;
    if (!is_thrifty(w)) its->cuts[1] = 0;
    w->depth++;
    run(w, &part);
    w->depth--;
    cs_undo_writes(w, writes);
}

static void split_axis(cs_walker *w, path *p, cs_cut cut) {
    cs_box *box = &p->box;
    cs_axis *axis = &box->axes[cut.axis];
    cut.length = axis->extent % cut.period;
    if (cut.length) walk_part(w, p, cut, false);
    box->axes[box->count] = (cs_axis){0, axis->extent / cut.period, axis->scale * cut.period, axis->dimension,
                                      .parent = cut.axis};
    box->first_loop = ++box->count;
    axis->extent = cut.period;
}

enum { TRY_AGAIN, GIVE_UP_VALUE, END_TRIAL };

static int cut_in_trial(const cs_walker *w, path *p, cs_cut cut) {
    cs_axis *axis = &p->box.axes[cut.axis];
    if (cut.axis < p->box.first_loop)
        return cut.kind == CS_AT_BOUNDARY && axis->cuts[0] != PROBED ? END_TRIAL : GIVE_UP_VALUE;
    if (cut.length >= (cut.kind != CS_AT_BEND ? 2 : is_thrifty(w) ? 1024 : 8))
        return axis->extent = cut.length, TRY_AGAIN;
    return cut.kind == CS_AT_BOUNDARY && !is_thrifty(w) ? END_TRIAL : GIVE_UP_VALUE;
}

/* If an axis would fall into many parts, its ends are walked, and the middle goes on without the value. */
static int make_cut(cs_walker *w, path *p, cs_cut cut) {
    if (p->trial) return cut_in_trial(w, p, cut);
    cs_axis *axis = &p->box.axes[cut.axis];
    uint8_t *cuts = &axis->cuts[cut.kind != CS_AT_BOUNDARY];
    if (*cuts == PROBED || w->depth == DEEPEST) return GIVE_UP_VALUE;
    if (cut.period && p->box.count < CS_AXES - 2) return split_axis(w, p, cut), TRY_AGAIN;
    int allowed = cut.kind != CS_AT_BOUNDARY ? 1 : is_thrifty(w) ? FEW_CUTS : MOST_CUTS;
    if (w->is_thorough || *cuts < allowed || axis->extent <= cut.length + 1) {
        *cuts += *cuts < MOST_CUTS;
        return walk_part(w, p, cut, false), TRY_AGAIN;
    }
    cut.length = 1;
    walk_part(w, p, cut, true);
    *cuts = PROBED;
    return TRY_AGAIN;
}

/* Whether b is a, as it would be after `shift` more. */
static bool follows(const cs_box *box, const cs_value *a, const cs_value *b, uint64_t shift) {
    return a->knowledge == CS_KNOWN && b->knowledge == CS_KNOWN && a->base == b->base && a->lost == b->lost &&
           a->first + shift == b->first && !memcmp(a->steps, b->steps, (size_t)box->count * sizeof *a->steps);
}

static uint32_t *place_among_irregular(loop *l, uint32_t name) {
    uint32_t *x = l->irregular, *last = x + sizeof l->irregular / sizeof *x - 1;
    while (x < last && *x && *x != name + 1) x++;
    return x;
}

/* Supposes that each register goes on changing as it did in the last iteration. */
static void suppose_steps(cs_walker *w, const cs_box *box, loop *l) {
    for (uint32_t i = l->writes, end = w->write_count; i < end; i++) {
        const cs_write *write = &w->writes[i];
        cs_value before, now;
        if (write->previous >= l->writes || w->writes[w->latest[write->name]].value.knowledge != CS_KNOWN)
            continue;
        cs_recall(box, &w->writes[write->previous], &before);
        cs_recall(box, &w->writes[w->latest[write->name]], &now);
        uint64_t step = now.first - before.first;
        if (!follows(box, &before, &now, step) || *place_among_irregular(l, write->name) == write->name + 1)
            now.knowledge = CS_GIVEN_UP;
        else if (!step) continue;
        now.steps[box->count - 1] = step;
        cs_write_register(w, box, write->name, &now);
        w->time++;
    }
}

/* The induction: what an iteration reads of the one before must have moved on by just one step. */
static bool steps_hold(cs_walker *w, const cs_box *box, loop *l, uint32_t first, uint32_t supposed,
                       uint32_t began) {
    bool hold = true;
    for (uint32_t i = first; i < w->write_count; i++) {
        const cs_write *write = &w->writes[i], *start = i < supposed ? write : &w->writes[write->previous];
        const cs_write *end = &w->writes[w->latest[write->name]];
        if (write->previous >= first || start->value.knowledge != CS_KNOWN ||
            (start->read_at <= began && end != start))
            continue;
        cs_value before, after;
        cs_recall(box, start, &before);
        cs_recall(box, end, &after);
        if (follows(box, &before, &after, before.steps[box->count - 1])) continue;
        if (end != start && i < supposed) *place_among_irregular(l, write->name) = write->name + 1;
        hold = false;
    }
    return hold;
}

/* Leaves the registers as the last of the skipped iterations does. */
static void end_skip(cs_walker *w, cs_box *box, uint32_t first, uint32_t pending) {
    int axis = box->count - 1;
    for (cs_touch *t = w->pending + pending; t < w->pending + w->pending_count; t++)
        for (int i = box->first_loop; i <= axis; i++) t->extents[i] = box->axes[i].extent;
    for (uint32_t i = first; i < w->write_count; i++) {
        cs_write *write = &w->writes[i];
        if (write->axes <= axis) continue;
        write->value.first += write->value.steps[axis] * (uint64_t)(box->axes[axis].extent - 1);
        write->value.steps[axis] = 0, write->axes = axis;
    }
    if (--box->count > box->first_loop) return;
    for (const cs_touch *t = w->pending; t < w->pending + w->pending_count; t++, w->time++)
        if (!cs_gather(&w->gathered, box, t))
            cs_pass_over(w, (uint32_t)(t->facts - w->analysis->facts), CS_GIVEN_UP);
    w->pending_count = 0;
}

/* Runs the next iterations at once, as one more axis, which shrinks to those that take the same path. */
static bool skip_iterations(cs_walker *w, path *p, loop *l) {
    if (p->box.count == CS_AXES) return false;
    uint32_t first = w->write_count, pending = w->pending_count, began = w->time++;
    cs_unknowns unknown = w->unknown;
    path trial = *p;
    cs_axis *axis = &trial.box.axes[trial.box.count++];
    *axis = (cs_axis){.extent = (int64_t)1 << 32, .dimension = -1, .parent = -1};
    trial.trial = p->loop_count;
    suppose_steps(w, &trial.box, l);
    uint32_t supposed = w->write_count;
    bool holds = run(w, &trial) && steps_hold(w, &trial.box, l, first, supposed, began);
    /* If it gave up on something, a short loop is run in full, and of a long one the last iteration. */
    if (holds && w->unknown.given_up > unknown.given_up)
        holds = !w->is_thorough && --axis->extent > (is_thrifty(w) ? 1 : 1 + SHORT_LOOP / (w->time - began));
    if (holds) return end_skip(w, &trial.box, first, pending), p->box = trial.box, true;
    cs_undo_writes(w, first);
    w->pending_count = pending, w->unknown = unknown;
    return false;
}

enum { GOES_ON, CLOSES_TRIAL, LEAVES_TRIAL };

static int follow_loops(cs_walker *w, path *p) {
    const cs_facts *facts = w->analysis->facts;
    for (; p->loop_count; p->loop_count--) {
        uint32_t header = p->loops[p->loop_count - 1].header;
        if (p->at >= header && p->at < facts[header].loop_end) break;
        if (p->loop_count == p->trial) return LEAVES_TRIAL;
    }
    loop *l = &p->loops[p->loop_count - !!p->loop_count];
    if (!p->loop_count || l->header != p->at) {
        if (facts[p->at].loop_end && p->loop_count < MOST_LOOPS)
            p->loops[p->loop_count++] = (loop){p->at, .writes = w->write_count};
        return GOES_ON;
    }
    if (p->loop_count == p->trial) return CLOSES_TRIAL;
    if (++l->iterations >= l->next_try) {
        /* A skip may have ended at a wrap. The next iteration then makes it, and the one after shows it. */
        if (skip_iterations(w, p, l)) l->iterations = 0, l->next_try = 2;
        else l->next_try = l->iterations + 1 + l->iterations / 2;
    }
    l->writes = w->write_count;
    return GOES_ON;
}

static uint32_t take_branch(cs_walker *w, const path *p, const cs_instruction *x) {
    cs_value condition;
    cs_read_term(w, &p->box, cs_inputs(&w->analysis->program, x), &condition);
    if (condition.knowledge != CS_KNOWN) return pass_over_branch(w, p->at, condition.knowledge);
    if (cs_varies(&p->box, &condition)) return pass_over_branch(w, p->at, CS_GIVEN_UP);
    return condition.first & 1 ? x->target : p->at + 1;
}

/* To the threads' end, or for a trial to its loop's header. True only in the second case. */
static bool run(cs_walker *w, path *p) {
    const cs_program *program = &w->analysis->program;
    while (p->at < program->count && !(w->ran_out |= ++w->time > w->limit)) {
        const cs_instruction *x = &program->code[p->at];
        if (x->operation == CS_TRAP) return false;
        bool is_left_out = w->analysis->facts[p->at].is_for_shared && leaves_shared_out(w);
        cs_cut cut = x->operation == CS_BRANCH || is_left_out ? no_cut : cs_step_through(w, &p->box, p->at);
        int outcome = cut.kind ? make_cut(w, p, cut) : GIVE_UP_VALUE;
        if (outcome == END_TRIAL) return false;
        if (outcome == TRY_AGAIN) continue;
        if (cut.kind || is_left_out) cs_pass_over(w, p->at, CS_GIVEN_UP);
        p->at = x->operation == CS_BRANCH ? take_branch(w, p, x) : p->at + 1;
        if (p->at < program->count && !w->ran_out && (outcome = follow_loops(w, p)))
            return outcome == CLOSES_TRIAL;
    }
    return false;
}

static void walk_launch(cs_walker *w, bool only_first_thread) {
    const cs_sizes *sizes = w->gathered.sizes;
    path p = {0};
    for (int i = 0; i < 6; i++) {
        int64_t size = (i < 3 ? sizes->block : sizes->grid)[i % 3], start = only_first_thread ? size - 1 : 0;
        if (size > 1) p.box.axes[p.box.count++] = (cs_axis){start, size - start, 1, i, .parent = -1};
    }
    p.box.first_loop = p.box.count;
    w->ran_out = false;
    run(w, &p);
    cs_undo_writes(w, 1);
}

static cs_walker *walker_for(cs_analysis *analysis) {
    static cs_walker *w;
    uint32_t registers = analysis->program.register_count;
    if (!w && !(w = calloc(1, sizeof *w))) return NULL;
    if (w->room < registers)
        free(w->latest), w->room = (w->latest = calloc(registers, sizeof *w->latest)) ? registers : 0;
    if (w->visit > UINT32_MAX / 2) memset(w->visits, 0, sizeof w->visits), w->visit = 0;
    w->analysis = analysis, w->unknown = (cs_unknowns){0};
    w->time = w->gathered.load_count = 0, w->write_count = 1, w->limit = MOST_WORK, w->is_thorough = false;
    return w->room < registers ? NULL : w;
}

cs_footprint *cs_walk(cs_analysis *a, const cs_sizes *sizes, const uint64_t *arguments) {
    cs_walker *w = walker_for(a);
    cs_footprint *f = w ? malloc(sizeof *f + CS_MOST_POINTERS * sizeof *f->each) : NULL;
    if (!f) return NULL;
    *f = (cs_footprint){.traits = a->traits};
    cs_gathering *all = &w->gathered;
    all->program = &a->program, all->sizes = sizes, all->arguments = arguments, all->footprint = f;
    double threads = 1;
    for (int i = 0; i < 3; i++) threads *= (double)sizes->block[i] * sizes->grid[i];
    if (threads) walk_launch(w, false);
    f->unknown = w->unknown;
    if (w->ran_out) {
        f->unknown = (cs_unknowns){a->read, a->traits.stored | a->traits.updated, 1, 1, 0};
        w->limit = w->time + FIRST_THREADS_WORK, w->unknown = (cs_unknowns){0};
        walk_launch(w, true);
    } else if (f->unknown.given_up && f->unknown.count && threads <= SMALL_LAUNCH) {
        w->is_thorough = true, w->unknown = (cs_unknowns){0};
        walk_launch(w, false);
        if (!w->ran_out) f->unknown = w->unknown;
    }
    if (f->unknown.read & CS_FROM_MEMORY) f->unknown.read |= a->escaped;
    if (f->unknown.written & CS_FROM_MEMORY) f->unknown.written |= a->escaped;
    return realloc(f, sizeof *f + (size_t)f->count * sizeof *f->each) ?: f;
}
