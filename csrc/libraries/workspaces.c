/* Checks a workspace against the size that its routine's own query asks for. */
#include "libraries.h"

/* A query may read through its pointers, so it gets none from a call that is known to be wrong. */
bool cs_may_ask_query(cs_call *call) {
    cs_validate(call);
    for (int i = 0; i < call->fault_count; i++)
        if (call->faults[i].certainty == CS_CERTAIN && call->faults[i].rule != CS_OVERLAP) return false;
    call->undecided |= !call->get->query;
    return call->get->query;
}

void cs_validate_workspace(cs_call *call) {
    int first = call->fault_count;
    cs_validate(call);
    for (cs_fault *fault = call->faults + first; fault < call->faults + call->fault_count; fault++)
        if (fault->rule == CS_OUT_OF_BOUNDS) fault->rule = CS_SHORT_WORKSPACE;
}

void cs_add_workspace(cs_call *call, cs_data data, int64_t needed, int stated) {
    call->undecided |= needed < 0; /* it has overflowed an int */
    if (needed <= 0) return;
    int64_t length = stated < 0 ? needed : call->values[stated];
    /* A size_t past 2^63 arrives as a negative number. */
    bool understated = length < needed && length >= INT32_MIN;
    data.rows = needed;
    data.partial = understated; /* what lies beyond the stated length is not meant as workspace */
    cs_access *access = cs_add_block(call, &data, (uint64_t)call->values[data.argument]);
    if (!access) return;
    access->type = CS_TYPE_BYTES; /* an array of any type will do */
    cs_validate_workspace(call);
    /* If the memory itself is large enough, only the stated length is wrong, which may do no harm. */
    if (understated && !access->refused && access->exact)
        cs_doubt(call, access, CS_SHORT_WORKSPACE, CS_PROBABLE);
    else if (understated && !access->refused) cs_refuse(call, access, CS_SHORT_WORKSPACE);
}
