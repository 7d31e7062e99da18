/* The numbers: every type is widened to double, multiplied in tiles, and rounded once. */
#include <math.h>

#include "blas.h"

#define TILE 64

size_t sim_type_bytes(cudaDataType type) {
    switch (type) {
    case CUDA_R_16F:
    case CUDA_R_16BF: return 2;
    case CUDA_R_32F: return 4;
    case CUDA_R_64F:
    case CUDA_C_32F: return 8;
    case CUDA_C_64F: return 16;
    default: return 0;
    }
}

bool sim_is_complex(cudaDataType type) { return type == CUDA_C_32F || type == CUDA_C_64F; }

double sim_widen(uint16_t bits, int fraction_bits) {
    int all_ones = 0x7fff >> fraction_bits, bias = all_ones / 2, one = 1 << fraction_bits;
    int exponent = (bits & 0x7fff) >> fraction_bits, fraction = bits & (one - 1);
    double size = exponent == all_ones ? (fraction ? NAN : INFINITY)
                  : exponent           ? ldexp(one + fraction, exponent - bias - fraction_bits)
                                       : ldexp(fraction, 1 - bias - fraction_bits);
    return bits & 0x8000 ? -size : size;
}

uint16_t sim_narrow(double value, int fraction_bits) {
    if (isnan(value)) return 0x7fff;
    int all_ones = 0x7fff >> fraction_bits, bias = all_ones / 2;
    int sign = signbit(value) ? 0x8000 : 0;
    int exponent = value == 0 ? 1 - bias : ilogb(value);
    if (isinf(value)) return sign | all_ones << fraction_bits;
    /* Whatever is too large rounds as a number just below the next power of two does. */
    if (exponent > bias) value = copysign(ldexp(2 - 0x1p-20, bias), value), exponent = bias;
    if (exponent < 1 - bias) exponent = 1 - bias;
    /* The leading one, and any carry from rounding, adds itself to the exponent field. */
    int significand = abs((int)nearbyint(ldexp(value, fraction_bits - exponent)));
    return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

/* A real number is the first half of a complex one. */
union element {
    uint16_t bits;
    float complex single;
    double complex wide;
};

double complex sim_load(const void *address, cudaDataType type) {
    union element element = {.wide = 0};
    memcpy(&element, address, sim_type_bytes(type));
    switch (cs_real_type(type)) {
    case CUDA_R_16F: return sim_widen(element.bits, SIM_HALF_FRACTION);
    case CUDA_R_16BF: return sim_widen(element.bits, SIM_BFLOAT_FRACTION);
    case CUDA_R_32F: return element.single;
    default: return element.wide;
    }
}

void sim_store(void *address, cudaDataType type, double complex x) {
    union element element;
    switch (cs_real_type(type)) {
    case CUDA_R_16F: element.bits = sim_narrow(creal(x), SIM_HALF_FRACTION); break;
    case CUDA_R_16BF: element.bits = sim_narrow(creal(x), SIM_BFLOAT_FRACTION); break;
    case CUDA_R_32F: element.single = x; break;
    default: element.wide = x;
    }
    memcpy(address, &element, sim_type_bytes(type));
}

static char *element_at(const struct sim_matrix *matrix, char *data, int64_t row, int64_t column) {
    int64_t index = matrix->transposed ? column + row * matrix->ld : row + column * matrix->ld;
    return data + index * sim_type_bytes(matrix->type);
}

typedef double plane[TILE][TILE]; /* [column][row] */

struct tile {
    int rows, columns;
    plane real, imag;
};

static int tile_length(int64_t remaining) { return remaining < TILE ? remaining : TILE; }

static void pack(struct tile *tile, const struct sim_matrix *matrix, char *data, int64_t row,
                 int64_t column) {
    for (int j = 0; j < tile->columns; j++)
        for (int i = 0; i < tile->rows; i++) {
            double complex x = sim_load(element_at(matrix, data, row + i, column + j), matrix->type);
            tile->real[j][i] = creal(x);
            tile->imag[j][i] = matrix->conjugated ? -cimag(x) : cimag(x);
        }
}

/* Too large for a small thread's stack; the lock guards them. */
static struct tile a, b, sum;

static void accumulate(plane result, double sign, plane left, plane right) {
    for (int j = 0; j < b.columns; j++)
        for (int l = 0; l < a.columns; l++) {
            double factor = sign * right[j][l];
            for (int i = 0; i < a.rows; i++) result[j][i] += left[l][i] * factor;
        }
}

static void sum_products(const struct sim_gemm *gemm, char *const data[], int64_t row, int64_t column) {
    for (int64_t depth = 0; depth < gemm->k; depth += TILE) {
        a.columns = b.rows = tile_length(gemm->k - depth);
        pack(&a, &gemm->operands[SIM_A], data[SIM_A], row, depth);
        pack(&b, &gemm->operands[SIM_B], data[SIM_B], depth, column);
        accumulate(sum.real, 1, a.real, b.real);
        if (!sim_is_complex(gemm->operands[SIM_A].type)) continue;
        accumulate(sum.real, -1, a.imag, b.imag);
        accumulate(sum.imag, 1, a.real, b.imag);
        accumulate(sum.imag, 1, a.imag, b.real);
    }
}

/* A real scale keeps an infinite operand from turning into NaN. */
static double complex scaled(double complex scale, double complex x) {
    return cimag(scale) == 0 ? creal(scale) * x : scale * x;
}

static void compute_tile(const struct sim_gemm *gemm, char *const data[], int64_t row, int64_t column) {
    const struct sim_matrix *c = &gemm->operands[SIM_C], *d = &gemm->operands[SIM_D];
    a.rows = sum.rows = tile_length(gemm->m - row);
    b.columns = sum.columns = tile_length(gemm->n - column);
    memset(sum.real, 0, sum.columns * sizeof *sum.real);
    memset(sum.imag, 0, sum.columns * sizeof *sum.imag);
    if (data[SIM_A]) sum_products(gemm, data, row, column);
    for (int j = 0; j < sum.columns; j++)
        for (int i = 0; i < sum.rows; i++) {
            double complex x = 0, product = sum.real[j][i];
            __imag__ product = sum.imag[j][i];
            if (data[SIM_A]) x += scaled(gemm->alpha, product);
            if (data[SIM_C])
                x += scaled(gemm->beta, sim_load(element_at(c, data[SIM_C], row + i, column + j), c->type));
            sim_store(element_at(d, data[SIM_D], row + i, column + j), d->type, x);
        }
}

void sim_multiply(const struct sim_gemm *gemm, char *const data[SIM_OPERANDS]) {
    for (int64_t column = 0; column < gemm->n; column += TILE)
        for (int64_t row = 0; row < gemm->m; row += TILE) compute_tile(gemm, data, row, column);
}
