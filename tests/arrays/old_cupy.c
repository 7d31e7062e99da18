/* The types of cupy.cuda.memory as they were before CuPy 13.5: a block takes no attributes. */
#include <Python.h>
#include <structmember.h>

typedef struct {
    PyObject_HEAD
    Py_ssize_t ptr, size;
} block;

static PyObject *size_of(PyObject *self, void *closure) { return PyLong_FromSsize_t(((block *)self)->size); }
static PyObject *itself(PyObject *self, void *closure) { return Py_NewRef(self); }

static PyGetSetDef computed[] = {{"size", size_of}, {"mem", itself}, {NULL}};
static PyMemberDef stored[] = {{"ptr", T_PYSSIZET, offsetof(block, ptr)}, {NULL}};
static PyTypeObject block_type = {PyVarObject_HEAD_INIT(NULL, 0) "PooledMemory", sizeof(block),
                                  .tp_getset = computed, .tp_members = stored};

/* Every block begins at the address that the module's `slab` holds. */
static PyObject *module;

static PyObject *allocate(PyObject *self, PyObject *size) {
    block *made = PyObject_New(block, &block_type);
    made->ptr = PyLong_AsSsize_t(PyDict_GetItemString(PyModule_GetDict(module), "slab"));
    made->size = 512;
    return (PyObject *)made;
}

static PyMethodDef methods[][2] = {{{"malloc", allocate, METH_O}}, {{"malloc", allocate, METH_O}}};
static PyTypeObject pools[] = {
    {PyVarObject_HEAD_INIT(NULL, 0) "MemoryPool", .tp_methods = methods[0], .tp_new = PyType_GenericNew},
    {PyVarObject_HEAD_INIT(NULL, 0) "SingleDeviceMemoryPool", .tp_methods = methods[1]},
};

int cudaMalloc(void **, size_t);

void *new_slab(void) {
    void *slab;
    return cudaMalloc(&slab, 512) ? NULL : slab;
}

PyMODINIT_FUNC PyInit_memory(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memory"};
    module = PyModule_Create(&definition);
    PyModule_AddType(module, &block_type), PyModule_AddType(module, pools), PyModule_AddType(module, pools + 1);
    PyModule_AddObjectRef(module, "BaseMemory", (PyObject *)&block_type);
    return module;
}
