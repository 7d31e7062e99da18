/* The grouped products, whose sizes lie in host arrays with one element a group. */
#include <string.h>

#include "libraries.h"

typedef cs_groups_arguments arguments;

/* The fields are argument numbers, except for the type. The result has no operation. */
typedef struct {
    int rows, cols, op, table, ld, type;
} matrix;

static int64_t size_in(const cs_call *call, int argument, int64_t group) {
    const char *array = (const char *)(uintptr_t)call->values[argument];
    int32_t narrow;
    int64_t wide;
    if (call->routine->types[2] == CS_R_64I) return memcpy(&wide, array + group * 8, 8), wide;
    return memcpy(&narrow, array + group * 4, 4), narrow;
}

static int operation_in(const cs_call *call, int argument, int64_t group) {
    int32_t operation;
    memcpy(&operation, (const char *)(uintptr_t)call->values[argument] + group * 4, 4);
    return operation;
}

static void check_numbers(cs_call *call, const arguments *at, int64_t group) {
    const int arrays[] = {at->transa_array, at->transb_array, at->m_array,
                          at->n_array,      at->k_array,      at->group_size};
    for (size_t i = 0; i < CS_LENGTH(arrays); i++) {
        bool is_operation = i < 2;
        int64_t value = is_operation ? operation_in(call, arrays[i], group) : size_in(call, arrays[i], group);
        if (value >= 0 && (!is_operation || value <= CUBLAS_OP_C)) continue;
        cs_fault *fault = cs_add_fault(call, CS_BAD_DIMENSION, arrays[i]);
        fault->access.entry = group;
        fault->value = value;
    }
}

static int type_in(const cs_call *call, int argument) {
    return argument < 0 ? call->routine->types[0] : (int)call->values[argument];
}

/* False if the group does not reference the matrix. */
static bool describe(const cs_call *call, const arguments *at, const matrix *x, int64_t group,
                     cs_data *data) {
    bool input = x->op >= 0, turned = input && operation_in(call, x->op, group) != CUBLAS_OP_N;
    *data = (cs_data){.rows = size_in(call, turned ? x->cols : x->rows, group),
                      .cols = size_in(call, turned ? x->rows : x->cols, group),
                      .step = size_in(call, x->ld, group),
                      .batch = size_in(call, at->group_size, group),
                      .argument = x->table,
                      .ld = -1,
                      .type = x->type,
                      .side = CS_ON_DEVICE,
                      .writes = !input};
    if (!data->batch || !size_in(call, at->m_array, group) || !size_in(call, at->n_array, group))
        return false;
    return !input || size_in(call, at->k_array, group);
}

static void add_matrices(cs_call *call, const arguments *at, const matrix *x) {
    int64_t groups = call->values[at->group_count], first = 0;
    cs_data data, table = {.argument = x->table, .side = CS_ON_DEVICE};
    for (int64_t group = 0; group < groups; group++, first = cs_add(first, data.batch)) {
        if (!describe(call, at, x, group, &data)) continue;
        table.batch = cs_add(first, data.batch);
        if (data.step >= data.rows) continue;
        cs_refuse_ld(call, &data, x->ld)->access.entry = group;
        return;
    }
    if (!table.batch || !cs_add_table(call, &table)) return;
    first = 0;
    for (int64_t group = 0; group < groups; group++, first += data.batch)
        if (describe(call, at, x, group, &data)) cs_add_entries(call, &data, first);
}

void cs_read_groups(cs_call *call, const arguments *at) {
    /* The arrays can be read only if every one of them has passed. */
    cs_validate(call);
    if (call->fault_count || call->undecided) return;
    for (int64_t group = 0; group < call->values[at->group_count] && !call->fault_count; group++)
        check_numbers(call, at, group);
    if (call->fault_count) return;
    const int m = at->m_array, n = at->n_array, k = at->k_array;
    const matrix matrices[] = {{m, k, at->transa_array, at->Aarray, at->lda_array, type_in(call, at->Atype)},
                               {k, n, at->transb_array, at->Barray, at->ldb_array, type_in(call, at->Btype)},
                               {m, n, -1, at->Carray, at->ldc_array, type_in(call, at->Ctype)}};
    for (size_t i = 0; i < CS_LENGTH(matrices); i++) add_matrices(call, at, &matrices[i]);
}
