/* Runs one instruction for a box, and keeps track of which pointer each value is an offset from. As long as
 * a pointer is only added to, the walk holds for any other address in its place. */
#include "integers.h"
#include "values.h"
#include "walk.h"

static uint64_t word_behind(const cs_walker *w, const cs_value *x) {
    return w->gathered.arguments[x->base - 1];
}

/* The result depends on these bits of the base. A variable's address is known only up to its alignment. */
static void rely_on(cs_walker *w, cs_value *x, uint64_t bits) {
    if (x->base > 0 && cs_may_be_address(word_behind(w, x))) w->analysis->relied_on[x->base - 1] |= bits;
    if (x->base < 0 && x->base != CS_DISTANCE &&
        bits >= (uint64_t)w->analysis->program.variables[~x->base].alignment)
        x->knowledge = CS_DEPENDS_ON_DATA;
}

static bool is_rather_the_pointer(const cs_walker *w, const cs_value *a, const cs_value *b) {
    if (a->base <= 0 || b->base <= 0) return a->base < 0 || !b->base;
    return a->is_pointer != b->is_pointer ? a->is_pointer
                                          : (int64_t)word_behind(w, a) > (int64_t)word_behind(w, b);
}

static bool is_null_test(const cs_walker *w, const cs_box *box, const cs_instruction *x, const cs_value *a,
                         const cs_value *b) {
    return !(x->true_if & CS_LESS) == !(x->true_if & CS_GREATER) && a->base > 0 &&
           a->first == word_behind(w, a) && !b->base && !b->first && !cs_varies(box, a) && !cs_varies(box, b);
}

/* Gives the operand whose base the result has, or null. */
static const cs_value *follow_bases(cs_walker *w, const cs_box *box, const cs_instruction *x, cs_value *a,
                                    cs_value *b) {
    enum { PAGE = 4096 };
    static const cs_value distance = {.base = CS_DISTANCE};
    const cs_value *kept = NULL;
    uint64_t of_a = UINT64_MAX, of_b = UINT64_MAX;
    int64_t mask = (int64_t)b->first;
    switch (x->operation) {
    case CS_MOVE: kept = a, of_a = 0; break;
    case CS_EXTEND:
        if (a->base < 0 && x->from.bits >= 32) kept = a, of_a = 0;
        break;
    case CS_ADD:
        kept = is_rather_the_pointer(w, a, b) ? a : b;
        *(kept == a ? &of_a : &of_b) = 0;
        /* A pointer plus the distance to another array is no offset from that pointer. */
        if (kept->base == CS_DISTANCE && a->base && b->base) a->knowledge = CS_DEPENDS_ON_DATA;
        break;
    case CS_SUBTRACT:
        if (a->base == b->base) of_a = of_b = 0;
        else if (a->base > 0 && b->base > 0 && cs_may_be_address(word_behind(w, b))) kept = &distance;
        else kept = a, of_a = 0;
        break;
    case CS_COMPARE:
        if ((a->base == b->base && a->base < 0) ||
            (x->from.bits == 64 && (a->base == b->base || is_null_test(w, box, x, a, b))))
            of_a = of_b = 0;
        break;
    case CS_AND:
    case CS_OR:
        /* These test or change the alignment. */
        if (b->base || cs_varies(box, b) || mask < (x->operation == CS_AND ? -PAGE : 0) || mask >= PAGE)
            break;
        of_a = UINT64_MAX >> __builtin_clzll((uint64_t)(mask < 0 ? ~mask : mask) | 1);
        if (mask < 0 || x->operation == CS_OR) kept = a;
    }
    if (of_a) rely_on(w, a, of_a);
    if (of_b) rely_on(w, b, of_b);
    return kept;
}

static bool settles(const cs_instruction *x, const cs_value *a) {
    return a->knowledge == CS_KNOWN && x->type.kind == 'p' &&
           (x->operation == CS_AND || x->operation == CS_OR) && (a->first & 1) == (x->operation == CS_OR);
}

