/* Launches one kernel again and again inside one call, as a library's own loop of steps does. */
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

int repeat(void *kernel, void **x, void **y, int n, void **stream, void (*change)(void)) {
    void *parameters[] = {x, y, &n};
    for (int step = 0; step < 8; step++) {
        if (step == 7) change();
        if (cuLaunchKernel(kernel, 1, 1, 1, n, 1, 1, 0, *stream, parameters, 0)) return step;
    }
    return 8;
}
