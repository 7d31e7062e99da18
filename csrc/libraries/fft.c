/* Checks the buffers of a cuFFT execution against its plan. */
#include "libraries.h"
#include "state/arrays.h"

enum { INPUT, OUTPUT };
enum { AS_PLANNED = -1, UNKNOWN_TYPE = INT32_MAX };
enum { LOAD_CALLBACKS = 0x0f, STORE_CALLBACKS = 0xf0, WORK_AREA = 0 };

typedef struct {
    int64_t count, step; /* in elements */
    bool is_batch;
} axis;

static bool is_real(int type) { return cs_real_type(type) == type; }

/* The axes of one end, from the innermost. False for a layout that the manual does not allow. */
static bool find_axes(const cs_fft_plan *plan, int which, bool in_place, axis axes[4]) {
    const int64_t *n = plan->n;
    cs_fft_end end = plan->ends[which];
    /* Of a real transform, only half of the last axis is stored. */
    int64_t half = n[2] / 2 + 1, last = is_real(plan->ends[!which].type) ? half : n[2];
    if (!plan->is_advanced) {
        int64_t pitch = in_place && is_real(end.type) ? 2 * half : last;
        end = (cs_fft_end){.embed = {n[0], n[1], pitch},
                           .stride = 1,
                           .distance = cs_multiply(cs_multiply(n[0], n[1]), pitch)};
    }
    axes[0] = (axis){last, end.stride, false};
    axes[1] = (axis){n[1], cs_multiply(end.stride, end.embed[2]), false};
    axes[2] = (axis){n[0], cs_multiply(axes[1].step, end.embed[1]), false};
    axes[3] = (axis){plan->batch, end.distance, true};
    for (int i = 0; i < 4; i++)
        if (axes[i].count < 1 || (axes[i].count > 1 && axes[i].step < 1)) return false;
    return (n[0] * n[1] == 1 || end.embed[2] >= last) && (n[0] == 1 || end.embed[1] >= n[1]);
}

/* A region is a run and two axes. Axes that continue one another are joined, and if too many are
 * left, the run spans the innermost with their gaps. */
static void fold(axis axes[4], cs_data *data) {
    for (int i = 1; i < 4; i++)
        for (int j = i; j && axes[j].step < axes[j - 1].step; j--) {
            axis earlier = axes[j - 1];
            axes[j - 1] = axes[j], axes[j] = earlier;
        }
    axis kept[5] = {{1, 1, false}};
    int count = 1, first = 1;
    for (const axis *x = axes; x < axes + 4; x++) {
        axis *inner = &kept[count - 1];
        if (x->count == 1) continue;
        if (x->step != cs_multiply(inner->count, inner->step)) kept[count++] = *x;
        else inner->count = cs_multiply(inner->count, x->count), inner->is_batch = false;
    }
    data->rows = kept[0].count;
    for (; count - first > 2; first++, data->partial = data->has_gaps = true)
        data->rows = cs_add(data->rows, cs_multiply(kept[first].count - 1, kept[first].step));
    if (count - first == 2 || kept[count - 1].is_batch)
        count--, data->batch = kept[count].count, data->stride = kept[count].step;
    if (count > first) data->cols = kept[first].count, data->step = kept[first].step;
}

static void add_side_only(cs_call *call, int argument, bool writes) {
    cs_data data = cs_one_element(argument, UNKNOWN_TYPE, CS_ON_DEVICE, writes);
    if (call->values[argument]) cs_add_data(call, &data);
    call->undecided = true;
}

