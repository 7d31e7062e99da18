/* Tells the thunks for whose Python code a bridge is calling, and what that code does with a status. */
#ifndef CS_BRIDGES_H
#define CS_BRIDGES_H
#include <Python.h>

#include "core/image.h"

void cs_start_bridges(
    PyObject *is_dropped); /* a function of no arguments, for the call that has just returned */
void cs_stop_bridges(void);
void cs_watch_bridge(const cs_image *image);

/* These need the GIL. The first gives CS_USER_RUNS or its like. */
int cs_who_runs(void);
bool cs_is_result_dropped(void);

#endif
