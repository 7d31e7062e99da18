/* Follows values through registers, forwards and backwards, with no regard to the order of instructions.
 * nvcc gives nearly every value a register of its own, so little is lost. */
#include "values.h"

#include <stdlib.h>
#include <string.h>

#include "integers.h"

enum { FLOATS = CS_F16 | CS_BF16 | CS_F32 | CS_F64 };
#define POLLED ((uint64_t)1 << 63) /* among the sources: it was read from a flag */

typedef struct {
    uint64_t bases, sources; /* it may be a word plus an offset; it is computed from data behind a word */
    int place;               /* 1 plus its offset among the parameters, if it is their address */
    uint8_t made_as, used_as;
} origin;

typedef struct {
    const cs_program *program;
    origin *registers;
    bool changed;
} sweep;

static origin origin_of(const sweep *s, const cs_term *x) {
    if (x->kind == CS_VARIABLE) return x->index ? (origin){.bases = CS_IN_VARIABLE} : (origin){.place = 1};
    return x->kind == CS_REGISTER ? s->registers[x->index] : (origin){0};
}

static int place_of(const sweep *s, const cs_term *x) {
    int64_t place = origin_of(s, x).place;
    return place && x->number >= 0 && x->number <= CS_PARAMETER_BYTES - place ? (int)(place + x->number) : 0;
}

static void add(sweep *s, const cs_term *x, origin more) {
    if (x->kind != CS_REGISTER) return;
    origin *its = &s->registers[x->index];
    s->changed |= more.bases & ~its->bases || more.sources & ~its->sources || more.made_as & ~its->made_as ||
                  more.used_as & ~its->used_as;
    its->bases |= more.bases, its->sources |= more.sources;
    its->made_as |= more.made_as, its->used_as |= more.used_as;
    if (more.place) its->place = more.place;
}

/* Bitwise work computes in no type. */
static uint8_t number_in(const cs_instruction *x, cs_type type) {
    bool is_bitwise = x->operation == CS_SHIFT_RIGHT || (type.kind == 'b' && x->operation != CS_SHIFT_LEFT);
    if (type.kind == 'f') return type.bits == 16 ? CS_F16 : type.bits == 32 ? CS_F32 : CS_F64;
    if (type.kind == 'h') return CS_BF16;
    if (is_bitwise || type.kind == '?') return cs_is_arithmetic(x) ? CS_BITS : CS_NOT_FOLLOWED;
    return type.bits == 32 ? CS_I32 : type.bits == 64 ? CS_I64 : CS_BITS;
}

static bool is_global(const cs_instruction *x, origin address) {
    return x->space == CS_GLOBAL ||
           (x->space == CS_GENERIC && address.bases != CS_IN_VARIABLE && !address.place);
}

/* A compare-and-swap that expects what was read from there is an update, and waits for nobody. */
static bool polls(const sweep *s, const cs_instruction *x, const cs_term *in) {
    if (x->operation != CS_ATOMIC || x->inputs < 2) return x->is_flag;
    if (x->inputs > 2 && origin_of(s, &in[1]).sources & origin_of(s, in).bases) return false;
    return x->is_flag || (in[1].kind == CS_NUMBER && !in[1].number);
}

static origin loaded_by(const sweep *s, const cs_instruction *x, int lane) {
    const cs_term *in = cs_inputs(s->program, x);
    origin address = origin_of(s, in);
    int place = place_of(s, in), word = (place - 1) / 8 + lane;
    bool is_word = x->type.bits == 64;
    if (place || x->space == CS_PARAMETERS)
        return (origin){.bases = !is_word ? 0 : place ? cs_bit_of_word(word) : CS_ANY_WORD};
    /* The barrier of a cooperative grid polls too, at an address that comes from no argument. */
    uint64_t sources = address.bases | (address.bases && polls(s, x, in) ? POLLED : 0);
    if (is_global(x, address)) return (origin){is_word ? CS_FROM_MEMORY : 0, .sources = sources};
    return (origin){is_word ? CS_FROM_MEMORY : 0, .made_as = CS_NOT_FOLLOWED};
}

