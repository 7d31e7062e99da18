/* Turns one instruction of PTX into the machine's. A modifier or a form that is not known here makes the
 * result unknown. */
#include "text.h"

enum { MOST_TERMS = 288 };

typedef struct {
    cs_instruction x;
    cs_token opcode;
    int types, lanes;
    cs_token variant; /* the one modifier that is not a type, a space or a vector, if there is just one */
    int variants, address; /* the second is the first term in brackets, or -1 */
    bool is_async_copy, has_policy;
    const cs_name *argument; /* a call's, if the address is in one */
    cs_term terms[MOST_TERMS];
} statement;

static cs_term number(int64_t value) { return (cs_term){CS_NUMBER, .number = value}; }

static void read_modifiers(cs_parser *p, statement *s) {
    cs_instruction *x = &s->x;
    bool is_for_block = false;
    while (cs_take_sign(&p->at, '.')) {
        p->at--;
        cs_token word = cs_read_token(p);
        cs_type type = cs_type_named(word);
        if (type.kind) {
            if (s->types < 2) x->from = type;
            if (!s->types++) x->type = type;
        } else if (cs_space_named(word)) {
            if (x->space != CS_GLOBAL) x->space = (uint8_t)cs_space_named(word);
        } else if (cs_is_among(word, ".v2 .v4 .v8")) {
            s->lanes = word.at[2] - '0';
        } else {
            s->variant = word, s->variants++;
            x->is_flag |= cs_is_among(word, ".volatile .relaxed .acquire .release .acq_rel .cv .cas .exch");
            x->releases |= cs_is_among(word, ".release .acq_rel");
            s->is_async_copy |= cs_is_among(word, ".ca .cg") && cs_is(s->opcode, "cp") && !p->is_whole;
            s->has_policy |= cs_is(word, ".L2::cache_hint");
            is_for_block |= cs_is_among(word, ".cta .cluster .proxy .mbarrier_init");
        }
    }
    /* What is ordered only within a block is plain to all other work. */
    x->releases |= cs_is_among(s->opcode, "membar fence");
    if (is_for_block) x->is_flag = x->releases = false;
}

/* With no output given, it makes one. A number takes the sign of its 32 bits, as a parameter does. */
static cs_term emit(cs_parser *p, cs_instruction x, int operation, cs_term to, cs_term a, cs_term b) {
    cs_term terms[] = {to.kind ? to : cs_new_register(p, 64), a, b};
    for (int i = 1; i < 3; i++)
        if (terms[i].kind == CS_NUMBER && x.from.bits == 32) terms[i].number = (int32_t)terms[i].number;
        else if (terms[i].kind == CS_NUMBER && x.from.kind == 'p') terms[i].number = !!terms[i].number;
    x.operation = (uint8_t)operation, x.outputs = 1, x.inputs = 2;
    cs_emit(p, x, terms);
    return terms[0];
}

static const cs_term fresh = {0};

static cs_term emit_lane(cs_parser *p) {
    cs_instruction x = {.type = {'u', 32, 1}, .from = {'u', 32, 1}};
    cs_term place = {CS_POSITION, .index = 2};
    for (uint32_t i = 2; i--;) {
        place = emit(p, x, CS_MULTIPLY, fresh, place, (cs_term){CS_DIMENSION, .index = i});
        place = emit(p, x, CS_ADD, fresh, place, (cs_term){CS_POSITION, .index = i});
    }
    return emit(p, x, CS_AND, fresh, place, number(31));
}

cs_term cs_term_named(cs_parser *p, cs_token word) {
    static const char *const specials[] = {"%tid", "%ctaid", "%ntid", "%nctaid"};
    int64_t value;
    if (cs_read_integer(word, &value)) return number(value);
    const cs_name *name = cs_look_up(p, word, p->scope);
    const cs_term other = {CS_NO_TERM, .index = cs_place_of(p, word.at)};
    if (name && name->kind == CS_NAMES_FUNCTION && p->is_whole) cs_need_function(p, word);
    if (name) return name->kind == CS_NAMES_REGISTER || name->kind == CS_NAMES_VARIABLE ? name->term : other;
    for (uint32_t i = 0; i < 4 && *p->at == '.' && p->at[1] >= 'x' && p->at[1] <= 'z'; i++)
        if (cs_is(word, specials[i])) {
            uint32_t axis = (uint32_t)(cs_read_token(p).at[1] - 'x');
            return (cs_term){i < 2 ? CS_POSITION : CS_DIMENSION, .index = 3 * (i % 2) + axis};
        }
    return cs_is(word, "%laneid") ? emit_lane(p) : cs_is(word, "WARP_SZ") ? number(32) : other;
}

