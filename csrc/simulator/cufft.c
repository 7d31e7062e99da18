/* cuFFT on one GPU, in single and double precision. A transform is the plain sum, so only small
 * ones are quick. Callbacks are accepted and never run. */
#include <math.h>

#include "blas.h"

enum {
    SUCCESS,
    INVALID_PLAN,
    ALLOC_FAILED,
    INVALID_TYPE,
    INVALID_VALUE,
    EXEC_FAILED = 6,
    INVALID_SIZE = 8,
    NO_WORKSPACE = 13,
    NOT_SUPPORTED = 16
};
enum { R2C = 0x2a, C2R = 0x2c, C2C = 0x29, D2Z = 0x6a, Z2D = 0x6c, Z2Z = 0x69 };
enum { MOST_PLANS = 1024, FORWARD = -1, INVERSE = 1 };

struct end {
    bool is_real;
    long long embed[3], stride, distance;
};

static struct plan {
    bool live, made, is_double, is_advanced, no_own_work_area;
    long long n[3], batch; /* the sizes stand last, after ones */
    struct end ends[2];
    size_t work_size;
    uintptr_t work_area;
    CUstream stream;
} plans[MOST_PLANS];

#define ENTER(number) \
    SIM_LOCK; \
    SIM_REQUIRE(number > 0 && number < MOST_PLANS && plans[number].live, INVALID_PLAN); \
    struct plan *plan __attribute__((unused)) = &plans[number]

/* A destroyed plan's number is given out again. */
int cufftCreate(int *made) {
    SIM_LOCK;
    SIM_REQUIRE(made, INVALID_VALUE);
    int number = 1;
    while (number < MOST_PLANS && plans[number].live) number++;
    SIM_REQUIRE(number < MOST_PLANS && !sim_bind_context(), ALLOC_FAILED);
    plans[ *made = number] = (struct plan){.live = true};
    return SUCCESS;
}

#define SETTER(name, change, ...) \
    int cufft##name(int number, ##__VA_ARGS__) { \
        ENTER(number); \
        change; \
        return SUCCESS; \
    }

SETTER(Destroy, plan->live = false)
SETTER(SetStream, plan->stream = stream, CUstream stream)
SETTER(SetAutoAllocation, plan->no_own_work_area = !automatic, int automatic)
SETTER(SetWorkArea, plan->work_area = area, uintptr_t area)
SETTER(GetSize, *size = plan->work_size, size_t *size)
SETTER(XtSetCallback, )
SETTER(XtSetJITCallback, )
SETTER(XtClearCallback, )
SETTER(XtSetGPUs, )

typedef long long wide;

int cufftMakePlanMany64(int number, int rank, const wide *n, const wide *inembed, wide istride, wide idist,
                        const wide *onembed, wide ostride, wide odist, int type, wide batch,
                        size_t *work_size) {
    ENTER(number);
    SIM_REQUIRE(!plan->made, INVALID_PLAN);
    SIM_REQUIRE(rank >= 1 && rank <= 3 && n && batch > 0, INVALID_SIZE);
    SIM_REQUIRE(!inembed == !onembed, INVALID_VALUE);
    SIM_REQUIRE(type == R2C || type == C2R || type == C2C || type == D2Z || type == Z2D || type == Z2Z,
                INVALID_TYPE);
    plan->is_double = type == D2Z || type == Z2D || type == Z2Z;
    plan->is_advanced = inembed && onembed;
    plan->batch = batch;
    plan->ends[0] = (struct end){type == R2C || type == D2Z, {1, 1, 1}, istride, idist};
    plan->ends[1] = (struct end){type == C2R || type == Z2D, {1, 1, 1}, ostride, odist};
    plan->work_size = (size_t)batch * (plan->is_double ? 16 : 8);
    for (int i = 0, given = rank - 3; i < 3; i++, given++) {
        SIM_REQUIRE((plan->n[i] = given < 0 ? 1 : n[given]) > 0, INVALID_SIZE);
        plan->work_size *= (size_t)plan->n[i];
        if (given >= 0 && plan->is_advanced)
            plan->ends[0].embed[i] = inembed[given], plan->ends[1].embed[i] = onembed[given];
    }
    if (work_size) *work_size = plan->work_size;
    plan->made = true;
    return SUCCESS;
}

