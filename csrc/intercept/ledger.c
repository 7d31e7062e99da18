/* Keeps findings until Python takes them. Repeats fold into a count, in fixed memory. */
#include <string.h>

#include "call.h"

/* So that one noisy scope cannot crowd out another, and warnings cannot crowd out errors. */
enum { MOST_PER_SCOPE = 256, MOST_WARNINGS_PER_SCOPE = 128 };

enum { DEAD_CONTEXT = 1 }; /* the one key of everything that follows from a fault */

static cs_ledger private_ledger;
static _Atomic(cs_ledger *) ledger = &private_ledger;

cs_ledger *cs_current_ledger(void) { return ledger; }
bool cs_ledger_is_shared(void) { return ledger != &private_ledger; }

static void move_names(cs_ledger *to) {
    if (to == ledger) return;
    memcpy(to->unhooked, ledger->unhooked, sizeof to->unhooked);
    memcpy(to->strangers, ledger->strangers, sizeof to->strangers);
    ledger = to;
}

void cs_share_ledger(cs_ledger *shared) {
    pthread_mutex_lock(&cs_lock);
    move_names(shared ? shared : &private_ledger);
    pthread_mutex_unlock(&cs_lock);
}

/* The parent's findings, and its file, are the parent's. */
void cs_ledger_after_fork(void) {
    move_names(&private_ledger);
    for (int i = 0; i < private_ledger.used; i++) private_ledger.records[i].scope = 0;
    private_ledger.used = 0;
}

void cs_read_tally(const cs_tally *from, cs_tally *to) {
    const uint64_t *counts = (const uint64_t *)(from ? from : &ledger->tally);
    for (size_t i = 0; i < sizeof *to / sizeof *counts; i++)
        ((uint64_t *)to)[i] = __atomic_load_n(&counts[i], __ATOMIC_RELAXED);
}

const char *cs_routine_name(int routine) {
    return routine >= 0 && routine < cs_routine_count ? cs_routines[routine].name : NULL;
}

int cs_take_record(uint64_t scope, cs_record *taken) {
    pthread_mutex_lock(&cs_lock);
    cs_ledger *book = ledger;
    int at = 0;
    while (at < book->used && book->records[at].scope != scope) at++;
    bool found = at < book->used;
    if (found) {
        *taken = book->records[at];
        book->records[at].scope = 0;
        while (book->used && !book->records[book->used - 1].scope) book->used--;
    }
    pthread_mutex_unlock(&cs_lock);
    return found;
}

static uint64_t key_of(const cs_call *call) {
    uint64_t key = call->caller * 31 + (uint64_t)(call->routine - cs_routines);
    for (int i = 0; i < call->fault_count; i++) {
        const cs_fault *fault = &call->faults[i];
        /* A dead context fails every call, wherever it comes from. */
        if (fault->rule == CS_CONTEXT_POISONED || fault->rule == CS_KERNEL_FAULT)
            return DEAD_CONTEXT;
        key = key * 0x100000001b3 + (uint64_t)(fault->rule << 8 | (fault->argument & 0xff));
    }
    const cs_launch *launch = call->launches ? call->launches->each : NULL;
    for (size_t i = 0; launch && i < sizeof launch->shape; i++)
        key = key * 0x100000001b3 + ((const unsigned char *)&launch->shape)[i];
    for (const char *c = launch ? launch->name : ""; *c; c++) key = key * 31 + (unsigned char)*c;
    return key;
}

/* Drops the faults that are ignored, and says whether an error is left. */
static bool apply_policy(cs_call *call, const char *library) {
    bool error = false;
    int kept = 0;
    for (int i = 0; i < call->fault_count; i++) {
        cs_fault *fault = &call->faults[i];
        if (cs_scope_ignores(call->scope, fault->rule, call->routine->name, library)) continue;
        fault->warning |= (call->flags & CS_WARN_ONLY) != 0;
        error |= !fault->warning;
        call->faults[kept++] = *fault;
    }
    call->fault_count = kept;
    return error;
}

static cs_record *same_place(const cs_call *call, uint64_t key, const cs_site *site) {
    cs_ledger *book = ledger;
    for (cs_record *r = book->records; r < book->records + book->used; r++)
        if (r->scope == call->scope && r->key == key &&
            (key == DEAD_CONTEXT || !strcmp(r->site.stack, site->stack)))
            return r;
    return NULL;
}

/* Counts the call in an earlier record if it repeats one. All calls through ctypes share one
 * native caller, so now and then the Python stack is taken to tell their lines apart. */
