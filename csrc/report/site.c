/* Says where a call came from, without the GIL and without the dynamic loader's main lock:
 * either may be held by a thread that is waiting for this one. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/image.h"
#include "core/locks.h"
#include "report.h"

static void (*dump_stack)(int);
static int dump_signal;
static cs_descriptor pipe_ends[2] = {CS_NO_DESCRIPTOR, CS_NO_DESCRIPTOR};
static char own_files[512], standard_files[512], dump[1 << 16];

/* Part of Python's stable ABI. It only reads a thread-local variable. */
extern void *PyGILState_GetThisThreadState(void);

uintptr_t cs_address_in_python(void) { return (uintptr_t)PyGILState_GetThisThreadState; }
bool cs_on_python_thread(void) { return PyGILState_GetThisThreadState() != NULL; }

static void name(uint64_t address, cs_site *site, bool with_symbol) {
    cs_image image;
    site->address = address;
    site->library[0] = site->symbol[0] = 0;
    /* A return address may lie just past the end of its function. */
    if (!address || !cs_image_at(address - 1, &image)) return;
    snprintf(site->library, sizeof site->library, "%s", image.path);
    const char *symbol = with_symbol ? cs_image_function_at(&image, address - 1) : NULL;
    if (symbol) snprintf(site->symbol, sizeof site->symbol, "%s", symbol);
}

void cs_name_library(uint64_t address, cs_site *site) { name(address, site, false); }
void cs_name_site(uint64_t address, cs_site *site) { name(address, site, true); }

static bool pipe_is_ours(void) {
    return cs_is_same_file(&pipe_ends[0], pipe_ends[0].number) &&
           cs_is_same_file(&pipe_ends[1], pipe_ends[1].number);
}

int cs_has_stack_pipe(void) {
    cs_lock(CS_STACK_LOCK);
    bool ours = pipe_is_ours();
    cs_unlock(CS_STACK_LOCK);
    return ours;
}

int cs_open_stack_pipe(void) {
    int made[2] = {-1, -1};
    cs_lock(CS_STACK_LOCK);
    dump_stack = NULL;
    for (int end = 0; end < 2; end++) cs_close_descriptor(&pipe_ends[end]);
    if (!pipe2(made, O_NONBLOCK | O_CLOEXEC))
        for (int end = 0; end < 2; end++) pipe_ends[end] = cs_remember_descriptor(made[end]);
    cs_unlock(CS_STACK_LOCK);
    return made[1];
}

/* faulthandler can print the calling thread's stack without the GIL. Python has registered it for `signal`,
 * writing to our pipe. A signal of 0 turns this off. */
void cs_stacks_from(int signal, const char *own_folder, const char *standard_folder) {
    struct sigaction action = {.sa_handler = NULL};
    if (signal) sigaction(signal, NULL, &action);
    cs_lock(CS_STACK_LOCK);
    dump_stack = action.sa_handler == SIG_IGN ? NULL : action.sa_handler;
    dump_signal = signal;
    snprintf(own_files, sizeof own_files, "  File \"%s", own_folder);
    snprintf(standard_files, sizeof standard_files, "  File \"%s", standard_folder);
    cs_unlock(CS_STACK_LOCK);
}

uint64_t cs_now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A stack costs some hundred system calls, so a loop pays for one only now and then. */
bool cs_stack_is_due(uint64_t count, uint64_t last_ns) {
    enum { ALWAYS_AT_FIRST = 32, PAUSE_NS = 20 * 1000 * 1000 };
    return count < ALWAYS_AT_FIRST || cs_now_ns() - last_ns >= PAUSE_NS;
}

static bool starts(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* Whether two frames are the same up to the last of these signs. */
static bool agree(const char *line, const char *other, char sign) {
    const char *end = strrchr(line, sign);
    return end && !strncmp(line, other, (size_t)(end - line) + 1) && !strchr(other + (end - line) + 1, sign);
}

/* A binding's layers must not crowd out the line that called it. So once half of the places are taken, a
 * frame must be in another file than the last, and for the last quarter in another folder. */
static bool is_crowded_out(const char *line, const char *last, int kept) {
    return kept >= CS_MAX_FRAMES / 2 && agree(line, last, kept < CS_MAX_FRAMES * 3 / 4 ? '"' : '/');
}

static bool begins_test_or_cell(const char *line) {
    return strstr(line, "/_pytest/") || strstr(line, "/unittest/case.py") ||
           (strstr(line, "/IPython/core/") && strstr(line, " in run_code"));
}

/* The user's own frames are those outside installed packages and the standard library. With none
 * of those, as when an installed program runs, the innermost that is not ours stands in. */
static void choose_frames(char *lines, int most, char *text, size_t room) {
    const char *innermost = "", *last = "";
    size_t length = 0;
    int kept = 0;
    for (char *line = lines, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = 0;
        if (!starts(line, "  File \"") || starts(line, own_files) || starts(line, "  File \"<frozen "))
            continue;
        if (!*innermost) innermost = line;
        if (kept == most || begins_test_or_cell(line)) break;
        if (strstr(line, "-packages/") || starts(line, standard_files) || is_crowded_out(line, last, kept))
            continue;
        if (length + strlen(line) + 2 > room) break;
        length += (size_t)sprintf(text + length, "%s\n", line);
        kept++, last = line;
    }
    if (!kept && *innermost) snprintf(text, room, "%s\n", innermost);
}

static void read_stack(int most, char *text, size_t room) {
    text[0] = 0;
    if (!cs_on_python_thread()) return;
    int saved = errno;
    cs_lock(CS_STACK_LOCK);
    if (dump_stack && pipe_is_ours()) {
        /* Called as a function: a real signal could be blocked on this thread. */
        dump_stack(dump_signal);
        ssize_t length = read(pipe_ends[0].number, dump, sizeof dump - 1);
        dump[length > 0 ? length : 0] = 0;
        choose_frames(dump, most, text, room);
        while (read(pipe_ends[0].number, dump, sizeof dump) > 0) continue;
    }
    cs_unlock(CS_STACK_LOCK);
    errno = saved;
}

void cs_python_stack(char *text, size_t room) { read_stack(CS_MAX_FRAMES, text, room); }
void cs_innermost_frame(char *text, size_t room) { read_stack(0, text, room); }
