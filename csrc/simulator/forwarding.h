/* cuBLAS's routines that OpenBLAS computes. Their entry points and descriptions are generated from
 * the contract table; forwarding.c turns a call into plain host pointers for a recipe. */
#ifndef SIM_FORWARDING_H
#define SIM_FORWARDING_H

#include "blas.h"

enum { SIM_MOST_ARGUMENTS = 20, SIM_MOST_OPERANDS = 6, SIM_LONGEST_SCALAR = 5 * sizeof(double) };

enum sim_side { SIM_ON_DEVICE, SIM_ON_HOST, SIM_BY_MODE };

/* One data pointer of a call: `batch` blocks of `count` elements. */
struct sim_operand {
    int argument, scaled_by; /* the second is an operand's number, or -1 */
    cudaDataType type;
    enum sim_side side;
    bool used, writes, table, optional;
    int64_t count, batch, stride;
};

/* One routine of OpenBLAS that can stand for one of cuBLAS, and the types that it takes. */
struct sim_form {
    const char *symbol; /* null where the recipe is all helpers */
    cudaDataType precision, operands[SIM_MOST_OPERANDS];
};

struct sim_call {
    const struct sim_routine *routine;
    const struct sim_form *form;
    void *function;
    int64_t values[SIM_MOST_ARGUMENTS], batch;
    bool idle, is_beyond_blas;
    int operand_count;
    struct sim_operand operands[SIM_MOST_OPERANDS];
    _Alignas(16) char host_inputs[SIM_MOST_OPERANDS][SIM_LONGEST_SCALAR + 8];
};

/* One member of a batch, as Fortran takes it: every argument is a pointer, an option points to its
 * letter, and the handle, the types and the strides are left out. */
struct sim_member {
    const struct sim_call *call;
    int64_t number;
    void *arguments[SIM_MOST_ARGUMENTS];
};

/* False if there was no memory for its scratch space. */
typedef bool sim_recipe(const struct sim_member *member);

struct sim_family {
    cublasStatus_t (*describe)(struct sim_call *call);
    /* A character for each argument: i for an integer, p for an operand, - for one that Fortran
     * does not take, and O, F, D or S for an operation, a fill mode, a diagonal or a side. */
    const char *passing;
    sim_recipe *recipe;
};

struct sim_routine {
    const char *name;
    const struct sim_family *family;
    int types[3], form_count;
    const struct sim_form *forms;
    bool is_xt;
};

/* forwarding.c */
cublasStatus_t sim_forward(const struct sim_routine *routine, const int64_t *values);

/* openblas.c. The first two take the loader's lock, so the simulator's must not be held. */
#define SIM_HELPERS(X) \
    X(axpy) \
    X(copy) \
    X(gels) X(gemm) X(gemmt) X(geqr2) X(getrf) X(getrs) X(lacpy) X(laset) X(omatcopy) X(scal) X(trmm) X(trsm)
#define SIM_HELPER_NUMBER(name) SIM_##name,
enum sim_helper { SIM_HELPERS(SIM_HELPER_NUMBER) SIM_HELPER_COUNT };
const char *sim_load_openblas(void); /* null, or why it cannot be had */
void *sim_openblas_function(const char *symbol);
void *sim_helper(cudaDataType precision, enum sim_helper helper);

/* Fortran also takes the length of each string, after the arguments. Here that is always 1. */
#define SIM_FOUR(a, i) a[i], a[i + 1], a[i + 2], a[i + 3]
#define SIM_POINTERS void *, void *, void *, void *
#define SIM_FORTRAN(Result, function, a) \
    ((Result (*)(SIM_POINTERS, SIM_POINTERS, SIM_POINTERS, SIM_POINTERS))(function))( \
        SIM_FOUR(a, 0), SIM_FOUR(a, 4), SIM_FOUR(a, 8), SIM_FOUR(a, 12))
#define SIM_STRING_LENGTH ((void *)1)

/* recipes.c */
sim_recipe sim_as_it_is, sim_with_result, sim_with_info, sim_trmm, sim_syrkx, sim_herkx, sim_geam, sim_dgmm,
    sim_getrf, sim_getri, sim_getrs, sim_matinv, sim_geqrf, sim_gels;

#endif
