/* Ends a launch at its timeout or at Ctrl-C, and shows a long one's progress on a terminal. The simulator's
 * lock is held, so there is one launch at a time. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "machine.h"

static struct sigaction program_handler;
static volatile sig_atomic_t is_interrupted;
static uint64_t started, next_progress;
static double timeout;
static bool has_handler, has_shown;

/* Python's handler only sets a flag, which Python cannot look at until the launch returns. */
static void on_interrupt(int number, siginfo_t *info, void *context) {
    is_interrupted = true;
    if (program_handler.sa_flags & SA_SIGINFO) program_handler.sa_sigaction(number, info, context);
    else program_handler.sa_handler(number);
}

void sim_start_watch(void) {
    enum { QUIET_MICROSECONDS = 2000000 };
    started = sim_now(), next_progress = started + QUIET_MICROSECONDS, timeout = sim_timeout();
    is_interrupted = has_shown = false;
    sigaction(SIGINT, NULL, &program_handler);
    has_handler = program_handler.sa_handler != SIG_DFL && program_handler.sa_handler != SIG_IGN;
    struct sigaction ours = program_handler;
    ours.sa_sigaction = on_interrupt, ours.sa_flags |= SA_SIGINFO;
    if (has_handler) sigaction(SIGINT, &ours, NULL);
}

void sim_watch(warp *w, uint64_t blocks_done, uint64_t blocks) {
    enum { PERIOD_MICROSECONDS = 250000 };
    uint64_t now = sim_now();
    double seconds = (double)(now - started) * 1e-6;
    int lane = __builtin_ctz(w->live);
    if (is_interrupted) sim_end(w, sim_log("Ctrl-C has ended the kernel", CUDA_ERROR_NOT_PERMITTED));
    if (timeout > 0 && seconds > timeout)
        sim_note_mishap(w, CS_TIMED_OUT, &w->launch->code->steps[w->pcs[lane]], lane);
    if (now < next_progress) return;
    next_progress = now + PERIOD_MICROSECONDS;
    if ((has_shown = isatty(STDERR_FILENO)))
        fprintf(stderr, "\r\33[Kcublas-safe: simulating %.24s, block %ju of %ju, %.0f s",
                w->launch->request->kernel->name, (uintmax_t)blocks_done + 1, (uintmax_t)blocks, seconds);
}

void sim_end_watch(void) {
    struct sigaction found;
    if (has_handler && !sigaction(SIGINT, NULL, &found) && found.sa_sigaction == on_interrupt)
        sigaction(SIGINT, &program_handler, NULL);
    if (has_shown) fputs("\r\33[K", stderr);
}
