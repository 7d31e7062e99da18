/* If the process dies before Python has taken a finding, a new Python is started to print it. If that is not
 * possible, or there is no time, C prints one short line for it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/image.h"
#include "core/locks.h"
#include "report.h"

/* The first five are crashes. The others end a process only if it has no handler for them. */
enum { CRASHES = 5 };
static const int fatal_signals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGHUP, SIGQUIT, SIGTERM};

/* One handler is installed at the first foreign call, and one at the first finding. Somebody else's may be
 * installed in between and pass signals on, so each remembers the handler that it replaced. */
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
    char *text;
} kept_errors[CS_MAX_KEPT_ERRORS];

static char *python, *code, *_Atomic note;

/* A copy of the descriptor, since pytest and others later point 2 at a file that dies with us. */
void cs_exit_report_to(int descriptor) {
    cs_descriptor copy = cs_remember_descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 3));
    cs_lock(CS_LEDGER_LOCK);
    cs_close_descriptor(&destination);
    destination = copy;
    cs_unlock(CS_LEDGER_LOCK);
}

void cs_exit_report_by(const char *interpreter, const char *its_code) {
    python = strdup(interpreter), code = strdup(its_code);
}

void cs_exit_report_note(const char *text) { free(atomic_exchange(&note, strdup(text))); }

void cs_watch_reader(int pid) { reader = pid; }

static bool has_reader(void) {
    return cs_ledger_is_shared() && !(reader && kill(reader, 0) && errno == ESRCH);
}

typedef struct {
    char text[1024];
    size_t length;
} line;

/* No stdio: this runs in signal handlers. */
static void append_until(line *out, const char *text, char end) {
    for (; *text && *text != end && out->length < sizeof out->text - 1; text++)
        out->text[out->length++] = *text >= ' ' && *text <= '~' ? *text : '?';
}

static void append_all(line *out, const char *const *texts) {
    while (*texts) append_until(out, *texts++, 0);
}

#define APPEND(out, ...) append_all(out, (const char *[]){__VA_ARGS__, NULL})

static void append_argument(line *out, const cs_routine *routine, int argument) {
    char name[32];
    cs_argument_name(routine, argument, name, sizeof name);
    APPEND(out, name);
}

__attribute__((no_sanitize("thread"))) static void print_line(line *out) {
    int numbers[] = {destination.number, STDERR_FILENO};
    out->text[out->length++] = '\n';
    for (size_t i = 0; i < CS_LENGTH(numbers); i++)
        if (cs_is_same_file(&destination, numbers[i]) && write(numbers[i], out->text, out->length)) return;
}

static void append_frame(line *out, const cs_site *site) {
    const char *frame = strstr(site->stack, "File ");
    if (frame) APPEND(out, ", "), append_until(out, frame, '\n');
}

static void print_crash(const cs_record *record) {
    line out = {.length = 0};
    APPEND(&out, "cublas_safe: [native-crash] the process crashed inside ",
           *record->crash.function ? record->crash.function : "a function with no name");
    append_frame(&out, &record->site);
    print_line(&out);
}

void cs_print_record(cs_record *record) {
    if (record->printed || has_reader()) return;
    record->printed = true;
    if (record->crash.signal) return print_crash(record);
    for (int i = 0; i < record->fault_count; i++) {
        const cs_fault *fault = &record->faults[i];
        line out = {.length = 0};
        APPEND(&out, "cublas_safe: [", cs_rule_id(fault->rule), "] ", record->failed.routine);
        if (fault->argument >= 0 && record->routine >= 0) {
            APPEND(&out, ": ");
            append_argument(&out, &cs_routines[record->routine], fault->argument);
        }
        if (record->launches.count)
            APPEND(&out, record->launches.certain ? ": " : ": perhaps ", record->launches.each[0].name);
        if (fault->rule == CS_KERNEL_TIMEOUT) APPEND(&out, " is still running");
        /* ctypes and cffi call through libffi, so naming that would mislead. */
        const char *library = record->site.library;
        if (*library && !strstr(library, "/libffi")) APPEND(&out, ", called from ", library);
        /* A stuck program may never print the full finding, so give the line now. */
        if (fault->rule == CS_KERNEL_TIMEOUT) append_frame(&out, &record->site);
        print_line(&out);
    }
}

