/* What Python has worked out for one function, its argtypes and the types of its arguments: see
 * src/cublas_safe/_guard/boundary/plan.py. All of these need the GIL. */
#ifndef CS_PLANS_H
#define CS_PLANS_H
#include <Python.h>

#include "notes.h"

typedef struct {
    PyObject *fields; /* the tuple from Python, which owns the next six */
    PyObject *plan, *limits, *pointers, *to_convert, *counts, *accepted;
    int asks_always;
    unsigned narrow, declared_narrow;
} cs_call_plan;

/* False with an exception set. */
bool cs_start_plans(PyObject *ctypes_function_type, PyObject *c_void_p);
void cs_drop_plans(void);

/* `callee` tells functions apart. The key is 0 with an exception set. */
uint64_t cs_plan_key(uint64_t callee, PyObject *function, PyObject *arguments);
/* After either of these two the caller owns a reference to found->fields. The second takes over
 * `fields`, which may be null with an exception set. */
bool cs_find_call_plan(uint64_t key, cs_call_plan *found);
bool cs_keep_call_plan(uint64_t key, PyObject *function, PyObject *arguments, PyObject *fields,
                       cs_call_plan *found);

/* A dict that gives, by position, each integer that would not arrive whole, and the cs_note of each
 * array that C would misread. None if there is neither. */
PyObject *cs_unfit_arguments(const cs_call_plan *plan, PyObject *arguments, const cs_arguments *found);

/* The arguments with pointers in place of their arrays, and the arrays' notes, if arrays just like
 * them were accepted before. Otherwise None. */
PyObject *cs_convert_again(const cs_call_plan *plan, PyObject *arguments);

#endif
