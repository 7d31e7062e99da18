/* Runs an integer instruction for a whole box. Each rule here only says on how much of the box the result
 * is linear. The result comes from running the instruction at a corner, and one step along each axis. */
#include "boxes.h"

#include "integers.h"

#define TRY(attempt) \
    do { \
        cs_cut cut_ = (attempt); \
        if (cut_.kind) return cut_; \
    } while (0)

static const wide endless = (wide)1 << 120;

static wide magnitude(wide x) { return x < 0 ? -x : x; }
static wide reach_of(const cs_box *box, const uint64_t *steps, int axis) {
    return (wide)(int64_t)steps[axis] * (box->axes[axis].extent - 1);
}

static int steepest_axis(int count, const uint64_t *steps) {
    int found = 0;
    for (int i = 1; i < count; i++)
        if (magnitude((int64_t)steps[i]) > magnitude((int64_t)steps[found])) found = i;
    return found;
}

/* A bend or a wrap that comes only a few times along the axis is as good as a boundary. */
static cs_cut cut_at(const cs_box *box, const uint64_t *steps, wide width, cs_cut cut) {
    enum { FEW = 3 };
    if (box->axes[cut.axis].extent <= FEW || magnitude(reach_of(box, steps, cut.axis)) < FEW * width)
        cut.kind = CS_AT_BOUNDARY;
    return cut;
}

/* So that a value goes no further below and above its first than this. A loop can be skipped in several
 * goes, so its axis is cut before any axis of threads is. */
static cs_cut confine(const cs_box *box, const uint64_t *steps, wide below, wide above, int kind) {
    wide width = below + above + 1;
    for (int i = 0; i < box->count; i++) {
        wide reach = reach_of(box, steps, i);
        if (reach < 0) below += reach;
        else above -= reach;
    }
    if (below >= 0 && above >= 0) return no_cut;
    for (int i = box->count - 1;; i--) {
        int axis = i >= box->first_loop ? i : steepest_axis(box->first_loop, steps);
        wide reach = reach_of(box, steps, axis), *room = reach < 0 ? &below : &above;
        *room += magnitude(reach);
        bool is_enough = below >= 0 && above >= 0;
        if (!is_enough && i >= box->first_loop) continue;
        int64_t length = is_enough ? (int64_t)(*room / magnitude((int64_t)steps[axis])) + 1 : 1;
        return cut_at(box, steps, width, (cs_cut){kind, axis, .length = length});
    }
}

cs_cut cs_make_constant(const cs_box *box, const cs_value *x) {
    return confine(box, x->steps, 0, 0, CS_AT_BEND);
}

cs_cut cs_avoid_wraps(const cs_box *box, const cs_value *x, cs_type type) {
    if (!cs_varies(box, x)) return no_cut;
    /* The difference of two steps has to fit in 64 bits. */
    for (int i = 0; type.bits == 64 && i < box->count; i++)
        if (magnitude((int64_t)x->steps[i]) >> 61) return cs_make_constant(box, x);
    wide size = (wide)1 << type.bits, place = cs_extend(x->first, type) + (type.kind == 's' ? size / 2 : 0);
    return confine(box, x->steps, place, size - 1 - place, CS_AT_WRAP);
}

static cs_cut keep_outcome(const cs_box *box, const cs_value *a, const cs_value *b, cs_type type,
                           int true_if) {
    uint64_t steps[CS_AXES];
    for (int i = 0; i < box->count; i++) steps[i] = a->steps[i] - b->steps[i];
    bool less = true_if & CS_LESS, equal = true_if & CS_EQUAL, greater = true_if & CS_GREATER;
    wide apart = cs_extend(a->first, type) - cs_extend(b->first, type);
    wide low = apart > 0 && greater != equal ? 1 : apart >= 0 && equal != less ? 0 : -endless;
    wide high = apart < 0 && less != equal ? -1 : apart <= 0 && equal != greater ? 0 : endless;
    return confine(box, steps, apart - low, high - apart, CS_AT_BOUNDARY);
}

static wide modulo(wide x, wide divisor) {
    if (!(divisor & (divisor - 1))) return x & (divisor - 1);
    return x % divisor + (x % divisor < 0 ? divisor : 0);
}

