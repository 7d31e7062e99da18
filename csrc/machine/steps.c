/* Prepares a kernel's instructions for running. One that is not fully understood becomes a step that fails
 * the launch, if a thread comes to it. */
#include <locale.h>
#include <stdio.h>

#include "machine.h"

const uint64_t *sim_read_other(warp *w, const cs_term *term, row scratch) {
    const launch *l = w->launch;
    uint64_t value = (uint64_t)term->number;
    const uint64_t *each = NULL;
    switch (term->kind) {
    case CS_REGISTER: each = w->registers[term->index]; break;
    case CS_DIMENSION:
        value += (term->index < 3 ? l->request->block : l->request->grid)[term->index % 3];
        break;
    case CS_POSITION:
        if (term->index < 3) each = w->position[term->index];
        else value += w->block->position[term->index - 3];
        break;
    case SPECIAL: return sim_read_special(w, (int)term->index, scratch), scratch;
    case CS_VARIABLE:
        value += l->code->addresses[term->index];
        if (!term->index || !(l->code->addresses[term->index] & LOCAL_WINDOW)) break;
        for (int lane = 0; lane < LANES; lane++)
            scratch[lane] = value + ((uint64_t)w->frames[lane] << FRAME_SHIFT);
        return scratch;
    }
    if (each)
        for (int lane = 0; lane < LANES; lane++) scratch[lane] = (each[lane] + value) ^ term->negated;
    else
        for (int lane = 0; lane < LANES; lane++) scratch[lane] = value;
    return scratch;
}

void sim_run_formula(warp *w, const step *s) {
    row scratch[4];
    const uint64_t *in[4];
    for (int i = 0; i < 4; i++) in[i] = i < s->x.inputs ? read_term(w, &s->in[i], scratch[i]) : *w->position;
    EACH_LANE (lane, w->active) {
        uint64_t result = s->compute(s, in[0][lane], in[1][lane], in[2][lane], in[3][lane]);
        for (int i = 0; i < s->x.outputs; i++) output(w, s, i)[lane] = result >> 32 * i;
    }
}

void sim_run_nothing(warp *w, const step *s) {}

/* False if it has one that is not among those given. Types, spaces and vectors have been decoded already. */
static bool read_modifiers(step *s, const char *at, const char *allowed) {
#define SPELL(name) "." #name,
    static const char *const names[] = {SIM_MODIFIERS(SPELL)};
    for (cs_token word; *(word = cs_next_token(&at)).at == '.';) {
        cs_type type = cs_type_named(word);
        if ((type.kind && type.kind != '?' && type.bits <= 64) || cs_space_named(word) ||
            cs_is_among(word, ".v2 .v4 .v8"))
            continue;
        bool is_cache_hint = !strncmp(word.at, ".L1::", 5) || !strncmp(word.at, ".L2::", 5);
        if (!is_cache_hint && !cs_is_among(word, allowed)) return false;
        for (int i = 0; i < MODIFIER_COUNT; i++) s->modifiers[i] |= cs_is(word, names[i]);
    }
    return true;
}

static void find_recipe(step *s, const char *at) {
    static const recipe *const books[] = {sim_float_recipes, sim_bit_recipes, sim_access_recipes,
                                          sim_warp_recipes, sim_copy_recipes};
    cs_token opcode = cs_next_token(&at);
    for (size_t i = 0; i < SIM_COUNT(books); i++)
        for (const recipe *r = books[i]; r->opcodes; r++) {
            if (!cs_is_among(opcode, r->opcodes) || (r->kinds && !strchr(r->kinds, s->x.type.kind ?: '-')) ||
                s->x.inputs < r->inputs || !read_modifiers(s, at, r->modifiers))
                continue;
            s->compute = r->compute, s->run = sim_quick_runner(s) ?: r->run;
            return;
        }
}

/* A float is written as its bits, or as a decimal, and takes the precision of its instruction. */
bool sim_read_float(cs_token word, cs_type type, int64_t *bits) {
    char *end, prefix = word.at[0] == '0' ? word.at[1] | 32 : 0;
    number_bits x;
    if (*word.at < '0' || *word.at > '9') return false;
    if (prefix == 'f' || prefix == 'd') x.all = strtoull(word.at + 2, &end, 16);
    else x.wide = strtod_l(word.at, &end, newlocale(LC_ALL_MASK, "C", 0));
    if (prefix == 'f' && type.kind == 'f' && type.bits == 64) x.wide = x.single;
    if (prefix != 'f' && type.bits == 32) x.single = (float)x.wide;
    *bits = (int64_t)x.all;
    return end == word.at + word.length && type.bits >= 32;
}