/* The first operand holds the outputs, unless it is an address. */
static void read_terms(cs_parser *p, statement *s) {
    int count = 0, depth = 0, outputs = -1;
    bool follows_term = false, is_sum = false, is_minus = false, negated = false, is_garbled = false;
    for (cs_token word; *(word = cs_read_token(p)).at != ';';) {
        char sign = *word.at;
        if (sign == '[' && s->address < 0) s->address = count;
        if (sign == ',' && !depth && outputs < 0) outputs = count;
        if (sign == '[' || sign == '{') depth++;
        else if (sign == ']' || sign == '}') depth--;
        else if (sign == ',' || (sign == '|' && outputs < 0)) follows_term = is_sum = false;
        else if (sign == '+' || sign == '-') is_sum = follows_term, is_minus ^= sign == '-';
        else if (sign == '!') negated = true;
        else if (strchr(".|*/<>&^~?:=()", sign))
            is_garbled = true; /* an expression, or a part of a register */
        else if (count == MOST_TERMS) cs_stop_parsing(p, CS_HUGE_PTX);
        else {
            cs_term term = cs_term_named(p, word);
            const cs_name *name = count == s->address && !term.kind ? cs_look_up(p, word, p->scope) : NULL;
            if (name && name->kind == CS_NAMES_ARGUMENT) s->argument = name;
            is_garbled |= (term.kind == CS_NUMBER ? negated : is_sum || is_minus) || follows_term != is_sum;
            if (is_minus) term.number = (int64_t)-(uint64_t)term.number;
            term.negated = negated;
            if (!is_sum) s->terms[count++] = term;
            else __builtin_add_overflow(s->terms[count - 1].number, term.number, &s->terms[count - 1].number);
            follows_term = true, is_sum = is_minus = negated = false;
        }
    }
    s->x.outputs = (uint16_t)(!s->address ? 0 : outputs < 0 ? count : outputs);
    s->x.inputs = (uint16_t)(count - s->x.outputs);
    for (int i = s->x.outputs; is_garbled && i < count; i++) s->terms[i] = (cs_term){0};
}

static bool is_integer(cs_type type) { return type.kind && strchr("busp", type.kind) && type.bits <= 64; }

/* A result that is narrower than its register is extended to fill it. */
static bool emit_conversion(cs_parser *p, cs_instruction x, cs_term to, cs_term from) {
    bool widens = x.type.bits > x.from.bits, fills = to.bits > x.type.bits;
    if (widens && fills && x.from.kind == 's' && x.type.kind != 's') return false;
    if (!widens) x.from = x.type;
    return emit(p, x, widens || fills ? CS_EXTEND : CS_MOVE, to, from, number(0)), true;
}

static bool emit_product(cs_parser *p, statement *s, bool adds, bool is_24) {
    cs_instruction x = s->x;
    const cs_term *t = s->terms;
    int operation = cs_is(s->variant, ".hi")             ? CS_MULTIPLY_HIGH
                    : cs_is(s->variant, ".lo") && !is_24 ? CS_MULTIPLY
                                                         : CS_MULTIPLY_WIDE;
    if (x.inputs != 2 + adds || !cs_is_among(s->variant, is_24 ? ".lo" : ".lo .hi .wide")) return false;
    if (cs_is(s->variant, ".wide")) x.type.bits *= 2;
    if (is_24) x.from.bits = 24;
    cs_term product = emit(p, x, operation, adds ? fresh : t[0], t[1], t[2]);
    x.from = x.type;
    if (adds) emit(p, x, CS_ADD, t[0], product, t[3]);
    return true;
}

static bool emit_comparison(cs_parser *p, statement *s) {
    static const char *const names[] = {"", ".lt .lo", ".eq", ".le .ls", ".gt .hi", ".ne", ".ge .hs"};
    cs_instruction x = s->x;
    for (x.true_if = 6; x.true_if && !cs_is_among(s->variant, names[x.true_if]);) x.true_if--;
    if (cs_is_among(s->variant, ".lo .ls .hi .hs")) x.from.kind = 'u';
    x.type = (cs_type){'p', 1, 1};
    return x.true_if && x.inputs == 2 && emit(p, x, CS_COMPARE, s->terms[0], s->terms[1], s->terms[2]).kind;
}

