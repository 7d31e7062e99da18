/* Calls OpenBLAS for one member of a batch. Most routines go to it as they are. What cuBLAS has
 * added to BLAS and LAPACK is put together from their routines. */
#include "forwarding.h"

static void call_helper(const struct sim_member *member, enum sim_helper helper, const void **given,
                        size_t count) {
    void *arguments[SIM_MOST_ARGUMENTS];
    for (size_t i = 0; i < SIM_MOST_ARGUMENTS; i++)
        arguments[i] = i < count ? (void *)given[i] : SIM_STRING_LENGTH;
    SIM_FORTRAN(void, sim_helper(member->call->form->precision, helper), arguments);
}

#define CALL(name, ...) \
    call_helper(member, SIM_##name, (const void *[]){__VA_ARGS__}, SIM_COUNT(((const void *[]){__VA_ARGS__})))

/* Gives names to the member's arguments, as the fields of `a`. */
#define TAKE(...) \
    struct { \
        __VA_ARGS__; \
    } a; \
    memcpy(&a, member->arguments, sizeof a)
#define SCRATCH(name, count) \
    __attribute__((cleanup(release))) char *name = calloc(cs_max(count, 1), item_bytes(member)); \
    if (!name) return false

static const int one = 1;

static void release(char **scratch) { free(*scratch); }

static size_t item_bytes(const struct sim_member *member) {
    return sim_type_bytes(member->call->form->precision);
}

static char *at(const struct sim_member *member, void *matrix, int row, int column, int ld) {
    return (char *)matrix + (row + (int64_t)column * ld) * item_bytes(member);
}

/* Room for one number of any precision. */
typedef double complex scalar;

static scalar scalar_of(const struct sim_member *member, double value) {
    scalar made = 0;
    sim_store(&made, member->call->form->precision, value);
    return made;
}

bool sim_as_it_is(const struct sim_member *member) {
    SIM_FORTRAN(void, member->call->function, member->arguments);
    return true;
}

bool sim_with_info(const struct sim_member *member) {
    struct sim_member longer = *member;
    int last = 0, info;
    while (longer.arguments[last] != SIM_STRING_LENGTH) last++;
    longer.arguments[last] = &info;
    return sim_as_it_is(&longer);
}

/* Fortran returns what cuBLAS stores in its last operand. With no vector, that is zero. */
bool sim_with_result(const struct sim_member *member) {
    const struct sim_call *call = member->call;
    int last = call->operand_count - 1;
    void *result = member->arguments[2 * last + 1];
#define STORE(Stored, Returned) \
    memcpy(result, \
           &(Stored){call->operands[0].used ? SIM_FORTRAN(Returned, call->function, member->arguments) : 0}, \
           sizeof(Stored)); \
    return true
    if ((int)call->operands[last].type == CS_R_64I) {
        STORE(int64_t, int);
    }
    switch (call->form->operands[last]) {
    case CUDA_R_32F: STORE(float, float);
    case CUDA_R_64F: STORE(double, double);
    case CUDA_C_32F: STORE(float complex, float complex);
    case CUDA_C_64F: STORE(double complex, double complex);
    default: STORE(int, int);
    }
}

bool sim_trmm(const struct sim_member *member) {
    TAKE(char *side, *uplo, *trans, *diag; int *m, *n; void *alpha, *A; int *lda; void *B; int *ldb; void *C;
         int *ldc);
    if (a.B != a.C) CALL(lacpy, "A", a.m, a.n, a.B, a.ldb, a.C, a.ldc);
    CALL(trmm, a.side, a.uplo, a.trans, a.diag, a.m, a.n, a.alpha, a.A, a.lda, a.C, a.ldc);
    return true;
}

static bool update_triangle(const struct sim_member *member, bool hermitian) {
    TAKE(char *uplo, *trans; int *n, *k; void *alpha, *A; int *lda; void *B; int *ldb; void *beta, *C;
         int *ldc);
    cudaDataType type = member->call->form->precision;
    const char *turned = hermitian ? "C" : "T";
    bool plain = *a.trans == 'N';
    scalar beta = hermitian ? scalar_of(member, creal(sim_load(a.beta, cs_real_type(type)))) : 0;
    CALL(gemmt, a.uplo, plain ? "N" : turned, plain ? turned : "N", a.n, a.k, a.alpha, a.A, a.lda, a.B, a.ldb,
         hermitian ? &beta : a.beta, a.C, a.ldc);
    for (int i = 0; hermitian && i < *a.n; i++) { /* a Hermitian diagonal is real */
        char *element = at(member, a.C, i, i, *a.ldc);
        sim_store(element, type, creal(sim_load(element, type)));
    }
    return true;
}

bool sim_syrkx(const struct sim_member *member) { return update_triangle(member, false); }

bool sim_herkx(const struct sim_member *member) { return update_triangle(member, true); }

static void scale_into(const struct sim_member *member, const char *trans, const int *m, const int *n,
                       void *factor, void *matrix, const int *ld, void *to) {
    bool plain = *trans == 'N';
    if (!plain && !sim_is_complex(member->call->form->precision)) trans = "T";
    CALL(omatcopy, "C", trans, plain ? m : n, plain ? n : m, factor, matrix, ld, to, m);
}

bool sim_geam(const struct sim_member *member) {
    TAKE(char *transa, *transb; int *m, *n; void *alpha, *A; int *lda; void *beta, *B; int *ldb; void *C;
         int *ldc);
    SCRATCH(sum, (int64_t)*a.m * *a.n);
    SCRATCH(term, (int64_t)*a.m * *a.n);
    scalar unit = scalar_of(member, 1);
    scale_into(member, a.transa, a.m, a.n, a.alpha, a.A, a.lda, sum);
    if (a.beta) scale_into(member, a.transb, a.m, a.n, a.beta, a.B, a.ldb, term);
    for (int j = 0; j < *a.n; j++)
        CALL(axpy, a.m, &unit, at(member, term, 0, j, *a.m), &one, at(member, sum, 0, j, *a.m), &one);
    CALL(lacpy, "A", a.m, a.n, sum, a.m, a.C, a.ldc);
    return true;
}

bool sim_dgmm(const struct sim_member *member) {
    TAKE(char *side; int *m, *n; void *A; int *lda; void *x; int *incx; void *C; int *ldc);
    bool left = *a.side == 'L';
    const int *length = left ? a.m : a.n;
    SCRATCH(factors, *length);
    CALL(copy, length, a.x, a.incx, factors, &one);
    if (a.A != a.C) CALL(lacpy, "A", a.m, a.n, a.A, a.lda, a.C, a.ldc);
    for (int i = 0; i < *length; i++) {
        char *factor = at(member, factors, i, 0, 0);
        if (left) CALL(scal, a.n, factor, at(member, a.C, i, 0, *a.ldc), a.ldc);
        else CALL(scal, a.m, factor, at(member, a.C, 0, i, *a.ldc), &one);
    }
    return true;
}

static bool is_zero(const struct sim_member *member, const void *element) {
    return sim_load(element, member->call->form->precision) == 0;
}

/* LAPACK always pivots, so this takes the matrix a column at a time. Gives the first zero pivot. */
static int factor_without_pivoting(const struct sim_member *member, int n, void *A, const int *lda) {
    scalar unit = scalar_of(member, 1), minus = scalar_of(member, -1);
    for (int j = 0; j < n; j++) {
        char *pivot = at(member, A, j, j, *lda), *below = at(member, pivot, 1, 0, *lda);
        if (is_zero(member, pivot)) return j + 1;
        int rest = n - j - 1;
        if (!rest) break;
        CALL(trsm, "R", "U", "N", "N", &rest, &one, &unit, pivot, lda, below, lda);
        CALL(gemm, "N", "N", &rest, &rest, &one, &minus, below, lda, at(member, pivot, 0, 1, *lda), lda,
             &unit, at(member, pivot, 1, 1, *lda), lda);
    }
    return 0;
}

bool sim_getrf(const struct sim_member *member) {
    TAKE(int *n; void *A; int *lda, *pivots, *infos);
    int info;
    if (a.pivots) CALL(getrf, a.n, a.n, a.A, a.lda, a.pivots + member->number * *a.n, &info);
    else info = factor_without_pivoting(member, *a.n, a.A, a.lda);
    if (a.infos) a.infos[member->number] = info;
    return true;
}

/* LAPACK trusts its pivots, so one that lies outside the matrix leaves its row where it is. */
static int *own_pivots(const struct sim_member *member, const int *all, int n, char *room) {
    int *pivots = (int *)room;
    for (int i = 0; i < n; i++) {
        int given = all ? all[member->number * n + i] : 0;
        pivots[i] = given >= 1 && given <= n ? given : i + 1;
    }
    return pivots;
}

/* Gives the first zero pivot, and then leaves the inverse alone. */
static int invert(const struct sim_member *member, const int *n, void *factors, const int *ld,
                  const void *pivots, void *inverse, const int *inverse_ld) {
    scalar zero = scalar_of(member, 0), unit = scalar_of(member, 1);
    int info;
    for (int i = 0; i < *n; i++)
        if (is_zero(member, at(member, factors, i, i, *ld))) return i + 1;
    CALL(laset, "A", n, n, &zero, &unit, inverse, inverse_ld);
    CALL(getrs, "N", n, n, factors, ld, pivots, inverse, inverse_ld, &info);
    return info;
}

bool sim_getri(const struct sim_member *member) {
    TAKE(int *n; void *A; int *lda, *pivots; void *C; int *ldc, *infos);
    SCRATCH(pivots, *a.n);
    a.infos[member->number] =
        invert(member, a.n, a.A, a.lda, own_pivots(member, a.pivots, *a.n, pivots), a.C, a.ldc);
    return true;
}

bool sim_getrs(const struct sim_member *member) {
    TAKE(char *trans; int *n, *nrhs; void *A; int *lda, *pivots; void *B; int *ldb);
    SCRATCH(pivots, *a.n);
    int info;
    CALL(getrs, a.trans, a.n, a.nrhs, a.A, a.lda, own_pivots(member, a.pivots, *a.n, pivots), a.B, a.ldb,
         &info);
    return true;
}

bool sim_matinv(const struct sim_member *member) {
    TAKE(int *n; void *A; int *lda; void *inverse; int *ld, *infos);
    SCRATCH(pivots, *a.n);
    SCRATCH(factors, *a.n * *a.n);
    int info;
    CALL(lacpy, "A", a.n, a.n, a.A, a.lda, factors, a.n);
    CALL(getrf, a.n, a.n, factors, a.n, pivots, &info);
    a.infos[member->number] = invert(member, a.n, factors, a.n, pivots, a.inverse, a.ld);
    return true;
}

bool sim_geqrf(const struct sim_member *member) {
    TAKE(int *m, *n; void *A; int *lda; void *tau);
    SCRATCH(work, *a.n);
    int info;
    CALL(geqr2, a.m, a.n, a.A, a.lda, a.tau, work, &info);
    return true;
}

bool sim_gels(const struct sim_member *member) {
    TAKE(char *trans; int *m, *n, *nrhs; void *A; int *lda; void *C; int *ldc, *on_host, *infos);
    int length = *a.n + cs_max(*a.n, *a.nrhs), info;
    SCRATCH(work, length);
    CALL(gels, a.trans, a.m, a.n, a.nrhs, a.A, a.lda, a.C, a.ldc, work, &length, &info);
    if (a.infos) a.infos[member->number] = info;
    return true;
}