static cs_cut compute(cs_walker *w, const cs_box *box, const cs_instruction *x, const cs_term *in) {
    cs_value a, b, result;
    cs_read_term(w, box, &in[0], &a);
    cs_read_term(w, box, &in[1], &b);
    if (a.knowledge != b.knowledge && settles(x, &a) && !cs_varies(box, &a)) b = a;
    if (a.knowledge != b.knowledge && settles(x, &b) && !cs_varies(box, &b)) a = b;
    bool are_known = a.knowledge == CS_KNOWN && b.knowledge == CS_KNOWN;
    const cs_value *based = are_known && (a.base || b.base) ? follow_bases(w, box, x, &a, &b) : NULL;
    /* Only a variable has a known address in the other spaces. */
    if (x->space > CS_GLOBAL && a.base >= 0) a.knowledge = CS_DEPENDS_ON_DATA;
    if (a.knowledge != CS_KNOWN || b.knowledge != CS_KNOWN)
        return cs_forget_outputs(w, x, a.knowledge < b.knowledge ? a.knowledge : b.knowledge), no_cut;
    cs_cut cut = cs_apply(box, x, &a, &b, &result);
    if (cut.kind) return cut;
    if (based) result.base = based->base, result.is_pointer = based->is_pointer || x->space == CS_GLOBAL;
    if (in[-1].kind) cs_write_register(w, box, in[-1].index, &result);
    return no_cut;
}

static cs_cut choose(cs_walker *w, const cs_box *box, const cs_instruction *x, const cs_term *in) {
    cs_value condition, chosen;
    cs_read_term(w, box, &in[2], &condition);
    if (condition.knowledge != CS_KNOWN) return cs_forget_outputs(w, x, condition.knowledge), no_cut;
    if (cs_varies(box, &condition)) return cs_make_constant(box, &condition);
    cs_read_term(w, box, &in[!(condition.first & 1)], &chosen);
    if (in[-1].kind) cs_write_register(w, box, in[-1].index, &chosen);
    return no_cut;
}

static cs_cut unpack(cs_walker *w, const cs_box *box, cs_instruction x, const cs_term *in) {
    cs_cut cut = no_cut;
    x.operation = CS_SHIFT_RIGHT, x.from.kind = 's';
    for (int i = 0; i < x.outputs && !cut.kind; i++) {
        cs_term terms[] = {in[i - x.outputs], *in, {CS_NUMBER, .number = i * x.from.bits / x.outputs}};
        cut = compute(w, box, &x, terms + 1);
    }
    return cut;
}

static void load_arguments(cs_walker *w, const cs_box *box, const cs_instruction *x, uint64_t offset) {
    cs_analysis *a = w->analysis;
    const cs_term *out = a->program.terms + x->terms;
    uint64_t size = x->type.bits / 8, all = (uint64_t)a->program.variables->size;
    if (size > 8 || x->type.lanes > 1 || offset % size || offset > all || x->bytes > all - offset)
        return cs_forget_outputs(w, x, CS_DEPENDS_ON_DATA);
    for (int i = 0; i < x->outputs; i++, offset += size) {
        if (!out[i].kind) continue;
        uint64_t word = offset / 8, bits = w->gathered.arguments[word] >> offset % 8 * 8;
        cs_value value = {(uint64_t)cs_extend(bits, x->type), .knowledge = CS_KNOWN};
        if (out[i].bits == 32) value.first = (uint64_t)(int32_t)value.first;
        if (size == 8) value.base = (int16_t)(word + 1), a->is_whole_word[word] = true;
        else a->relied_on[word] |= (((uint64_t)1 << x->type.bits) - 1) << offset % 8 * 8;
        cs_write_register(w, box, out[i].index, &value);
    }
}

static void note_unknown(cs_walker *w, uint32_t at, int knowledge) {
    const cs_instruction *x = &w->analysis->program.code[at];
    if (!cs_is_access(x)) return;
    w->unknown.count++, w->unknown.given_up += knowledge == CS_GIVEN_UP;
    if (cs_may_read(x)) w->unknown.read |= w->analysis->facts[at].bases;
    if (cs_may_write(x)) w->unknown.written |= w->analysis->facts[at].bases;
}