/* The fewest steps after which the remainder comes back, by Euclid's method. A compiler divides by
 * multiplying, so it may only come back nearly. Of use only if it wraps a few times on the way. */
static int64_t period_of(wide step, wide divisor, int64_t extent) {
    wide least = magnitude(step) < divisor - magnitude(step) ? magnitude(step) : divisor - magnitude(step);
    wide a = divisor, b = least, before = 0, period = 1;
    while (b * extent >= divisor) {
        wide times = a / b, rest = a - times * b, next = before + times * period;
        a = b, b = rest, before = period, period = next;
    }
    return period > 1 && period <= extent / 2 && period * least <= 4 * divisor ? (int64_t)period : 0;
}

/* So that floor(x * factor / divisor) is linear, where x starts at `first`. The divisor is at most 2^63. */
static cs_cut keep_quotient(const cs_box *box, wide first, const cs_value *x, wide factor, wide divisor) {
    uint64_t steps[CS_AXES], bending[CS_AXES];
    wide rest = modulo(first * factor, divisor);
    for (int i = 0; i < box->count; i++) {
        steps[i] = x->steps[i] ? (uint64_t)(modulo(rest + (int64_t)x->steps[i] * factor, divisor) - rest) : 0;
        bending[i] = steps[i] ? x->steps[i] : 0;
    }
    cs_cut cut = confine(box, steps, rest, divisor - 1 - rest, CS_AT_BEND);
    if (!cut.kind || box->first_loop < box->count) return cut;
    /* The outermost axis comes first, though its remainder may be the smaller. */
    int axis = steepest_axis(box->count, bending);
    int64_t period = period_of((int64_t)steps[axis], divisor, box->axes[axis].extent);
    if (axis != cut.axis) cut = cut_at(box, steps, 1, (cs_cut){CS_AT_BEND, axis, .length = 1});
    cut.period = period;
    return cut;
}

static cs_cut keep_division(const cs_box *box, const cs_value *a, cs_type type, wide divisor) {
    static const cs_value zero;
    wide first = cs_extend(a->first, type);
    if (divisor > (wide)1 << 63) return cs_make_constant(box, a);
    TRY(keep_outcome(box, a, &zero, type, first < 0 ? CS_GREATER : CS_LESS));
    return keep_quotient(box, first, a, first < 0 ? -1 : 1, divisor);
}

/* The bits that are set somewhere in the box, and perhaps more. */
static uint64_t possible_bits(const cs_box *box, const cs_value *x) {
    wide least = (int64_t)x->first, most = least;
    for (int i = 0; i < box->count; i++)
        *(reach_of(box, x->steps, i) < 0 ? &least : &most) += reach_of(box, x->steps, i);
    if (least == most) return x->first;
    if (least < 0 || most >> 62) return UINT64_MAX;
    uint64_t bits = (uint64_t)least;
    for (int i = 0; i < box->count; i++) {
        if (!x->steps[i]) continue;
        uint64_t field = UINT64_MAX >> __builtin_clzll((uint64_t)magnitude(reach_of(box, x->steps, i))) &
                         UINT64_MAX << __builtin_ctzll(x->steps[i]);
        bits |= field | (bits + field);
    }
    return bits & UINT64_MAX >> __builtin_clzll((uint64_t)most);
}

/* With no bit in common, these are sums. With a constant, they are made of a quotient for each place at
 * which that constant's bits change. */
static cs_cut keep_bits(const cs_box *box, const cs_value *a, const cs_value *b) {
    if (!(possible_bits(box, a) & possible_bits(box, b))) return no_cut;
    if (!cs_varies(box, a)) return cs_varies(box, b) ? keep_bits(box, b, a) : no_cut;
    TRY(cs_make_constant(box, b));
    uint64_t edges = (b->first ^ b->first << 1) & ~(uint64_t)1;
    if (__builtin_popcountll(edges) > 8) return cs_make_constant(box, a);
    for (; edges; edges &= edges - 1)
        TRY(keep_quotient(box, (int64_t)a->first, a, 1, (wide)1 << __builtin_ctzll(edges)));
    return no_cut;
}