static bool emit_field(cs_parser *p, statement *s, bool inserts) {
    cs_instruction x = s->x;
    const cs_term *t = s->terms, *start = &t[2 + inserts], *length = start + 1;
    if (x.inputs != 3 + inserts || start->kind != CS_NUMBER || length->kind != CS_NUMBER ||
        start->number < 0 || length->number < 1 || length->number >= x.type.bits ||
        start->number > x.type.bits - length->number)
        return false;
    uint64_t mask = ((uint64_t)1 << length->number) - 1, placed = mask << start->number;
    if (inserts) {
        cs_term field =
            emit(p, x, CS_SHIFT_LEFT, fresh, emit(p, x, CS_AND, fresh, t[1], number((int64_t)mask)), *start);
        emit(p, x, CS_OR, t[0], field, emit(p, x, CS_AND, fresh, t[2], number((int64_t)~placed)));
    } else if (x.type.kind == 's') {
        cs_term shifted = emit(p, x, CS_SHIFT_RIGHT, fresh, t[1], *start);
        x.from.bits = (uint8_t)length->number;
        emit(p, x, CS_EXTEND, t[0], shifted, number(0));
    } else {
        emit(p, x, CS_AND, t[0], emit(p, x, CS_SHIFT_RIGHT, fresh, t[1], *start), number((int64_t)mask));
    }
    return true;
}

/* Before a 64-bit division, nvcc tests (a | b) & 0xffffffff00000000. The bits of a | b follow no
 * pattern from thread to thread, but those of a & mask and b & mask do. */
static bool emit_masks_first(cs_parser *p, const statement *s) {
    const cs_program *program = p->program;
    const cs_instruction *last = program->count > p->last_label ? &program->code[program->count - 1] : NULL;
    if (!last || last->operation != CS_OR || s->x.type.bits != 64 || s->terms[2].kind != CS_NUMBER)
        return false;
    const cs_term *t = program->terms + last->terms, either = t[0], a = t[1], b = t[2];
    if (either.index != s->terms[1].index || s->terms[1].kind != CS_REGISTER || a.index == either.index ||
        b.index == either.index)
        return false;
    cs_term first = emit(p, s->x, CS_AND, fresh, a, s->terms[2]);
    return emit(p, s->x, CS_OR, s->terms[0], first, emit(p, s->x, CS_AND, fresh, b, s->terms[2])), true;
}

static bool emit_arithmetic(cs_parser *p, statement *s) {
    static const char *const plain[CS_SELECT] = {[CS_ADD] = "add",
                                                 [CS_SUBTRACT] = "sub",
                                                 [CS_SHIFT_LEFT] = "shl",
                                                 [CS_AND] = "and",
                                                 [CS_OR] = "or",
                                                 [CS_XOR] = "xor",
                                                 [CS_DIVIDE] = "div",
                                                 [CS_REMAINDER] = "rem",
                                                 [CS_SHIFT_RIGHT] = "shr",
                                                 [CS_MINIMUM] = "min",
                                                 [CS_MAXIMUM] = "max",
                                                 [CS_COUNT_ONES] = "popc",
                                                 [CS_COUNT_LEADING_ZEROS] = "clz"};
    cs_instruction x = s->x;
    cs_token name = s->opcode;
    const cs_term *t = s->terms;
    if (!is_integer(x.type) || !is_integer(x.from) || x.outputs != 1 || t[0].kind != CS_REGISTER ||
        s->lanes > 1 || s->variants > 1)
        return false;
    if (cs_is(name, "setp")) return emit_comparison(p, s);
    if (cs_is_among(name, "mul mad mul24 mad24"))
        return emit_product(p, s, name.at[1] == 'a', name.length > 3);
    if (s->variants) return false;
    if (cs_is_among(name, "bfe bfi")) return emit_field(p, s, name.at[2] == 'i');
    if (cs_is(name, "and") && x.inputs == 2 && emit_masks_first(p, s)) return true;
    for (int i = 0; i < CS_SELECT; i++)
        if (plain[i] && cs_is(name, plain[i]) && x.inputs == (i < CS_COUNT_ONES ? 2 : 1))
            return emit(p, x, i, t[0], t[1], x.inputs > 1 ? t[2] : number(0)), true;
    if (x.inputs != 1) return false;
    if (cs_is(name, "cvt")) return emit_conversion(p, x, t[0], t[1]);
    if (cs_is_among(name, "neg not"))
        return emit(p, x, CS_SUBTRACT, t[0], number(-(name.at[1] == 'o')), t[1]), true;
    return cs_is(name, "abs") &&
           emit(p, x, CS_MAXIMUM, t[0], t[1], emit(p, x, CS_SUBTRACT, fresh, number(0), t[1])).kind;
}

