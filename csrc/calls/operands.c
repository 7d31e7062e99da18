/* What our own calls do with their operands, apart from the work: the choice of a stream, its order
 * with the owners' streams, and the checks of memory that is only required to be somewhere. */
#include "calls.h"

int cs_is_stream(uint64_t stream) { return stream <= CS_PER_THREAD_HANDLE || cs_readable(stream); }

uint64_t cs_choose_stream(const void *operands, int count, uint64_t given) {
    const cs_place *all = operands;
    uint64_t chosen = given;
    bool is_known = false;
    for (const cs_place *x = all; x < all + count; x++) {
        if (!x->is_current && !cs_is_stream(x->stream)) return 0;
        if (!chosen && x->stream > CS_LEGACY_HANDLE) chosen = x->stream;
        is_known |= x->stream == given;
    }
    return !is_known && !cs_is_stream(given) ? 0 : chosen ? chosen : CS_LEGACY_HANDLE;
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

cs_pointer cs_locate(const void *operand) {
    cs_pointer found;
    cs_query(((const cs_place *)operand)->address, stream_of(operand), &found);
    return found;
}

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
