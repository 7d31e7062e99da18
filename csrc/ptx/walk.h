/* The state of a walk through one launch, which walk.c, registers.c and steps.c share. */
#ifndef CS_WALK_H
#define CS_WALK_H
#include "boxes.h"

/* One write of a register. The history of them serves to undo a path, and to see what a loop changes. */
typedef struct {
    cs_value value; /* its `first` is for the place 0 of every axis, so that a cut leaves it true */
    uint32_t name, previous, read_at;
    int axes; /* how many the box had */
} cs_write;

enum { CS_MOST_WRITES = 1 << 15, CS_MOST_PENDING = 1 << 11 };

typedef struct {
    cs_analysis *analysis;
    cs_gathering gathered;
    cs_unknowns unknown;
    uint32_t time, limit; /* in steps of work */
    uint32_t write_count, pending_count, visit, depth;
    bool is_thorough, ran_out;
    /* The rest lasts from one walk to the next. */
    uint32_t room, *latest; /* each register's write; write 0 is unknown */
    uint32_t visits[CS_MOST_INSTRUCTIONS], to_visit[2 * CS_MOST_INSTRUCTIONS + 1];
    cs_write writes[CS_MOST_WRITES];
    cs_touch pending[CS_MOST_PENDING]; /* of a loop whose number of iterations is not yet known */
} cs_walker;

/* registers.c */
void cs_recall(const cs_box *box, const cs_write *write, cs_value *value);
void cs_read_term(cs_walker *w, const cs_box *box, const cs_term *term, cs_value *value);
void cs_write_register(cs_walker *w, const cs_box *box, uint32_t name, const cs_value *value);
void cs_forget_outputs(cs_walker *w, const cs_instruction *x, int knowledge);
void cs_undo_writes(cs_walker *w, uint32_t count);

/* steps.c. It runs an instruction that is no branch, unless the box needs a cut first. */
cs_cut cs_step_through(cs_walker *w, const cs_box *box, uint32_t at);
void cs_pass_over(cs_walker *w, uint32_t at, int knowledge); /* it may or may not run */

#endif
