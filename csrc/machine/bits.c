/* Integer instructions: the machine's own operations, and the rarer ones that no address needs. */
#include "machine.h"

uint64_t sim_integer(int operation, cs_type type, uint64_t a, uint64_t b) {
    return cs_compute(&(cs_instruction){(uint8_t)operation, .type = type, .from = type}, a, b);
}

uint64_t sim_combine(const step *s, cs_type type, uint64_t a, uint64_t b) {
    int operation = HAS(s, add)   ? CS_ADD
                    : HAS(s, min) ? CS_MINIMUM
                    : HAS(s, max) ? CS_MAXIMUM
                    : HAS(s, and) ? CS_AND
                    : HAS(s, or)  ? CS_OR
                                  : CS_XOR;
    return sim_integer(operation, type, a, b);
}

/* Each case is a loop of its own, in which the compiler knows the operation. */
static void run_arithmetic(warp *w, const step *s) {
    row first, second;
    const uint64_t *a = read_term(w, &s->in[0], first), *b = read_term(w, &s->in[1], second);
    const cs_instruction x = s->x;
#define CASE(name) \
    case name: FILL_LANES(w, output(w, s, 0), cs_compute(&x, a[lane], b[lane])); break;
    switch (x.operation) {
        CASE(CS_MOVE)
        CASE(CS_ADD)
        CASE(CS_SUBTRACT)
        CASE(CS_MULTIPLY)
        CASE(CS_SHIFT_LEFT)
        CASE(CS_AND)
        CASE(CS_OR)
        CASE(CS_XOR)
        CASE(CS_EXTEND)
        CASE(CS_MULTIPLY_WIDE)
        CASE(CS_SHIFT_RIGHT)
        CASE(CS_COMPARE)
    default:
        FILL_LANES(w, output(w, s, 0),
                   cs_is_defined(&x, b[lane]) ? cs_compute(&x, a[lane], b[lane]) : UINT64_MAX);
    }
}

static void run_select(warp *w, const step *s) {
    row scratch[3];
    const uint64_t *a = read_term(w, &s->in[0], scratch[0]), *b = read_term(w, &s->in[1], scratch[1]),
                   *c = read_term(w, &s->in[2], scratch[2]);
    FILL_LANES(w, output(w, s, 0), b[lane] ^ ((a[lane] ^ b[lane]) & -(c[lane] & 1)));
}

static void run_unpack(warp *w, const step *s) {
    row whole;
    sim_read_other(w, s->in, whole);
    for (int i = 0; i < s->x.outputs; i++)
        FILL_LANES(w, output(w, s, i), whole[lane] >> i * s->x.type.bits / s->x.outputs);
}

static void run_pack(warp *w, const step *s) {
    row scratch, whole = {0};
    int bits = s->x.type.bits / s->x.inputs;
    for (int i = 0; i < s->x.inputs; i++) {
        const uint64_t *part = read_term(w, &s->in[i], scratch);
        for (int lane = 0; lane < LANES; lane++)
            whole[lane] |= (part[lane] & (((uint64_t)1 << bits) - 1)) << i * bits;
    }
    FILL_LANES(w, output(w, s, 0), whole[lane]);
}

/* Only a shared address differs from its generic form. */
static void run_shared_address(warp *w, const step *s) {
    row scratch;
    const uint64_t *a = read_term(w, s->in, scratch), window = HAS(s, to) ? 0 : SHARED_WINDOW;
    FILL_LANES(w, output(w, s, 0), (uint32_t)a[lane] | window);
}

runner *sim_runner_of(const step *s) {
    const cs_instruction *x = &s->x;
    if (x->type.bits > 64) return NULL;
    if (x->operation == CS_MOVE && x->space == CS_SHARED) return run_shared_address;
    if (cs_is_arithmetic(x)) return run_arithmetic;
    switch (x->operation) {
    case CS_SELECT: return run_select;
    case CS_UNPACK: return run_unpack;
    case CS_PACK: return run_pack;
    case CS_BRANCH: return sim_run_branch;
    case CS_TRAP: return sim_run_trap;
    case CS_CALL: return sim_run_call;
    case CS_RETURN: return sim_run_return;
    default: return NULL;
    }
}

