/* Makes one product several times. Build it with -O0, so that every time is a call from the same place. */
int cublasSgemm_v2(void *, int, int, int, int, int, const float *, const float *, int, const float *, int,
                   const float *, float *, int);
int cublasSgemvBatched(void *, int, int, int, const float *, void *, int, void *, int, const float *, void *, int,
                       int);
int cublasSscal_v2(void *, int, const float *, float *, int);
int cudaMemcpy(void *, const void *, long, int);

/* c = alpha * a @ a, for matrices of n by n. Before the last time it calls `change`, unless that is null. Its
 * scalars are locals, as in most C code, unless `alpha_is_static`. It returns the last status. */
int products(void *handle, const float *a, float *c, int n, float alpha, int times, int (*change)(void *, long),
             void *first, long second, float last_alpha, int last_n, int alpha_is_static) {
    static float elsewhere;
    float zero = 0, *scale = alpha_is_static ? &elsewhere : &alpha;
    int status = 0;
    for (*scale = alpha; times--;) {
        if (!times && change) change(first, second);
        if (!times) *scale = last_alpha, n = last_n;
        status = cublasSgemm_v2(handle, 0, 0, n, n, n, scale, a, n, a, n, &zero, c, n);
    }
    return status;
}

/* y = a @ a[0], as a batch of one. `table` has room for two pointers. The last time has another y. */
int batches(void *handle, void **table, float *a, float *y, float *last_y, int n, int times) {
    float one = 1, zero = 0, *entries[] = {a, y};
    int status = 0;
    while (times--) {
        if (!times) entries[1] = last_y;
        cudaMemcpy(table, entries, sizeof entries, 1);
        status = cublasSgemvBatched(handle, 0, n, n, &one, table, n, table, 1, &zero, table + 1, 1, 1);
    }
    return status;
}

int scale(void *handle, int n, const float *alpha, float *x) { return cublasSscal_v2(handle, n, alpha, x, 1); }
