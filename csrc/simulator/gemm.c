/* The one GEMM behind every entry point: what the library checks, then what the kernel touches. */
#include "blas.h"

cublasStatus_t sim_set_operation(struct sim_matrix *matrix, cublasOperation_t operation) {
    SIM_BLAS_ARGUMENT(operation >= CUBLAS_OP_N && operation <= CUBLAS_OP_C);
    matrix->transposed ^= operation != CUBLAS_OP_N;
    matrix->conjugated = operation == CUBLAS_OP_C;
    return CUBLAS_STATUS_SUCCESS;
}

cudaDataType sim_scale_type(const struct sim_gemm *gemm) {
    cudaDataType in = gemm->operands[SIM_A].type, out = gemm->operands[SIM_D].type;
    bool narrow = in == CUDA_R_16F || in == CUDA_R_16BF;
    if (in != gemm->operands[SIM_B].type || out != gemm->operands[SIM_C].type) return -1;
    if (out != in && !(narrow && out == CUDA_R_32F)) return -1;
    if (gemm->compute < CUBLAS_COMPUTE_16F || gemm->compute > CUBLAS_COMPUTE_32F_FAST_TF32) return -1;
    cudaDataType scale = cs_scale_type(gemm->compute, out);
    return scale == out || (narrow && scale == CUDA_R_32F) ? scale : -1;
}

struct shape {
    int64_t rows, columns;
};

static struct shape stored_shape(const struct sim_gemm *gemm, int operand) {
    int64_t rows = operand == SIM_B ? gemm->k : gemm->m;
    int64_t columns = operand == SIM_A ? gemm->k : gemm->n;
    return gemm->operands[operand].transposed ? (struct shape){columns, rows} : (struct shape){rows, columns};
}

