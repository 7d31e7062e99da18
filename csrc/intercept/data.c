/* The checks on one data pointer of a foreign call. */
#include <stdlib.h>
#include <string.h>

#include "arithmetic.h"
#include "call.h"

bool cs_is_zero(uint64_t address, int type) {
    /* Minus zero is zero too, so the sign bit of each real part is left out. */
    const unsigned char *bytes = (void *)(uintptr_t)address;
    int itemsize = cs_itemsize(type), part = cs_itemsize(cs_real_type(type));
    bool integer = type == CS_R_32I;
    if (type < 0 || !itemsize) return false;
    for (int i = itemsize - 1; i >= 0; i--)
        if (bytes[i] & (!integer && !((i + 1) & (part - 1)) ? 0x7f : 0xff)) return false;
    return true;
}

/* Another GPU's memory is fine where peer access was enabled; the driver answers that for the
 * current context, so the handle's is made current for a moment. */
static bool out_of_reach(const cs_call *call, const cs_pointer *pointer, int *device) {
    *device = call->device >= 0 ? call->device : cs_current_device();
    if (pointer->kind != CS_DEVICE || *device < 0 || pointer->device == *device) return false;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_ACCESS_FLAGS;
    unsigned long long access = 0;
    void *value = &access;
    if (call->context && cs_cu.cuCtxPushCurrent_v2(call->context)) return false;
    int status = cs_cu.cuPointerGetAttributes(1, &attribute, &value, pointer->address);
    cs_leave_device(call->context != NULL);
    return !status && !access;
}

static bool coincide(const cs_region *a, const cs_region *b) {
    return a->address == b->address && a->run == b->run && a->count[0] == b->count[0] &&
           (a->count[0] == 1 || a->step[0] == b->step[0]) && a->count[1] == b->count[1] &&
           (a->count[1] == 1 || a->step[1] == b->step[1]);
}

/* A row and a column of one matrix meet in their first element, which is then worked in place. */
static cs_region past_first_column(cs_region region) {
    region.address += (uint64_t)region.step[0];
    region.count[0]--;
    return region;
}

static int compare(const cs_region *a, const cs_region *b, bool in_place) {
    if (!in_place || a->address != b->address || a->run != b->run) return cs_check_overlap(a, b);
    if (coincide(a, b)) return CS_FINE;
    cs_region rest_of_a = past_first_column(*a), rest_of_b = past_first_column(*b);
    return cs_check_overlap(&rest_of_a, &rest_of_b);
}

static void note_overlap(cs_call *call, int verdict, const cs_operand *written, int other) {
    call->undecided |= verdict == CS_UNDECIDED;
    if (verdict != CS_OVERLAP) return;
    cs_fault *fault = cs_add_fault(call, CS_OVERLAP, written->argument);
    fault->other = other;
    fault->pointer = written->pointer;
    fault->region = written->region;
    fault->itemsize = written->itemsize;
    fault->writes = true;
}

static void check_overlaps(cs_call *call, const cs_operand *added) {
    if (added->writes && !added->patchy && added->region.count[1] > 1)
        note_overlap(call, cs_check_self_overlap(&added->region), added, -1);
    for (int i = 0; i < call->operand_count; i++) {
        const cs_operand *earlier = &call->operands[i];
        if ((!added->writes && !earlier->writes) || added->patchy || earlier->patchy) continue;
        /* A copy onto itself changes nothing, and CUDA accepts it. */
        bool in_place = added->may_be >> earlier->argument & 1 ||
                        earlier->may_be >> added->argument & 1 || call->routine->is_copy;
        const cs_operand *written = added->writes ? added : earlier;
        note_overlap(call, compare(&added->region, &earlier->region, in_place), written,
                     (written == added ? earlier : added)->argument);
    }
    if (call->operand_count < CS_MAX_FAULTS) call->operands[call->operand_count++] = *added;
}

static int side_of(const cs_call *call, const cs_data *data) {
    int side = data->side;
    if (side == CS_BY_MODE) side = call->device_mode ? CS_ON_DEVICE : CS_ON_HOST;
    bool relaxed = call->flags & CS_ALLOW_PAGEABLE && !call->routine->is_copy;
    return side == CS_ON_DEVICE && relaxed ? CS_ANYWHERE : side;
}

static int rule_for(const cs_call *call, const cs_data *data, int verdict) {
    if (verdict != CS_HOST_POINTER && verdict != CS_DEVICE_POINTER) return verdict;
    if (data->side == CS_BY_MODE) return CS_POINTER_MODE;
    return call->routine->labelled ? CS_COPY_DIRECTION : verdict;
}

/* `verdict` is the span check's. */
static int judge(cs_call *call, const cs_data *data, cs_fault *fault, int verdict) {
    if (verdict != CS_FINE && verdict != CS_PINNED_POINTER && verdict != CS_OUT_OF_BOUNDS)
        return rule_for(call, data, verdict);

    int device;
    if (!call->routine->is_copy && out_of_reach(call, &fault->pointer, &device)) {
        fault->limit = device;
        return CS_WRONG_DEVICE;
    }
    if (!cs_hold_to_owner(call, data, fault)) call->unowned |= fault->pointer.kind == CS_DEVICE;
    if (fault->rule && (!fault->warning || verdict != CS_OUT_OF_BOUNDS)) return fault->rule;
    fault->warning = verdict == CS_PINNED_POINTER;
    return verdict;
}

static void read_scalar(cs_call *call, const cs_data *data, uint64_t address) {
    if (data->type < 0 || data->writes) return;
    call->unreadable &= ~(1u << data->argument);
    call->zero |= (unsigned)cs_is_zero(address, data->type) << data->argument;
}

