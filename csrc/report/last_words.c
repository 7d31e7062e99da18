/* If the process dies before Python has taken a finding, one terse line says what it was. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/image.h"
#include "core/locks.h"
#include "report.h"

/* The others end a process only if it has no handler for them. */
enum { CRASHES = 5 };
static const int fatal_signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGHUP, SIGQUIT, SIGTERM};

/* One handler goes in at the first foreign call and one at the first finding. Another's may come
 * between them and pass a signal on, so each remembers what it displaced. */
typedef struct {
    struct sigaction displaced[CS_LENGTH(fatal_signals)];
    bool taken[CS_LENGTH(fatal_signals)];
    bool is_lethal[CS_LENGTH(fatal_signals)]; /* what it displaced will end the process */
} handler_state;
static handler_state for_crashes, for_findings;

static cs_descriptor destination = CS_NO_DESCRIPTOR;
static atomic_int reader;
static void (*_Atomic crash_watcher)(const void *);

/* Errors that Python holds for a guard that is still open. */
static struct {
    uint64_t scope;
    char text[512];
} fears[32];

/* A copy of the descriptor, since pytest and others later point 2 at a file that dies with us. */
void cs_last_words_to(int descriptor) {
    cs_descriptor copy = cs_remember_descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 3));
    cs_lock(CS_LEDGER_LOCK);
    cs_close_descriptor(&destination);
    destination = copy;
    cs_unlock(CS_LEDGER_LOCK);
}

void cs_watch_reader(int pid) { reader = pid; }

static bool has_reader(void) {
    return cs_ledger_is_shared() && !(reader && kill(reader, 0) && errno == ESRCH);
}

typedef struct {
    char text[1024];
    size_t length;
} line;

/* No stdio: this runs in signal handlers. */
static void append(line *out, const char *text, char end) {
    for (; *text && *text != end && out->length < sizeof out->text - 1; text++)
        out->text[out->length++] = *text >= ' ' && *text <= '~' ? *text : '?';
}

static const char *argument_name(const cs_routine *routine, int argument) {
    const char *name = routine->arguments;
    while (argument-- > 0) name = strchr(name, ' ') + 1;
    return name;
}

__attribute__((no_sanitize("thread"))) static void say(line *out) {
    int numbers[] = {destination.number, STDERR_FILENO};
    out->text[out->length++] = '\n';
    for (size_t i = 0; i < CS_LENGTH(numbers); i++)
        if (cs_is_same_file(&destination, numbers[i]) && write(numbers[i], out->text, out->length)) return;
}

static void append_frame(line *out, const cs_site *site) {
    const char *frame = strstr(site->stack, "File ");
    append(out, frame ? ", " : "", 0);
    append(out, frame ? frame : "", '\n');
}

static void tell_crash(const cs_record *record) {
    const cs_crash *crash = &record->crash;
    line out = {.length = 0};
    append(&out, "cublas_safe: [native-crash] the process crashed inside ", 0);
    append(&out, *crash->function ? crash->function : "a function with no name ", 0);
    append(&out, "(", 0);
    append(&out, crash->arguments, 0);
    append(&out, *crash->library ? ") of " : ")", 0);
    append(&out, cs_file_name(crash->library), 0);
    append_frame(&out, &record->site);
    if (record->faults[0].suspected) {
        append(&out, "; likely cause: the [", 0);
        append(&out, cs_rule_id(record->faults[0].suspected), 0);
        append(&out, "] warning", 0);
        append_frame(&out, &record->earlier);
    }
    say(&out);
}

void cs_tell(cs_record *record) {
    if (record->told || has_reader()) return;
    record->told = true;
    if (record->crash.signal) return tell_crash(record);
    const cs_routine *routine = &cs_routines[record->routine];
    for (int i = 0; i < record->fault_count; i++) {
        const cs_fault *fault = &record->faults[i];
        line out = {.length = 0};
        append(&out, "cublas_safe: [", 0);
        append(&out, cs_rule_id(fault->rule), 0);
        append(&out, "] ", 0);
        append(&out, record->written_as ? cs_routines[record->written_as - 1].name : routine->name, 0);
        if (fault->argument >= 0) {
            append(&out, ": ", 0);
            append(&out, argument_name(routine, fault->argument), ' ');
        }
        if (record->launches.count) {
            append(&out, record->launches.certain ? ": " : ": perhaps ", 0);
            append(&out, record->launches.each[0].name, 0);
        }
        if (fault->rule == CS_KERNEL_TIMEOUT) append(&out, " is still running", 0);
        /* ctypes and cffi call through libffi, which is nobody's culprit. */
        const char *library = strstr(record->site.library, "/libffi") ? "" : record->site.library;
        append(&out, library[0] ? ", called from " : "", 0);
        append(&out, library, 0);
        /* A stuck program may never get to tell more. */
        if (fault->rule == CS_KERNEL_TIMEOUT) append_frame(&out, &record->site);
        say(&out);
    }
}

