/* cuBLASLt's descriptors. Each kind is a table of attributes, indexed by their number. */
#include "blas.h"

#define ATTRIBUTES 64
#define DEFAULT_ALIGNMENT 256

struct attribute {
    size_t bytes;  /* zero for one that has no default and was never set */
    int64_t value; /* a shorter one lies in the low bytes */
};

#define NARROW(x) {sizeof(int32_t), x}
#define WIDE(x) {sizeof(int64_t), x}

typedef struct attribute descriptor[ATTRIBUTES];

int64_t sim_lt_attribute(const void *handle, int attribute) {
    const struct attribute *slot = (const struct attribute *)handle + attribute;
    return slot->bytes == sizeof(int32_t) ? (int32_t)slot->value : slot->value;
}

static cublasStatus_t create(enum sim_handle_kind kind, void *result, const descriptor defaults) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(result);
    void *handle = sim_handle_new(kind, sizeof(descriptor));
    SIM_REQUIRE(handle, CUBLAS_STATUS_ALLOC_FAILED);
    memcpy(handle, defaults, sizeof(descriptor));
    memcpy(result, &handle, sizeof handle);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(enum sim_handle_kind kind, void *handle) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(!handle || sim_handle_delete(kind, handle));
    return CUBLAS_STATUS_SUCCESS;
}

static struct attribute *find(enum sim_handle_kind kind, void *handle, int attribute) {
    if (!sim_handle_live(kind, handle) || attribute < 0 || attribute >= ATTRIBUTES) return NULL;
    return (struct attribute *)handle + attribute;
}

static bool fits(const struct attribute *slot, size_t bytes) {
    return slot->bytes ? bytes == slot->bytes : bytes && bytes <= sizeof slot->value;
}

static cublasStatus_t set(enum sim_handle_kind kind, void *handle, int attribute, const void *value,
                          size_t bytes) {
    SIM_LOCK;
    struct attribute *slot = find(kind, handle, attribute);
    SIM_BLAS_ARGUMENT(slot && value && fits(slot, bytes));
    slot->bytes = bytes;
    memcpy(&slot->value, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

/* With no buffer, this reports the attribute's size. */
static cublasStatus_t get(enum sim_handle_kind kind, void *handle, int attribute, void *value, size_t bytes,
                          size_t *written) {
    SIM_LOCK;
    struct attribute *slot = find(kind, handle, attribute);
    SIM_BLAS_ARGUMENT(slot && (bytes ? value && fits(slot, bytes) : written && slot->bytes));
    if (bytes) memcpy(value, &slot->value, bytes);
    if (written) *written = bytes ? bytes : slot->bytes;
    return CUBLAS_STATUS_SUCCESS;
}

#define DEFINE_ACCESSORS(name, kind) \
    cublasStatus_t name##Destroy(name##_t handle) { return destroy(kind, handle); } \
    cublasStatus_t name##SetAttribute(name##_t handle, int attribute, const void *value, size_t bytes) { \
        return set(kind, handle, attribute, value, bytes); \
    } \
    cublasStatus_t name##GetAttribute(name##_t handle, int attribute, void *value, size_t bytes, \
                                      size_t *written) { \
        return get(kind, handle, attribute, value, bytes, written); \
    }

DEFINE_ACCESSORS(cublasLtMatmulDesc, SIM_LT_OPERATION)
DEFINE_ACCESSORS(cublasLtMatrixLayout, SIM_LT_LAYOUT)
DEFINE_ACCESSORS(cublasLtMatmulPreference, SIM_LT_PREFERENCE)
typedef void *cublasLtMatrixTransformDesc_t;
DEFINE_ACCESSORS(cublasLtMatrixTransformDesc, SIM_LT_TRANSFORM)

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                                        cudaDataType scale) {
    const descriptor defaults = {
        [CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] = NARROW(compute),
        [CUBLASLT_MATMUL_DESC_SCALE_TYPE] = NARROW(scale),
        [CUBLASLT_MATMUL_DESC_POINTER_MODE] = NARROW(CUBLAS_POINTER_MODE_HOST),
        [CUBLASLT_MATMUL_DESC_TRANSA] = NARROW(CUBLAS_OP_N),
        [CUBLASLT_MATMUL_DESC_TRANSB] = NARROW(CUBLAS_OP_N),
        [CUBLASLT_MATMUL_DESC_TRANSC] = NARROW(CUBLAS_OP_N),
        [CUBLASLT_MATMUL_DESC_FILL_MODE] = NARROW(CUBLAS_FILL_MODE_FULL),
        [CUBLASLT_MATMUL_DESC_EPILOGUE] = NARROW(CUBLASLT_EPILOGUE_DEFAULT),
        [CUBLASLT_MATMUL_DESC_BIAS_POINTER] = WIDE(0),
        [CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE] = NARROW(-1),
    };
    return create(SIM_LT_OPERATION, operation, defaults);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
    const descriptor defaults = {
        [CUBLASLT_MATRIX_LAYOUT_TYPE] = NARROW(type),
        [CUBLASLT_MATRIX_LAYOUT_ORDER] = NARROW(CUBLASLT_ORDER_COL),
        [CUBLASLT_MATRIX_LAYOUT_ROWS] = WIDE(rows),
        [CUBLASLT_MATRIX_LAYOUT_COLS] = WIDE(cols),
        [CUBLASLT_MATRIX_LAYOUT_LD] = WIDE(ld),
        [CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] = NARROW(1),
        [CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] = WIDE(0),
        [CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET] = WIDE(0),
    };
    return create(SIM_LT_LAYOUT, layout, defaults);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
    static const descriptor defaults = {
        [CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES] = WIDE(0),
        [CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] = NARROW(CUBLASLT_REDUCTION_SCHEME_MASK),
        [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES] = NARROW(DEFAULT_ALIGNMENT),
        [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES] = NARROW(DEFAULT_ALIGNMENT),
        [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES] = NARROW(DEFAULT_ALIGNMENT),
        [CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES] = NARROW(DEFAULT_ALIGNMENT),
    };
    return create(SIM_LT_PREFERENCE, preference, defaults);
}

cublasStatus_t cublasLtMatrixTransformDescCreate(void **transform, cudaDataType scale) {
    const descriptor defaults = {NARROW(scale), NARROW(CUBLAS_POINTER_MODE_HOST), NARROW(CUBLAS_OP_N),
                                 NARROW(CUBLAS_OP_N)};
    return create(SIM_LT_TRANSFORM, transform, defaults);
}
