/* Says whether a baseline lists a call's errors, so that the call goes ahead. A thunk cannot ask
 * Python, so this compares only what needs no wording. It may let through a call that Python then
 * finds to be new, and the run fails; Python never accepts a call that this has not let through. */
#include <stdio.h>
#include <string.h>

#include "passes.h"

static bool has_argument(const cs_known_fault *known, const cs_call *call, const cs_fault *fault) {
    char name[32];
    if (*fault->declared) snprintf(name, sizeof name, "parameter %d", (int)fault->access.entry + 1);
    else if (fault->argument < 0) return true;
    else cs_argument_name(call->routine, fault->argument, name, sizeof name);
    return !strcmp(name, known->argument) && (!call->kernel || strstr(call->kernel->name, known->kernel));
}

static bool has_files(const cs_known_fault *known, const char *stack) {
    bool is_first = true;
    for (const char *at = stack, *end; (at = strchr(at, '"')) && (end = strstr(at, "\", line "));
         at = end + 1) {
        const char *name = end;
        while (name > at + 1 && name[-1] != '/') name--;
        char file[1024];
        snprintf(file, sizeof file, "/%.*s/", (int)(end - name), name);
        const char *found = strstr(known->files, file);
        if (!found || (is_first && found != known->files)) return false;
        if (known->from_anywhere) break;
        is_first = false;
    }
    return true;
}

static bool is_known(const cs_known_fault *known, const cs_call *call, const cs_fault *fault,
                     const cs_site *site) {
    return known->rule == fault->rule && !strcmp(known->routine, (call->written_as ?: call->routine)->name) &&
           has_files(known, site->stack) && has_argument(known, call, fault) &&
           (!*known->library || cs_names_library(known->library, site->library)) &&
           strstr(site->symbol, known->function);
}

bool cs_is_accepted(const cs_policy *policy, const cs_call *call, const cs_site *site) {
    for (const cs_fault *fault = call->faults; fault < call->faults + call->fault_count; fault++) {
        bool accepted = policy->accepts_all || fault->severity != CS_ERROR;
        for (int i = 0; !accepted && i < policy->known_count; i++)
            accepted = is_known(&policy->known[i], call, fault, site);
        if (!accepted) return false;
    }
    return true;
}