/* What a wrap has lost must be the same for the whole box. */
static cs_cut keep_product(const cs_box *box, const cs_value *a, const cs_value *b) {
    if (a->lost || (cs_varies(box, a) && cs_varies(box, b))) TRY(cs_make_constant(box, b));
    return b->lost ? cs_make_constant(box, a) : no_cut;
}

static cs_cut keep_linear(const cs_box *box, const cs_instruction *x, const cs_value *a, const cs_value *b) {
    if (x->operation >= CS_EXTEND) {
        TRY(cs_avoid_wraps(box, a, x->from));
        TRY(cs_avoid_wraps(box, b, x->from));
    }
    switch (x->operation) {
    case CS_MULTIPLY:
    case CS_MULTIPLY_WIDE: return keep_product(box, a, b);
    case CS_AND:
    case CS_OR:
    case CS_XOR: return keep_bits(box, a, b);
    case CS_MINIMUM:
    case CS_MAXIMUM: return keep_outcome(box, a, b, x->from, CS_LESS);
    case CS_COMPARE: return keep_outcome(box, a, b, x->from, x->true_if);
    case CS_MOVE:
    case CS_ADD:
    case CS_SUBTRACT:
    case CS_EXTEND: return no_cut;
    }
    TRY(cs_make_constant(box, b));
    wide first = cs_extend(a->first, x->from), second = cs_extend(b->first, x->from);
    uint32_t shift = (uint32_t)b->first;
    switch (x->operation) {
    case CS_SHIFT_LEFT: return no_cut;
    case CS_DIVIDE:
    case CS_REMAINDER: return second ? keep_division(box, a, x->from, magnitude(second)) : no_cut;
    case CS_SHIFT_RIGHT:
        if (shift < 64) return keep_quotient(box, first, a, 1, (wide)1 << shift);
        break;
    case CS_MULTIPLY_HIGH:
        if (x->from.bits < 64) return keep_quotient(box, first, a, second, (wide)1 << x->from.bits);
    }
    return cs_make_constant(box, a);
}

/* An unsigned number of 32 bits may be held as a negative one, and so that is no wrap. */
static uint64_t lost_by(const cs_instruction *x, const cs_value *a) {
    if (x->operation < CS_EXTEND || x->from.bits == 64) return a->lost;
    int64_t lost = (int64_t)(a->first - (uint64_t)cs_extend(a->first, x->from));
    return x->from.bits == 32 && (lost > 0 || x->from.kind == 's') ? (uint64_t)lost : 0;
}

/* A mask, a shift or a remainder shows that the wrap was meant. */
static uint64_t lost_in_result(const cs_instruction *x, const cs_value *a, const cs_value *b) {
    bool is_widening = x->operation == CS_EXTEND || x->operation == CS_MULTIPLY_WIDE;
    if ((x->operation > CS_SHIFT_LEFT && !is_widening) || x->type.bits < 64) return 0;
    uint64_t first = lost_by(x, a), second = lost_by(x, b);
    if (!first && !second) return 0;
    cs_instruction exact = *x;
    if (is_widening) exact.operation = x->operation == CS_EXTEND ? CS_MOVE : CS_MULTIPLY;
    uint64_t one = is_widening ? (uint64_t)cs_extend(a->first, x->from) : a->first;
    uint64_t other = is_widening ? (uint64_t)cs_extend(b->first, x->from) : b->first;
    return cs_compute(&exact, one + first, other + second) - cs_compute(&exact, one, other);
}

cs_cut cs_apply(const cs_box *box, const cs_instruction *x, const cs_value *a, const cs_value *b,
                cs_value *result) {
    if (cs_varies(box, a) || cs_varies(box, b)) TRY(keep_linear(box, x, a, b));
    *result = (cs_value){.knowledge = cs_is_defined(x, b->first) ? CS_KNOWN : CS_DEPENDS_ON_DATA};
    if (!result->knowledge) return no_cut;
    result->first = cs_compute(x, a->first, b->first);
    result->lost = lost_in_result(x, a, b);
    for (int i = 0; i < box->count; i++)
        if (a->steps[i] | b->steps[i])
            result->steps[i] = cs_compute(x, a->first + a->steps[i], b->first + b->steps[i]) - result->first;
    return no_cut;
}