static void go_forwards(sweep *s, const cs_instruction *x) {
    const cs_term *in = cs_inputs(s->program, x), *out = in - x->outputs;
    origin made = {.made_as = x->operation == CS_PACK ? FLOATS : 0};
    int moved = x->operation == CS_SELECT ? 2 : x->operation == CS_MOVE || x->operation == CS_UNPACK;
    for (int i = 0; i < x->inputs; i++) {
        origin from = origin_of(s, &in[i]);
        made.sources |= from.sources;
        if (i < moved || x->operation == CS_ADD || (x->operation == CS_SUBTRACT && !i) ||
            (x->operation >= CS_AND && x->operation <= CS_XOR) || x->operation == CS_PACK)
            made.bases |= from.bases;
        if (i < moved) made.made_as |= from.made_as;
        if (x->operation == CS_PACK) made.made_as &= from.made_as;
    }
    if (x->operation == CS_MOVE) made.place = place_of(s, in);
    if (x->operation == CS_UNPACK) made.made_as &= FLOATS;
    else if (!moved && x->operation != CS_PACK) made.made_as = number_in(x, x->type);
    /* A shuffle or a matrix instruction brings another thread's elements. */
    if (made.made_as == CS_NOT_FOLLOWED && !moved) made.sources &= POLLED;
    bool loads = x->operation == CS_LOAD || x->operation == CS_ATOMIC;
    for (int i = 0; i < x->outputs; i++) add(s, &out[i], loads ? loaded_by(s, x, i) : made);
}

static void go_backwards(sweep *s, const cs_instruction *x) {
    const cs_term *in = cs_inputs(s->program, x), *out = in - x->outputs;
    uint8_t used = 0;
    for (int i = 0; i < x->outputs; i++) used |= origin_of(s, &out[i]).used_as;
    int first = 0, end = x->inputs;
    switch (x->operation) {
    case CS_SELECT: end = 2; break;
    case CS_MOVE: break;
    case CS_UNPACK: used &= FLOATS; break;
    case CS_STORE: first = 1, used = is_global(x, origin_of(s, in)) ? 0 : CS_NOT_FOLLOWED; break;
    case CS_ATOMIC: first = 1, used = number_in(x, x->type); break;
    case CS_PACK: used = CS_BITS; break;
    case CS_LOAD:
    case CS_BRANCH: return;
    default:
        used = x->operation >= CS_OTHER && (x->operation > CS_OTHER || x->type.kind == 'b')
                   ? CS_NOT_FOLLOWED
                   : number_in(x, x->from);
    }
    for (int i = first; i < end; i++) add(s, &in[i], (origin){.used_as = used});
}

/* A wide word may hold several floats. An integer is as wide as its element, and may then be extended. Work
 * on the bits of a 16-bit element may be that of another format. */
static uint8_t fit_to_element(uint8_t number, int bits) {
    if (bits == 16 && number & CS_BITS && number & FLOATS) return CS_F16 | CS_BF16;
    uint8_t floats = bits < 16 ? 0 : bits == 16 ? CS_F16 | CS_BF16 : bits == 32 ? FLOATS & ~CS_F64 : FLOATS;
    bool is_integer = number & (bits == 32 ? CS_I32 | CS_I64 : bits == 64 ? CS_I64 : 0);
    return (number & (floats | CS_NOT_FOLLOWED)) | (!is_integer ? 0 : bits == 32 ? CS_I32 : CS_I64);
}

static void describe_access(cs_analysis *a, const sweep *s, const cs_instruction *x, cs_facts *facts) {
    const cs_term *in = cs_inputs(s->program, x), *out = in - x->outputs;
    uint8_t number = x->operation == CS_ATOMIC                                ? number_in(x, x->type)
                     : x->outputs + x->inputs < 2 || x->operation > CS_ATOMIC ? CS_NOT_FOLLOWED
                                                                              : 0;
    for (int i = 0; x->operation == CS_LOAD && i < x->outputs; i++) number |= origin_of(s, &out[i]).used_as;
    for (int i = 0; i < x->inputs; i++) {
        origin from = origin_of(s, &in[i]);
        if (!i || x->operation == CS_OTHER_ACCESS) facts->bases |= from.bases;
        else if (x->operation == CS_STORE)
            number |= from.made_as, facts->sources |= from.sources, a->escaped |= from.bases;
    }
    facts->number = fit_to_element(number, x->type.bits * x->type.lanes);
    if (x->operation == CS_OTHER_CALL) facts->bases = CS_ANY_WORD | CS_FROM_MEMORY;
    else if (!x->inputs || !is_global(x, origin_of(s, in))) facts->bases = 0;
    else if (!facts->bases) facts->bases = CS_FROM_MEMORY;
    if (cs_may_read(x)) a->read |= facts->bases;
    if (cs_may_write(x))
        *(x->operation == CS_ATOMIC ? &a->traits.updated : &a->traits.stored) |= facts->bases;
    for (uint64_t words = facts->bases & (CS_FAR_WORD - 1); words; words &= words - 1)
        a->traits.numbers_behind[__builtin_ctzll(words)] |= facts->number;
}

