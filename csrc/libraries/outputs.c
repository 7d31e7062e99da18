/* Checks a parameter in which the CPU stores a number or a handle. */
#include "libraries.h"

void cs_check_output(cs_call *call, int argument, int size, bool is_required) {
    uint64_t address = (uint64_t)call->values[argument];
    if ((!address && !is_required) || cs_on_own_stack(address) || !cs_is_foreign(call)) return;
    cs_access *access = cs_add_access(call, argument, &(cs_region){address, size, {1, 1}, {0, 0}});
    if (!access) return;
    access->side = CS_ON_HOST, access->writes = true;
    bool undecided = call->undecided;
    cs_validate(call);
    /* It is no operand, so the later passes must not see it. */
    call->undecided = undecided, call->validated = --call->access_count;
}