/* The report may not appear until the other ranks stop waiting, so this is printed at once. */
void cs_warn_of_waiting_ranks(const cs_record *record) {
    const cs_routine *routine = &cs_routines[record->routine];
    const cs_fault *fault = record->faults, *end = fault + record->fault_count;
    while (fault < end && fault->severity != CS_REFUSAL) fault++;
    char who[64] = "this rank";
    if (record->ranks) snprintf(who, sizeof who, "rank %d of %d", record->rank, record->ranks);
    line out = {.length = 0};
    APPEND(&out, "cublas_safe: ", who, " skipped ", routine->name, ", for ");
    if (fault == end) {
        APPEND(&out, "a fault in its binding");
    } else {
        APPEND(&out, "[", cs_rule_id(fault->rule), "] ");
        if (fault->argument >= 0) append_argument(&out, routine, fault->argument);
    }
    append_frame(&out, &record->site);
    APPEND(&out, "; other ranks wait until it makes the call again, or the job is ended");
    print_line(&out);
}

/* It takes no lock, because the dying thread may hold it. */
__attribute__((no_sanitize("thread"))) void cs_print_records(uint64_t scope) {
    cs_ledger *ledger = cs_current_ledger();
    for (cs_record *r = ledger->records; r < ledger->records + ledger->used; r++)
        if (r->scope && (!scope || r->scope == scope)) cs_print_record(r);
}

static bool is_unprinted(const cs_record *record) {
    return record->scope && !record->printed && !has_reader();
}

/* snprintf may allocate. */
static char *in_decimal(int number, char text[12]) {
    char *at = text + 11;
    for (*at = 0; at == text + 11 || number; number /= 10) *--at = (char)('0' + number % 10);
    return at;
}

/* The descriptors are copied, since the originals would close when the new process starts. */
__attribute__((no_sanitize("thread"))) static bool print_with_python(cs_ledger *ledger) {
    int file = python && code ? cs_memory_file("cublas-safe-findings") : -1, status = 1;
    int out = cs_is_same_file(&destination, destination.number) ? destination.number : STDERR_FILENO;
    bool is_ready = file >= 0 && cs_is_same_file(&destination, out);
    for (cs_record *r = ledger->records; is_ready && r < ledger->records + ledger->used; r++)
        if (is_unprinted(r)) is_ready = write(file, r, sizeof *r) == sizeof *r;
    int copies[] = {fcntl(file, F_DUPFD, 3), fcntl(out, F_DUPFD, 3)};
    char numbers[2][12];
    if (is_ready && copies[0] >= 0 && copies[1] >= 0) {
        char *words[9 + CS_LENGTH(kept_errors)] = {python,
                                                   "-P",
                                                   "-c",
                                                   code,
                                                   in_decimal(copies[0], numbers[0]),
                                                   in_decimal(copies[1], numbers[1]),
                                                   ledger->test,
                                                   note ?: "[]"};
        for (size_t i = 0, count = 8; i < CS_LENGTH(kept_errors); i++)
            if (kept_errors[i].scope) words[count++] = kept_errors[i].text;
        pid_t child;
        if (!posix_spawn(&child, python, NULL, NULL, words, environ))
            while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    }
    close(file), close(copies[0]), close(copies[1]);
    return !status;
}

