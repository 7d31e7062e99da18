/* Checks that a free is given a live allocation of the right kind. */
#include "libraries.h"
#include "state/arrays.h"

static int judge(const cs_call *call, const cs_pointer *found) {
    cs_array array;
    bool wants_pinned = call->routine->effect.side == CS_ON_HOST;
    bool freed = cs_find_allocation(found->address, &array) && !array.alive;
    switch (found->kind) {
    case CS_NULL:
    case CS_UNKNOWN: return CS_FINE;
    case CS_INVALID: return freed ? CS_USE_AFTER_FREE : CS_INVALID_POINTER;
    case CS_HOST: return freed && array.address == found->address ? CS_USE_AFTER_FREE : CS_HOST_POINTER;
    case CS_PINNED:
        if (!wants_pinned && !cs_is_stream_ordered(found->address)) return CS_HOST_POINTER;
        break;
    default:
        if (wants_pinned) return CS_DEVICE_POINTER;
    }
    return found->in_pieces || found->base == found->address ? CS_FINE : CS_INVALID_POINTER;
}

/* The first block of a pool's allocation has that allocation's address. */
static bool is_lent(uint64_t address, cs_array *block) {
    cs_array whole;
    return cs_find_array(address, block) && block->allocator != CS_BY_CUDA &&
           !cs_uses_heap(block->allocator) &&
           (block->alive || (cs_find_allocation(address, &whole) && !cs_is_one_array(&whole)));
}

void cs_check_free(cs_call *call) {
    uint64_t address = cs_subject(call);
    /* Frameworks free as they shut down, when the driver no longer answers as it did. */
    if (!address || !cs_is_foreign(call) || !cs_have_driver()) return;
    cs_access access = {.region = {address, 1, {1, 1}, {0, 0}},
                        .entry = -1,
                        .attribute = -1,
                        .argument = call->routine->effect.subject,
                        .ld_argument = -1,
                        .itemsize = 1};
    cs_query(address, call->stream, &access.pointer);
    int rule = judge(call, &access.pointer);
    cs_array block;
    if (access.pointer.size && is_lent(address, &block)) {
        cs_fault *fault = cs_refuse(call, &access, CS_INVALID_POINTER);
        fault->array = cs_extent_of(block.address, block.address + block.size, address);
        fault->array.allocator = block.allocator, fault->array.alive = block.alive;
        return;
    }
    /* A graph's allocation exists only while the graph runs, but is freed in a stream. */
    if (rule && !(call->has_stream && access.pointer.kind == CS_INVALID && rule != CS_USE_AFTER_FREE))
        cs_refuse(call, &access, rule);
}
