/* Notes the native frames of a call that has a finding. Python finds their lines, perhaps in another
 * process. One return address is too few: that of a launch lies in the stub that nvcc wrote. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

#include "core/image.h"
#include "report.h"

typedef struct {
    cs_image image;
    uint64_t caller;
    uint32_t *returns;
    int count;
} search;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context) {
    search *s = context;
    uintptr_t address = _Unwind_GetIP(frame);
    if (!s->count && address != s->caller) return _URC_NO_REASON;
    if (address <= s->image.low || address > s->image.high) return _URC_END_OF_STACK;
    s->returns[s->count++] = (uint32_t)(address - s->image.base);
    return s->count < CS_MAX_TRACE ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The loader's name may be relative, or by now a newer build's. Here a removed file's ends in "(deleted)". */
static void name_mapped_file(uintptr_t address, cs_trace *trace) {
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    for (size_t room = 0; maps && !*trace->file && getline(&line, &room, maps) > 0;) {
        char *rest;
        if (strtoumax(line, &rest, 16) <= address && address < strtoumax(rest + 1, &rest, 16))
            sscanf(rest, "%*s %*s %*s %*s %511[^\n]", trace->file);
    }
    free(line);
    if (maps) fclose(maps);
}

static bool take_returns(uint64_t caller, uint32_t *returns) {
    search s = {.caller = caller, .returns = returns};
    if (!caller || !cs_image_at(caller - 1, &s.image)) return false;
    /* A function that ended in a jump is on the stack no more. */
    returns[0] = (uint32_t)(caller - s.image.base);
    _Unwind_Backtrace(visit_frame, &s);
    return true;
}

uint64_t cs_hash_returns(uint64_t hash, uint64_t caller) {
    uint32_t returns[CS_MAX_TRACE] = {0};
    take_returns(caller, returns);
    return cs_hash_bytes(hash, returns, sizeof returns);
}

void cs_take_trace(uint64_t caller, cs_trace *trace) {
    *trace = (cs_trace){0};
    cs_innermost_frame(trace->python, sizeof trace->python);
    if (take_returns(caller, trace->returns)) name_mapped_file(caller - 1, trace);
}