/* Gives a meaning to a word that the parser had none for. */
static bool resolve(const struct sim_code *code, const step *s, cs_term *term) {
    const char *at = code->ptx->text + term->index;
    cs_token word = term->index ? cs_next_token(&at) : (cs_token){"", 0};
    const cs_name *name = cs_find_name(&code->ptx->names, word, 0);
    int special = sim_special_named(word);
    int64_t bits;
    if (term < s->in) *term = (cs_term){CS_REGISTER, .index = code->program.register_count};
    else if (special >= 0) *term = (cs_term){SPECIAL, .index = (uint32_t)special};
    else if (name && name->kind == CS_NAMES_FUNCTION)
        *term = (cs_term){CS_NUMBER, .number = name->rest - code->ptx->text};
    else if (sim_read_float(word, s->x.from, &bits)) *term = (cs_term){CS_NUMBER, .number = bits};
    else return false;
    return term >= s->in || cs_is(word, "_");
}

static void prepare(struct sim_code *code, step *s) {
    cs_instruction *x = &s->x;
    const char *text = code->ptx->text + x->source, *at = text;
    cs_token opcode = cs_next_token(&at);
    snprintf(s->opcode, sizeof s->opcode, "%.*s", (int)opcode.length, opcode.at);
    s->out = code->program.terms + x->terms;
    /* Their first operand is no result. */
    if (cs_is_among(opcode, "nanosleep cp") || (cs_is_among(opcode, "bar barrier") && !x->type.kind))
        x->inputs += x->outputs, x->outputs = 0;
    s->in = s->out + x->outputs;
    if (x->operation == CS_MOVE && x->space) read_modifiers(s, at, ".to");
    if (!(s->run = sim_runner_of(s))) find_recipe(s, text);
    s->is_known = s->run;
    if (s->run && cs_is(opcode, "cp") && x->inputs > 2)
        x->operation = CS_STORE, x->space = CS_SHARED; /* by its first address */
    /* The name of a variable stands for its generic address too. */
    if (x->operation >= CS_LOAD && x->operation <= CS_ATOMIC && s->in->kind == CS_VARIABLE)
        x->space = (uint8_t)code->program.variables[s->in->index].space;
    if (x->operation == CS_CALL && !s->in->kind) {
        at = code->ptx->text + s->in->index;
        cs_token name = cs_next_token(&at);
        if (!cs_find_name(&code->ptx->names, name, 0))
            s->run = sim_library_function(name), x->source = s->in->index, s->in->kind = CS_NUMBER;
    }
    for (cs_term *term = s->out; term < s->in + x->inputs; term++) {
        bool must_be_variable = x->operation == CS_CALL && term > s->in;
        if (!term->kind && !resolve(code, s, term)) s->run = NULL;
        if ((term < s->in && term->kind != CS_REGISTER) || term->bits > 64) s->run = NULL;
        if (x->operation == CS_BRANCH && term->kind != CS_REGISTER && term->kind != CS_NUMBER) s->run = NULL;
        if (must_be_variable && (term->kind != CS_VARIABLE || !term->index ||
                                 code->program.variables[term->index].space != CS_PARAMETERS))
            s->run = NULL;
    }
    if (!s->run || (s->compute && (!x->outputs || x->outputs > 2)))
        s->run = sim_run_unsupported, x->inputs = x->outputs = 0;
    s->is_atomic = x->operation == CS_ATOMIC || HAS(s, volatile) || HAS(s, relaxed) || HAS(s, acquire) ||
                   HAS(s, release) || (HAS(s, cg) && !cs_is(opcode, "cp")) || HAS(s, cv) || HAS(s, wt);
}

void sim_free_code(struct sim_code *code) {
    if (!code) return;
    cs_free_program(&code->program);
    free(code->steps), free(code->locals), free(code->shared), free(code->addresses), free(code->frame_sizes),
        free(code);
}

int sim_prepare(cs_ptx *ptx, const char *name, CUfunction kernel) {
    struct sim_code *code = calloc(1, sizeof *code);
    int failure = code ? cs_parse_kernel(ptx, name, true, &code->program) : CS_HUGE_PTX;
    if (failure) return free(code), failure;
    const cs_program *program = &code->program;
    uint64_t *scratch = calloc(program->register_count + 1, sizeof *scratch);
    code->ptx = ptx, code->steps = calloc(program->count + 1, sizeof(step));
    for (uint32_t i = 0; code->steps && i < program->count; i++)
        code->steps[i].x = program->code[i], code->steps[i].number = i, prepare(code, &code->steps[i]);
    if (!scratch || !code->steps || !sim_place_variables(code))
        return free(scratch), sim_free_code(code), CS_HUGE_PTX;
    code->steps[program->count].run = sim_run_exit;
    sim_trace_addresses(code, scratch);
    kernel->code = code, kernel->static_shared = (int)code->shared_bytes,
    kernel->parameter_count = program->parameter_count;
    for (int i = 0; i < program->parameter_count; i++)
        kernel->sizes[i] = program->parameters[i].size, kernel->offsets[i] = program->parameters[i].offset;
    double threads = (double)program->bounds[0] * program->bounds[1] * program->bounds[2];
    if (threads && threads < kernel->threads) kernel->threads = (int)threads;
    memcpy(kernel->cluster, program->cluster, sizeof kernel->cluster);
    return free(scratch), 0;
}