/* With `any`, it reports even if there is no finding. A second dying thread waits for the first. */
__attribute__((no_sanitize("thread"))) static void print_all(bool any) {
    enum { LONGEST_WAIT_SECONDS = 20 };
    static atomic_bool busy;
    for (int i = 0; atomic_exchange(&busy, true) && i < LONGEST_WAIT_SECONDS; i++) sleep(1);
    cs_ledger *ledger = cs_current_ledger();
    for (cs_record *r = ledger->records; r < ledger->records + ledger->used; r++) any |= is_unprinted(r);
    for (size_t i = 0; i < CS_LENGTH(kept_errors); i++) any |= kept_errors[i].scope != 0;
    bool printed = any && print_with_python(ledger);
    for (cs_record *r = ledger->records; printed && r < ledger->records + ledger->used; r++)
        r->printed |= is_unprinted(r);
    cs_print_records(0);
    for (size_t i = 0; i < CS_LENGTH(kept_errors); kept_errors[i++].scope = 0) {
        line out = {.length = 0};
        if (printed || !kept_errors[i].scope) continue;
        APPEND(&out, "cublas_safe: ");
        append_until(&out, kept_errors[i].text, '\n');
        print_line(&out);
    }
    busy = false;
}

void cs_print_exit_report(void) { print_all(false); }

static _Atomic pid_t unfinished;

/* A library that ends the process in the middle of the tests must not make them look green. */
static void at_exit(int status, void *unused) {
    (void)unused;
    bool is_early = unfinished == getpid();
    print_all(is_early && !has_reader());
    if (is_early && !status) fflush(NULL), _exit(1);
}

static void watch_exit(void) {
    static atomic_bool is_watched;
    if (!atomic_exchange(&is_watched, true)) on_exit(at_exit, NULL);
}

void cs_tests_are_running(int running) {
    unfinished = running ? getpid() : 0;
    watch_exit();
}

__attribute__((no_sanitize("thread"))) static void on_fatal_signal(const handler_state *state, int number,
                                                                   const siginfo_t *info) {
    size_t at = 0;
    while (fatal_signals[at] != number) at++;
    bool is_own = info->si_code > 0 || (info->si_code == SI_TKILL && info->si_pid == getpid());
    if (at < CRASHES && is_own && state->is_lethal[at] && crash_watcher) crash_watcher(info);
    cs_print_exit_report();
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

/* faulthandler's handler only prints, and passes the signal on. Of Python's, it alone has SA_NODEFER. */
static bool ends_process(const struct sigaction *action) {
    cs_image image;
    uintptr_t python = cs_address_in_python();
    return action->sa_handler == SIG_DFL ||
           (action->sa_flags & SA_NODEFER && cs_image_at((uintptr_t)action->sa_handler, &image) &&
            python >= image.low && python < image.high);
}

/* Until there is a finding to print, we replace no handler that might recover from a fault. */
static void arm(bool has_finding) {
    handler_state *state = has_finding ? &for_findings : &for_crashes;
    cs_lock(CS_LEDGER_LOCK);
    if (has_finding) watch_exit();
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

void cs_arm_exit_report(void) {
    if (!cs_ledger_is_shared() || reader) arm(true);
}

void cs_keep_error(uint64_t scope, const char *text) {
    cs_lock(CS_LEDGER_LOCK);
    /* A repeat reuses its entry. When all are taken the earliest stay, as they are the likely causes. */
    size_t at = CS_LENGTH(kept_errors) - 1;
    for (size_t i = CS_LENGTH(kept_errors); i--;) {
        bool repeat =
            kept_errors[i].scope == scope && !strncmp(kept_errors[i].text, text, strcspn(text, "\n") + 1);
        if (repeat || !kept_errors[i].scope) at = i;
        if (repeat) break;
    }
    kept_errors[at].scope = 0;
    free(kept_errors[at].text);
    if ((kept_errors[at].text = strdup(text))) kept_errors[at].scope = scope;
    cs_unlock(CS_LEDGER_LOCK);
    arm(true);
}

void cs_forget_errors(uint64_t scope) {
    cs_lock(CS_LEDGER_LOCK);
    for (size_t i = 0; i < CS_LENGTH(kept_errors); i++)
        if (!scope || kept_errors[i].scope == scope) kept_errors[i].scope = 0;
    cs_unlock(CS_LEDGER_LOCK);
}

/* A child must not print its parent's errors, nor write its parent's JSON files. */
static void after_fork_in_child(void) { cs_forget_errors(0), note = NULL; }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