/* add.cc, addc, sub.cc, subc, mad.cc and madc. A difference sets the carry when it does not borrow. PTX's
 * manual says the opposite, but nvcc's own 128-bit division reads the flag so. */
static void run_with_carry(warp *w, const step *s) {
    cs_type type = {'u', s->x.type.bits, 1};
    EACH_LANE (lane, w->active) {
        uint64_t a = read_lane(w, &s->in[0], lane), b = read_lane(w, &s->in[1], lane);
        if (*s->opcode == 'm') a = sim_integer(HAS(s, hi) ? CS_MULTIPLY_HIGH : CS_MULTIPLY, s->x.type, a, b);
        uint64_t last = read_lane(w, &s->in[s->x.inputs - 1], lane), subtracts = *s->opcode == 's';
        __int128 result = cs_extend(a, type) + cs_extend(last ^ -subtracts, type) +
                          (s->opcode[3] ? w->carries >> lane & 1 : subtracts);
        output(w, s, 0)[lane] = (uint64_t)result;
        if (HAS(s, cc))
            w->carries = (w->carries & ~(1u << lane)) | (uint32_t)(result >> type.bits & 1) << lane;
    }
}

#define WIDE(value) cs_extend(value, s->x.type)

static unsigned __int128 ones(uint64_t count) {
    return ((unsigned __int128)1 << (count < 64 ? count : 64)) - 1;
}
static int amount(const step *s, uint64_t bits) {
    return HAS(s, clamp) && (uint32_t)bits > 31 ? 32 : bits & 31;
}

static uint64_t field(uint64_t value, char kind, uint64_t bits) {
    return bits ? (uint64_t)cs_extend(value, (cs_type){kind, (uint8_t)(bits < 64 ? bits : 64), 1}) : 0;
}

FORMULA(extract) {
    return field(sim_integer(CS_SHIFT_RIGHT, s->x.type, a, b & 255), s->x.type.kind, c & 255);
}
FORMULA(extend) { return field(a, s->x.type.kind, amount(s, b)); }
FORMULA(make_mask) { return (uint64_t)ones(amount(s, b)) << amount(s, a); }

FORMULA(insert) {
    if ((c &= 255) > 63) return b;
    uint64_t mask = (uint64_t)ones(d & 255) << c;
    return (b & ~mask) | (a << c & mask);
}

FORMULA(find_top_bit) {
    uint64_t bits = (uint64_t)(WIDE(a) < 0 ? ~WIDE(a) : WIDE(a));
    if (!bits) return UINT32_MAX;
    return HAS(s, shiftamt) ? __builtin_clzll(bits) - (64 - s->x.type.bits) : 63 - __builtin_clzll(bits);
}

FORMULA(find_nth_bit) {
    int left = abs((int16_t)c), direction = (int32_t)c > 0 ? 1 : -1;
    if (!left) return (uint32_t)b < 32 && a >> (uint32_t)b & 1 ? b : UINT32_MAX;
    for (uint32_t at = (uint32_t)b; at < 32; at += direction)
        if (a >> at & 1 && !--left) return at;
    return UINT32_MAX;
}

FORMULA(reverse) {
    uint64_t result = 0;
    for (int i = 0; i < s->x.type.bits; i++) result = result << 1 | (a >> i & 1);
    return result;
}

FORMULA(funnel) {
    uint64_t both = b << 32 | (uint32_t)a;
    return HAS(s, l) ? both << amount(s, c) >> 32 : both >> amount(s, c);
}

FORMULA(permute) {
    uint64_t both = b << 32 | (uint32_t)a, result = 0;
    for (int i = 0; i < 4; i++, c >>= 4) {
        int8_t byte = (int8_t)(both >> 8 * (c & 7));
        result |= (uint64_t)(uint8_t)(c & 8 ? byte >> 7 : byte) << 8 * i;
    }
    return result;
}

