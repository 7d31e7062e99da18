/* Says whether a baseline lists a call's errors, so that the call goes ahead. A thunk cannot ask
 * Python, so this compares only what needs no wording. It may let through a call that Python then
 * finds to be new, and the run fails; Python never accepts a call that this has not let through. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "passes.h"

static bool has_argument(const cs_known_fault *known, const cs_call *call, const cs_fault *fault) {
    char name[32];
    if (fault->access.reach || fault->access.parameter)
        snprintf(name, sizeof name, "parameter %d", (int)fault->access.entry + 1);
    else if (fault->argument < 0) return true;
    else cs_argument_name(call->routine, fault->argument, name, sizeof name);
    return !strcmp(name, known->argument) && (!call->kernel || strstr(call->kernel->name, known->kernel));
}

/* The names of the stack's files, each between two slashes. An entry names a link by its target. */
static void list_files(const char *stack, char *files, size_t room) {
    size_t used = 0;
    *files = 0;
    for (const char *at = stack, *end;
         used < room && (at = strchr(at, '"')) && (end = strstr(at, "\", line ")); at = end + 1) {
        char path[1024];
        struct stat facts;
        snprintf(path, sizeof path, "%.*s", (int)(end - at - 1), at + 1);
        char *target = !lstat(path, &facts) && S_ISLNK(facts.st_mode) ? realpath(path, NULL) : NULL;
        used += (size_t)snprintf(files + used, room - used, "/%s/", cs_file_name(target ?: path));
        free(target);
    }
}

static bool has_files(const cs_known_fault *known, const char *files) {
    for (const char *at = files, *end; *at && (end = strchr(at + 1, '/')); at = end + 1) {
        const char *found = memmem(known->files, strlen(known->files), at, (size_t)(end - at) + 1);
        if (!found || (at == files && found != known->files)) return false;
        if (known->from_anywhere) break;
    }
    return true;
}

static bool is_known(const cs_known_fault *known, const cs_call *call, const cs_fault *fault,
                     const cs_site *site) {
    return known->rule == fault->rule && !strcmp(known->routine, (call->written_as ?: call->routine)->name) &&
           has_argument(known, call, fault) &&
           (!*known->library || cs_names_library(known->library, site->library)) &&
           strstr(site->symbol, known->function);
}

bool cs_is_accepted(const cs_policy *policy, const cs_call *call, const cs_site *site) {
    char files[sizeof site->stack];
    list_files(site->stack, files, sizeof files);
    for (const cs_fault *fault = call->faults; fault < call->faults + call->fault_count; fault++) {
        bool accepted = policy->accepts_all || fault->severity != CS_REFUSAL;
        for (int i = 0; !accepted && i < policy->known_count; i++)
            accepted = is_known(&policy->known[i], call, fault, site) && has_files(&policy->known[i], files);
        if (!accepted) return false;
    }
    return true;
}
