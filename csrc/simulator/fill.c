/* Memsets. Each is checked when it is submitted, and again when a graph replays it. */
#include "simulator.h"

struct fill {
    struct sim_copy_end rows;
    size_t width, height;
    uint32_t pattern;
};

static CUresult run_fill(CUcontext context, const void *arguments) {
    const struct fill *fill = arguments;
    char *first = sim_locate_rows(fill->rows, fill->width, fill->height, SIM_WRITE);
    SIM_REQUIRE(first, CUDA_ERROR_ILLEGAL_ADDRESS);
    size_t done = fill->width < sizeof fill->pattern ? fill->width : sizeof fill->pattern;
    memcpy(first, &fill->pattern, done);
    for (; done < fill->width; done *= 2)
        memcpy(first + done, first, done < fill->width - done ? done : fill->width - done);
    for (size_t row = 1; row < fill->height; row++)
        memcpy(first + row * fill->rows.pitch, first, fill->width);
    return CUDA_SUCCESS;
}

static CUresult submit_fill(uintptr_t address, size_t pitch, uint32_t pattern, size_t item, size_t count,
                            size_t height, CUstream handle) {
    static const struct sim_work work = {NULL, run_fill, NULL, sizeof(struct fill)};
    SIM_ENTER;
    CUstream stream;
    SIM_TRY(sim_open_stream(handle, &stream));
    if (!count || !height) return CUDA_SUCCESS;
    SIM_ARGUMENT(address % item == 0 && count <= SIZE_MAX / item);
    struct fill fill = {{address, CU_MEMORYTYPE_DEVICE, pitch}, count * item, height, pattern};
    SIM_ARGUMENT(height == 1 || (pitch >= fill.width && pitch % item == 0));
    SIM_ARGUMENT(sim_locate_rows(fill.rows, fill.width, height, SIM_WRITE));
    return sim_submit(handle, &work, &fill);
}

/* Multiplying by `repeat` fills 32 bits with the value. */
#define DEFINE_FILLS(bits, Value, repeat) \
    CUresult cuMemsetD2D##bits##Async(CUdeviceptr dst, size_t pitch, Value value, size_t count, \
                                      size_t height, CUstream stream) { \
        return submit_fill(dst, pitch, value * repeat, sizeof value, count, height, stream); \
    } \
    CUresult cuMemsetD##bits##Async(CUdeviceptr dst, Value value, size_t count, CUstream stream) { \
        return cuMemsetD2D##bits##Async(dst, 0, value, count, 1, stream); \
    }

DEFINE_FILLS(8, unsigned char, 0x01010101u)
DEFINE_FILLS(16, unsigned short, 0x00010001u)
DEFINE_FILLS(32, unsigned, 1u)