FORMULA(look_up) {
    uint64_t result = 0;
    for (int i = 0; i < 8; i++)
        if (d >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    return result;
}

FORMULA(dot) {
    int count = s->opcode[2] - '0', bits = 32 / count;
    for (int i = 0; i < count; i++)
        c += field(a >> bits * i, s->x.type.kind, bits) *
             field(b >> 8 * (i + 2 * HAS(s, hi)), s->x.from.kind, 8);
    return c;
}

FORMULA(distance) { return c + (uint64_t)(WIDE(a) < WIDE(b) ? WIDE(b) - WIDE(a) : WIDE(a) - WIDE(b)); }
FORMULA(is_zero) { return !WIDE(a); }
FORMULA(high_of_24) {
    return (uint64_t)((int64_t)(field(a, s->x.type.kind, 24) * field(b, s->x.type.kind, 24)) >> 16) +
           (s->x.inputs > 2 ? c : 0);
}
FORMULA(rectified) {
    return sim_integer(CS_MAXIMUM, s->x.type, 0,
                       sim_integer(s->opcode[1] == 'i' ? CS_MINIMUM : CS_MAXIMUM, s->x.type, a, b));
}
FORMULA(saturated) {
    return (uint64_t)cs_max(
        INT32_MIN, cs_min(INT32_MAX, (int64_t)(*s->opcode == 'a' ? WIDE(a) + WIDE(b) : WIDE(a) - WIDE(b))));
}
FORMULA(in_halves) {
    int operation = *s->opcode == 'a' ? CS_ADD : s->opcode[1] == 'i' ? CS_MINIMUM : CS_MAXIMUM;
    cs_type half = {HAS(s, s16x2) ? 's' : 'u', 16, 1};
    return (uint16_t)sim_integer(operation, half, a, b) | sim_integer(operation, half, a >> 16, b >> 16)
                                                              << 16;
}

FORMULA(nothing) { return 0; }

FORMULA(is_in_space) {
    int space = a & LOCAL_WINDOW ? CS_LOCAL : a & SHARED_WINDOW ? CS_SHARED : CS_GLOBAL;
    return space == s->x.space;
}

const recipe sim_bit_recipes[] = {
    {"bfe", "us", "", 3, sim_run_formula, extract},
    {"bfi", "b", "", 4, sim_run_formula, insert},
    {"szext", "us", ".clamp .wrap", 2, sim_run_formula, extend},
    {"bmsk", "b", ".clamp .wrap", 2, sim_run_formula, make_mask},
    {"bfind", "us", ".shiftamt", 1, sim_run_formula, find_top_bit},
    {"fns", "b", "", 3, sim_run_formula, find_nth_bit},
    {"brev", "b", "", 1, sim_run_formula, reverse},
    {"shf", "b", ".l .r .clamp .wrap", 3, sim_run_formula, funnel},
    {"prmt", "b", "", 3, sim_run_formula, permute},
    {"lop3", "b", "", 4, sim_run_formula, look_up},
    {"dp2a dp4a", "us", ".lo .hi", 3, sim_run_formula, dot},
    {"sad", "us", "", 3, sim_run_formula, distance},
    {"cnot", "b", "", 1, sim_run_formula, is_zero},
    {"mul24 mad24", "us", ".hi", 2, sim_run_formula, high_of_24},
    {"min max", "s", ".relu", 2, sim_run_formula, rectified},
    {"add addc sub subc mad madc", "us", ".cc .lo .hi", 2, run_with_carry, NULL},
    {"add sub", "s", ".sat", 2, sim_run_formula, saturated},
    {"add min max", "?", ".s16x2 .u16x2", 2, sim_run_formula, in_halves},
    {"isspacep", "-", "", 1, sim_run_formula, is_in_space},
    {"createpolicy", "b", ".fractional", 0, sim_run_formula, nothing},
    {"prefetch prefetchu pmevent griddepcontrol", "-", ".L1 .L2 .wait .launch_dependents", 0, sim_run_nothing,
     NULL},
    {0}};
