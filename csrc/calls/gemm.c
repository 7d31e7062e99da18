/* The checked GEMM: every pointer is checked on every call, then a cached kernel is launched. */
#include <stdlib.h>

#include "matmul.h"

/* cuBLAS sums a dimension past 2^31 in one slow pass, so such a sum goes in pieces. */
#define K_PIECE ((int64_t)1 << 30)

struct cs_plan {
    cs_product product;
    bool swapped;
    _Atomic(cs_matmul *) matmuls; /* only grows, so threads read it without a lock */
};

cs_plan *cs_plan_new(const cs_product *product, int swapped) {
    cs_plan *plan = calloc(1, sizeof *plan);
    if (plan) plan->product = *product, plan->swapped = swapped;
    return plan;
}

void cs_plan_free(cs_plan *plan) {
    for (cs_matmul *matmul = plan->matmuls, *next; matmul; matmul = next) {
        next = matmul->next;
        cs_matmul_free(matmul);
    }
    free(plan);
}

/* From an operand's place among a, b and out to that among A, B and C, or back. */
static int index_of(const cs_plan *plan, int operand) { return operand < 2 ? operand ^ plan->swapped : 2; }

static cs_region region_of(const cs_product *p, int index, uint64_t address) {
    int64_t rows, cols;
    cs_stored_shape(p, index, &rows, &cols);
    return (cs_region){address,
                       rows * p->itemsize,
                       {cols, p->matrices[index]},
                       {p->ld[index] * p->itemsize, p->stride[index] * p->itemsize}};
}

/* The GPU that the operands and the stream are on. It adds a fault for each that is on another. */
static int common_device(cs_call *call) {
    const cs_access *first = NULL;
    int of_stream = cs_device_of_stream(call->stream), managed_on = 0;
    for (cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        if (x->pointer.kind == CS_MANAGED && x->pointer.device >= 0) managed_on = x->pointer.device;
        if (x->pointer.kind != CS_DEVICE) continue;
        if (!first) first = x;
        if (x->pointer.device == first->pointer.device) continue;
        cs_fault *fault = cs_refuse(call, x, CS_WRONG_DEVICE);
        fault->device = first->pointer.device, fault->other_argument = first->argument;
    }
    if (first && of_stream >= 0 && of_stream != first->pointer.device) {
        cs_fault *fault = cs_add_fault(call, CS_WRONG_DEVICE, -1);
        fault->access = *first, fault->device = of_stream, fault->other_argument = first->argument;
    }
    int device = first ? first->pointer.device : of_stream >= 0 ? of_stream : cs_current_device();
    return device < 0 ? managed_on : device;
}

/* Starts the call. Returns the operands' device, or CS_REFUSED. */
static int check(cs_call *call, const cs_plan *plan, const cs_place *operands, int count, uint64_t given) {
    static const int64_t no_values[CS_MAX_ARGUMENTS];
    uint64_t stream = cs_choose_stream(operands, count, given);
    if (!stream) return CS_REFUSED;
    cs_start_own_call(call, CS_NUMBER_OF_cublasLtMatmul, no_values, stream);
    for (int i = 0; i < count; i++) {
        cs_region region = region_of(&plan->product, index_of(plan, i), operands[i].address);
        cs_access *access = cs_add_access(call, index_of(plan, i), &region);
        access->side = CS_ON_DEVICE;
        access->itemsize = access->alignment = plan->product.itemsize;
        access->writes = i == 2;
    }
    cs_validate(call);
    if (call->fault_count) return cs_return_faults(call);
    if (call->undecided && count == 3) cs_refuse_overlap(call, &call->accesses[2]);
    int device = common_device(call);
    return call->fault_count ? cs_return_faults(call) : device;
}

int cs_gemm_device(const cs_plan *plan, const void *operands, int count, uint64_t stream) {
    cs_call call;
    return check(&call, plan, operands, count, stream);
}

/* The largest power of two, up to 256, that divides the address of every matrix. */
static uint32_t common_alignment(const cs_product *p, const uint64_t at[3]) {
    uint64_t bits = 256;
    for (int i = 0; i < 3; i++) bits |= at[i] | (uint64_t)(p->stride[i] * p->itemsize);
    return (uint32_t)(bits & -bits);
}