/* Most scalars are locals or plain variables. That the CPU can read one settles it, at a fraction
 * of the driver's price. The CPU does not care about its alignment. */
static bool is_plain_scalar(const cs_call *call, const cs_data *data, uint64_t address) {
    if (data->side != CS_BY_MODE || call->device_mode || call->owner_count) return false;
    if (data->rows != 1 || data->cols != 1 || data->batch != 1) return false;
    return cs_itemsize(data->type) && (cs_on_own_stack(address) || cs_readable(address));
}

/* Whether an operand passes, if only with a warning. Records its fault, if it has one. */
static bool passes(cs_call *call, const cs_data *data, const cs_operand *operand, int side,
                   int verdict, int64_t entry) {
    /* The usual one is sound, on the handle's GPU, and has no Python array to answer to. */
    const cs_pointer *found = &operand->pointer;
    if (!verdict && found->kind == CS_DEVICE && found->device == call->device && !call->owner_count)
        return call->decided = call->unowned = true;

    cs_fault fault = {.argument = data->argument, .other = data->ld, .type = data->type,
                      .itemsize = operand->itemsize, .side = side, .writes = data->writes,
                      .entry = entry, .owner = -1, .region = operand->region, .pointer = *found};
    fault.rule = judge(call, data, &fault, verdict);
    call->undecided |= fault.rule == CS_UNDECIDED;
    call->decided |= fault.rule != CS_UNDECIDED;
    if (fault.rule > CS_UNDECIDED) *cs_add_fault(call, fault.rule, data->argument) = fault;
    return fault.rule == CS_FINE || fault.warning;
}

/* `entry` is the block's place in a pointer table, or -1. */
void cs_check_block(cs_call *call, const cs_data *data, uint64_t address, int64_t entry) {
    if (is_plain_scalar(call, data, address)) {
        call->decided = true;
        read_scalar(call, data, address);
        return;
    }
    int known = data->itemsize ? (int)cs_min(data->itemsize, INT32_MAX) : cs_itemsize(data->type);
    int itemsize = known ? known : 1;
    /* A size_t past 2^63 arrives as a negative number. */
    int64_t run = data->rows < 0 ? CS_HUGE : cs_multiply(data->rows, itemsize);
    if (data->last) run = cs_multiply(data->last, itemsize);
    cs_region region = {address, run, {data->cols, entry < 0 ? data->batch : 1},
                        {cs_multiply(data->step, itemsize), cs_multiply(data->stride, itemsize)}};
    /* An element of an unknown type may be smaller than a byte, so only the side can be judged. */
    if (!known) region = (cs_region){address, 1, {1, 1}, {0, 0}};
    call->undecided |= !known;

    cs_operand operand = {.region = region, .argument = data->argument, .itemsize = itemsize,
                          .may_be = data->may_be, .writes = data->writes, .patchy = data->patchy};
    int side = side_of(call, data), alignment = side == CS_ON_HOST || data->itemsize ? 1 : itemsize;
    int verdict = cs_check_span(&operand.region, side, alignment, call->stream, &operand.pointer);
    if (!passes(call, data, &operand, side, verdict, entry) || !known) return;
    if (data->side != CS_BY_MODE && entry < 0) check_overlaps(call, &operand);
    if (data->side == CS_BY_MODE && side == CS_ON_HOST) read_scalar(call, data, address);
}

static bool has_error_since(const cs_call *call, int first) {
    for (int i = first; i < call->fault_count; i++)
        if (!call->faults[i].warning) return true;
    return false;
}

/* Reads `batch` entries of a pointer table, from `first` on, and checks each as a block. The
 * table may still be on its way, so this waits for the stream: only `deep` may ask for that. */
void cs_check_entries(cs_call *call, const cs_data *data, uint64_t table, int64_t first) {
    bool may_wait = call->flags & CS_DEEP && !call->capturing && cs_current_device() >= 0;
    uint64_t bytes = (uint64_t)data->batch * sizeof(uint64_t);
    uint64_t *entries = may_wait ? malloc(bytes) : NULL;
    if (!entries || cs_copy(cs_current_device(), call->stream, (uintptr_t)entries,
                            table + (uint64_t)first * sizeof *entries, bytes, 1, 0, true)) {
        call->undecided = true;
    } else {
        int before = call->fault_count;
        for (int64_t i = 0; i < data->batch && !has_error_since(call, before); i++) {
            int had = call->fault_count;
            cs_check_block(call, data, entries[i], first + i);
            /* One warning speaks for the whole table. */
            if (had > before && !has_error_since(call, had)) call->fault_count = had;
        }
    }
    free(entries);
}

/* The table's own place and length. False if its entries must not be read. */
bool cs_check_table(cs_call *call, const cs_data *data) {
    int before = call->fault_count;
    cs_data table = {.rows = data->batch, .cols = 1, .batch = 1, .argument = data->argument,
                     .ld = -1, .type = CS_TYPE_POINTER, .side = data->side, .patchy = true};
    cs_check_block(call, &table, (uint64_t)call->values[data->argument], -1);
    return before < CS_MAX_FAULTS && !has_error_since(call, before);
}

void cs_check_data(cs_call *call, const cs_data *data) {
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
    if (data->ld >= 0 && data->step < data->rows) {
        cs_fault *fault = cs_add_fault(call, CS_BAD_DIMENSION, data->ld);
        fault->limit = data->rows;
        fault->other = data->argument;
        fault->region.count[0] = data->cols;
    } else if (data->table) {
        if (cs_check_table(call, data)) cs_check_entries(call, data, address, 0);
    } else {
        cs_check_block(call, data, address, -1);
    }
}
