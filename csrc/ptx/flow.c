/* Prepares a kernel for its walks: drops what bears on no address, and finds its loops and joins. */
#include <stdlib.h>

#include "integers.h"
#include "values.h"

/* A loop runs from the target of a backward branch to that branch. It takes in any loop that starts
 * inside it, since a compiler may put a rare block after the end. */
static void find_loops(cs_analysis *a) {
    cs_facts *facts = a->facts;
    for (uint32_t i = 0; i < a->program.count; i++) {
        const cs_instruction *x = &a->program.code[i];
        facts[i].loop_end = 0;
        if (x->operation == CS_BRANCH && x->target <= i) facts[x->target].loop_end = i + 1;
    }
    for (uint32_t i = a->program.count; i--;)
        for (uint32_t at = i + 1; at < facts[i].loop_end; at = facts[at].loop_end ?: at + 1)
            if (facts[at].loop_end > facts[i].loop_end) facts[i].loop_end = facts[at].loop_end;
}

enum { FOR_SHARED = 1, FOR_THE_REST = 2 };

/* One sweep backwards. A branch is needed if it goes back, or over something that is. */
static bool mark_needed(const cs_program *program, uint8_t *registers, uint8_t *instructions) {
    bool changed = false;
    for (uint32_t i = program->count, next = i; i--;) {
        const cs_instruction *x = &program->code[i];
        const cs_term *in = cs_inputs(program, x);
        bool is_needed = cs_is_access(x) || x->operation == CS_TRAP ||
                         (x->operation == CS_BRANCH && (x->target <= i || x->target > next));
        uint8_t need = !is_needed ? 0 : x->space == CS_SHARED ? FOR_SHARED : FOR_THE_REST;
        for (const cs_term *out = in - x->outputs; out < in; out++)
            need |= out->kind == CS_REGISTER ? registers[out->index] : 0;
        if (!need) continue;
        instructions[next = i] = need;
        int inputs = x->operation <= CS_SELECT ? x->inputs : x->operation <= CS_BRANCH;
        for (int j = 0; j < inputs; j++)
            if (in[j].kind == CS_REGISTER && need & ~registers[in[j].index])
                registers[in[j].index] |= need, changed = true;
    }
    return changed;
}

static bool drop_needless(cs_analysis *a, uint32_t *places) {
    cs_program *program = &a->program;
    uint8_t *registers = calloc(program->register_count + program->count + 1, sizeof *registers);
    if (!registers) return false;
    uint8_t *instructions = registers + program->register_count;
    int sweeps = 0;
    while (sweeps < CS_MOST_SWEEPS && mark_needed(program, registers, instructions)) sweeps++;
    uint32_t kept = 0;
    for (uint32_t i = 0; i <= program->count; i++) {
        places[i] = kept;
        if (!instructions[i]) continue;
        cs_term *in = cs_inputs(program, &program->code[i]);
        for (cs_term *out = in - program->code[i].outputs; out < in; out++)
            if (out->kind != CS_REGISTER || !registers[out->index]) *out = (cs_term){0};
        a->facts[kept] = a->facts[i], a->facts[kept].is_for_shared = instructions[i] == FOR_SHARED;
        program->code[kept++] = program->code[i];
    }
    program->count = kept;
    for (uint32_t i = 0; i < kept; i++) program->code[i].target = places[program->code[i].target];
    free(registers);
    return sweeps < CS_MOST_SWEEPS;
}

/* The joins are the immediate post-dominators, by the method of Cooper, Harvey and Kennedy. An
 * instruction's rank is above that of its join. A path that ends in a trap does not count. */
static bool find_joins(cs_analysis *a, uint32_t *ranks) {
    enum { MOST_STEPS = 1 << 23 };
    const uint32_t count = a->program.count, none = UINT32_MAX;
    cs_facts *facts = a->facts;
    for (uint32_t i = 0; i < count; i++) facts[i].join = none, ranks[i] = 0;
    uint32_t rank = ranks[count] = 1, steps = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = count; i--;) {
            uint32_t next[2], join = none;
            for (int j = cs_successors(&a->program, i, next); j--;) {
                uint32_t other = next[j];
                if (!ranks[other]) continue;
                if (join == none) join = other;
                for (; join != other; steps++)
                    if (ranks[join] > ranks[other]) join = facts[join].join;
                    else other = facts[other].join;
            }
            if (++steps > MOST_STEPS) return false;
            if (join == facts[i].join) continue;
            facts[i].join = join, changed = true;
            if (!ranks[i]) ranks[i] = ++rank;
        }
    }
    return true;
}

/* Where it knows the alignment, the compiler loads four elements for three. */
static bool find_unused_lanes(cs_program *program) {
    bool *is_read = calloc(program->register_count + 1, sizeof *is_read);
    if (!is_read) return false;
    cs_instruction *end = program->code + program->count;
    for (const cs_instruction *x = program->code; x < end; x++)
        for (const cs_term *in = cs_inputs(program, x); in < cs_inputs(program, x) + x->inputs; in++)
            if (in->kind == CS_REGISTER) is_read[in->index] = true;
    for (cs_instruction *x = program->code; x < end; x++)
        for (int lane = 1; x->operation == CS_LOAD && lane < x->outputs; lane++) {
            const cs_term *out = cs_inputs(program, x) - lane;
            if (out->kind == CS_REGISTER && is_read[out->index]) break;
            x->unused += x->bytes / x->outputs;
        }
    return free(is_read), true;
}

cs_analysis *cs_analyse(cs_program *program) {
    cs_analysis *a = calloc(1, sizeof *a);
    if (!a) return cs_free_program(program), NULL;
    a->program = *program;
    uint32_t *scratch = malloc((program->count + 1) * sizeof *scratch);
    bool is_sound = scratch && find_unused_lanes(&a->program) &&
                    (a->facts = calloc(program->count + 1, sizeof *a->facts)) &&
                    (find_loops(a), cs_follow_values(a)) && drop_needless(a, scratch) &&
                    (find_loops(a), find_joins(a, scratch));
    free(scratch);
    if (!is_sound) cs_free_analysis(a);
    return is_sound ? a : NULL;
}

void cs_free_analysis(cs_analysis *a) {
    if (a) cs_free_program(&a->program), free(a->facts);
    free(a);
}
