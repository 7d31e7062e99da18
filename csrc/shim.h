/* What Python may call for its own checks and calls. cffi reads this file too, less the
 * preprocessor lines, so it holds plain declarations only. C reports facts; Python words them. */
#ifndef CS_SHIM_H
#define CS_SHIM_H
#include <stddef.h>
#include <stdint.h>

/* A status is 0, a CUresult, CS_CUBLAS plus a cublasStatus_t, or CS_REFUSED. */
enum { CS_REFUSED = -1, CS_CUBLAS = 100000 };

enum cs_kind { CS_DEVICE, CS_MANAGED, CS_PINNED, CS_HOST, CS_NULL, CS_INVALID, CS_UNKNOWN };
enum cs_side { CS_ON_DEVICE, CS_ON_HOST, CS_ANYWHERE };

/* From CS_HOST_POINTER on, each verdict is named after its rule id. */
enum cs_verdict {
    CS_FINE,
    CS_UNDECIDED,
    CS_HOST_POINTER,
    CS_DEVICE_POINTER,
    CS_POINTER_MODE,
    CS_INVALID_POINTER,
    CS_OUT_OF_BOUNDS,
    CS_MISALIGNED,
    CS_OVERLAP,
    CS_READ_ONLY,
    CS_WRONG_DEVICE,
    CS_BAD_DIMENSION,
    CS_WRONG_DTYPE,
    CS_WRONG_LAYOUT,
    CS_COPY_DIRECTION,
    CS_INVALID_HANDLE,
    CS_CONTEXT_POISONED,
    CS_FORKED_CONTEXT,
    CS_PINNED_POINTER,
    CS_TRUNCATED_ARGUMENT,
    CS_WRONG_PROTOTYPE,
    CS_LAUNCH_CONFIG,
    CS_KERNEL_FAULT,
    CS_KERNEL_TIMEOUT,
    CS_LEAK
};

/* What the driver knows of an address. size is 0, and device -1, where it knows nothing. */
typedef struct {
    uint64_t address, base, size;
    int kind, device;
} cs_pointer;

/* The bytes that a call touches: runs of `run` bytes at address + i*step[0] + j*step[1]. */
typedef struct {
    uint64_t address;
    int64_t run, count[2], step[2];
} cs_region;

/* pointer.c, overlap.c */
void cs_query(uint64_t address, uint64_t stream, cs_pointer *found);
int cs_check_span(const cs_region *region, int side, int alignment, uint64_t stream,
                  cs_pointer *found);
int cs_check_overlap(const cs_region *written, const cs_region *other);
int cs_check_self_overlap(const cs_region *written);
int cs_readable(uint64_t address);
int cs_write_protected(uint64_t first, uint64_t last);
int cs_mapped(uint64_t address);

/* loader.c: each binds a library that is already loaded, and returns NULL or what is missing. */
const char *cs_bind_driver(void);
const char *cs_bind_cublas(const char *path);

/* device.c */
typedef struct {
    char name[128];
    uint64_t memory;
    int major, minor, reaches_pageable;
} cs_device_facts;

int cs_start(int *version, int *devices);
int cs_started(void);
int cs_forked(void);
int cs_current_device(void);
int cs_describe_device(int device, cs_device_facts *facts);
const char *cs_error_name(int error);
int cs_allocate(int device, uint64_t bytes, uint64_t *address);
int cs_free(int device, uint64_t address);
int cs_free_memory(int device, uint64_t *bytes);

/* stream.c */
int cs_stream_capturing(int device, uint64_t stream);
int cs_stream_device(uint64_t stream);
int cs_stream_mark(int device, uint64_t stream, uint64_t *event);
int cs_stream_follow(int device, uint64_t stream, int leader_device, uint64_t leader);
int cs_event_retire(uint64_t event);
int cs_copy(int device, uint64_t stream, uint64_t dst, uint64_t src, uint64_t width,
            uint64_t rows, uint64_t src_pitch, int wait);
int cs_checked_copy(uint64_t dst, uint64_t src, int64_t bytes, uint64_t stream);

/* gemm.c. A product in cuBLAS's column-major terms; index 0, 1, 2 is A, B, C. */
typedef struct {
    int type, itemsize, op[2];
    int64_t m, n, k, batch, ld[3], stride[3];
} cs_product;
typedef struct cs_plan cs_plan;

cs_plan *cs_plan_new(const cs_product *product);
void cs_plan_free(cs_plan *plan);
void cs_plan_region(const cs_plan *plan, int index, uint64_t address, cs_region *region);
int cs_gemm(cs_plan *plan, uint64_t a, uint64_t b, uint64_t c, double alpha, double beta,
            uint64_t stream);
int cs_gemm_complex(cs_plan *plan, uint64_t a, uint64_t b, uint64_t c, double alpha_re,
                    double alpha_im, double beta_re, double beta_im, uint64_t stream);

#endif
