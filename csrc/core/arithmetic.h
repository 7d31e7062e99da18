/* What the contracts' expressions compile to. Results saturate far beyond any allocation, so an
 * absurd size is refused as too large and never wraps around to a small one. */
#ifndef CS_ARITHMETIC_H
#define CS_ARITHMETIC_H

#include <stdbool.h>

#include "cuda/cuda_types.h"

#define CS_HUGE ((int64_t)1 << 62)

static inline int64_t cs_saturate(__int128 x) {
    return x > CS_HUGE ? CS_HUGE : x < -CS_HUGE ? -CS_HUGE : (int64_t)x;
}

static inline int64_t cs_add(int64_t a, int64_t b) { return cs_saturate((__int128)a + b); }
static inline int64_t cs_subtract(int64_t a, int64_t b) { return cs_saturate((__int128)a - b); }
static inline int64_t cs_multiply(int64_t a, int64_t b) {
    if (a == (int32_t)a && b == (int32_t)b) return a * b;
    return cs_saturate((__int128)a * b);
}
static inline int64_t cs_abs(int64_t a) { return a < 0 ? cs_subtract(0, a) : a; }
static inline int64_t cs_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cs_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* Not toupper(), which follows the locale. */
static inline int cs_upper(int64_t c) { return (int)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c); }

/* The number that a legacy option stands for. See LETTERS in vocabulary.py. */
static inline int cs_letter(int64_t letter) {
    int upper = cs_upper(letter);
    return upper == 'C' ? 2 : upper != 'N' && upper != 'L';
}

enum { CS_R_8I = 3, CS_C_16F = 6, CS_C_8I = 7, CS_R_32I = 10, CS_C_16BF = 15, CS_R_64I = 24 };

/* The type of a complex number's parts; any other type is its own. */
static inline int cs_real_type(int64_t type) {
    switch (type) {
    case CUDA_C_32F: return CUDA_R_32F;
    case CUDA_C_64F: return CUDA_R_64F;
    case CS_C_16F: return CUDA_R_16F;
    case CS_C_16BF: return CUDA_R_16BF;
    case CS_C_8I: return CS_R_8I;
    }
    return (int)type;
}

/* The element type for an ncclDataType_t. Signs do not count. A later release's is no type of ours. */
static inline int cs_nccl_type(int64_t type) {
    enum { R_8U = 8, R_8F_E4M3 = 28, R_8F_E5M2 = 29 };
    static const int types[] = {CS_R_8I,    R_8U,       CS_R_32I,   CS_R_32I,    CS_R_64I,  CS_R_64I,
                                CUDA_R_16F, CUDA_R_32F, CUDA_R_64F, CUDA_R_16BF, R_8F_E4M3, R_8F_E5M2};
    return (uint64_t)type < sizeof types / sizeof *types ? types[type] : INT32_MAX;
}

/* Whether a cudaMemcpyKind puts this end of the copy on the host. */
static inline bool cs_is_host_end(int64_t kind, bool is_destination) {
    return kind == cudaMemcpyHostToHost ||
           kind == (is_destination ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice);
}

/* The type of alpha and beta in the Ex products; -1, plain bytes, for an unknown compute type. */
static inline int cs_scale_type(int64_t compute, int64_t result) {
    bool is_complex = cs_real_type(result) != result;
    switch (compute) {
    case 64:
    case 65: return CUDA_R_16F;
    case 68:
    case 69:
    case 74:
    case 75:
    case 77:
    case 78: return is_complex ? CUDA_C_32F : CUDA_R_32F;
    case 70:
    case 71:
    case 79: return is_complex ? CUDA_C_64F : CUDA_R_64F;
    case 72:
    case 73: return CS_R_32I;
    }
    /* Before CUDA 11 the compute type was a data type, and C callers may still pass one. */
    return compute >= 0 && compute < 64 ? (int)compute : -1;
}

#endif