static void add_end(cs_call *call, const cs_fft_plan *plan, int which, const int arguments[2]) {
    /* A callback may fetch or put the numbers anywhere, and never look at the pointer. */
    if (plan->callbacks & (which == INPUT ? LOAD_CALLBACKS : STORE_CALLBACKS)) {
        call->undecided = true;
        return;
    }
    int type = plan->ends[which].type, other_type = plan->ends[!which].type;
    bool in_place = call->values[arguments[INPUT]] == call->values[arguments[OUTPUT]];
    /* A transform to real numbers uses its input as scratch memory. */
    cs_data data =
        cs_one_element(arguments[which], type, CS_ON_DEVICE, which == OUTPUT || is_real(other_type));
    axis axes[4];
    if (!find_axes(plan, which, in_place, axes)) return add_side_only(call, data.argument, data.writes);
    fold(axes, &data);
    data.in_place = which == INPUT && (in_place || (data.writes && plan->is_advanced));
    /* Real numbers are moved in pairs. */
    if (is_real(type)) data.alignment = 2 * cs_itemsize(type);
    /* One array holds both kinds of number then, and may be declared as either. */
    if (in_place && is_real(other_type))
        data.type = other_type, data.itemsize = data.alignment = cs_itemsize(type);
    cs_add_data(call, &data);
}

static void add_work_area(cs_call *call, const cs_fft_plan *plan, int argument) {
    if (!plan->work_area || !plan->work_size) return;
    cs_data data = cs_one_element(argument, CS_TYPE_BYTES, CS_ON_DEVICE, true);
    data.rows = (int64_t)plan->work_size;
    data.in_place = true; /* whether it may share memory with the data is left undecided */
    cs_validate(call);
    cs_access *access = cs_add_block(call, &data, plan->work_area);
    if (!access) return;
    access->attribute = WORK_AREA;
    /* The work area's memory may belong to a later array by now, whose bounds are irrelevant. */
    cs_array array;
    if (cs_find_array(plan->work_area, &array) && array.allocator == plan->work_allocator && array.alive &&
        array.generation != plan->work_generation) {
        cs_query(plan->work_area, call->stream, &access->pointer);
        cs_doubt(call, access, CS_USE_AFTER_FREE, CS_PROBABLE);
        call->access_count--;
        call->undecided = true;
        return;
    }
    cs_validate_workspace(call);
}

/* cuFFT takes only the direction from the routine, and runs whatever was planned. */
static void check_kind(cs_call *call, const cs_fft_plan *plan, int argument, const int types[2]) {
    int takes = plan->ends[INPUT].type, gives = plan->ends[OUTPUT].type;
    if (types[INPUT] == AS_PLANNED || (takes == types[INPUT] && gives == types[OUTPUT])) return;
    if (!cs_is_foreign(call)) return;
    cs_fault *fault = cs_add_fault(call, CS_WRONG_DTYPE, argument);
    fault->certainty = CS_PROBABLE;
    fault->access.type = takes, fault->least = gives;
}

/* Every routine takes the plan, the input and the output, in this order. */
static void execute(cs_call *call, int plan_argument, int takes, int gives) {
    const int arguments[] = {plan_argument + 1, plan_argument + 2};
    cs_fft_plan plan;
    bool known = cs_find_plan(call->routine->library, call->handle.address, &plan) && plan.has_shape;
    call->handle.device = known ? plan.device : -1;
    call->handle.context = known ? plan.context : NULL;
    if (known) check_kind(call, &plan, plan_argument, (int[]){takes, gives});
    for (int which = INPUT; which <= OUTPUT; which++) {
        if (known) add_end(call, &plan, which, arguments);
        else add_side_only(call, arguments[which], which == OUTPUT);
    }
    if (known) add_work_area(call, &plan, plan_argument);
}

void cs_read_fft_complex(cs_call *call, const cs_fft_complex_arguments *at) {
    execute(call, at->plan, call->routine->types[0], call->routine->types[0]);
}

void cs_read_fft_from_real(cs_call *call, const cs_fft_from_real_arguments *at) {
    execute(call, at->plan, call->routine->types[1], call->routine->types[0]);
}

void cs_read_fft_to_real(cs_call *call, const cs_fft_to_real_arguments *at) {
    execute(call, at->plan, call->routine->types[0], call->routine->types[1]);
}

void cs_read_fft_as_planned(cs_call *call, const cs_fft_as_planned_arguments *at) {
    execute(call, at->plan, AS_PLANNED, AS_PLANNED);
}
