/* Takes a call's faults through its scope's policy, and into the ledger. */
#include <stdio.h>
#include <string.h>

#include "core/locks.h"
#include "passes.h"

enum { DEAD_CONTEXT = 1 }; /* all that follows from a kernel's fault shares this key */

static uint64_t mix(uint64_t key, uint64_t part) { return key * 0x100000001b3 + part; }

static uint64_t key_of(const cs_call *call) {
    uint64_t key = mix(call->caller.address, (uintptr_t)call->routine);
    if (call->foreign_call) key = mix(key, call->foreign_call->place);
    /* One stub of nvcc's, or one function of a header, serves many of the user's lines. */
    if (call->fault_count && !call->site && call->caller.kind == CS_USER)
        key = cs_hash_returns(key, call->caller.address);
    for (int i = 0; i < call->fault_count; i++) {
        const cs_fault *fault = &call->faults[i];
        if (cs_means_dead_context(fault->rule)) return DEAD_CONTEXT;
        key = mix(key, (uint64_t)(fault->rule << 8 | (fault->argument & 0xff)));
        key = mix(key, (uint64_t)fault->error);
        if (call->kernel) key = mix(mix(key, (uintptr_t)call->kernel), (uint64_t)fault->access.entry);
    }
    const cs_launch *launch = call->launches ? call->launches->each : NULL;
    if (call->failed) launch = &call->failed->launch, key = mix(key, (unsigned char)*call->failed->tripped);
    if (call->mishap) key = mix(mix(key, (uint64_t)call->mishap->kind), (uint64_t)call->mishap->first.line);
    if (call->site) key = cs_hash_bytes(key, call->site->stack, strlen(call->site->stack));
    if (!launch) return key;
    return cs_hash_bytes(cs_hash_bytes(key, &launch->shape, sizeof launch->shape), launch->name,
                         strlen(launch->name));
}

/* In a right convolution of JAX's, cuDNN tries to clear memory at a small offset from null. */
static bool is_from_null(const cs_call *call, uint64_t address) {
    return !address || (address <= UINT32_MAX && strstr(call->routine->name, "Memset"));
}

/* Users cannot fix the calls that NVIDIA's own libraries make. See _contracts/callers.py. */
static bool is_exempt(const cs_call *call, const cs_fault *fault) {
    return call->caller.kind == CS_KNOWS_MORE &&
           (fault->rule == CS_OVERLAP || fault->rule == CS_BAD_DIMENSION ||
            fault->rule == CS_SHORT_WORKSPACE ||
            (fault->rule == CS_INVALID_POINTER && is_from_null(call, fault->access.region.address)));
}

/* Finds the static runtime's routine that the user wrote. A launch is usually <<<...>>>, so has none. */
void cs_find_written_name(cs_call *call) {
    const cs_routine *routine = call->routine;
    if (!call->written_as && cs_is_of(routine, CS_DRIVER_LIBRARY) && routine->effect.kind != CS_LAUNCHES &&
        cs_is_foreign(call) && (call->caller.kind == CS_USER || !call->foreign_call) &&
        call->caller.address == call->return_address)
        call->written_as = cs_static_runtime_routine(&call->caller.address);
}

/* `ignore` may name either the driver's routine or the runtime's. */
int cs_severity_in(const cs_call *call, const cs_policy *policy, int rule, int certainty) {
    const char *library = call->caller.path;
    int severity = cs_severity(policy, rule, certainty, call->routine->name, library);
    return severity != CS_IGNORED && call->written_as
               ? cs_severity(policy, rule, certainty, call->written_as->name, library)
               : severity;
}

/* Drops the faults that are ignored, and gives the highest severity of those that are left. */
static int apply_policy(cs_call *call, const cs_policy *policy) {
    int kept = 0, highest = CS_IGNORED;
    for (int i = 0; policy && i < call->fault_count; i++) {
        cs_fault *fault = &call->faults[i];
        fault->severity = cs_severity_in(call, policy, fault->rule, fault->certainty);
        if (is_exempt(call, fault)) call->undecided = true, fault->severity = CS_IGNORED;
        if (fault->severity > highest) highest = fault->severity;
        if (fault->severity != CS_IGNORED) call->faults[kept++] = *fault;
    }
    call->fault_count = kept;
    return highest;
}

/* False if no comment accepts any of them. */
static bool drop_commented_faults(cs_call *call, const cs_site *site) {
    int count = call->fault_count;
    call->fault_count = 0;
    for (int i = 0; i < count; i++)
        if (!cs_stack_ignores(site->stack, call->faults[i].rule))
            call->faults[call->fault_count++] = call->faults[i];
    return call->fault_count < count;
}

