/* How settings are inherited, and what they make of a finding. Python asks here too. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

/* Ignored rules add up. The caller frees merged->ignores. False if memory has run out. */
bool cs_inherit(const cs_policy *own, const cs_policy *enclosing, cs_policy *merged) {
    static const cs_policy none;
    if (!enclosing) enclosing = &none;
    *merged = *own;
    merged->flags |= enclosing->flags & ~own->stated & ~(unsigned)CS_RAISES;
    if (!own->timeout) merged->timeout = enclosing->timeout;
    merged->ignore_count += enclosing->ignore_count;
    merged->ignores = NULL;
    if (!merged->ignore_count) return true;
    if (!(merged->ignores = malloc((size_t)merged->ignore_count * sizeof(cs_ignore)))) return false;
    /* Each entry is kept once, since each thread's guard may inherit from the one before. */
    int count = 0;
    for (int i = 0; i < merged->ignore_count; i++) {
        const cs_ignore *entry =
            i < own->ignore_count ? &own->ignores[i] : &enclosing->ignores[i - own->ignore_count];
        int at = 0;
        while (at < count && memcmp(entry, &merged->ignores[at], sizeof *entry)) at++;
        if (at == count) merged->ignores[count++] = *entry;
    }
    merged->ignore_count = count;
    return true;
}

int cs_severity(const cs_policy *policy, int rule, int certainty, const char *routine, const char *library) {
    for (int i = 0; i < policy->ignore_count; i++) {
        const char *name = policy->ignores[i].name;
        if (policy->ignores[i].rule == rule &&
            (!*name || cs_names_routine(name, routine) || cs_names_library(name, library)))
            return CS_IGNORED;
    }
    if (certainty == CS_ADVICE || policy->flags & CS_WARN_ONLY) return CS_WARNING;
    return certainty == CS_CERTAIN || policy->flags & CS_STRICT ? CS_REFUSAL : CS_ERROR;
}
