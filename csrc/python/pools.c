/* The module `_pools`: the parts of the allocators' feeds that need Python objects or the GIL.
 * It lies in the shim's shared object, so that there is one map. */
#include "cupy_pools.h"

#include "hook/allocators.h"
#include "notes.h"

/* The place of PyDataMem_DefaultHandler in NumPy's public C API, since release 1.22. */
enum { DEFAULT_HANDLER = 306 };

static PyObject *watch_numpy(PyObject *Py_UNUSED(self), PyObject *module) {
    /* Not getattr: under NumPy 2, the module of the old name prints a complaint when asked. */
    PyObject *globals = PyModule_GetDict(module);
    PyObject *capsule = globals ? PyMapping_GetItemString(globals, "_ARRAY_API") : NULL;
    PyObject ***api = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_XDECREF(capsule);
    void *handler = api ? PyCapsule_GetPointer(*api[DEFAULT_HANDLER], "mem_handler") : NULL;
    if (!handler) return NULL;
    if (cs_hook_numpy(handler)) return cs_known.numpy_handler = *api[DEFAULT_HANDLER], Py_NewRef(Py_None);
    return PyErr_Format(PyExc_TypeError, "its default memory handler is of an unknown kind");
}

static PyObject *torch_is_hooked(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(cs_torch_is_hooked());
}

static PyObject *torch_has_reported(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(nothing)) {
    return PyBool_FromLong(cs_torch_has_reported());
}

PyMODINIT_FUNC PyInit__pools(void) {
    static PyMethodDef methods[] = {{"watch_numpy", watch_numpy, METH_O, NULL},
                                    {"watch_cupy_memory", cs_watch_cupy_memory, METH_O, NULL},
                                    {"watch_cupy_pinned_memory", cs_watch_cupy_pinned_memory, METH_O, NULL},
                                    {"seed_cupy_block", cs_seed_cupy_block, METH_O, NULL},
                                    {"torch_is_hooked", torch_is_hooked, METH_NOARGS, NULL},
                                    {"torch_has_reported", torch_has_reported, METH_NOARGS, NULL},
                                    {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_pools", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
