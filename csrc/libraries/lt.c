/* cuBLASLt. Shapes, types and the pointer mode are read from the call's descriptors, through the
 * library's own getters. Whatever else a descriptor asks for counts as unchecked. */
#include "libraries.h"

enum { NONE = -1, UNKNOWN_TYPE = INT32_MAX };
enum {
    GRADIENTS = (CUBLASLT_EPILOGUE_DRELU_BGRAD ^ CUBLASLT_EPILOGUE_DRELU) | CUBLASLT_EPILOGUE_BGRADA |
    CUBLASLT_EPILOGUE_BGRADB
};

typedef struct {
    int (*get)(void *, int, void *, size_t, size_t *);
    void *address;
    int argument;
    bool failed;
} descriptor;

static int64_t attribute(descriptor *from, int number, size_t bytes) {
    union {
        int32_t narrow;
        int64_t wide;
    } value = {.wide = 0};
    size_t written;
    from->failed = from->failed || from->get(from->address, number, &value, bytes, &written);
    return bytes == sizeof value.narrow ? value.narrow : value.wide;
}

static int narrow(descriptor *from, int number) { return (int)attribute(from, number, 4); }
static int64_t wide(descriptor *from, int number) { return attribute(from, number, 8); }

static descriptor open_descriptor(cs_call *call, int argument, bool is_layout) {
    const cs_getters *get = call->get;
    int64_t address = call->values[argument];
    descriptor opened = {is_layout ? get->lt_layout : get->lt_operation, (void *)address, argument, false};
    /* Probing costs a system call, so only an address that looks truncated to 32 bits is probed. */
    bool lost = address && (address == (int32_t)address || address == (uint32_t)address) &&
                !cs_readable((uint64_t)address);
    if (lost) cs_add_fault(call, CS_INVALID_HANDLE, argument);
    opened.failed = lost || !address || !opened.get;
    return opened;
}

