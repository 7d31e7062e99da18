/* Passes a call to OpenBLAS, after checking what cuBLAS checks and the memory that its kernel would touch. */
#include "forwarding.h"

/* OpenBLAS has no 16-bit numbers, so it gets a copy in single precision. */
static cudaDataType widened(cudaDataType type) {
    return type == CUDA_R_16F || type == CUDA_R_16BF ? CUDA_R_32F : type;
}

static size_t item_bytes(cudaDataType type) {
    return (int)type == CS_R_32I ? 4 : (int)type == CS_R_64I ? 8 : sim_type_bytes(type);
}

static const struct sim_form *choose_form(const struct sim_call *call) {
    const struct sim_routine *routine = call->routine;
    for (const struct sim_form *form = routine->forms; form < routine->forms + routine->form_count; form++) {
        int same = 0;
        for (int i = 0; i < call->operand_count; i++) {
            int type = widened(call->operands[i].type);
            same += (type == CS_R_64I ? CS_R_32I : type) == (int)form->operands[i];
        }
        if (same == call->operand_count) return form;
    }
    return NULL;
}

/* Where an operand's block is, and the copy that stands in for it, if there is one. */
struct block {
    char *data, *copy;
};

static char *find_span(CUcontext context, const struct sim_call *call, uintptr_t address, int64_t bytes,
                       enum sim_use use) {
    return call->routine->is_xt ? sim_copy_span(address, bytes, CU_MEMORYTYPE_UNIFIED, use)
                                : sim_kernel_span(context, address, bytes, use);
}

