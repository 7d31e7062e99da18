// CUB's and Thrust's algorithms, each on n elements in device memory.
#include <cub/cub.cuh>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/remove.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

// CUB is first asked for the size of its scratch memory.
template <class Call> static int twice(Call call) {
    size_t bytes = 0;
    if (int status = call(nullptr, bytes)) return status;
    thrust::device_vector<char> scratch(bytes);
    return call(scratch.data().get(), bytes) ?: cudaDeviceSynchronize();
}
#define CUB(name, ...) twice([&](void *scratch, size_t &bytes) { return cub::name(scratch, bytes, __VA_ARGS__); })

struct is_odd {
    __device__ bool operator()(int x) const { return x & 1; }
};
struct by_last_digit {
    __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

extern "C" {
int total(const int *x, int *y, int n) { return CUB(DeviceReduce::Sum, x, y, n); }
int scan(const int *x, int *y, int n) { return CUB(DeviceScan::InclusiveSum, x, y, n); }
int radix_sort(const int *x, int *y, int n) { return CUB(DeviceRadixSort::SortKeys, x, y, n); }
int histogram(const int *x, int *y, int n) { return CUB(DeviceHistogram::HistogramEven, x, y, 101, 0, 1000, n); }
int keep_odd(const int *x, int *y, int n) { return thrust::copy_if(thrust::device, x, x + n, y, is_odd()), 0; }
int drop_odd_in_place(const int *x, int *y, int n) {
    thrust::copy(thrust::device, x, x + n, y);
    return thrust::remove_if(thrust::device, y, y + n, is_odd()), 0;
}
int distinct(const int *x, int *y, int n) { return thrust::unique_copy(thrust::device, x, x + n, y), 0; }
int doubled(const int *x, int *y, int n) {
    return thrust::transform(thrust::device, x, x + n, x, y, cuda::std::plus<int>()), 0;
}
int merge_sort(const int *x, int *y, int n) {
    thrust::copy(thrust::device, x, x + n, y);
    return thrust::stable_sort(thrust::device, y, y + n, by_last_digit()), 0;
}
}
