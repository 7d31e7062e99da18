/* Keeps findings until Python takes them. Repeats fold into a count, in fixed memory. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "core/locks.h"
#include "report.h"

/* So that one noisy scope cannot crowd out another, and warnings cannot crowd out errors. */
enum { LEFT_FOR_OTHER_SCOPES = 256, LEFT_FOR_ERRORS = 128 };

static union {
    cs_ledger ledger;
    char bytes[sizeof(cs_ledger) + CS_USUAL_ROOM * sizeof(cs_record)];
} own;
static _Atomic(cs_ledger *) ledger = &own.ledger;

#define EACH_RECORD(r) for (cs_record *r = ledger->records; r < ledger->records + ledger->used; r++)

static void lock(void) { cs_lock(CS_LEDGER_LOCK); }
static void unlock(void) { cs_unlock(CS_LEDGER_LOCK); }

cs_ledger *cs_current_ledger(void) { return ledger; }
bool cs_ledger_is_shared(void) { return ledger->is_shared; }

void cs_share_ledger(cs_ledger *shared) {
    cs_ledger *to = shared ? shared : &own.ledger;
    lock();
    if (to != ledger) {
        memcpy(to->unhooked, ledger->unhooked, sizeof to->unhooked);
        memcpy(to->unknown_routines, ledger->unknown_routines, sizeof to->unknown_routines);
        memcpy(to->callers, ledger->callers, sizeof to->callers);
        memcpy(to->unsimulated, ledger->unsimulated, sizeof to->unsimulated);
        to->failure_count = ledger->failure_count;
        memcpy(to->failures, ledger->failures, (size_t)to->failure_count * sizeof *to->failures);
        ledger = to;
    }
    unlock();
}

/* A child must not report its parent's findings, nor write to its parent's shared file. */
static void after_fork_in_child(void) {
    cs_share_ledger(NULL);
    EACH_RECORD (r) r->scope = 0;
    own.ledger.used = 0, own.ledger.test[0] = 0;
}