void cs_fill_record(const cs_call *call, const cs_site *site, cs_record *r) {
    *r = (cs_record){.count = 1,
                     .routine = call->routine->number,
                     .fault_count = call->fault_count,
                     .site = *site,
                     .rank = call->handle.rank,
                     .ranks = call->handle.ranks};
    if (call->written_as) r->written_as = call->written_as->number + 1;
    memcpy(r->values, call->values, (size_t)call->routine->argument_count * sizeof *r->values);
    memcpy(r->faults, call->faults, (size_t)call->fault_count * sizeof *r->faults);
    if (call->failed) r->failed = *call->failed;
    snprintf(r->failed.routine, sizeof r->failed.routine, "%s", (call->written_as ?: call->routine)->name);
    if (call->mishap) r->mishap = *call->mishap;
    if (call->conflict) r->conflict = *call->conflict;
    if (call->launches) {
        r->launches = *call->launches;
    } else if (call->kernel && !cs_means_dead_context(call->faults[0].rule)) {
        r->launches.count = r->launches.certain = 1;
        memcpy(r->launches.each[0].name, call->kernel->name, sizeof call->kernel->name);
    }
}

/* A rank only skips its refused call, as for an argument that NCCL rejects. The communicator is not aborted,
 * since the program still owns it. Joining with substitute buffers would give the others wrong numbers. */
static bool keeps_ranks_waiting(const cs_call *call) {
    return call->routine->has_data && call->get && call->get->ranks && call->handle.ranks != 1;
}

/* Python has the finding, and C only skips the call. A loop warns of waiting ranks only once. */
void cs_note_refused_foreign_call(cs_call *call, uint64_t place) {
    static _Atomic uint64_t last_place;
    cs_note_refusal(call, 0);
    if (!keeps_ranks_waiting(call) || atomic_exchange(&last_place, place) == place) return;
    cs_record record = {.routine = call->routine->number};
    cs_python_stack(record.site.stack, sizeof record.site.stack);
    cs_warn_of_waiting_ranks(&record);
}

static void make_record(cs_call *call, cs_site *site, uint64_t key, bool refused, cs_record *record) {
    if (!call->site) cs_name_site(call->caller.address, site);
    cs_fill_record(call, site, record);
    if (call->trace) record->trace = *call->trace;
    if (!call->site) cs_take_trace(call->caller.address, &record->trace);
    record->key = key, record->refused = refused;
    cs_add_hints(call, record);
}

/* If the scope has closed meanwhile, nothing would report a refusal, so the call has to go through. */
static __attribute__((noinline)) bool write_record(cs_call *call, cs_site *site, uint64_t key, bool error,
                                                   bool refused) {
    cs_record record;
    make_record(call, site, key, refused, &record);
    cs_foreign_call *foreign_call = call->site ? NULL : call->foreign_call;
    if (foreign_call) record.foreign_call = foreign_call->id, foreign_call->has_records = true;
    cs_arm_exit_report();

    cs_lock(CS_SCOPE_LOCK);
    bool open = cs_keep_scope(&call->scope.id, call->caller.address);
    record.scope = call->scope.id;
    if (open && cs_scope_is_inherited(record.scope)) cs_print_record(&record);
    if (open && refused && keeps_ranks_waiting(call)) cs_warn_of_waiting_ranks(&record);
    if (open) cs_keep_record(&record, key != DEAD_CONTEXT, error);
    cs_unlock(CS_SCOPE_LOCK);
    return open;
}

static void note_refusal(cs_call *call, cs_site *site, uint64_t key) {
    cs_record *record = cs_note_refusal(call, key);
    if (!record) return;
    if (!*site->stack) cs_python_stack(site->stack, sizeof site->stack);
    make_record(call, site, key, true, record);
    cs_hold_refusal(call, record);
}

bool cs_report_faults(cs_call *call) {
    cs_site site;
    site.stack[0] = 0;
    if (call->site) site = *call->site;
    if (call->site) call->caller.path = site.library;
    cs_caller_of(call);
    if (!call->site && !call->own) cs_find_written_name(call);
    call->had_fault = true;
    if (cs_runtime_call && !call->site) cs_runtime_call->had_fault = true;

    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_keep_scope(&call->scope.id, call->caller.address);
    int severity = apply_policy(call, policy);
    bool error = severity >= CS_ERROR, stops = severity == CS_REFUSAL;
    uint64_t key = key_of(call);
    /* A baseline tells faults apart by all their Python lines, so each call's are taken. */
    bool is_placed = call->fault_count && policy->has_baseline && !call->site && key != DEAD_CONTEXT;
    if (is_placed) {
        cs_name_site(call->caller.address, &site);
        cs_python_stack(site.stack, sizeof site.stack);
        key = cs_hash_bytes(key, site.stack, strlen(site.stack));
        stops = stops && !cs_is_accepted(policy, call, &site);
    }
    bool done = !call->fault_count || cs_fold_repeat(call->scope.id, key, key != DEAD_CONTEXT && !is_placed,
                                                     call->site || is_placed ? NULL : &site);
    cs_unlock(CS_SCOPE_LOCK);
    if (!done && drop_commented_faults(call, &site)) return cs_report_faults(call);
    bool refused = stops && !call->made;
    if (!done && !write_record(call, &site, key, error, refused)) return false;
    if (refused && !call->own) note_refusal(call, &site, key);
    return stops;
}
