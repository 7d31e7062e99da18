/* Floating-point instructions, conversions and comparisons. Each is computed in double and rounded once more,
 * which changes no sum, product, quotient or root. An approximate instruction gives the C library's value. */
#include <fenv.h>
#include <math.h>

#include "machine.h"

static float single_of(uint64_t bits) { return (number_bits){.low = (uint32_t)bits}.single; }
static double double_of(uint64_t bits) { return (number_bits){.all = bits}.wide; }
/* A GPU has one NaN for the results that are narrower than a double. */
static uint64_t bits_of_single(float x) { return x != x ? INT32_MAX : (number_bits){.single = x}.low; }
static uint64_t bits_of_double(double x) { return (number_bits){.wide = x}.all; }

static bool is_float(cs_type type) { return type.kind == 'f' || type.kind == 'h'; }
static int fraction_bits(cs_type type) { return type.kind == 'h' ? SIM_BFLOAT_FRACTION : SIM_HALF_FRACTION; }

static uint64_t flushed(uint64_t bits, cs_type type) {
    uint64_t exponent = type.bits == 32 ? 0x7f800000 : 0x7fff >> fraction_bits(type) << fraction_bits(type);
    return type.bits == 64 || bits & exponent ? bits : bits & (uint64_t)1 << (type.bits - 1);
}

static double value_of(uint64_t bits, cs_type type, bool flushes) {
    if (flushes) bits = flushed(bits, type);
    return type.bits == 64   ? double_of(bits)
           : type.bits == 32 ? single_of(bits)
                             : sim_widen((uint16_t)bits, fraction_bits(type));
}

static uint64_t bits_of(double x, cs_type type, bool flushes) {
    uint64_t bits = type.bits == 64   ? bits_of_double(x)
                    : type.bits == 32 ? bits_of_single((float)x)
                                      : sim_narrow(x, fraction_bits(type));
    return flushes ? flushed(bits, type) : bits;
}

static double clamped(const step *s, double x) {
    if (HAS(s, sat)) return x > 1 ? 1 : x > 0 ? x : 0;
    return HAS(s, relu) && x <= 0 ? 0 : x;
}

uint64_t sim_add_floats(cs_type type, bool flushes, uint64_t a, uint64_t b) {
    uint64_t sum = 0;
    for (int at = 0; at < type.bits * type.lanes; at += type.bits)
        sum |= bits_of(value_of(a >> at, type, flushes) + value_of(b >> at, type, flushes), type, flushes)
               << at;
    return sum;
}

static uint64_t apply(const step *s, double (*function)(const step *, double, double, double), uint64_t a,
                      uint64_t b, uint64_t c) {
    cs_type type = s->x.type;
    bool flushes = HAS(s, ftz);
    uint64_t result = 0;
    for (int at = 0; at < type.bits * type.lanes; at += type.bits) {
        double y = s->x.inputs > 1 ? value_of(b >> at, type, flushes) : 0,
               z = s->x.inputs > 2 ? value_of(c >> at, type, flushes) : 0;
        result |= bits_of(clamped(s, function(s, value_of(a >> at, type, flushes), y, z)), type, flushes)
                  << at;
    }
    return result;
}

