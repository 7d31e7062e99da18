/* PTX's integer arithmetic. A register's bits above its width mean nothing to the GPU, so sums and
 * products keep them: they are what a wrap loses. */
#ifndef CS_INTEGERS_H
#define CS_INTEGERS_H
#include "ptx.h"

static inline __int128 cs_extend(uint64_t value, cs_type type) {
    int unused = 64 - type.bits;
    if (type.kind == 's') return (int64_t)(value << unused) >> unused;
    return value << unused >> unused;
}

static inline bool cs_is_arithmetic(const cs_instruction *x) { return x->operation < CS_SELECT; }

/* Whether PTX says what the result is. */
static inline bool cs_is_defined(const cs_instruction *x, uint64_t second) {
    return (x->operation != CS_DIVIDE && x->operation != CS_REMAINDER) || cs_extend(second, x->from);
}

static inline uint64_t cs_compute(const cs_instruction *x, uint64_t first, uint64_t second) {
    uint32_t shift = (uint32_t)second;
    switch (x->operation) {
    case CS_MOVE: return first;
    case CS_ADD: return first + second;
    case CS_SUBTRACT: return first - second;
    case CS_MULTIPLY: return first * second;
    case CS_SHIFT_LEFT: return shift < x->type.bits ? first << shift : 0;
    case CS_AND: return first & second;
    case CS_OR: return first | second;
    case CS_XOR: return first ^ second;
    }
    __int128 a = cs_extend(first, x->from), b = cs_extend(second, x->from);
    switch (x->operation) {
    case CS_MULTIPLY_WIDE: return (uint64_t)a * (uint64_t)b;
    case CS_MULTIPLY_HIGH: return (uint64_t)((unsigned __int128)a * (unsigned __int128)b >> x->from.bits);
    case CS_DIVIDE: return (uint64_t)(a / b);
    case CS_REMAINDER: return (uint64_t)(a % b);
    case CS_SHIFT_RIGHT: return (uint64_t)(a >> (shift < 64 ? shift : 64));
    case CS_MINIMUM: return (uint64_t)(a < b ? a : b);
    case CS_MAXIMUM: return (uint64_t)(a > b ? a : b);
    case CS_COMPARE: return !!(x->true_if & (a < b ? CS_LESS : a > b ? CS_GREATER : CS_EQUAL));
    case CS_COUNT_ONES: return (uint64_t)__builtin_popcountll((uint64_t)a);
    case CS_COUNT_LEADING_ZEROS:
        return (uint64_t)(x->from.bits - (a ? 64 - __builtin_clzll((uint64_t)a) : 0));
    default: return (uint64_t)a;
    }
}

#endif