int cufftXtMakePlanMany(int number, int rank, const wide *n, const wide *inembed, wide istride, wide idist,
                        int takes, const wide *onembed, wide ostride, wide odist, int gives, wide batch,
                        size_t *work_size, int computes) {
    SIM_SUPPORTS(computes == CUDA_C_32F || computes == CUDA_C_64F, "half precision", NOT_SUPPORTED);
    int type = (takes != computes   ? R2C
                : gives != computes ? C2R
                                    : C2C) +
               (computes == CUDA_C_64F ? Z2Z - C2C : 0);
    return cufftMakePlanMany64(number, rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch,
                               work_size);
}

static const wide *widened(const int *sizes, int rank, wide into[3]) {
    for (int i = 0; sizes && i < rank && i < 3; i++) into[i] = sizes[i];
    return sizes ? into : NULL;
}

int cufftMakePlanMany(int number, int rank, const int *n, const int *inembed, int istride, int idist,
                      const int *onembed, int ostride, int odist, int type, int batch, size_t *work_size) {
    wide sizes[3][3];
    return cufftMakePlanMany64(number, rank, widened(n, rank, sizes[0]), widened(inembed, rank, sizes[1]),
                               istride, idist, widened(onembed, rank, sizes[2]), ostride, odist, type, batch,
                               work_size);
}

int cufftPlanMany(int *made, int rank, const int *n, const int *inembed, int istride, int idist,
                  const int *onembed, int ostride, int odist, int type, int batch) {
    SIM_TRY(cufftCreate(made));
    return cufftMakePlanMany(*made, rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch,
                             NULL);
}

int cufftEstimateMany(int rank, const int *n, const int *inembed, int istride, int idist, const int *onembed,
                      int ostride, int odist, int type, int batch, size_t *work_size) {
    int trial;
    SIM_TRY(cufftCreate(&trial));
    int status = cufftMakePlanMany(trial, rank, n, inembed, istride, idist, onembed, ostride, odist, type,
                                   batch, work_size);
    cufftDestroy(trial);
    return status;
}

#define LIST(...) __VA_ARGS__
#define PACKED(rank, parameters, sizes, batch) \
    int cufftMakePlan##rank##d(int number, LIST parameters, size_t *work_size) { \
        return cufftMakePlanMany(number, rank, (int[]){LIST sizes}, NULL, 0, 0, NULL, 0, 0, type, batch, \
                                 work_size); \
    } \
    int cufftEstimate##rank##d(LIST parameters, size_t *work_size) { \
        return cufftEstimateMany(rank, (int[]){LIST sizes}, NULL, 0, 0, NULL, 0, 0, type, batch, work_size); \
    } \
    int cufftGetSize##rank##d(int number, LIST parameters, size_t *work_size) { \
        ENTER(number); \
        return cufftEstimateMany(rank, (int[]){LIST sizes}, NULL, 0, 0, NULL, 0, 0, type, batch, work_size); \
    } \
    int cufftPlan##rank##d(int *made, LIST parameters) { \
        return cufftPlanMany(made, rank, (int[]){LIST sizes}, NULL, 0, 0, NULL, 0, 0, type, batch); \
    }

PACKED(1, (int nx, int type, int batch), (nx), batch)
PACKED(2, (int nx, int ny, int type), (nx, ny), 1)
PACKED(3, (int nx, int ny, int nz, int type), (nx, ny, nz), 1)

struct request {
    struct plan plan;
    uintptr_t addresses[2];
    int direction;
};

static wide stored_length(const struct plan *plan, int which) {
    return plan->ends[!which].is_real ? plan->n[2] / 2 + 1 : plan->n[2];
}

/* Where an element lies, counted in elements. */
static wide place(const struct request *request, int which, wide batch, wide x, wide y, wide z) {
    const struct plan *plan = &request->plan;
    const struct end *end = &plan->ends[which];
    if (plan->is_advanced)
        return batch * end->distance + ((x * end->embed[1] + y) * end->embed[2] + z) * end->stride;
    bool padded = end->is_real && request->addresses[0] == request->addresses[1];
    wide row = padded ? 2 * (plan->n[2] / 2 + 1) : stored_length(plan, which);
    return ((batch * plan->n[0] + x) * plan->n[1] + y) * row + z;
}

