/* A greenlet may be left inside a callback, with its foreign call still open. That call's records
 * lie on the stack, which the next greenlet overwrites. So a trace function puts them aside. */
#include "greenlets.h"

#include "crashes.h"
#include "passes/passes.h"
#include "state/table.h"

typedef struct {
    cs_node node;
    cs_foreign_call *foreign_call;
    cs_call *call;
    cs_open_call *open;
    cs_thread_refusal refusal;
} suspended;

static cs_table all_suspended;         /* under the GIL */
static _Thread_local uint64_t running; /* the greenlet's address, or 0 for the thread's first */
static PyObject *get_trace, *set_trace, *get_current;

static uint64_t key_of_running(void) { return running ?: (uintptr_t)&running; }

static void switch_to(PyObject *target) {
    PyObject *parent = PyObject_GetAttrString(target, "parent");
    uint64_t next = parent == Py_None ? 0 : (uintptr_t)target;
    Py_XDECREF(parent);
    if (!parent || next == running) return PyErr_Clear();
    suspended *left = cs_innermost_foreign_call || cs_innermost_call || cs_refusal_of_thread()->scope
                          ? cs_table_put(&all_suspended, key_of_running(), sizeof *left)
                          : NULL;
    if (left)
        left->foreign_call = cs_innermost_foreign_call, left->call = cs_innermost_call,
        left->refusal = *cs_refusal_of_thread();
    cs_switch_greenlet(running = next);
    const suspended none = {0}, *resumed = cs_table_find(&all_suspended, key_of_running()) ?: &none;
    cs_innermost_foreign_call = resumed->foreign_call, cs_innermost_call = resumed->call,
    *cs_refusal_of_thread() = resumed->refusal;
    cs_open_call *open = cs_swap_open_call(resumed->open);
    if (left) left->open = open;
    cs_table_drop(&all_suspended, key_of_running());
}

/* Its arguments are the event, and the origin with the target. The earlier function still runs. */
static PyObject *trace(PyObject *earlier, PyObject *arguments) {
    PyObject *event, *origin, *target;
    if (PyArg_ParseTuple(arguments, "O(OO)", &event, &origin, &target)) switch_to(target);
    PyErr_Clear();
    return earlier == Py_None ? Py_NewRef(Py_None) : PyObject_CallObject(earlier, arguments);
}

static bool find_functions(void) {
    static PyObject *name;
    if (!name) name = PyUnicode_InternFromString("greenlet._greenlet");
    PyObject *module = name ? PyDict_GetItem(PyImport_GetModuleDict(), name) : NULL;
    return module && (get_trace = PyObject_GetAttrString(module, "gettrace")) &&
           (set_trace = PyObject_GetAttrString(module, "settrace")) &&
           (get_current = PyObject_GetAttrString(module, "getcurrent"));
}

/* Each thread has its own trace function, and a profiler may replace it at any time. */
void cs_follow_greenlets(void) {
    static PyMethodDef method = {"cublas_safe_trace", trace, METH_VARARGS, NULL};
    PyObject *earlier = get_current || find_functions() ? PyObject_CallNoArgs(get_trace) : NULL;
    if (earlier && !(PyCFunction_Check(earlier) && PyCFunction_GetFunction(earlier) == trace)) {
        PyObject *current = PyObject_CallNoArgs(get_current);
        if (current) switch_to(current);
        Py_XDECREF(current);
        Py_XDECREF(PyObject_CallFunction(set_trace, "N", PyCFunction_NewEx(&method, earlier, NULL)));
    }
    Py_XDECREF(earlier);
    if (PyErr_Occurred()) PyErr_Clear();
}