/* Whoever reads the report may have to wait as long as the other ranks do, so this goes first. */
void cs_tell_of_waiting_ranks(const cs_record *record) {
    const cs_routine *routine = &cs_routines[record->routine];
    const cs_fault *fault = record->faults, *end = fault + record->fault_count;
    while (fault < end && fault->severity != CS_ERROR) fault++;
    char who[64] = "this rank";
    if (record->ranks) snprintf(who, sizeof who, "rank %d of %d", record->rank, record->ranks);
    const char *parts[] = {"cublas_safe: ", who, " skipped ", routine->name, ", for "};
    line out = {.length = 0};
    for (size_t i = 0; i < CS_LENGTH(parts); i++) append(&out, parts[i], 0);
    if (fault == end) {
        append(&out, "a fault in its binding", 0);
    } else {
        append(&out, "[", 0);
        append(&out, cs_rule_id(fault->rule), 0);
        append(&out, "] ", 0);
        if (fault->argument >= 0) append(&out, argument_name(routine, fault->argument), ' ');
    }
    append_frame(&out, &record->site);
    append(&out, "; other ranks wait until it makes the call again, or the job is ended", 0);
    say(&out);
}

/* Without the lock, which the dying thread may hold. */
__attribute__((no_sanitize("thread"))) void cs_tell_records(uint64_t scope) {
    cs_ledger *ledger = cs_current_ledger();
    for (cs_record *r = ledger->records; r < ledger->records + ledger->used; r++)
        if (r->scope && (!scope || r->scope == scope)) cs_tell(r);
}

__attribute__((no_sanitize("thread"))) static void tell_all(void) {
    cs_tell_records(0);
    for (size_t i = 0; i < CS_LENGTH(fears); i++) {
        line out = {.length = 0};
        if (!fears[i].scope) continue;
        append(&out, "cublas_safe: ", 0);
        append(&out, fears[i].text, '\n');
        say(&out);
        fears[i].scope = 0;
    }
}

__attribute__((no_sanitize("thread"))) static void on_fatal_signal(const handler_state *state, int number,
                                                                   const siginfo_t *info) {
    size_t at = 0;
    while (fatal_signals[at] != number) at++;
    bool is_own = info->si_code > 0 || (info->si_code == SI_TKILL && info->si_pid == getpid());
    if (at < CRASHES && is_own && state->is_lethal[at] && crash_watcher) crash_watcher(info);
    tell_all();
    sigaction(number, &state->displaced[at], NULL);
    /* A real fault recurs on return, now for the earlier handler. One that was sent does not. */
    if (info->si_code <= 0 || number == SIGHUP || number == SIGQUIT) raise(number);
}

static void after_call(int number, siginfo_t *info, void *context) {
    (void)context;
    on_fatal_signal(&for_crashes, number, info);
}

static void after_finding(int number, siginfo_t *info, void *context) {
    (void)context;
    on_fatal_signal(&for_findings, number, info);
}

/* faulthandler's only prints, and passes the signal on. The signal module's has no SA_NODEFER. */
static bool ends_process(const struct sigaction *action) {
    cs_image image;
    uintptr_t python = cs_address_in_python();
    return action->sa_handler == SIG_DFL ||
           (action->sa_flags & SA_NODEFER && cs_image_at((uintptr_t)action->sa_handler, &image) &&
            python >= image.low && python < image.high);
}

/* Until there is a finding to tell, no handler is displaced that might recover from a fault. */
static void arm(bool has_finding) {
    static bool armed;
    handler_state *state = has_finding ? &for_findings : &for_crashes;
    cs_lock(CS_LEDGER_LOCK);
    if (!armed && has_finding) armed = !atexit(tell_all);
    struct sigaction ours = {.sa_sigaction = has_finding ? after_finding : after_call,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < (has_finding ? CS_LENGTH(fatal_signals) : CRASHES); i++) {
        /* Whoever removes an earlier handler removes ours with it. A later handler stays on top:
         * it may pass the signal on to ours, and the two would take turns for ever. */
        struct sigaction current;
        sigaction(fatal_signals[i], NULL, &current);
        bool first = !state->taken[i] && i < CRASHES && current.sa_sigaction != after_call &&
                     (has_finding || ends_process(&current));
        if (!first && current.sa_handler != SIG_DFL) continue;
        state->taken[i] = true, state->is_lethal[i] = ends_process(&current);
        sigaction(fatal_signals[i], &ours, &state->displaced[i]);
    }
    cs_unlock(CS_LEDGER_LOCK);
}

void cs_watch_crashes(void (*on_crash)(const void *)) {
    crash_watcher = on_crash;
    arm(false);
}

void cs_arm_last_words(void) {
    if (!cs_ledger_is_shared() || reader) arm(true);
}

void cs_fear_crash(uint64_t scope, const char *text) {
    cs_lock(CS_LEDGER_LOCK);
    /* A repeat takes its own place again. With no room, the earliest stay: they are the causes. */
    size_t at = CS_LENGTH(fears) - 1;
    for (size_t i = CS_LENGTH(fears); i--;) {
        bool repeat = fears[i].scope == scope && !strncmp(fears[i].text, text, sizeof fears[i].text - 1);
        if (repeat || !fears[i].scope) at = i;
        if (repeat) break;
    }
    snprintf(fears[at].text, sizeof fears[at].text, "%s", text);
    fears[at].scope = scope;
    cs_unlock(CS_LEDGER_LOCK);
    arm(true);
}

void cs_forget_fears(uint64_t scope) {
    cs_lock(CS_LEDGER_LOCK);
    for (size_t i = 0; i < CS_LENGTH(fears); i++)
        if (!scope || fears[i].scope == scope) fears[i].scope = 0;
    cs_unlock(CS_LEDGER_LOCK);
}

static void after_fork_in_child(void) { cs_forget_fears(0); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