#define FUNCTION(name, value) \
    static double name##_of(const step *s, double x, double y, double z) { return value; } \
    FORMULA(name) { return apply(s, name##_of, a, b, c); }

/* The C library may take either zero for the smaller. */
static double smaller(const step *s, double x, double y) {
    if (isnan(x) || isnan(y)) return HAS(s, NaN) || (isnan(x) && isnan(y)) ? NAN : isnan(x) ? y : x;
    return x < y || (x == y && signbit(x)) ? x : y;
}

FUNCTION(sum, x + y)
FUNCTION(difference, x - y)
FUNCTION(product, x *y)
FUNCTION(fused, s->x.type.bits == 32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z))
FUNCTION(quotient, HAS(s, approx) && fabs(y) > 0x1p126 ? x * copysign(0, y) : x / y)
FUNCTION(reciprocal, 1 / x)
FUNCTION(root, sqrt(x))
FUNCTION(reciprocal_root, 1 / sqrt(x))
FUNCTION(power, exp2(x))
FUNCTION(logarithm, log2(x))
FUNCTION(sine, sin(x))
FUNCTION(cosine, cos(x))
FUNCTION(hyperbolic_tangent, tanh(x))
FUNCTION(negative, -x)
FUNCTION(magnitude, fabs(x))
FUNCTION(minimum, smaller(s, x, s->x.inputs > 2 ? smaller(s, y, z) : y))
FUNCTION(maximum, -minimum_of(s, -x, -y, -z))

FORMULA(with_sign) { return b ^ ((a ^ b) & (uint64_t)1 << (s->x.type.bits - 1)); }

/* A float is clamped to the range of the integer, and NaN becomes the value that PTX gives it. */
static uint64_t to_integer(const step *s, uint64_t a) {
    cs_type to = s->x.type, from = s->x.from;
    __int128 low = to.kind == 's' ? -((__int128)1 << (to.bits - 1)) : 0,
             high = low + ((__int128)1 << to.bits) - 1, value = cs_extend(a, from);
    if (is_float(from)) {
        double x = value_of(a, from, HAS(s, ftz) && from.bits == 32);
        value = !isnan(x) ? (__int128)nearbyint(fmax(-0x1p65, fmin(x, 0x1p65))) : from.bits < 64 && to.bits < 64 ? 0 : low ?: high / 2 + 1;
    }
    if (is_float(from) || HAS(s, sat)) value = value < low ? low : value > high ? high : value;
    return (uint64_t)cs_extend((uint64_t)value, to);
}

static uint64_t to_float(const step *s, uint64_t a) {
    cs_type to = s->x.type, from = s->x.from;
    long double whole = from.kind == 's' ? (long double)(int64_t)cs_extend(a, from)
                                         : (long double)(uint64_t)cs_extend(a, from);
    double x = is_float(from)  ? value_of(a, from, HAS(s, ftz) && from.bits == 32)
               : to.bits == 32 ? (float)whole
                               : (double)whole;
    if (HAS(s, rni) || HAS(s, rzi) || HAS(s, rmi) || HAS(s, rpi)) x = nearbyint(x);
    uint64_t bits = bits_of(clamped(s, x), to, HAS(s, ftz) && to.bits == 32);
    return bits - (HAS(s, satfinite) && isinf(value_of(bits, to, false)));
}

FORMULA(convert) {
    if (!is_float(s->x.type)) return to_integer(s, a);
    return s->x.type.lanes > 1 ? to_float(s, a) << 16 | to_float(s, b) : to_float(s, a);
}

static bool holds(const step *s, uint64_t a, uint64_t b) {
    cs_type type = s->x.from;
    bool is_less = cs_extend(a, type)<cs_extend(b, type), is_greater = cs_extend(a, type)> cs_extend(b, type);
    if (is_float(type)) {
        double x = value_of(a, type, HAS(s, ftz)), y = value_of(b, type, HAS(s, ftz));
        if (isunordered(x, y))
            return HAS(s, nan) || HAS(s, equ) || HAS(s, neu) || HAS(s, ltu) || HAS(s, leu) || HAS(s, gtu) ||
                   HAS(s, geu);
        is_less = x<y, is_greater = x> y;
    }
    bool differ = HAS(s, ne) || HAS(s, neu), at_most = HAS(s, le) || HAS(s, leu) || HAS(s, ls),
         at_least = HAS(s, ge) || HAS(s, geu) || HAS(s, hs);
    return HAS(s, num) || (is_less      ? differ || at_most || HAS(s, lt) || HAS(s, ltu) || HAS(s, lo)
                           : is_greater ? differ || at_least || HAS(s, gt) || HAS(s, gtu) || HAS(s, hi)
                                        : at_most || at_least || HAS(s, eq) || HAS(s, equ));
}

static bool combined(const step *s, bool outcome, uint64_t c) {
    return s->x.inputs > 2 ? sim_combine(s, s->x.from, outcome, c) & 1 : outcome;
}

/* The second result is for the upper halves of a pair, or else is the opposite. */
FORMULA(test) {
    bool first = holds(s, a, b), second = s->x.from.lanes > 1 ? holds(s, a >> 16, b >> 16) : !first;
    return combined(s, first, c) | (uint64_t)combined(s, second, c) << 32;
}

FORMULA(set) {
    int lanes = s->x.from.lanes;
    uint64_t yes = is_float(s->x.type) ? bits_of(1, s->x.type, false)
                   : lanes > 1         ? UINT16_MAX
                                       : UINT32_MAX,
             outcomes = test(s, a, b, c, d);
    return (outcomes & 1) * yes | (lanes > 1 ? (outcomes >> 32) * yes << 16 : 0);
}

FORMULA(choose) {
    return (is_float(s->x.from) ? value_of(c, s->x.from, HAS(s, ftz)) >= 0 : (int32_t)c >= 0) ? a : b;
}

/* PTX counts a zero as normal. */
FORMULA(classify) {
    int kind = s->x.type.bits == 32 ? fpclassify(single_of(a)) : fpclassify(double_of(a));
    if (kind == FP_NAN) return HAS(s, notanumber);
    if (kind == FP_INFINITE) return HAS(s, number) || HAS(s, infinite);
    return HAS(s, number) || HAS(s, finite) || (kind == FP_SUBNORMAL ? HAS(s, subnormal) : HAS(s, normal));
}

static int rounding_of(const step *s) {
    return HAS(s, rz) || HAS(s, rzi)   ? FE_TOWARDZERO
           : HAS(s, rm) || HAS(s, rmi) ? FE_DOWNWARD
           : HAS(s, rp) || HAS(s, rpi) ? FE_UPWARD
                                       : FE_TONEAREST;
}

static void run_rounded(warp *w, const step *s) {
    if (rounding_of(s) == FE_TONEAREST) return sim_run_formula(w, s);
    fesetround(rounding_of(s)), sim_run_formula(w, s), fesetround(FE_TONEAREST);
}

static void run_quickly(warp *w, const step *s) {
    row scratch[3];
    const uint64_t *a = read_term(w, &s->in[0], scratch[0]), *b = read_term(w, &s->in[1], scratch[1]);
    const uint64_t *c = s->compute == fused ? read_term(w, &s->in[2], scratch[2]) : b;
#define IN_TYPE(type, fma) \
    if (s->compute == sum) \
        FILL_LANES(w, output(w, s, 0), bits_of_##type(type##_of(a[lane]) + type##_of(b[lane]))); \
    else if (s->compute == difference) \
        FILL_LANES(w, output(w, s, 0), bits_of_##type(type##_of(a[lane]) - type##_of(b[lane]))); \
    else if (s->compute == product) \
        FILL_LANES(w, output(w, s, 0), bits_of_##type(type##_of(a[lane]) * type##_of(b[lane]))); \
    else \
        FILL_LANES(w, output(w, s, 0), \
                   bits_of_##type(fma(type##_of(a[lane]), type##_of(b[lane]), type##_of(c[lane]))))
    if (s->x.type.bits == 32) {
        IN_TYPE(single, fmaf);
    } else {
        IN_TYPE(double, fma);
    }
}

runner *sim_quick_runner(const step *s) {
    bool is_common =
        s->compute == sum || s->compute == difference || s->compute == product || s->compute == fused;
    return is_common && s->x.type.bits > 16 && s->x.type.lanes == 1 && rounding_of(s) == FE_TONEAREST &&
                   !HAS(s, ftz) && !HAS(s, sat)
               ? run_quickly
               : NULL;
}

#define ROUNDED ".rn .rz .rm .rp .ftz .sat .relu .approx .full"
#define COMPARED \
    ".eq .ne .lt .le .gt .ge .lo .ls .hi .hs .equ .neu .ltu .leu .gtu .geu .num .nan .and .or .xor .ftz"
const recipe sim_float_recipes[] = {
    {"add", "fh", ROUNDED, 2, run_rounded, sum},
    {"sub", "fh", ROUNDED, 2, run_rounded, difference},
    {"mul", "fh", ROUNDED, 2, run_rounded, product},
    {"fma mad", "fh", ROUNDED, 3, run_rounded, fused},
    {"div", "f", ROUNDED, 2, run_rounded, quotient},
    {"rcp", "f", ROUNDED, 1, run_rounded, reciprocal},
    {"sqrt", "f", ROUNDED, 1, run_rounded, root},
    {"rsqrt", "f", ROUNDED, 1, run_rounded, reciprocal_root},
    {"ex2", "fh", ROUNDED, 1, run_rounded, power},
    {"lg2", "f", ROUNDED, 1, run_rounded, logarithm},
    {"sin", "f", ROUNDED, 1, run_rounded, sine},
    {"cos", "f", ROUNDED, 1, run_rounded, cosine},
    {"tanh", "fh", ROUNDED, 1, run_rounded, hyperbolic_tangent},
    {"neg", "fh", ".ftz", 1, sim_run_formula, negative},
    {"abs", "fh", ".ftz", 1, sim_run_formula, magnitude},
    {"copysign", "f", "", 2, sim_run_formula, with_sign},
    {"min", "fh", ".ftz .NaN", 2, sim_run_formula, minimum},
    {"max", "fh", ".ftz .NaN", 2, sim_run_formula, maximum},
    {"cvt", "fhus", ROUNDED " .rni .rzi .rmi .rpi .satfinite", 1, run_rounded, convert},
    {"setp", "fhusb", COMPARED, 2, sim_run_formula, test},
    {"set", "fhus", COMPARED, 2, sim_run_formula, set},
    {"slct", "fusb", ".ftz", 3, sim_run_formula, choose},
    {"testp", "f", ".finite .infinite .number .notanumber .normal .subnormal", 1, sim_run_formula, classify},
    {0}};
