/* A user's own library. Its functions take bare addresses and have no contract. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "declarations.h"

int cublasSscal_v2(void *handle, int n, const float *alpha, float *x, int incx);
int cublasSaxpy_v2(void *handle, int n, const float *alpha, const float *x, int incx, float *y, int incy);
int cublasSasum_v2(void *handle, int n, const float *x, int incx, float *result);

int calls;

int download(void *dst, const void *src, int bytes) {
    return cudaMemcpy(dst, src, (size_t)bytes, DEVICE_TO_HOST);
}

int twice(void *handle, float *x, int n) { return cublasSscal_v2(handle, n, &(float){2}, x, 1); }

typedef struct {
    void *handle;
    float *x;
    int n, status;
} job;

static void *work(void *argument) {
    job *task = argument;
    task->status = twice(task->handle, task->x, task->n);
    return NULL;
}

int twice_on_worker(void *handle, float *x, int n) {
    pthread_t thread;
    job task = {handle, x, n};
    pthread_create(&thread, NULL, work, &task);
    pthread_join(thread, NULL);
    return task.status;
}

/* The caller makes room, as libraries ask of it that learn a size late. */
int download_into(void *(*make_room)(int), const void *src, int bytes) {
    return download(make_room(bytes), src, bytes);
}

size_t echo(size_t value) { return calls++, value; }
int apply(int (*function)(int), int value) { return function(value); }
void set_errno(int value) { errno = value; }

int add(void *handle, const float *x, float *y, int n) { return cublasSaxpy_v2(handle, n, &(float){1}, x, 1, y, 1); }
int add_to_itself(void *handle, float *y, int n) { return add(handle, y, y, n); }

/* A plan keeps an address for a later call. */
typedef struct {
    int n;
    const float *points;
} plan;

plan *new_plan(void) { return calloc(1, sizeof(plan)); }
void set_points(plan *p, const float *points, int n) { p->points = points, p->n = n; }
int add_points(void *handle, plan *p, float *y) { return add(handle, p->points, y, p->n); }
int is_aligned(const float *x) { return (size_t)x % 16 == 0; }

/* It uploads for itself, and takes the data for floats. */
int sum_on_host(void *handle, const void *host, int n, float *total) {
    size_t bytes = (size_t)n * sizeof *total;
    float *device;
    cudaMalloc(&device, bytes);
    cudaMemcpy(device, host, bytes, HOST_TO_DEVICE);
    int status = cublasSasum_v2(handle, n, device, 1, total);
    cudaFree(device);
    return status;
}

/* The product goes through scratch memory, in column-major order, and then into `out`. */
int through_scratch(void *handle, const float *a, const float *b, float *scratch, float *out) {
    float one = 1, zero = 0;
    return cublasSgemm_v2(handle, 0, 0, 6, 4, 4, &one, a, 6, b, 4, &zero, scratch, 6) |
           cublasSgemm_v2(handle, 0, 0, 6, 4, 4, &one, scratch, 6, b, 4, &zero, out, 6);
}