static bool fold(const cs_call *call, uint64_t key, cs_site *site) {
    cs_ledger *book = ledger;
    cs_record *latest = NULL;
    for (int i = 0; i < book->used; i++) {
        cs_record *r = &book->records[i];
        if (r->scope == call->scope && r->key == key &&
            (!latest || r->last_stack_ns > latest->last_stack_ns))
            latest = r;
    }
    uint64_t now = latest ? latest->last_stack_ns : 0;
    if (latest && (key == DEAD_CONTEXT || !cs_stack_is_due(latest->count, &now)))
        return ++latest->count;
    if (!call->site) cs_python_stack(site);
    cs_record *same = latest ? same_place(call, key, site) : NULL;
    if (!same) return false;
    same->last_stack_ns = now;
    return ++same->count;
}

static cs_record *free_record(uint64_t scope, bool error) {
    cs_ledger *book = ledger;
    cs_record *free = book->used < CS_MAX_RECORDS ? &book->records[book->used] : NULL;
    int held = 0;
    for (int i = book->used - 1; i >= 0; i--) {
        held += book->records[i].scope == scope;
        if (!book->records[i].scope) free = &book->records[i];
    }
    if (!free || held >= (error ? MOST_PER_SCOPE : MOST_WARNINGS_PER_SCOPE)) return NULL;
    if (free == &book->records[book->used]) book->used++;
    return free;
}

void cs_fill_record(const cs_call *call, const cs_site *site, cs_record *r) {
    *r = (cs_record){.count = 1, .routine = (int)(call->routine - cs_routines),
                     .fault_count = call->fault_count, .site = *site};
    memcpy(r->values, call->values, (size_t)call->routine->argument_count * sizeof *r->values);
    memcpy(r->faults, call->faults, (size_t)call->fault_count * sizeof *r->faults);
    if (call->launches) r->launches = *call->launches;
}

static void write_record(const cs_call *call, uint64_t key, const cs_site *site, bool error,
                         bool reaches_pageable) {
    cs_record *r = free_record(call->scope, error);
    if (!r) {
        __atomic_fetch_add(&ledger->tally.dropped, 1, __ATOMIC_RELAXED);
        return;
    }
    cs_fill_record(call, site, r);
    r->key = key;
    r->reaches_pageable = reaches_pageable;
    cs_stack_is_due(0, &r->last_stack_ns);
    cs_handle_history(call->handle, &r->earlier);
    /* Last, because `cublas-safe run` reads the ledger from another process. */
    __atomic_store_n(&r->scope, call->scope, __ATOMIC_RELEASE);
    cs_scope_has_news(call->scope);
    cs_arm_last_words();
    if (cs_scope_unattended(call->scope)) cs_tell(r);
}

/* NVIDIA's libraries know more of cuBLAS than its manual tells: cuSOLVER passes a null beta, say.
 * Their users could not mend that, so from them only a wrong address or extent is a finding. */
static void excuse_nvidia(cs_call *call) {
    cs_site site;
    int kept = 0;
    site.address = 0;
    for (int i = 0; i < call->fault_count; i++) {
        const cs_fault *fault = &call->faults[i];
        bool convention = fault->rule == CS_OVERLAP || fault->rule == CS_BAD_DIMENSION ||
                          (fault->rule == CS_INVALID_POINTER && !fault->pointer.address);
        if (convention && !site.address) cs_name_library(call->caller, &site);
        if (convention &&
            (strstr(site.library, "/libcusolver") || strstr(site.library, "/libcudnn")))
            call->undecided = true;
        else
            call->faults[kept++] = *fault;
    }
    call->fault_count = kept;
}

bool cs_record_faults(cs_call *call) {
    cs_site site;
    site.stack[0] = site.library[0] = 0;
    if (call->site) site = *call->site;
    excuse_nvidia(call);
    pthread_mutex_lock(&cs_lock);
    if (!cs_keep_scope(call)) call->fault_count = 0;
    /* The search through the loaded libraries would be most of the cost of a repeat. */
    if (cs_scope_ignores_by_name(call->scope)) cs_name_library(call->caller, &site);
    bool error = apply_policy(call, site.library);
    uint64_t key = key_of(call);
    bool done = !call->fault_count || fold(call, key, &site);
    pthread_mutex_unlock(&cs_lock);
    if (done) return error;

    cs_device_facts device = {0};
    if (cs_current_device() >= 0) cs_describe_device(cs_current_device(), &device);
    cs_name_site(call->caller, &site);
    for (int i = 0; i < call->fault_count; i++) {
        cs_fault *fault = &call->faults[i];
        uint64_t address = fault->pointer.address;
        if (fault->rule == CS_HOST_POINTER) fault->related = cs_recent_copy_of(call, address);
        if (fault->rule == CS_INVALID_POINTER && address)
            fault->related = cs_untruncated(call, address);
    }
    pthread_mutex_lock(&cs_lock);
    bool open = cs_keep_scope(call);
    /* Another thread may have recorded the same fault while the lock was free. */
    cs_record *same = open ? same_place(call, key, &site) : NULL;
    if (same) same->count++;
    else if (open) write_record(call, key, &site, error, device.reaches_pageable);
    pthread_mutex_unlock(&cs_lock);
    return error && open;
}
