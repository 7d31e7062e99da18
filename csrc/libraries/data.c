/* Turns a data pointer of a row into accesses. */
#include <stdlib.h>
#include <string.h>

#include "libraries.h"

bool cs_is_zero(uint64_t address, int type) {
    /* Minus zero is zero too, so the sign bit of each real part is left out. */
    const unsigned char *bytes = (void *)(uintptr_t)address;
    uint32_t word;
    if (type == CUDA_R_32F) return memcpy(&word, bytes, sizeof word), !(word << 1);
    int itemsize = cs_itemsize(type), part = cs_itemsize(cs_real_type(type));
    bool integer = type == CS_R_32I;
    if (type < 0 || !itemsize) return false;
    for (int i = itemsize - 1; i >= 0; i--)
        if (bytes[i] & (!integer && !((i + 1) & (part - 1)) ? 0x7f : 0xff)) return false;
    return true;
}

unsigned cs_is_local_zero(const cs_call *call, int argument, int type) {
    uint64_t address = (uint64_t)call->values[argument];
    return (unsigned)(cs_on_own_stack(address) && cs_is_zero(address, type)) << argument;
}

static int side_of(cs_call *call, const cs_data *data) {
    if (data->side == CS_BY_MODE) return call->device_mode ? CS_ON_DEVICE : CS_ON_HOST;
    if (data->side != CS_AS_CREATED) return data->side;
    call->undecided |= !call->handle.known;
    return call->handle.known ? call->handle.side : CS_ANYWHERE;
}

/* Whether a scalar is zero decides whether the operands that it scales are referenced. */
static void read_scalar(cs_call *call, const cs_data *data, uint64_t address) {
    if (data->type < 0 || data->writes) return;
    call->unreadable &= ~(1u << data->argument);
    call->zero |= (unsigned)cs_is_zero(address, data->type) << data->argument;
}

cs_access *cs_add_block(cs_call *call, const cs_data *data, uint64_t address) {
    int known = data->itemsize ? (int)cs_min(data->itemsize, INT32_MAX) : cs_itemsize(data->type);
    int itemsize = known ? known : 1;
    bool is_host_scalar = known && data->side == CS_BY_MODE && !call->device_mode && data->rows == 1 &&
                          data->cols == 1 && data->batch == 1;
    bool is_local = is_host_scalar && cs_on_own_stack(address);
    bool readable = is_local || (is_host_scalar && cs_readable(address));
    call->gives_result |= data->side == CS_BY_MODE && !call->device_mode && data->writes;
    if (readable) read_scalar(call, data, address);
    /* Most scalars are the caller's locals, which no pass could find fault with. */
    if (is_local && !(address & (uint64_t)(itemsize - 1))) {
        call->decided = true;
        return NULL;
    }
    /* A size_t past 2^63 arrives as a negative number. */
    int64_t run = data->rows < 0 ? CS_HUGE : cs_multiply(data->rows, itemsize);
    if (data->last) run = cs_multiply(data->last, itemsize);
    cs_region region = {address,
                        run,
                        {data->cols, data->batch},
                        {cs_multiply(data->step, itemsize), cs_multiply(data->stride, itemsize)}};
    /* An element of an unknown type may be smaller than a byte, so only the side can be judged. */
    if (!known) region = (cs_region){address, 1, {1, 1}, {0, 0}};
    cs_access *access = cs_add_access(call, data->argument, &region);
    if (!access) return NULL;
    access->side = side_of(call, data);
    access->type = data->type;
    access->itemsize = itemsize;
    access->alignment = data->alignment ? data->alignment : data->itemsize ? 1 : itemsize;
    access->ld_argument = data->ld;
    access->may_be = data->may_be;
    access->writes = data->writes;
    access->updates = data->updates;
    access->partial = data->partial;
    access->has_gaps = data->has_gaps;
    access->in_place = data->in_place;
    access->banded = data->last;
    access->sized = known;
    access->labelled = data->labelled;
    access->by_mode = data->side == CS_BY_MODE;
    access->read_already = readable;
    return access;
}

bool cs_add_table(cs_call *call, const cs_data *data) {
    cs_data table = cs_one_element(data->argument, CS_TYPE_POINTER, data->side, false);
    table.rows = data->batch;
    table.partial = true;
    cs_access *access = cs_add_block(call, &table, (uint64_t)call->values[data->argument]);
    cs_validate(call);
    return access && !access->refused;
}

/* Reads `batch` entries of a table, from `first` on. The table may still be on its way, so this
 * waits for the stream: only `deep` may ask for that. */
void cs_add_entries(cs_call *call, const cs_data *data, int64_t first) {
    bool may_wait = call->scope.flags & CS_DEEP && !call->capturing && cs_current_device() >= 0;
    uint64_t bytes = (uint64_t)data->batch * sizeof(uint64_t);
    uint64_t *entries = may_wait ? malloc(bytes) : NULL;
    uint64_t from = (uint64_t)call->values[data->argument] + (uint64_t)first * sizeof *entries;
    bool read = entries && !cs_copy_rows(call->stream, (uintptr_t)entries, from, bytes, 1, 0, true);
    cs_data block = *data;
    block.batch = 1;
    for (int64_t i = 0; read && i < data->batch; i++) {
        cs_access *access = cs_add_block(call, &block, entries[i]);
        if ((read = access)) access->entry = first + i;
    }
    call->undecided |= !read;
    free(entries);
}

cs_fault *cs_refuse_ld(cs_call *call, const cs_data *data, int ld_argument) {
    cs_validate(call); /* so that the faults stand in the order of the arguments */
    cs_fault *fault = cs_add_fault(call, CS_BAD_DIMENSION, ld_argument);
    fault->value = data->step;
    fault->least = data->rows;
    fault->columns = data->cols;
    fault->other_argument = data->argument;
    return fault;
}

void cs_add_data(cs_call *call, const cs_data *data) {
    uint64_t address = (uint64_t)call->values[data->argument];
    if (data->side == CS_BY_MODE) call->unreadable |= 1u << data->argument;
    if (!data->rows || data->cols <= 0 || data->batch <= 0) return;
    if (data->scaled_by >= 0) {
        /* The legacy API passes scalars by value, and its thunks pass on only "is not zero". */
        if (data->scale_by_value && !call->values[data->scaled_by]) return;
        if (call->zero >> data->scaled_by & 1) return;
        if (!address && call->unreadable >> data->scaled_by & 1) {
            call->undecided = true;
            return;
        }
    }
    if (data->ld >= 0 && data->step < data->rows) cs_refuse_ld(call, data, data->ld);
    else if (!data->table) cs_add_block(call, data, address);
    else if (cs_add_table(call, data)) cs_add_entries(call, data, 0);
}