/* Each place in a call's argument is a register. One that is read wider than it was written is unknown. */
static void emit_passing(cs_parser *p, statement *s) {
    cs_instruction x = s->x;
    bool stores = !s->address;
    x.space = CS_GENERIC;
    for (int i = 0; i < (stores ? x.inputs - 1 : x.outputs); i++) {
        uint32_t offset = (uint32_t)s->terms[s->address].number + (uint32_t)i * x.type.bits / 8;
        uint64_t place = ((uint64_t)s->argument->term.index + 1) << 32 | offset;
        cs_term *kept = &cs_define(p, (cs_token){"", 0}, place, CS_NAMES_REGISTER)->term;
        if (!kept->kind) *kept = cs_new_register(p, stores ? x.type.bits : 0);
        if (stores)
            emit(p, x, CS_MOVE, *kept, kept->bits == x.type.bits ? s->terms[i + 1] : fresh, number(0));
        else if (x.type.bits <= 64)
            emit_conversion(p, x, s->terms[i], kept->bits >= x.type.bits ? *kept : fresh);
    }
}

/* Its last operand may ask it to read nothing, or only a part. The second makes the access unknown. */
static bool emit_async_copy(cs_parser *p, statement *s) {
    const cs_term *t = s->terms;
    int count = s->x.inputs - s->has_policy;
    if (s->address || count < 3 || t[2].kind != CS_NUMBER || t[2].number < 4 || t[2].number > 16)
        return false;
    cs_instruction x = {CS_STORE, CS_SHARED, .type = {'b', 8, 1}, .inputs = 1,
                        .bytes = (uint16_t)t[2].number};
    cs_emit(p, x, t);
    bool has_switch = count > 3 && t[3].bits == 1;
    cs_term size = count > 3 && !has_switch ? t[3] : t[2];
    cs_instruction equals = {.true_if = CS_EQUAL, .from = {'u', 32, 1}};
    uint32_t skip =
        cs_emit_branch(p, has_switch ? t[3] : emit(p, equals, CS_COMPARE, fresh, size, number(0)));
    cs_term choice[] = {cs_new_register(p, 64), t[1], fresh, emit(p, equals, CS_COMPARE, fresh, size, t[2])};
    cs_emit(p, (cs_instruction){CS_SELECT, .outputs = 1, .inputs = 3}, choice);
    x.operation = CS_LOAD, x.space = CS_GLOBAL;
    cs_emit(p, x, choice);
    return cs_land_here(p, skip), true;
}

static int operation_of(statement *s) {
    cs_instruction *x = &s->x;
    cs_token name = s->opcode;
    bool is_typed = x->type.bits >= 8 && x->type.kind != '?';
    x->bytes = (uint16_t)(x->type.bits / 8 * x->type.lanes * s->lanes);
    if (s->address == x->outputs && x->inputs && is_typed) {
        if (cs_is_among(name, "ld ldu") && x->outputs == s->lanes) return CS_LOAD;
        if (cs_is(name, "st") && !x->outputs) return CS_STORE;
        if (cs_is_among(name, "atom red")) return CS_ATOMIC;
    }
    if (s->address >= 0)
        return cs_is_among(name, "prefetch prefetchu applypriority fence") ? CS_OTHER : CS_OTHER_ACCESS;
    if (cs_is_among(name, "mov cvta") && s->lanes == 1 && x->outputs && x->inputs && x->type.kind)
        return x->outputs > 1 ? CS_UNPACK : x->inputs > 1 ? CS_PACK : CS_MOVE;
    if (cs_is(name, "selp") && x->outputs == 1 && x->inputs == 3 && (uint64_t)s->terms[3].number < 2)
        return CS_SELECT;
    return cs_is(name, "trap") ? CS_TRAP : CS_OTHER;
}

void cs_decode(cs_parser *p, cs_token opcode) {
    statement s;
    memset(&s, 0, offsetof(statement, terms));
    s.opcode = opcode, s.lanes = 1, s.address = -1;
    read_modifiers(p, &s);
    read_terms(p, &s);
    if (s.is_async_copy ? emit_async_copy(p, &s) : s.address < 0 && emit_arithmetic(p, &s)) return;
    int operation = s.x.operation = (uint8_t)operation_of(&s);
    if (s.argument && (operation == CS_LOAD || operation == CS_STORE)) return emit_passing(p, &s);
    if (operation == CS_MOVE) return (void)emit(p, s.x, CS_MOVE, s.terms[0], s.terms[1], number(0));
    if (s.types > 2) s.x.type.kind = 'b'; /* its operands have several types */
    if (cs_is_among(opcode, "bar barrier nanosleep") && s.x.inputs + s.x.outputs < 3 && !s.types &&
        !p->is_whole)
        return;
    cs_emit(p, s.x, s.terms);
}