static int find_matmul(cs_plan *plan, int device, uint32_t alignment, cs_matmul **found) {
    for (*found = plan->matmuls; *found; *found = (*found)->next)
        if ((*found)->device == device && (*found)->alignment == alignment) return 0;
    int status = cs_matmul_new(&plan->product, device, alignment, found);
    if (status) return status;
    cs_matmul *head = plan->matmuls;
    do (*found)->next = head;
    while (!atomic_compare_exchange_weak(&plan->matmuls, &head, *found));
    return 0;
}

static cs_scalar scalar(int type, double re, double im) {
    if (cs_is_double(type)) return (cs_scalar){.twice = {re, im}};
    return (cs_scalar){.single = {(float)re, (float)im}};
}

static int run_in_pieces(const cs_product *whole, int device, const uint64_t at[3], const cs_scalar *alpha,
                         cs_scalar beta, CUstream stream, bool capturing) {
    int status = 0;
    for (int64_t done = 0; done < whole->k && !status; done += K_PIECE) {
        cs_product piece = *whole;
        uint64_t piece_at[3] = {at[0], at[1], at[2]};
        piece.k = whole->k - done < K_PIECE ? whole->k - done : K_PIECE;
        for (int i = 0; i < 2; i++) {
            bool k_counts_columns = (whole->op[i] == CUBLAS_OP_N) == (i == 0);
            int64_t rows, cols;
            cs_stored_shape(&piece, i, &rows, &cols);
            if (cols == 1) piece.ld[i] = rows;
            int64_t step = k_counts_columns ? whole->ld[i] : 1;
            piece_at[i] += (uint64_t)(done * step * piece.itemsize);
        }
        cs_matmul *matmul;
        status = cs_matmul_new(&piece, device, common_alignment(&piece, piece_at), &matmul);
        if (status) break;
        status = cs_matmul_run(matmul, piece_at, alpha, &beta, stream, capturing);
        cs_matmul_free(matmul);
        beta = scalar(whole->type, 1, 0);
    }
    return status;
}

static int dispatch(cs_plan *plan, int device, const uint64_t at[3], const cs_scalar *alpha,
                    const cs_scalar *beta, CUstream stream) {
    /* This query also returns the context's sticky error, without waiting for anything. */
    CUstreamCaptureStatus capturing;
    int status = cs_cu.cuStreamIsCapturing(stream, &capturing);
    if (status) return status;
    if (plan->product.k > INT32_MAX)
        return run_in_pieces(&plan->product, device, at, alpha, *beta, stream, capturing);
    cs_matmul *matmul;
    status = find_matmul(plan, device, common_alignment(&plan->product, at), &matmul);
    if (!status) status = cs_matmul_run(matmul, at, alpha, beta, stream, capturing);
    /* cuBLAS says only "execution failed" when a fault arrived in between. */
    int sticky = status ? cs_cu.cuStreamIsCapturing(stream, &capturing) : 0;
    return sticky ? sticky : status;
}

int cs_gemm_complex(cs_plan *plan, const void *operands, double alpha_re, double alpha_im, double beta_re,
                    double beta_im, uint64_t stream) {
    const cs_product *p = &plan->product;
    const cs_place *x = operands;
    cs_call call;
    cs_followed owners;
    int device = check(&call, plan, x, 3, stream);
    if (device == CS_REFUSED) return CS_REFUSED;
    int status = cs_follow_owners(device, call.stream, x, 3, &owners);
    if (status) return status;
    if (!cs_accept_own_call(&call, true)) return CS_UNORDERED;
    if (p->m && p->n && p->batch) {
        uint64_t at[3] = {x[index_of(plan, 0)].address, x[index_of(plan, 1)].address, x[2].address};
        if (!p->k) at[0] = at[1] = at[2]; /* never read, but empty arrays are often null */
        cs_scalar alpha = scalar(p->type, alpha_re, alpha_im), beta = scalar(p->type, beta_re, beta_im);
        bool pushed;
        status = cs_enter_device(device, &pushed);
        if (!status) status = dispatch(plan, device, at, &alpha, &beta, CS_STREAM(call.stream));
        cs_after(&call, status);
        cs_leave_device(pushed);
    }
    return status ? status : cs_lead_owners(device, call.stream, &owners);
}

int cs_gemm(cs_plan *plan, const void *operands, double alpha, double beta, uint64_t stream) {
    return cs_gemm_complex(plan, operands, alpha, 0, beta, 0, stream);
}