static CUresult locate(CUcontext context, struct sim_call *call, int number, int64_t member, char **data) {
    const struct sim_operand *x = &call->operands[number];
    uintptr_t address = call->values[x->argument];
    size_t item = item_bytes(x->type);
    if (x->side == SIM_ON_HOST) {
        *data = x->writes ? (char *)address : call->host_inputs[number];
        return CUDA_SUCCESS;
    }
    if (x->table) {
        char *entry = find_span(context, call, address + member * sizeof address, sizeof address, SIM_READ);
        SIM_REQUIRE(entry, CUDA_ERROR_ILLEGAL_ADDRESS);
        memcpy(&address, entry, sizeof address);
    } else {
        address += (uintptr_t)member * (uintptr_t)x->stride * item;
    }
    SIM_REQUIRE(address % item == 0, CUDA_ERROR_MISALIGNED_ADDRESS);
    *data = find_span(context, call, address, cs_multiply(x->count, item), x->writes ? SIM_WRITE : SIM_READ);
    return *data ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static bool is_skipped(const struct sim_call *call, const struct sim_operand *x,
                       const struct block blocks[]) {
    if (x->count <= 0) return true;
    return x->scaled_by >= 0 && sim_load(blocks[x->scaled_by].data, call->operands[x->scaled_by].type) == 0;
}

/* A scalar comes before what it scales. An operand that cuBLAS would not read is all zeros. */
static CUresult prepare(CUcontext context, struct sim_call *call, int number, int64_t member,
                        struct block blocks[]) {
    const struct sim_operand *x = &call->operands[number];
    struct block *block = &blocks[number];
    if (!x->used) return CUDA_SUCCESS;
    bool spared = is_skipped(call, x, blocks);
    if (!spared) SIM_TRY(locate(context, call, number, member, &block->data));
    if (!spared && widened(x->type) == x->type) return CUDA_SUCCESS;
    block->copy = calloc(cs_max(x->count, 1), item_bytes(widened(x->type)));
    SIM_REQUIRE(block->copy, CUDA_ERROR_OUT_OF_MEMORY);
    for (int64_t i = 0; !spared && i < x->count; i++)
        ((float *)block->copy)[i] = creal(sim_load(block->data + 2 * i, x->type));
    return CUDA_SUCCESS;
}

/* Copies only the elements that changed, since other data may lie between an operand's elements. */
static void copy_back(const struct sim_operand *x, const struct block *block) {
    for (int64_t i = 0; x->writes && block->data && block->copy && i < x->count; i++) {
        float before = creal(sim_load(block->data + 2 * i, x->type)), after = ((float *)block->copy)[i];
        if (memcmp(&before, &after, sizeof after)) sim_store(block->data + 2 * i, x->type, after);
    }
}

static const char *letters_of(char option) {
    return option == 'O' ? "NTC" : option == 'F' ? "LU" : option == 'D' ? "NU" : "LR";
}

static bool compute(const struct sim_call *call, int64_t number, const struct block blocks[]) {
    struct sim_member member = {call, number, {0}};
    int integers[SIM_MOST_ARGUMENTS], count = 0;
    const char *passing = call->routine->family->passing;
    for (int i = 0; passing[i]; i++) {
        if (passing[i] == '-') continue;
        void **argument = &member.arguments[count++];
        if (passing[i] == 'i') {
            integers[i] = (int)call->values[i];
            *argument = &integers[i];
        } else if (passing[i] == 'p') {
            *argument = blocks->copy ? blocks->copy : blocks->data;
            blocks++;
        } else {
            *argument = (char *)letters_of(passing[i]) + call->values[i];
        }
    }
    while (count < SIM_MOST_ARGUMENTS) member.arguments[count++] = SIM_STRING_LENGTH;
    return call->routine->family->recipe(&member);
}

static CUresult run(CUcontext context, const void *arguments) {
    struct sim_call call = *(const struct sim_call *)arguments;
    CUresult status = CUDA_SUCCESS;
    for (int64_t member = 0; !status && member < call.batch; member++) {
        struct block blocks[SIM_MOST_OPERANDS] = {0};
        for (int i = 0; !status && i < call.operand_count; i++)
            status = prepare(context, &call, i, member, blocks);
        if (!status && !compute(&call, member, blocks)) status = CUDA_ERROR_OUT_OF_MEMORY;
        for (int i = 0; i < call.operand_count; i++) {
            if (!status) copy_back(&call.operands[i], &blocks[i]);
            free(blocks[i].copy);
        }
    }
    return status;
}

/* The host's inputs are read now, as a graph keeps their values and not their addresses. */
static cublasStatus_t take_operands(struct sim_call *call, bool device_mode, bool *blocks) {
    for (int i = 0; i < call->operand_count; i++) {
        struct sim_operand *x = &call->operands[i];
        const void *address = (void *)(uintptr_t)call->values[x->argument];
        call->batch = cs_max(call->batch, x->batch);
        if (x->optional && !address) x->used = false;
        if (x->side == SIM_BY_MODE) {
            SIM_BLAS_ARGUMENT(address || !x->used);
            x->side = device_mode ? SIM_ON_DEVICE : SIM_ON_HOST;
            *blocks |= x->writes && !device_mode;
        } else if (x->side == SIM_ON_HOST) {
            x->used = false; /* the report on the arguments, which is made already */
        }
        if (x->used && x->side == SIM_ON_HOST && !x->writes)
            memcpy(call->host_inputs[i], address, x->count * item_bytes(x->type));
    }
    return CUBLAS_STATUS_SUCCESS;
}

static const char *why_not_computed(struct sim_call *call) {
    if (!(call->form = choose_form(call))) return "OpenBLAS has no routine for these types";
    const char *passing = call->routine->family->passing;
    for (int i = 0; passing[i]; i++)
        if (passing[i] == 'i' && call->values[i] != (int)call->values[i])
            return "a size or an increment does not fit 32 bits";
    const char *reason = sim_load_openblas();
    if (reason || !call->form->symbol) return reason;
    return (call->function = sim_openblas_function(call->form->symbol)) ? NULL : "OpenBLAS lacks it";
}

static cublasStatus_t read_handle(const struct sim_call *call, struct cublasContext *settings) {
    SIM_LOCK;
    cublasHandle_t handle = (cublasHandle_t)(uintptr_t)call->values[0];
    if (call->routine->is_xt)
        return sim_handle_live(SIM_XT, handle) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
    SIM_TRY(sim_check_handle(handle));
    *settings = *handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t sim_forward(const struct sim_routine *routine, const int64_t *values) {
    static const struct sim_work work = {"blas", run, NULL, sizeof(struct sim_call)};
    struct sim_call call = {.routine = routine};
    struct cublasContext settings = {0};
    memcpy(call.values, values, strlen(routine->family->passing) * sizeof *values);
    SIM_TRY(read_handle(&call, &settings));
    SIM_TRY(routine->family->describe(&call));
    if (call.idle) return CUBLAS_STATUS_SUCCESS;
    const char *reason =
        call.is_beyond_blas ? "BLAS does not define it for these arguments" : why_not_computed(&call);
    if (reason) return sim_unsupported(routine->name, reason, CUBLAS_STATUS_NOT_SUPPORTED);
    bool blocks = routine->is_xt;
    SIM_TRY(take_operands(&call, settings.pointer_mode == CUBLAS_POINTER_MODE_DEVICE, &blocks));
    SIM_TRY(sim_submit_blas(settings.stream, &work, &call));
    return blocks && cuStreamSynchronize(settings.stream) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                          : CUBLAS_STATUS_SUCCESS;
}
