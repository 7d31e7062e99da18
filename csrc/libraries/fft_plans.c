/* Records what each cuFFT plan was made for, since cuFFT has no way to ask. */
#include "libraries.h"
#include "state/arrays.h"

static uint64_t key_of(const cs_call *call) {
    return call->routine->effect.kind == CS_CREATES ? cs_made_handle(call) : cs_subject_handle(call);
}

static bool fetch(const cs_call *call, cs_fft_plan *plan) {
    return cs_find_plan(call->routine->library, key_of(call), plan);
}

static void store(const cs_call *call, const cs_fft_plan *plan) {
    cs_keep_plan(call->routine->library, key_of(call), plan);
}

static int64_t value_or(const cs_call *call, int argument, int64_t otherwise) {
    return argument < 0 ? otherwise : call->values[argument];
}

/* Fills the last `rank` of the three places. False for a null array. */
static bool read_sizes(int64_t address, bool wide, int64_t rank, int64_t sizes[3]) {
    for (int i = 0; address && i < rank; i++)
        sizes[3 - rank + i] = wide ? ((const long long *)address)[i] : ((const int *)address)[i];
    return address;
}

/* A cufftType has a bit for double precision, one for real input and one for real output. */
static void take_types(int64_t type, cs_fft_plan *plan) {
    enum { DOUBLE = 0x40, REAL_INPUT = 2, REAL_OUTPUT = 4 };
    int complex = type & DOUBLE ? CUDA_C_64F : CUDA_C_32F;
    plan->ends[0].type = type & REAL_INPUT ? cs_real_type(complex) : complex;
    plan->ends[1].type = type & REAL_OUTPUT ? cs_real_type(complex) : complex;
}

typedef struct {
    int embed, stride, distance;
} layout_arguments;

static void take_layouts(const cs_call *call, bool wide, int64_t rank, int n, const layout_arguments at[2],
                         cs_fft_plan *plan) {
    if (rank < 1 || rank > 3 || !read_sizes(call->values[n], wide, rank, plan->n)) {
        plan->has_shape = false;
        return;
    }
    int stated = 0;
    for (int i = 0; i < 2; i++) {
        cs_fft_end *end = &plan->ends[i];
        end->embed[0] = end->embed[1] = end->embed[2] = 1;
        stated += read_sizes(call->values[at[i].embed], wide, rank, end->embed);
        end->stride = call->values[at[i].stride];
        end->distance = call->values[at[i].distance];
    }
    plan->is_advanced = stated;
    plan->has_shape &= stated != 1; /* cuFFT 12 makes no such plan, and its manual is unclear */
}

static bool begin(const cs_call *call, int batch, cs_fft_plan *plan) {
    if (!fetch(call, plan) || plan->on_several_gpus) return false;
    *plan = (cs_fft_plan){.n = {1, 1, 1},
                          .batch = value_or(call, batch, 1),
                          .has_shape = true,
                          .callbacks = plan->callbacks,
                          .device = cs_current_device()};
    if (plan->device >= 0) cs_cu.cuCtxGetCurrent(&plan->context);
    return true;
}

/* cuFFT reports the work size in two ways, and a program may use either answer. */
static void finish(const cs_call *call, int reported, cs_fft_plan *plan) {
    size_t size = 0, *answer = (size_t *)value_or(call, reported, 0);
    if (call->get->work_size && !call->get->work_size((int)key_of(call), &size))
        plan->work_size = answer && *answer < size ? *answer : size;
    store(call, plan);
}

#define LAYOUTS(at) \
    ((layout_arguments[]){{at->inembed, at->istride, at->idist}, {at->onembed, at->ostride, at->odist}})

void cs_record_fft_plan(cs_call *call, const cs_fft_plan_arguments *at) {
    cs_fft_plan plan;
    if (!begin(call, at->batch, &plan)) return;
    take_types(call->values[at->type], &plan);
    const int sizes[] = {at->nz, at->ny, at->nx};
    for (int i = 0, place = 2; i < 3; i++)
        if (sizes[i] >= 0) plan.n[place--] = call->values[sizes[i]];
    if (at->n >= 0) take_layouts(call, false, call->values[at->rank], at->n, LAYOUTS(at), &plan);
    finish(call, at->workSize, &plan);
}

void cs_record_fft_plan_64(cs_call *call, const cs_fft_plan_64_arguments *at) {
    cs_fft_plan plan;
    if (!begin(call, at->batch, &plan)) return;
    if (at->type >= 0) {
        take_types(call->values[at->type], &plan);
    } else {
        plan.ends[0].type = (int)call->values[at->inputtype];
        plan.ends[1].type = (int)call->values[at->outputtype];
    }
    take_layouts(call, true, call->values[at->rank], at->n, LAYOUTS(at), &plan);
    finish(call, at->workSize, &plan);
}

void cs_record_fft_work_area(cs_call *call, const cs_fft_work_area_arguments *at) {
    cs_fft_plan plan;
    cs_array array;
    if (!fetch(call, &plan)) return;
    plan.work_area = (uint64_t)call->values[at->workArea];
    bool known = cs_find_array(plan.work_area, &array); /* a temporary is dead already */
    plan.work_generation = known ? array.generation : 0;
    plan.work_allocator = known ? array.allocator : -1;
    store(call, &plan);
}

/* After these, we no longer know where the work area is, or how much of it is used. */
void cs_record_fft_other_work_area(cs_call *call, const cs_fft_other_work_area_arguments *at) {
    (void)at;
    cs_fft_plan plan;
    if (!fetch(call, &plan)) return;
    plan.work_size = 0;
    store(call, &plan);
}

void cs_record_fft_several_gpus(cs_call *call, const cs_fft_several_gpus_arguments *at) {
    (void)at;
    store(call, &(cs_fft_plan){.on_several_gpus = true});
}

/* The first four types of callback load, and the others store. */
static void set_callback(const cs_call *call, int type_argument, bool is_set) {
    cs_fft_plan plan;
    if (!fetch(call, &plan)) return;
    unsigned bit = 1u << (call->values[type_argument] & 7);
    plan.callbacks = is_set ? plan.callbacks | bit : plan.callbacks & ~bit;
    store(call, &plan);
}

void cs_record_fft_callback(cs_call *call, const cs_fft_callback_arguments *at) {
    set_callback(call, at->cbType, true);
}

void cs_record_fft_cleared_callback(cs_call *call, const cs_fft_cleared_callback_arguments *at) {
    set_callback(call, at->cbType, false);
}
