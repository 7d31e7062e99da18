/* Reads the log that the driver keeps from CUDA 12.9 on. The runtime writes to it too. A line is
 * "[hh:mm:ss.mmm][thread][CUDA][E] text", and the driver ends each failure with "Returning ...". */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core.h"

/* Some failures log nothing, and must not be given the reason of an earlier one. */
static bool is_recent(int second, int millisecond) {
    enum { MINUTE = 60 * 1000, OLDEST = 250 };
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long age = now.tv_sec % 60 * 1000 + now.tv_nsec / 1000000 - (second * 1000L + millisecond);
    return (age + MINUTE) % MINUTE < OLDEST;
}

void cs_read_reason(char *reason, size_t room) {
    enum { LARGEST_LOG = 25600 };
    static _Thread_local unsigned position;
    size_t size = LARGEST_LOG;
    char *log = cs_have_driver() && cs_cu.cuLogsDumpToMemory ? calloc(size + 1, 1) : NULL, *rest;
    const char *found = "";
    bool has_ended = false;
    if (log && cs_cu.cuLogsDumpToMemory(&position, log, &size, 0)) *log = 0;
    for (char *line = log ? strtok_r(log, "\n", &rest) : NULL; line; line = strtok_r(NULL, "\n", &rest)) {
        unsigned long thread;
        int second, millisecond, text = 0;
        sscanf(line, "[%*d:%*d:%d.%d][%lu][CUDA][%*c] %n", &second, &millisecond, &thread, &text);
        if (!text || thread != (unsigned long)pthread_self() || !is_recent(second, millisecond)) continue;
        if (has_ended) found = "";
        if (!(has_ended = !strncmp(line + text, "Returning ", 10))) found = line + text;
    }
    snprintf(reason, room, "%s", found);
    free(log);
}