/* Loads the input into `all`, or stores the output from it. */
static CUresult move(CUcontext context, const struct request *request, int which, double complex *all) {
    const struct plan *plan = &request->plan;
    const wide *n = plan->n, length = stored_length(plan, which);
    cudaDataType type = plan->is_double ? CUDA_C_64F : CUDA_C_32F;
    if (plan->ends[which].is_real) type = cs_real_type(type);
    size_t size = sim_type_bytes(type);
    for (wide row = 0; row < plan->batch * n[0] * n[1]; row++)
        for (wide z = 0; z < length; z++) {
            wide at = place(request, which, row / n[1] / n[0], row / n[1] % n[0], row % n[1], z);
            char *element = sim_kernel_span(context, request->addresses[which] + (size_t)at * size, size,
                                            which ? SIM_WRITE : SIM_READ);
            SIM_REQUIRE(element, CUDA_ERROR_ILLEGAL_ADDRESS);
            if (which) sim_store(element, type, all[row * n[2] + z]);
            else all[row * n[2] + z] = sim_load(element, type);
        }
    return CUDA_SUCCESS;
}

/* Along one axis, whose elements lie `step` apart. */
static void transform(double complex *all, wide total, wide length, wide step, int direction,
                      double complex *scratch) {
    double complex *roots = scratch + total;
    for (wide k = 0; k < length; k++) roots[k] = cexp(direction * 2 * M_PI * I * (double)k / (double)length);
    for (wide at = 0; at < total; at++) {
        wide k = at / step % length;
        scratch[at] = 0;
        for (wide j = 0; j < length; j++) scratch[at] += all[at + (j - k) * step] * roots[j * k % length];
    }
    memcpy(all, scratch, (size_t)total * sizeof *all);
}

static CUresult compute(CUcontext context, const struct request *request, wide total, double complex *all) {
    const struct plan *plan = &request->plan;
    const wide *n = plan->n;
    SIM_TRY(move(context, request, 0, all));
    if (plan->work_area) {
        char *work = sim_kernel_span(context, plan->work_area, plan->work_size, SIM_WRITE);
        SIM_REQUIRE(work, CUDA_ERROR_ILLEGAL_ADDRESS);
        memset(work, 0xff, plan->work_size);
    }
    transform(all, total, n[0], n[1] * n[2], request->direction, all + total);
    transform(all, total, n[1], n[2], request->direction, all + total);
    for (wide at = 0; at < total; at++) { /* the half of each row that a real result leaves out */
        wide z = at % n[2];
        if (z >= stored_length(plan, 0)) all[at] = conj(all[at - z + n[2] - z]);
    }
    transform(all, total, n[2], 1, request->direction, all + total);
    return move(context, request, 1, all);
}

static CUresult run(CUcontext context, const void *arguments) {
    const struct request *request = arguments;
    const struct plan *plan = &request->plan;
    wide total = plan->batch * plan->n[0] * plan->n[1] * plan->n[2];
    double complex *all = calloc((size_t)total, 3 * sizeof *all);
    CUresult status = all ? compute(context, request, total, all) : CUDA_ERROR_OUT_OF_MEMORY;
    free(all);
    return status;
}

int cufftXtExec(int number, uintptr_t input, uintptr_t output, int direction) {
    static const struct sim_work work = {"transform", run, NULL, sizeof(struct request)};
    ENTER(number);
    SIM_REQUIRE(plan->made, INVALID_PLAN);
    if (plan->ends[0].is_real) direction = FORWARD;
    if (plan->ends[1].is_real) direction = INVERSE;
    SIM_REQUIRE(input && output && abs(direction) == 1, INVALID_VALUE);
    SIM_REQUIRE((input | output) % (plan->is_double ? 16 : 8) == 0, INVALID_VALUE);
    SIM_REQUIRE(plan->work_area || !plan->no_own_work_area, NO_WORKSPACE);
    struct request request = {*plan, {input, output}, direction};
    return sim_bind_context() || sim_submit(plan->stream, &work, &request) ? EXEC_FAILED : SUCCESS;
}

/* A routine runs a plan of any kind, unless that is a real transform in the other direction. */
#define EXECUTOR(kind, direction, ...) \
    int cufftExec##kind(int number, uintptr_t input, uintptr_t output, ##__VA_ARGS__) { \
        ENTER(number); \
        SIM_REQUIRE(!plan->ends[direction == FORWARD].is_real, INVALID_VALUE); \
        return cufftXtExec(number, input, output, direction); \
    }

EXECUTOR(C2C, direction, int direction)
EXECUTOR(Z2Z, direction, int direction)
EXECUTOR(R2C, FORWARD)
EXECUTOR(D2Z, FORWARD)
EXECUTOR(C2R, INVERSE)
EXECUTOR(Z2D, INVERSE)
