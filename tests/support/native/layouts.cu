// Kernels for the checks of layouts. A matrix has a block for each row.
#define KERNEL extern "C" __global__ void
#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x
#define ROW (int)blockIdx.x
#define COLUMN (int)threadIdx.x

KERNEL twice(const float *x, float *y) { INDEX; y[i] = 2 * x[i]; }
KERNEL add(const float *a, const float *b, float *y) { INDEX; y[i] = a[i] + b[i]; }
KERNEL total(const float *x, float *y) { INDEX; atomicAdd(y, x[i]); }

KERNEL by_elements(const float *x, float *y, int down, int across) { INDEX; y[i] = x[ROW * down + COLUMN * across]; }
KERNEL by_bytes(const char *x, float *y, size_t pitch) { INDEX; y[i] = ((const float *)(x + ROW * pitch))[COLUMN]; }
KERNEL by_padding(const float *x, float *y, int padding) { INDEX; y[i] = x[ROW * (blockDim.x + padding) + COLUMN]; }
KERNEL by_constant(const float *x, float *y) { INDEX; y[i] = x[ROW * 24 + COLUMN]; }
struct Strides {
    long long down, across;
};
KERNEL by_structure(const float *x, float *y, Strides s) { INDEX; y[i] = x[ROW * s.down + COLUMN * s.across]; }
KERNEL by_memory(const float *x, float *y, const Strides *s) { INDEX; y[i] = x[ROW * s->down + COLUMN * s->across]; }

KERNEL smooth(const float *x, float *y, int pitch) {
    INDEX;
    const float *at = x + ROW * pitch + COLUMN;
    y[i] = at[-1] + at[1] + at[-pitch] + at[pitch];
}
KERNEL transpose(const float *x, float *y) { INDEX; y[COLUMN * gridDim.x + ROW] = x[i]; }
KERNEL transpose_tile(const float *x, float *y) {
    __shared__ float tile[16][17];
    int i = threadIdx.y * 16 + threadIdx.x;
    tile[threadIdx.y][threadIdx.x] = x[i];
    __syncthreads();
    y[i] = tile[threadIdx.x][threadIdx.y];
}
KERNEL step(float *weights, const float *gradient, float *momentum) {
    INDEX;
    weights[i] -= momentum[i] = 0.9f * momentum[i] + gradient[i];
}
