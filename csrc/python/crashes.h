/* Turns a crash inside a call from Python into a finding. */
#ifndef CS_CRASHES_H
#define CS_CRASHES_H
#include <Python.h>

#include "core/image.h"
#include "state/state.h"

/* It lies on the stack of the thread that calls. */
typedef struct cs_open_call {
    struct cs_open_call *outer;
    const cs_foreign_call *foreign_call;
    PyObject *arguments;
    bool crashed;
} cs_open_call;

/* A crash inside one of the user's libraries that uses CUDA is a finding, however that was called. The second
 * puts the handlers in place if there is one. */
void cs_watch_for_crash_in(const cs_image *image);
void cs_arm_for_crashes(void);

/* These need the GIL. The last gives the thread's innermost, and puts another in its place. */
void cs_open_foreign_call(cs_open_call *call, const cs_foreign_call *foreign_call, PyObject *arguments);
void cs_close_foreign_call(cs_open_call *call);
cs_open_call *cs_swap_open_call(cs_open_call *call);

#endif