__attribute__((constructor)) static void start(void) {
    own.ledger.room = CS_USUAL_ROOM;
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

void cs_read_tally(const cs_tally *from, cs_tally *to) {
    const uint64_t *counts = (const uint64_t *)(from ? from : &ledger->tally);
    for (size_t i = 0; i < sizeof *to / sizeof *counts; i++)
        ((uint64_t *)to)[i] = __atomic_load_n(&counts[i], __ATOMIC_RELAXED);
}

/* A name keeps its number for good, since counts are filed under it. */
static int number_among(char *names, size_t room, int most, const char *name, const char *others) {
    for (int number = 0;; number++) {
        char *known = names + number * room;
        bool last = number == most - 1;
        if (!known[0]) snprintf(known, room, "%s", last ? others : name);
        if (last || !strncmp(known, name, room - 1)) return number;
    }
}

#define NUMBER_IN(field, name, others) \
    lock(); \
    int number = \
        number_among((char *)ledger->field, sizeof *ledger->field, CS_LENGTH(ledger->field), name, others); \
    unlock(); \
    return number

int cs_caller_number(const char *name) { NUMBER_IN(callers, name, "other libraries"); }

static int number_of_unknown(const char *name) { NUMBER_IN(unknown_routines, name, "further routines"); }
int cs_unknown_number(const char *routine) { return CS_ROUTINE_COUNT + number_of_unknown(routine); }

int cs_unsimulated_number(const char *what) { NUMBER_IN(unsimulated, what, "further functions"); }

int cs_read_record(uint64_t scope, int start, cs_record *copy) {
    lock();
    while (start < ledger->used && ledger->records[start].scope != scope) start++;
    if (start < ledger->used) *copy = ledger->records[start];
    else start = -1;
    unlock();
    return start;
}

static void trim(void) {
    while (ledger->used && !ledger->records[ledger->used - 1].scope) ledger->used--;
}

/* Repeats that came since the record was read stay, for the next reading. */
void cs_settle_record(int index, uint64_t count) {
    lock();
    cs_record *r = &ledger->records[index];
    if (r->count > count) r->count -= count;
    else r->scope = 0;
    trim();
    unlock();
}

void cs_move_records(uint64_t from, uint64_t to) {
    lock();
    EACH_RECORD (r)
        if (r->scope == from) r->scope = to;
    trim();
    unlock();
}

void cs_withdraw_crash(uint64_t foreign_call) {
    lock();
    EACH_RECORD (r)
        if (r->key == foreign_call && r->crash.signal) r->scope = 0;
    trim();
    unlock();
}

static bool lacks_name(const cs_record *r, int fault, uint64_t foreign_call) {
    return r->scope && r->foreign_call == foreign_call && !r->arrays[fault][0];
}

uint64_t cs_unnamed_array(uint64_t foreign_call, cs_note *note) {
    uint64_t address = 0;
    lock();
    EACH_RECORD (r)
        for (int i = 0; i < r->fault_count && !address; i++)
            if (lacks_name(r, i, foreign_call))
                address = r->faults[i].access.region.address, *note = r->faults[i].note;
    unlock();
    return address;
}

/* A lone space says that Python looked, and found no array. */
void cs_name_array(uint64_t foreign_call, uint64_t address, const char *words) {
    lock();
    EACH_RECORD (r)
        for (int i = 0; i < r->fault_count; i++)
            if (lacks_name(r, i, foreign_call) && r->faults[i].access.region.address == address)
                snprintf(r->arrays[i], sizeof r->arrays[i], "%s", *words ? words : " ");
    unlock();
}

void cs_finish_records(uint64_t foreign_call) {
    lock();
    EACH_RECORD (r)
        if (r->foreign_call == foreign_call) __atomic_store_n(&r->foreign_call, 0, __ATOMIC_RELEASE);
    unlock();
}

static cs_record *same_place(uint64_t scope, uint64_t key, const cs_site *site) {
    EACH_RECORD (r)
        if (r->scope == scope && r->key == key && (!site || !strcmp(r->site.stack, site->stack))) return r;
    return NULL;
}

/* Many Python lines may share one native caller, so now and then the stack tells them apart. It always
 * does where one of them may have a comment that accepts the fault. */
bool cs_fold_repeat(uint64_t scope, uint64_t key, bool by_stack, cs_site *site) {
    cs_record *latest = NULL;
    lock();
    EACH_RECORD (r)
        if (r->scope == scope && r->key == key && (!latest || r->last_stack_ns > latest->last_stack_ns))
            latest = r;
    if (!latest ||
        (by_stack && (cs_has_met_comment || cs_stack_is_due(latest->count, latest->last_stack_ns)))) {
        if (site) cs_python_stack(site->stack, sizeof site->stack);
        latest = site && latest ? same_place(scope, key, site) : NULL;
        if (latest) latest->last_stack_ns = cs_now_ns();
    }
    if (latest) latest->count++;
    unlock();
    return latest != NULL;
}

static cs_record *free_record(uint64_t scope, bool error) {
    cs_ledger *current = ledger;
    cs_record *free = current->used < current->room ? &current->records[current->used] : NULL;
    int held = 0;
    for (int i = current->used - 1; i >= 0; i--) {
        held += current->records[i].scope == scope;
        if (!current->records[i].scope) free = &current->records[i];
    }
    if (!free || held >= current->room - LEFT_FOR_OTHER_SCOPES - (error ? 0 : LEFT_FOR_ERRORS)) return NULL;
    if (free == &current->records[current->used]) current->used++;
    return free;
}

void cs_keep_record(const cs_record *draft, bool by_stack, bool error) {
    lock();
    /* Another thread may have recorded the same fault since cs_fold_repeat(). */
    cs_record *r = same_place(draft->scope, draft->key, by_stack ? &draft->site : NULL);
    if (r) {
        r->count++;
    } else if ((r = free_record(draft->scope, error))) {
        memcpy(&r->foreign_call, &draft->foreign_call, sizeof *r - offsetof(cs_record, foreign_call));
        r->last_stack_ns = cs_now_ns();
        /* Last, because `cublas-safe run` reads the ledger from another process. */
        __atomic_store_n(&r->scope, draft->scope, __ATOMIC_RELEASE);
    } else {
        __atomic_fetch_add(&ledger->tally.dropped, 1, __ATOMIC_RELAXED);
    }
    unlock();
}