cublasStatus_t sim_check_gemm(const struct sim_gemm *gemm) {
    SIM_BLAS_ARGUMENT(gemm->m >= 0 && gemm->n >= 0 && gemm->k >= 0 && gemm->batch >= 0);
    for (int i = 0; i < SIM_OPERANDS; i++)
        SIM_BLAS_ARGUMENT(gemm->operands[i].ld >= stored_shape(gemm, i).rows);
    if (!sim_type_bytes(gemm->operands[SIM_A].type))
        return sim_unsupported("products of integers or of 8-bit numbers", NULL, CUBLAS_STATUS_NOT_SUPPORTED);
    return sim_scale_type(gemm) < 0 ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

static bool counts(const struct sim_gemm *gemm, int operand) {
    if (operand == SIM_D) return true;
    return operand == SIM_C ? gemm->beta != 0 : gemm->k && gemm->alpha != 0;
}

/* With a zero alpha these forms of cuBLAS still read A and B, though no result depends on them. */
static bool reads_anyway(const struct sim_gemm *gemm, int operand) {
    bool mixed = gemm->operands[SIM_A].type != sim_scale_type(gemm);
    return operand < SIM_C && gemm->k && (gemm->tables || gemm->through_lt || mixed);
}

static CUresult locate(CUcontext context, const struct sim_gemm *gemm, int operand, int64_t member,
                       char **data) {
    const struct sim_matrix *matrix = &gemm->operands[operand];
    size_t item = sim_type_bytes(matrix->type);
    uintptr_t address = (uintptr_t)matrix->address;
    if (gemm->tables) {
        uintptr_t place = address + member * sizeof address;
        char *entry = sim_kernel_span(context, place, sizeof address, SIM_READ);
        SIM_REQUIRE(entry, CUDA_ERROR_ILLEGAL_ADDRESS);
        memcpy(&address, entry, sizeof address);
        SIM_REQUIRE(address % item == 0, CUDA_ERROR_MISALIGNED_ADDRESS);
    } else {
        address += (uintptr_t)member * (uintptr_t)matrix->stride * item;
    }
    struct shape shape = stored_shape(gemm, operand);
    int64_t count = cs_add(cs_multiply(shape.columns - 1, matrix->ld), shape.rows);
    *data =
        sim_kernel_span(context, address, cs_multiply(count, item), operand == SIM_D ? SIM_WRITE : SIM_READ);
    return *data ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult locate_member(CUcontext context, const struct sim_gemm *gemm, int64_t member,
                              char *data[SIM_OPERANDS]) {
    for (int i = 0; i < SIM_OPERANDS; i++) {
        if (counts(gemm, i) || reads_anyway(gemm, i)) SIM_TRY(locate(context, gemm, i, member, &data[i]));
        if (!counts(gemm, i)) data[i] = NULL;
    }
    return CUDA_SUCCESS;
}

static CUresult load_scalar(CUcontext context, const void *address, cudaDataType type,
                            double complex *value) {
    char *data = sim_kernel_span(context, (uintptr_t)address, sim_type_bytes(type), SIM_READ);
    SIM_REQUIRE(data, CUDA_ERROR_ILLEGAL_ADDRESS);
    *value = sim_load(data, type);
    return CUDA_SUCCESS;
}

static CUresult run(CUcontext context, const void *arguments) {
    struct sim_gemm gemm = *(const struct sim_gemm *)arguments;
    if (gemm.device_scalars) {
        SIM_TRY(load_scalar(context, gemm.alpha_address, sim_scale_type(&gemm), &gemm.alpha));
        SIM_TRY(load_scalar(context, gemm.beta_address, sim_scale_type(&gemm), &gemm.beta));
    }
    if (gemm.workspace_bytes &&
        !sim_kernel_span(context, (uintptr_t)gemm.workspace, gemm.workspace_bytes, SIM_WRITE))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    char *data[SIM_OPERANDS];
    /* The first pass makes a fault anywhere in the batch leave every result untouched. */
    for (int64_t member = 0; member < gemm.batch; member++)
        SIM_TRY(locate_member(context, &gemm, member, data));
    for (int64_t member = 0; member < gemm.batch; member++) {
        SIM_TRY(locate_member(context, &gemm, member, data));
        sim_multiply(&gemm, data);
    }
    return CUDA_SUCCESS;
}

cublasStatus_t sim_launch_gemm(struct sim_gemm *gemm, CUstream handle) {
    static const struct sim_work plain = {"gemm", run, NULL, sizeof *gemm};
    static const struct sim_work lt = {"lt_matmul", run, NULL, sizeof *gemm};
    SIM_TRY(sim_check_gemm(gemm));
    if (!gemm->m || !gemm->n || !gemm->batch) return CUBLAS_STATUS_SUCCESS;
    SIM_BLAS_ARGUMENT(gemm->alpha_address && gemm->beta_address);
    if (!gemm->device_scalars) { /* a device address crashes here, as it does in cuBLAS */
        gemm->alpha = sim_load(gemm->alpha_address, sim_scale_type(gemm));
        gemm->beta = sim_load(gemm->beta_address, sim_scale_type(gemm));
    }
    for (int i = 0; i < SIM_OPERANDS; i++) {
        const struct sim_matrix *matrix = &gemm->operands[i];
        size_t alignment = gemm->tables ? sizeof(void *) : sim_type_bytes(matrix->type);
        SIM_REQUIRE((uintptr_t)matrix->address % alignment == 0, CUBLAS_STATUS_NOT_SUPPORTED);
    }
    return sim_submit_blas(handle, gemm->through_lt ? &lt : &plain, gemm);
}

/* cuBLAS's entry points are generated, and all end here. */
cublasStatus_t sim_gemm(cublasHandle_t handle, int transa, int transb, struct sim_gemm gemm) {
    SIM_LOCK;
    SIM_TRY(sim_check_handle(handle));
    SIM_TRY(sim_set_operation(&gemm.operands[SIM_A], transa));
    SIM_TRY(sim_set_operation(&gemm.operands[SIM_B], transb));
    for (int i = 0; i < SIM_OPERANDS; i++) SIM_BLAS_ARGUMENT(gemm.operands[i].ld > 0);
    gemm.device_scalars = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
    return sim_launch_gemm(&gemm, handle->stream);
}
