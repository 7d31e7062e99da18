/* Tells the user, and the checks, what the simulator was asked for and cannot do. Callers often
 * drop a status, and would then blame their own code for the unchanged result. */
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <time.h>

#include "simulator.h"

const cs_listener *_Atomic sim_listener;
static _Thread_local char unreported[SIM_REASON_SIZE];
static char last_logged[256];
static unsigned lines_logged;

void cublas_safe_sim_listen(const cs_listener *listener) { sim_listener = listener; }

static int compare_texts(const void *a, const void *b) { return strcmp(a, b); }

static bool is_new(const char *what) {
    static void *said;
    if (tfind(what, &said, compare_texts)) return false;
    char *kept = strdup(what);
    if (kept && !tsearch(kept, &said, compare_texts)) free(kept);
    return true;
}

int sim_log(const char *reason, int status) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(last_logged, sizeof last_logged, "[00:00:%02d.%03d][%lu][CUDA][E] %s\n", (int)(now.tv_sec % 60),
             (int)(now.tv_nsec / 1000000), (unsigned long)pthread_self(), reason);
    return lines_logged++, status;
}

/* The log keeps only its last line. */
CUresult cuLogsDumpToMemory(unsigned *position, char *text, size_t *size, unsigned flags) {
    SIM_LOCK;
    SIM_ARGUMENT(text && size && *size);
    snprintf(text, *size, "%s", position && *position == lines_logged ? "" : last_logged);
    *size = strlen(text);
    if (position) *position = lines_logged;
    return CUDA_SUCCESS;
}

int sim_unsupported(const char *what, const char *reason, int status) {
    SIM_LOCK;
    snprintf(unreported, sizeof unreported, reason ? "%s: %s" : "%s", what, reason);
    if (is_new(unreported)) fprintf(stderr, "cublas-safe: the simulator does not support %s\n", unreported);
    return status;
}

void sim_report_unsupported(void) {
    if (!*unreported) return;
    char what[sizeof unreported];
    strcpy(what, unreported);
    *unreported = '\0';
    if (sim_listener) sim_listener->count_unsupported(what);
}