void cs_pass_over(cs_walker *w, uint32_t at, int knowledge) {
    note_unknown(w, at, knowledge);
    cs_forget_outputs(w, &w->analysis->program.code[at], knowledge);
}

/* An access that is made uses the one pointer that its address can come from. */
static void note_used(cs_walker *w, uint32_t at) {
    uint64_t pointers = 0;
    for (uint64_t words = w->analysis->facts[at].bases & (CS_FAR_WORD - 1); words; words &= words - 1)
        if (cs_may_be_address(w->gathered.arguments[__builtin_ctzll(words)])) pointers |= words & -words;
    if (cs_is_access(&w->analysis->program.code[at]) && !(pointers & (pointers - 1)))
        w->unknown.used |= pointers;
}

static void touch(cs_walker *w, const cs_box *box, uint32_t at, const cs_value *address) {
    cs_touch t = {&w->analysis->program.code[at], &w->analysis->facts[at], *address, .count = box->count};
    for (int i = 0; i < box->count; i++) t.extents[i] = box->axes[i].extent;
    bool is_in_loop = box->first_loop < box->count;
    if (is_in_loop && w->pending_count < CS_MOST_PENDING) w->pending[w->pending_count++] = t;
    else if (is_in_loop || !cs_gather(&w->gathered, box, &t)) note_unknown(w, at, CS_GIVEN_UP);
}

static cs_cut use_memory(cs_walker *w, const cs_box *box, uint32_t at, const cs_term *in) {
    const cs_instruction *x = &w->analysis->program.code[at];
    cs_value address;
    cs_read_term(w, box, in, &address);
    if (address.knowledge != CS_KNOWN)
        return note_used(w, at), note_unknown(w, at, address.knowledge),
               cs_forget_outputs(w, x, cs_is_access(x) ? CS_DEPENDS_ON_DATA : address.knowledge), no_cut;
    bool is_variable = address.base < 0 && address.base != CS_DISTANCE;
    int space = is_variable ? w->analysis->program.variables[~address.base].space : CS_GLOBAL;
    if (address.base == ~0 && x->operation == CS_LOAD) {
        if (cs_varies(box, &address)) return cs_make_constant(box, &address);
        return load_arguments(w, box, x, address.first - CS_VARIABLE_ADDRESS), no_cut;
    }
    /* A pointer that was rounded by division is no base, and a size that is added to it is no pointer. */
    bool is_of_size =
        address.base > 0 && !cs_may_be_address(word_behind(w, &address)) && cs_may_be_address(address.first);
    if ((address.base <= 0 && !is_variable) || is_of_size || (x->space && x->space != space)) {
        note_unknown(w, at, CS_DEPENDS_ON_DATA);
    } else if (!is_variable) {
        rely_on(w, &address, x->bytes - 1u);
        address.first -= word_behind(w, &address), w->time++;
        touch(w, box, at, &address);
    } else if (space == CS_SHARED ||
               (space == CS_GLOBAL && w->analysis->program.variables[~address.base].size > 0)) {
        cs_cut cut = cs_avoid_wraps(box, &address, (cs_type){'s', 32, 1});
        if (cut.kind) return cut;
        address.first = (uint64_t)((int64_t)(int32_t)address.first - CS_VARIABLE_ADDRESS);
        touch(w, box, at, &address);
    }
    return cs_forget_outputs(w, x, CS_DEPENDS_ON_DATA), no_cut;
}

cs_cut cs_step_through(cs_walker *w, const cs_box *box, uint32_t at) {
    const cs_instruction *x = &w->analysis->program.code[at];
    const cs_term *in = cs_inputs(&w->analysis->program, x);
    if (cs_is_arithmetic(x)) return compute(w, box, x, in);
    if (x->operation == CS_SELECT) return choose(w, box, x, in);
    if (x->operation == CS_UNPACK && x->from.bits <= 64) return unpack(w, box, *x, in);
    if (x->operation >= CS_LOAD && x->operation <= CS_ATOMIC) return use_memory(w, box, at, in);
    return cs_pass_over(w, at, CS_DEPENDS_ON_DATA), no_cut;
}