/* A matrix's layout is the argument after it. No leading dimension is refused: 0 broadcasts. */
static cs_data read_matrix(cs_call *call, int argument, int scaled_by) {
    descriptor layout = open_descriptor(call, argument + 1, true);
    int type = narrow(&layout, CUBLASLT_MATRIX_LAYOUT_TYPE);
    cs_data data = cs_one_element(argument, type, CS_ON_DEVICE, false);
    int order = narrow(&layout, CUBLASLT_MATRIX_LAYOUT_ORDER);
    int64_t rows = wide(&layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
    int64_t cols = wide(&layout, CUBLASLT_MATRIX_LAYOUT_COLS);
    data.rows = order == CUBLASLT_ORDER_ROW ? cols : rows;
    data.cols = order == CUBLASLT_ORDER_ROW ? rows : cols;
    data.step = wide(&layout, CUBLASLT_MATRIX_LAYOUT_LD);
    data.batch = narrow(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    if (data.batch > 1) data.stride = wide(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    data.scaled_by = scaled_by;
    bool planar = cs_real_type(type) != type && wide(&layout, CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET),
         failed = layout.failed;
    /* Releases that lack this attribute have strided batches only, which is what 0 means. */
    int batching = narrow(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE);
    data.table = batching == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
    if (failed || (batching && !data.table)) {
        call->undecided = true;
        data.batch = 0;
    } else if (planar || data.step < 0 || (order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW)) {
        data.type = UNKNOWN_TYPE; /* which leaves only its side to check */
    }
    return data;
}

static bool is_empty(const cs_data *data) { return !data->rows || !data->cols || data->batch <= 0; }

typedef cs_lt_matmul_arguments arguments;

static void add_scalar(cs_call *call, int argument, int type, bool on_device) {
    cs_data scalar = cs_one_element(argument, type, CS_BY_MODE, false);
    call->device_mode = on_device;
    cs_add_data(call, &scalar);
}

/* Of a vector of scalars, only the first is checked. False for a mode that we do not know. */
static bool add_scalars(cs_call *call, const arguments *at, descriptor *operation) {
    int type = narrow(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE);
    int mode = narrow(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE);
    bool beta_on_host = mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST;
    bool known =
        !operation->failed && mode >= 0 && mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST;
    call->undecided |= !known || mode > CUBLAS_POINTER_MODE_DEVICE;
    if (!known) return false;
    add_scalar(call, at->alpha, type, mode != CUBLAS_POINTER_MODE_HOST);
    if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) call->zero |= 1u << at->beta;
    else add_scalar(call, at->beta, type, mode != CUBLAS_POINTER_MODE_HOST && !beta_on_host);
    return true;
}

/* For an attribute that an older release lacks. */
static int64_t attribute_or(descriptor from, int number, size_t bytes, int otherwise) {
    int64_t value = attribute(&from, number, bytes);
    return from.failed ? otherwise : value;
}

static cs_data one_extra(const descriptor *operation, int type, bool writes) {
    cs_data data = cs_one_element(operation->argument, type, CS_ON_DEVICE, writes);
    data.in_place = true; /* the manual does not forbid an overlap */
    return data;
}

static void add_extra(cs_call *call, descriptor *operation, int attribute, cs_data data) {
    uint64_t address = (uint64_t)wide(operation, attribute);
    cs_access *access = address ? cs_add_block(call, &data, address) : NULL;
    if (access) access->attribute = attribute;
}

/* Unless its type is stated it has D's, but with inputs of a byte or less that has exceptions. */
static cs_data read_bias(cs_call *call, descriptor *operation, int epilogue, int input_type,
                         const cs_data *d) {
    int type = (int)attribute_or(*operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 4, NONE);
    if (type == NONE) type = cs_itemsize(input_type) > 1 ? d->type : UNKNOWN_TYPE;
    descriptor layout = open_descriptor(call, d->argument + 1, true);
    if (narrow(&layout, CUBLASLT_MATRIX_LAYOUT_ORDER) != CUBLASLT_ORDER_COL || d->table) type = UNKNOWN_TYPE;
    cs_data bias = one_extra(operation, type, epilogue & GRADIENTS);
    bias.rows = epilogue & CUBLASLT_EPILOGUE_BGRADB ? d->cols : d->rows;
    if (d->batch > 1 &&
        (bias.stride = attribute_or(*operation, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, 8, 0)))
        bias.batch = d->batch;
    return bias;
}

/* In any mode but the first, a scale is a table of which only the side is checked. */
static void add_scale(cs_call *call, descriptor *operation, int attribute, int mode) {
    int type = attribute_or(*operation, mode, 4, 0) ? UNKNOWN_TYPE : CUDA_R_32F;
    add_extra(call, operation, attribute, one_extra(operation, type, false));
}

static void add_extras(cs_call *call, descriptor *operation, int input_type, const cs_data *d) {
    int epilogue = narrow(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
    if (epilogue & (CUBLASLT_EPILOGUE_BIAS | GRADIENTS))
        add_extra(call, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                  read_bias(call, operation, epilogue, input_type, d));
    if (epilogue & (CUBLASLT_EPILOGUE_RELU_AUX ^ CUBLASLT_EPILOGUE_RELU))
        add_extra(call, operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
                  one_extra(operation, UNKNOWN_TYPE, false));
    /* Only floating-point types of a byte or less are scaled. */
    if (cs_itemsize(input_type) > 1 || input_type == CS_R_8I) return;
    add_scale(call, operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_A_SCALE_MODE);
    add_scale(call, operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_MODE);
    add_scale(call, operation, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, CUBLASLT_MATMUL_DESC_D_SCALE_MODE);
    add_extra(call, operation, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, one_extra(operation, CUDA_R_32F, true));
}

void cs_read_lt_matmul(cs_call *call, const arguments *at) {
    /* The row has added the workspace, with the alignment that older releases ask for. */
    if (call->access_count && call->get->version && call->get->version() >= 130000)
        call->accesses->alignment = 256;
    descriptor operation = open_descriptor(call, at->computeDesc, false);
    cs_data d = read_matrix(call, at->D, NONE);
    d.writes = true;
    if (is_empty(&d) || !add_scalars(call, at, &operation)) return;
    cs_data a = read_matrix(call, at->A, NONE), b = read_matrix(call, at->B, NONE);
    cs_add_data(call, &a);
    cs_add_data(call, &b);
    /* Callers with no C pass D in its place, under a layout that need not fit it. */
    if (call->values[at->C] != call->values[at->D] && !(call->zero >> at->beta & 1)) {
        cs_data c = read_matrix(call, at->C, at->beta);
        cs_add_data(call, &c);
    }
    cs_add_data(call, &d);
    add_extras(call, &operation, a.type, &d);
}

/* The scalars go unread, so an input may be unreferenced, and only its side is checked. */
void cs_read_lt_transform(cs_call *call, const cs_lt_transform_arguments *at) {
    cs_data result = read_matrix(call, at->C, NONE);
    result.writes = call->undecided = true;
    if (is_empty(&result)) return;
    const int inputs[] = {at->A, at->B};
    for (size_t i = 0; i < CS_LENGTH(inputs); i++) {
        cs_data data = cs_one_element(inputs[i], UNKNOWN_TYPE, CS_ON_DEVICE, false);
        if (call->values[inputs[i]]) cs_add_data(call, &data);
    }
    cs_add_data(call, &result);
}
