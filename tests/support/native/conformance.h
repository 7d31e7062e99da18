// C++ that means the same on the host and on the device. U is T without its sign, so that it may wrap.
#ifdef __CUDACC__
#define APART __device__ __noinline__
#else
#define APART
#endif

#define INTEGERS(T, U) \
    int shift = U(c) % (8 * sizeof(T)); \
    T divisor = b == 0 || b == T(-1) ? 3 : b; \
    put(T(U(a) + U(b))); put(T(U(a) - U(b))); put(T(1u * U(a) * U(b) + U(c))); put(T(a / divisor)); put(T(a % divisor)); \
    put(a / 7); put(a % 10); put(a >> shift); put(T(U(a) << shift)); put((a & b) | (~a & c)); put(a ^ b); \
    put(a < b ? a : b); put(a >= c); put(int8_t(a)); put(uint16_t(b)); put(a >> 3 & 15); \
    put(T(U(a) << 3 | U(a) >> (8 * sizeof(T) - 3))); put(int64_t((__int128(a) * (b >> 2) + c) >> 40)); \
    put(int64_t((__int128(a) * (c >> 2) - b) / divisor)); put(int64_t((unsigned __int128)U(a) * U(c) % U(divisor)));

struct mixed {
    char small;
    double wide;
    short parts[3];
};
APART mixed changed(mixed x, unsigned at) { return x.parts[at % 3] += x.small, x.wide *= 2, x; }
APART unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
APART unsigned nested(const unsigned *outer, unsigned depth) {
    unsigned own[2] = {*outer + 1, *outer * 3};
    return depth ? nested(own + depth % 2, depth - 1) ^ own[1] : *outer;
}
APART unsigned twice(unsigned x) { return 2 * x; }
struct shape {
    APART virtual unsigned area(unsigned side) const { return side * side; }
};
struct line : shape {
    APART unsigned area(unsigned side) const override { return side; }
};
APART unsigned area_of(const shape &x, unsigned side) { return x.area(side); }

#define FUNCTIONS \
    mixed m = changed({char(a % 100), double(b), {1, 2, 3}}, c); \
    put(m.parts[c % 3]); put(m.wide); put(fibonacci(a % 9)); put(nested(&b, c % 5)); \
    put((a & 1 ? twice : fibonacci)(b % 7)); put(a & 2 ? area_of(shape(), b) : area_of(line(), b)); \
    unsigned counts[8] = {}, others[5] = {}; \
    for (unsigned x = a; x; x >>= 3) counts[x & 7]++, others[x % 5] += 2; \
    put(counts[b & 7] + others[c % 5]); \
    switch (a % 7) { case 0: put(b); break; case 1: put(c); break; case 2: put(b ^ c); break; \
                     case 3: put(twice(c)); break; case 5: put(b / 3); break; default: put(9); }
