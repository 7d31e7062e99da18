/* The special registers, apart from the positions and dimensions that the parser knows. */
#include "machine.h"

enum {
    EQUAL,
    LESS,
    AT_MOST,
    GREATER,
    AT_LEAST,
    WARP,
    WARPS,
    PROCESSOR,
    PROCESSORS,
    DYNAMIC_SHARED,
    ALL_SHARED,
    WORKSPACE_HIGH,
    WORKSPACE_LOW,
    RESERVED,
    CLOCK
};

int sim_special_named(cs_token name) {
    static const char *const names[] = {"%lanemask_eq",
                                        "%lanemask_lt",
                                        "%lanemask_le",
                                        "%lanemask_gt",
                                        "%lanemask_ge",
                                        "%warpid",
                                        "%nwarpid",
                                        "%smid",
                                        "%nsmid",
                                        "%dynamic_smem_size",
                                        "%total_smem_size",
                                        "%envreg1",
                                        "%envreg2",
                                        "%reserved_smem_offset_1",
                                        "%clock %clock64 %globaltimer %globaltimer_lo"};
    for (int i = 0; i <= CLOCK; i++)
        if (cs_is_among(name, names[i])) return i;
    return -1;
}

static uint64_t of_warp(const warp *w, int special) {
    /* The clocks count their own readings, so that a wait on one ends soon, and at the same point in each
     * run. */
    static uint64_t clock;
    const launch *l = w->launch;
    switch (special) {
    case WARP: return w->index;
    case WARPS: return 2 * MOST_WARPS;
    case PROCESSOR: return w->block->number % SIM_PROCESSORS;
    case PROCESSORS: return SIM_PROCESSORS;
    case DYNAMIC_SHARED: return l->request->shared;
    case ALL_SHARED: return l->request->shared + l->code->shared_bytes;
    case WORKSPACE_HIGH: return l->workspace >> 32;
    case WORKSPACE_LOW: return l->workspace;
    case RESERVED: return shared_address(RESERVED_SHARED);
    default: return clock += 4096;
    }
}

void sim_read_special(warp *w, int special, row value) {
    uint64_t common = special >= WARP ? of_warp(w, special) : 0;
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t own = (uint64_t)1 << lane, masks[] = {own, own - 1, 2 * own - 1, -2 * own, -own};
        value[lane] = special >= WARP ? common : masks[special];
    }
}
