/* What our own calls do with their operands, apart from the work: they return their faults, choose a
 * stream and order it with the owners' streams, and check memory that only has to be somewhere. */
#include "calls.h"

static _Thread_local cs_own_faults last_faults;

cs_own_faults cs_last_faults(void) { return last_faults; }

/* A fault's argument is the routine's, whose operands may stand in another order than Python's. */
static int operand_of(const cs_call *call, int argument) {
    for (int i = 0; i < call->access_count; i++)
        if (call->accesses[i].argument == argument) return i;
    return -1;
}

int cs_return_faults(const cs_call *call) {
    last_faults.count = call->fault_count;
    for (int i = 0; i < call->fault_count; i++) {
        cs_fault *fault = &last_faults.each[i];
        *fault = call->faults[i];
        fault->argument = operand_of(call, fault->argument);
        fault->other_argument = operand_of(call, fault->other_argument);
    }
    return CS_REFUSED;
}

/* For what the passes leave out: memory that the driver does not know yet, and a copy onto itself. */
void cs_refuse_overlap(cs_call *call, cs_access *written) {
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++) {
        const cs_region *region = &written->region;
        if ((x == written ? cs_check_self_overlap(region) : cs_check_overlap(region, &x->region)) ==
            CS_OVERLAP)
            cs_refuse(call, written, CS_OVERLAP)->other_argument = x == written ? -1 : x->argument;
    }
}

static bool is_stream(uint64_t stream) { return stream <= CS_PER_THREAD_HANDLE || cs_readable(stream); }

CS_RARE static uint64_t refuse_stream(uint64_t stream) {
    last_faults.count = 1;
    last_faults.each[0] = (cs_fault){.rule = CS_INVALID_HANDLE, .argument = -1, .value = (int64_t)stream};
    return 0;
}

uint64_t cs_choose_stream(const void *operands, int count, uint64_t given) {
    const cs_place *all = operands;
    uint64_t chosen = given;
    bool is_known = false;
    for (const cs_place *x = all; x < all + count; x++) {
        if (!x->is_current && !is_stream(x->stream)) return refuse_stream(x->stream);
        if (!chosen && x->stream > CS_LEGACY_HANDLE) chosen = x->stream;
        is_known |= x->stream == given;
    }
    if (!is_known && !is_stream(given)) return refuse_stream(given);
    return chosen ? chosen : CS_LEGACY_HANDLE;
}

/* Even a library's current stream may be of another GPU, if it is an external one. */
int cs_device_of_stream(uint64_t stream) {
    return stream > CS_PER_THREAD_HANDLE ? cs_stream_device(stream) : -1;
}

int cs_follow_owners(int device, uint64_t stream, const cs_place *operands, int count,
                     cs_followed *followed) {
    cs_place *others = followed->others;
    int found = 0, status = 0;
    for (int i = 0; i < count; i++) {
        cs_place x = operands[i];
        if (x.device < 0) x.device = device;
        bool is_new = x.stream && (x.stream != stream || x.device != device);
        for (int j = 0; j < found; j++)
            is_new &= x.stream != others[j].stream || x.device != others[j].device;
        if (is_new) others[found++] = x;
    }
    /* A graph may depend only on work inside its own capture. */
    bool capturing = found && cs_stream_capturing(device, stream);
    followed->count = 0;
    for (cs_place *x = others; x < others + found && !status; x++) {
        if (capturing && !cs_stream_capturing(x->device, x->stream)) continue;
        status = cs_stream_follow(device, stream, x->device, x->stream);
        others[followed->count++] = *x;
    }
    return status;
}

int cs_lead_owners(int device, uint64_t stream, const cs_followed *followed) {
    int status = 0;
    for (const cs_place *x = followed->others; x < followed->others + followed->count && !status; x++)
        status = cs_stream_follow(x->device, x->stream, device, stream);
    return status;
}

static uint64_t stream_of(const cs_place *x) { return x->stream ? x->stream : CS_LEGACY_HANDLE; }

int cs_meets_demands(const void *operands, const cs_demand *demands, int count) {
    for (const cs_demand *demand = demands; demand < demands + count; demand++) {
        const cs_place *x = (const cs_place *)operands + demand->operand;
        cs_region region = demand->region;
        cs_pointer found;
        region.address = x->address;
        int side = demand->side == CS_ON_DEVICE ? cs_device_side() : demand->side;
        if (cs_check_span(&region, side, demand->alignment, stream_of(x), &found) != CS_FINE ||
            (demand->writes && cs_write_protected(&region, &found)))
            return false;
    }
    return true;
}
