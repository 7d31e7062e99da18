/* Where a kernel's values come from, and what they are used for, whatever its arguments are. */
#ifndef CS_VALUES_H
#define CS_VALUES_H
#include "footprint.h"

/* values.c. It fills in the analysis, and the facts of each access. False as for cs_analyse(). */
bool cs_follow_values(cs_analysis *analysis);

enum { CS_MOST_SWEEPS = 24 };

static inline bool cs_is_access(const cs_instruction *x) {
    bool is_memory =
        (x->operation >= CS_LOAD && x->operation <= CS_ATOMIC) || x->operation >= CS_OTHER_ACCESS;
    return is_memory && x->space <= CS_SHARED;
}

static inline bool cs_may_read(const cs_instruction *x) { return x->operation != CS_STORE; }
static inline bool cs_may_write(const cs_instruction *x) {
    return x->operation != CS_LOAD && (x->operation != CS_OTHER_ACCESS || !x->outputs);
}

/* Gives how many instructions can follow this one. */
static inline int cs_successors(const cs_program *program, uint32_t at, uint32_t next[2]) {
    const cs_instruction *x = &program->code[at];
    next[0] = x->operation == CS_BRANCH ? x->target : at + 1, next[1] = at + 1;
    if (x->operation != CS_BRANCH) return x->operation != CS_TRAP;
    const cs_term *condition = cs_inputs(program, x);
    return condition->kind == CS_NUMBER && (condition->number & 1) != condition->negated ? 1 : 2;
}

#endif
