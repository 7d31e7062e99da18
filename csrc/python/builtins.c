#include "builtins.h"

#include <stdbool.h>
#include <string.h>

/* The table of the class that defines the member, if its descriptor is of the kind that reads it. */
static void *table_of(PyObject *type, const char *name, PyTypeObject *kind, int slot) {
    PyObject *member = PyObject_GetAttrString(type, name);
    PyObject *home =
        member && Py_TYPE(member) == kind ? PyObject_GetAttrString(member, "__objclass__") : NULL;
    void *table = home && PyType_Check(home) ? PyType_GetSlot((PyTypeObject *)home, slot) : NULL;
    Py_XDECREF(home);
    Py_XDECREF(member);
    PyErr_Clear();
    return table;
}

PyMethodDef *cs_builtin_method(PyObject *type, const char *name) {
    for (PyMethodDef *x = table_of(type, name, &PyMethodDescr_Type, Py_tp_methods); x && x->ml_name; x++)
        if (!strcmp(x->ml_name, name)) return x;
    return PyErr_Format(PyExc_TypeError, "%R has no built-in method %s", type, name), NULL;
}

PyGetSetDef *cs_builtin_attribute(PyObject *type, const char *name) {
    for (PyGetSetDef *x = table_of(type, name, &PyGetSetDescr_Type, Py_tp_getset); x && x->name; x++)
        if (!strcmp(x->name, name)) return x;
    return PyErr_Format(PyExc_TypeError, "%R has no built-in attribute %s", type, name), NULL;
}

/* Inside a compiled function, torch.compile would take our frames for the program's and compile
 * them, so it is paused on this thread. */
PyObject *cs_call_python(PyObject *function, PyObject *arguments) {
    if (!arguments) return NULL;
    PyObject *dynamo = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C._dynamo.eval_frame");
    PyObject *paused = dynamo ? PyObject_CallMethod(dynamo, "set_eval_frame", "O", Py_None) : NULL;
    PyErr_Clear();
    PyObject *answer = PyObject_CallObject(function, arguments), *type, *error, *traceback;
    Py_DECREF(arguments);
    if (!paused) return answer;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethod(dynamo, "set_eval_frame", "(N)", paused));
    PyErr_Restore(type, error, traceback);
    return answer;
}
