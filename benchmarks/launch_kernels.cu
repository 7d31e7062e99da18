// Kernels of the usual shapes. Each takes three arrays, of at least rows * columns floats.
#define KERNEL(name) extern "C" __global__ void name(const float *a, const float *b, float *c, int rows, int columns)
#define AT (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(sum) {
    int i = AT;
    if (i < rows * columns) c[i] = a[i] + b[i];
}

KERNEL(grid_stride) {
    for (int i = AT; i < rows * columns; i += gridDim.x * blockDim.x) c[i] = a[i] * b[i];
}

KERNEL(bias) {
    for (int i = AT; i < rows * columns; i += gridDim.x * blockDim.x) c[i] = a[i] + b[i % columns];
}

KERNEL(transpose) {
    int i = AT;
    if (i < rows * columns) c[i % columns * rows + i / columns] = a[i];
}

KERNEL(row_norms) {
    __shared__ float parts[256];
    float part = 0;
    for (int i = threadIdx.x; i < columns; i += 256) part += a[blockIdx.x * columns + i] * b[i];
    parts[threadIdx.x] = part;
    for (int half = 128; __syncthreads(), half; half /= 2)
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    if (!threadIdx.x) c[blockIdx.x] = parts[0];
}

// c = a * b', in tiles of 16 by 16.
KERNEL(product) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16, tiles = (rows + 15) / 16;
    int row = blockIdx.x / tiles * 16, other = blockIdx.x % tiles * 16;
    float total = 0;
    for (int k = 0; k < columns; k += 16) {
        left[y][x] = row + y < rows && k + x < columns ? a[(row + y) * columns + k + x] : 0;
        right[y][x] = other + y < rows && k + x < columns ? b[(other + y) * columns + k + x] : 0;
        __syncthreads();
        for (int j = 0; j < 16; j++) total += left[y][j] * right[x][j];
        __syncthreads();
    }
    if (row + y < rows && other + x < rows) c[(row + y) * rows + other + x] = total;
}

// Each thread has a loop of another length.
KERNEL(triangle) {
    int row = AT;
    float total = 0;
    for (int i = 0; row < rows && i <= row; i++) total += a[row * columns + i];
    if (row < rows) c[row] = total;
}
