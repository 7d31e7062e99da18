/* Notes what a kernel has done wrong, and ends a launch that cannot go on. */
#include <stdarg.h>
#include <stdio.h>

#include "machine.h"

void sim_end(warp *w, CUresult status) {
    if (!w->launch->is_over) w->launch->outcome->status = status;
    w->launch->is_over = true, w->join = 0;
}

void sim_give_up(warp *w, const char *format, ...) {
    char what[SIM_REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    sim_end(w, sim_cannot_run(w->launch->request->kernel, what));
}

/* The context dies as on a GPU, and the checks then cannot tell where. */
void sim_run_trap(warp *w, const step *s) {
    const launch *l = w->launch;
    cs_witness x = sim_witness(l, s, w->thread + (unsigned)__builtin_ctz(w->active));
    if (x.line)
        fprintf(stderr, "cublas-safe: thread (%u,%u,%u) of block (%u,%u,%u) came to a trap at %s:%d\n",
                x.thread[0], x.thread[1], x.thread[2], x.block[0], x.block[1], x.block[2],
                basename(l->code->program.file), x.line);
    sim_end(w, CUDA_ERROR_LAUNCH_FAILED);
}

/* An instruction that is known has an operand that is not, so the whole of it is shown. */
void sim_run_unsupported(warp *w, const step *s) {
    const char *text = w->launch->code->ptx->text + s->x.source;
    if (s->x.operation == CS_CALL) sim_give_up(w, "a call of %.*s", (int)strcspn(text, " \t\r\n,;"), text);
    else
        sim_give_up(w, "the instruction %.*s",
                    (int)cs_min((int64_t)strcspn(text, s->is_known ? "\r\n;" : " \t\r\n;"), 64), text);
}

static void spread(uint64_t number, const unsigned sizes[3], unsigned position[3]) {
    for (int i = 0; i < 3; number /= sizes[i++]) position[i] = (unsigned)(number % sizes[i]);
}

cs_witness sim_witness(const launch *l, const step *s, uint64_t thread) {
    cs_witness x = {.bytes = s->x.bytes ?: 1, .line = (int)s->x.line, .writes = writes(s)};
    spread(thread % SIM_MOST_THREADS, l->request->block, x.thread),
        spread(thread / SIM_MOST_THREADS, l->request->grid, x.block);
    return x;
}

cs_mishap *sim_note_mishap(warp *w, int kind, const step *s, int lane) {
    static const CUresult statuses[CS_MISHAP_KINDS] = {[CS_STRAYED] = CUDA_ERROR_ILLEGAL_ADDRESS,
                                                       [CS_REACHED_HOST] = CUDA_ERROR_ILLEGAL_ADDRESS,
                                                       [CS_WAS_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
                                                       [CS_DEADLOCKED] = CUDA_ERROR_LAUNCH_TIMEOUT,
                                                       [CS_TIMED_OUT] = CUDA_ERROR_LAUNCH_TIMEOUT};
    launch *l = w->launch;
    const struct sim_launch *r = l->request;
    cs_mishap *x = &l->outcome->mishaps[kind];
    if (x->first.bytes || l->is_over) return NULL;
    if (statuses[kind]) sim_end(w, statuses[kind]), l->outcome->ended_in = l->context;
    *x = (cs_mishap){kind, .parameter = -1, .is_atomic = {s->is_atomic},
                     .first = sim_witness(l, s, w->thread + (unsigned)lane), .shared = r->shared};
    if (!x->first.line) x->first.line = (int)sim_calling_line(w, lane);
    memcpy(x->file, l->code->program.file, sizeof x->file), memcpy(x->grid, r->grid, sizeof x->grid),
        memcpy(x->block, r->block, sizeof x->block);
    snprintf(x->kernel, sizeof x->kernel, "%s", r->kernel->name);
    return x;
}

void sim_name_array(const launch *l, cs_mishap *x, const array *a) {
    const cs_program *program = &l->code->program;
    x->space = a->shared ? CS_SHARED : CS_GLOBAL, x->address = a->address, x->size = a->size;
    x->is_dynamic = a->shared == l->code->shared;
    for (uint32_t i = 1; i < program->variable_count; i++)
        if ((l->code->addresses[i] | (a->shared ? SHARED_WINDOW : 0)) == a->address)
            memcpy(x->variable, program->variables[i].name, sizeof x->variable),
                x->space = program->variables[i].space;
    for (int i = program->parameter_count; !a->shared && i--;)
        for (int at = 0; at + 8 <= program->parameters[i].size; at += 8)
            if (word_at(l, program->parameters[i].offset + at) - a->address < a->size) x->parameter = i;
}