static void describe_parameter(cs_analysis *a, const sweep *s, const cs_instruction *x) {
    const cs_term *in = cs_inputs(s->program, x);
    for (int i = 0; x->outputs == 1 && i < a->program.parameter_count; i++) {
        __auto_type its = &a->program.parameters[i];
        if (its->offset + 1 != place_of(s, in) || its->size != x->bytes) continue;
        a->traits.numbers[i] |= its->type.kind == 'f'
                                    ? number_in(x, its->type)
                                    : fit_to_element(origin_of(s, in - 1).used_as, x->type.bits);
    }
}

/* Any float that the kernel computes with may have passed through shared memory or a shuffle. Indices are
 * integers too, so an integer counts only where it is seen to. */
static void describe_unfollowed(cs_analysis *a, const sweep *s, const cs_instruction *x) {
    const cs_term *in = cs_inputs(s->program, x);
    if (x->operation == CS_ATOMIC || x->operation >= CS_OTHER)
        a->traits.numbers_unfollowed |= (number_in(x, x->type) | number_in(x, x->from)) & FLOATS;
    for (const cs_term *out = in - x->outputs; out < in; out++)
        if (origin_of(s, out).made_as & CS_NOT_FOLLOWED)
            a->traits.numbers_unfollowed |= origin_of(s, out).used_as;
}

/* A kernel waits if a flag steers one of its loops. It signals if it sets a flag after a fence; an atomic
 * whose result is used only counts the kernel's own blocks. */
static void describe(cs_analysis *a, const sweep *s) {
    bool has_fenced = false;
    a->traits.word_count = (int)(a->program.variables->size + 7) / 8;
    memcpy(a->traits.file, a->program.file, sizeof a->traits.file);
    for (int i = 0; i < a->program.parameter_count; i++)
        a->traits.offsets[i] = (uint16_t)a->program.parameters[i].offset;
    for (uint32_t i = 0, loop_end = 0; i < a->program.count; i++) {
        const cs_instruction *x = &a->program.code[i];
        if (x->operation == CS_LOAD && x->space == CS_PARAMETERS) describe_parameter(a, s, x);
        else if (x->operation == CS_STORE || cs_is_access(x)) describe_access(a, s, x, &a->facts[i]);
        describe_unfollowed(a, s, x);
        if (a->facts[i].loop_end > loop_end) loop_end = a->facts[i].loop_end;
        has_fenced |= x->releases;
        bool sets_flag = x->operation == CS_STORE
                             ? x->is_flag
                             : x->operation == CS_ATOMIC &&
                                   (!x->outputs || !origin_of(s, cs_inputs(s->program, x) - 1).used_as);
        a->traits.may_order |= has_fenced && sets_flag && cs_is_access(x) &&
                               origin_of(s, cs_inputs(s->program, x)).bases && x->space != CS_SHARED;
        a->traits.may_order |= x->operation == CS_BRANCH && i < loop_end &&
                               origin_of(s, cs_inputs(s->program, x)).sources & POLLED;
    }
}

bool cs_follow_values(cs_analysis *a) {
    const cs_program *program = &a->program;
    sweep s = {program, calloc(program->register_count + 1, sizeof(origin)), true};
    for (int sweeps = 0; s.registers && s.changed && sweeps < CS_MOST_SWEEPS; sweeps++) {
        s.changed = false;
        for (uint32_t i = 0; i < program->count; i++) go_forwards(&s, &program->code[i]);
        for (uint32_t i = program->count; i--;) go_backwards(&s, &program->code[i]);
    }
    if (!s.changed) describe(a, &s);
    free(s.registers);
    return !s.changed;
}
