// The host's compiler gives the answers for conformance.h.
#include <cstdint>

#include "conformance.h"

#define ROWS(name, T, ...) \
    extern "C" void name(const T *as, const T *bs, const T *cs, int64_t *out, int n) { \
        for (int i = 0; i < n; i++) { \
            int row = 0; \
            T a = as[i], b = bs[i], c = cs[i]; \
            auto put = [&](int64_t value) { out[row++ * n + i] = value; }; \
            __VA_ARGS__ \
        } \
    }
ROWS(int8, int8_t, INTEGERS(int8_t, uint8_t))
ROWS(uint16, uint16_t, INTEGERS(uint16_t, uint16_t))
ROWS(int32, int32_t, INTEGERS(int32_t, uint32_t))
ROWS(uint32, uint32_t, INTEGERS(uint32_t, uint32_t))
ROWS(int64, int64_t, INTEGERS(int64_t, uint64_t))
ROWS(uint64, uint64_t, INTEGERS(uint64_t, uint64_t))
ROWS(functions, uint32_t, FUNCTIONS)
