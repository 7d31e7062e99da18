/* Makes one product several times, with its scalars among its locals, as most C code has them. */
int cublasSgemm_v2(void *, int, int, int, int, int, const float *, const float *, int, const float *, int,
                   const float *, float *, int);

/* c = alpha * a @ a, for matrices of n by n. Before the last time it calls `change`, unless that is null. It
 * returns the last status. */
int products(void *handle, const float *a, float *c, int n, float alpha, int times, int (*change)(void *, long),
             void *first, long second, float last_alpha, int last_n) {
    float zero = 0;
    int status = 0;
    while (times--) {
        if (!times && change) change(first, second);
        if (!times) alpha = last_alpha, n = last_n;
        status = cublasSgemm_v2(handle, 0, 0, n, n, n, &alpha, a, n, a, n, &zero, c, n);
    }
    return status;
}
