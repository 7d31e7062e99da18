/* Calls of device functions. A frame has a header, the function's parameters and variables, and then, if the
 * function has called itself, the registers of its earlier call. */
#include "machine.h"

typedef struct {
    uint32_t function, after_call, callers_frame, saved_registers;
} header;
_Static_assert(sizeof(header) == FRAME_HEADER, "the variables follow it");

static header *header_at(const warp *w, int lane, uint32_t frame) {
    return (header *)(w->stacks[lane] + frame);
}

static uint64_t end_of(const struct sim_code *code, const header *h, uint32_t frame) {
    return frame + code->frame_sizes[h->function] + 8 * (uint64_t)h->saved_registers;
}

static bool push(warp *w, int lane, uint32_t frame, header h) {
    uint64_t end = end_of(w->launch->code, &h, frame), size = w->stack_sizes[lane];
    if (end > MOST_STACK)
        return sim_log("A thread's stack has overflowed", 0), sim_end(w, CUDA_ERROR_ILLEGAL_ADDRESS), false;
    if (end > size) {
        char *larger = realloc(w->stacks[lane], 2 * end);
        if (!larger) return sim_give_up(w, "such deep calls in the memory that is left"), false;
        memset(larger + size, 0, 2 * end - size);
        w->stacks[lane] = larger, w->stack_sizes[lane] = (uint32_t)(2 * end);
    }
    *header_at(w, lane, w->frames[lane] = frame) = h;
    return true;
}

void sim_enter_kernel(warp *w) {
    EACH_LANE (lane,
               w->launch->code->local_count > 1 || w->launch->code->program.function_count > 1 ? w->live : 0)
        if (!push(w, lane, 0, (header){0})) return;
}

static const place *place_of(const struct sim_code *code, uint32_t variable) {
    return &code->locals[local_number(code->addresses[variable])];
}

uint64_t sim_argument(warp *w, const step *s, int lane, int index, const uint64_t *value) {
    uint64_t found = 0;
    if (index + 1 >= s->x.inputs) return 0;
    const place *x = place_of(w->launch->code, s->in[1 + index].index);
    char *data = w->stacks[lane] + w->frames[lane] + x->offset;
    if (value) memcpy(data, value, (size_t)cs_min(x->size, 8));
    return memcpy(&found, data, (size_t)cs_min(x->size, 8)), found;
}

/* Copies the arguments in, or the results out; and with them the registers that are saved. */
static void pass(warp *w, int lane, const step *call, bool returns) {
    const struct sim_code *code = w->launch->code;
    header *h = header_at(w, lane, w->frames[lane]);
    const cs_function *f = &code->program.functions[h->function];
    for (uint32_t i = returns ? 0 : call->x.target; i < (returns ? call->x.target : f->parameter_count);
         i++) {
        const place *inner = place_of(code, f->first_variable + i),
                    *outer = place_of(code, call->in[1 + i].index);
        char *own = (char *)h + inner->offset, *callers = w->stacks[lane] + h->callers_frame + outer->offset;
        memcpy(returns ? callers : own, returns ? own : callers, (size_t)cs_min(inner->size, outer->size));
    }
    uint64_t *saved = (uint64_t *)((char *)h + code->frame_sizes[h->function]);
    for (uint32_t i = 0; i < h->saved_registers; i++)
        if (returns) w->registers[f->first_register + i][lane] = saved[i];
        else saved[i] = w->registers[f->first_register + i][lane];
}

static bool is_running(const warp *w, int lane, uint32_t function) {
    for (uint32_t frame = w->frames[lane]; frame; frame = header_at(w, lane, frame)->callers_frame)
        if (header_at(w, lane, frame)->function == function) return true;
    return false;
}

/* A function's address is its place in the module's text, and so is the same in every kernel. */
void sim_run_call(warp *w, const step *s) {
    const struct sim_code *code = w->launch->code;
    const cs_function *all = code->program.functions, *f = all, *end = all + code->program.function_count;
    row scratch;
    const uint64_t *targets = read_term(w, s->in, scratch);
    EACH_LANE (lane, w->active) {
        if (f == all || f->source != targets[lane])
            for (f = all + 1; f < end && f->source != targets[lane];) f++;
        if (f == end || f->parameter_count + 1 != s->x.inputs)
            return sim_log("A thread has called no function of its module", 0),
                   sim_end(w, CUDA_ERROR_INVALID_PC);
        uint32_t frame = w->frames[lane], index = (uint32_t)(f - all);
        header h = {index, w->pc, frame,
                    is_running(w, lane, index) ? f[1].first_register - f->first_register : 0};
        if (!push(w, lane, (uint32_t)end_of(code, header_at(w, lane, frame), frame), h)) return;
        pass(w, lane, s, false);
        w->pcs[lane] = f->start;
    }
    sim_spend_patience(w);
    w->active = 0;
}

void sim_run_return(warp *w, const step *s) {
    if (!w->frames[__builtin_ctz(w->active)]) return sim_run_exit(w, s);
    EACH_LANE (lane, w->active) {
        const header *h = header_at(w, lane, w->frames[lane]);
        pass(w, lane, &w->launch->code->steps[h->after_call - 1], true);
        w->pcs[lane] = h->after_call, w->frames[lane] = h->callers_frame;
    }
    w->active = 0;
}

uint32_t sim_calling_line(const warp *w, int lane) {
    uint32_t line = 0;
    for (uint32_t frame = w->frames[lane]; frame && !line; frame = header_at(w, lane, frame)->callers_frame)
        line = w->launch->code->steps[header_at(w, lane, frame)->after_call - 1].x.line;
    return line;
}
