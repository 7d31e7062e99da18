/* Reads a call's arguments as its library means them. The code that is generated from each row is
 * made of these, and so are the readers, which add what a row cannot express. */
#ifndef CS_LIBRARIES_H
#define CS_LIBRARIES_H

#include "core/arithmetic.h"
#include "passes/passes.h"

/* A data pointer as its row describes it, in elements. See Data in _contracts/model.py. */
typedef struct {
    int64_t rows, cols, last, step, batch, stride, itemsize;
    int argument, ld, scaled_by, type, side, alignment;
    unsigned may_be;
    bool scale_by_value, writes, updates, table, partial, has_gaps, in_place, labelled;
} cs_data;

/* A reader starts from this. It has no argument for a leading dimension or a scalar. */
static inline cs_data cs_one_element(int argument, int type, int side, bool writes) {
    return (cs_data){.rows = 1,
                     .cols = 1,
                     .batch = 1,
                     .argument = argument,
                     .ld = -1,
                     .scaled_by = -1,
                     .type = type,
                     .side = side,
                     .writes = writes};
}

/* values.c */
void cs_check_least(cs_call *call, int argument, int64_t least);
void cs_check_nonzero(cs_call *call, int argument);
void cs_check_choice(cs_call *call, int argument, unsigned allowed);
void cs_check_letter(cs_call *call, int argument, const char *allowed);
void cs_use_stream(cs_call *call, int argument, uint64_t stream);
void cs_use_event(cs_call *call, int argument);
void cs_use_handle(cs_call *call, int argument);
void cs_use_kernel(cs_call *call, int argument, uint64_t kernel);
bool cs_check_kind(cs_call *call, int argument, uint64_t handle, int kind); /* false if it is of another */

/* outputs.c */
void cs_check_output(cs_call *call, int argument, int size, bool is_required);

/* nodes.c */
void cs_check_nodes(cs_call *call, uint64_t executable);

/* frees.c, parameters.c */
void cs_check_free(cs_call *call);
/* Where each parameter of the call's `attempt` lies. False if that is not known, or is at fault. */
bool cs_find_parameters(cs_call *call, int table_argument, int buffer_argument, const void **values);
void cs_read_parameters(cs_call *call, int table_argument, int buffer_argument);

/* own_arrays.c */
void cs_set_region(cs_access *access, const cs_reach *reach);

/* footprints.c. The first is for a pointer whose extent is not known, and may give null. */
cs_access *cs_add_parameter(cs_call *call, int parameter, uint64_t pointer);
void cs_check_footprint(cs_call *call, const uint64_t *arguments);

/* data.c. A block is one matrix, vector or strided batch; null if it needs no access, or
 * if there was no room for one. */
void cs_add_data(cs_call *call, const cs_data *data);
cs_access *cs_add_block(cs_call *call, const cs_data *data, uint64_t address);
bool cs_add_table(cs_call *call, const cs_data *data); /* false if it must not be read */
void cs_add_entries(cs_call *call, const cs_data *data, int64_t first);
cs_fault *cs_refuse_ld(cs_call *call, const cs_data *data, int ld_argument);
bool cs_is_zero(uint64_t address, int type); /* of a number that the CPU can read */

/* The argument's bit, if it points at a zero among the caller's locals. */
unsigned cs_is_local_zero(const cs_call *call, int argument, int type);

/* workspaces.c. `needed` is the answer of the routine's size query, in the data's elements.
 * `stated` is the argument in which the caller gives the length, or -1. */
bool cs_may_ask_query(cs_call *call);
void cs_validate_workspace(cs_call *call); /* the one access that is yet to be validated */
void cs_add_workspace(cs_call *call, cs_data data, int64_t needed, int stated);

/* For each reader or recorder, cs_read_NAME() or cs_record_NAME(), and the numbers of the arguments
 * in cs_NAME_arguments. An argument that only some of its rows have is -1 in the others. */
#include "readers.h"

#endif
