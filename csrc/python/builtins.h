/* Ways into CPython's built-in types, and back into our own Python. All of it needs the GIL. */
#ifndef CS_BUILTINS_H
#define CS_BUILTINS_H
#include <Python.h>

/* Every use of a built-in method or attribute, bound long ago or not, reads its C function from one
 * entry of a table. Replacing that function changes no Python object. These give the entry, or
 * null with an exception set. */
PyMethodDef *cs_builtin_method(PyObject *type, const char *name);
PyGetSetDef *cs_builtin_attribute(PyObject *type, const char *name);

/* Calls a function of ours with a tuple, and takes over the reference to that. */
PyObject *cs_call_python(PyObject *function, PyObject *arguments);

#endif
