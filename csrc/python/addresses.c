/* The module `_notes`. It notes an array whenever the program takes its address. Nothing is noted at
 * CuPy's DLPack export, pybind11's py::array or cupyx.jit, nor for Python's numbers at cuda.core's launch. */
#include <string.h>

#include "builtins.h"
#include "bridges.h"
#include "foreign_arrays.h"
#include "hook/allocators.h"
#include "notes.h"

static PyObject *describe_in_python;

static int who_takes(void) { return cs_who_runs() == CS_USER_RUNS ? CS_PROGRAM_TAKES : CS_SOME_TAKER; }

/* For a release whose arrays C cannot read. It gives `result`, unless a signal's handler raises. */
static PyObject *take_in_python(PyObject *x, int taker, PyObject *result) {
    static _Thread_local bool is_asking; /* Python takes the address again */
    if (is_asking || !describe_in_python) return result;
    is_asking = true;
    PyObject *note = cs_call_python(describe_in_python, PyTuple_Pack(1, x));
    is_asking = false;
    if (!note) return Py_DECREF(result), NULL;
    if (PyBytes_Check(note)) cs_take((const cs_note *)PyBytes_AsString(note), taker, NULL);
    return Py_DECREF(note), result;
}

static getter numpy_ctypes, numpy_interface, cupy_data, cupy_interface, cupy_ptr;
static int (*numpy_buffer)(PyObject *, Py_buffer *, int);
static PyCFunction tensor_data_ptr, storage_data_ptr, ctypes_addressof, array_buffer_info;

/* Some views leave it open which array is meant: one that only changes the type, as for moving words,
 * and any that is exported, as for hashing. Their base is noted too. */
static void take_numpy(PyObject *x, int taker, bool is_exported) {
    cs_note note, base;
    if (!cs_describe_numpy(x, &note)) return;
    /* NumPy will not resize an array that has a weak reference. */
    bool may_resize = ((const numpy_array *)x)->flags & NUMPY_OWNS_DATA;
    if (!may_resize && cs_describe_base(x, &base) &&
        (is_exported || (base.kind != note.kind && cs_is_dense(&note))))
        cs_take(&base, CS_NO_TAKER, NULL);
    cs_take(&note, taker, may_resize ? NULL : x);
}

static PyObject *watched_numpy_ctypes(PyObject *x, void *closure) {
    PyObject *result = numpy_ctypes(x, closure);
    if (result) take_numpy(x, who_takes(), false);
    return result;
}

static PyObject *keep_integer_in(PyObject *interface) {
    PyObject *data = interface && PyDict_Check(interface) ? PyDict_GetItemString(interface, "data") : NULL;
    if (data && PyTuple_Check(data) && Py_SIZE(data)) cs_keep_integer(PyTuple_GetItem(data, 0));
    return interface;
}

static PyObject *watched_numpy_interface(PyObject *x, void *closure) {
    PyObject *result = numpy_interface(x, closure);
    int taker = who_takes();
    if (result) take_numpy(x, taker, taker != CS_PROGRAM_TAKES);
    return keep_integer_in(result);
}

/* Whoever has the buffer holds on to the array, so its address cannot go stale. */
static int watched_numpy_buffer(PyObject *x, Py_buffer *buffer, int flags) {
    int failed = numpy_buffer(x, buffer, flags);
    if (!failed) take_numpy(x, CS_SOME_TAKER, true);
    return failed;
}

static PyObject *take_cupy(PyObject *x, int taker, PyObject *result) {
    cs_note note;
    if (result && !cs_known.cupy_array) return take_in_python(x, taker, result);
    if (result && cs_describe_cupy(x, &note)) cs_take(&note, taker, NULL);
    return result;
}

/* In `x.data.ptr`, the first step shows the array and the second takes the address. */
static PyObject *watched_cupy_data(PyObject *x, void *closure) {
    return take_cupy(x, CS_NO_TAKER, cupy_data(x, closure));
}

static uint64_t value_of(PyObject *integer) {
    return integer && PyLong_CheckExact(integer) ? PyLong_AsUnsignedLongLongMask(integer) : 0;
}

static PyObject *take_bare(PyObject *integer, int taker) {
    if (value_of(integer)) cs_take(&(cs_note){.address = value_of(integer)}, taker, NULL);
    return cs_keep_integer(integer);
}

static PyObject *watched_cupy_ptr(PyObject *x, void *closure) {
    return take_bare(cupy_ptr(x, closure), who_takes());
}

static PyObject *watched_cupy_interface(PyObject *x, void *closure) {
    return keep_integer_in(take_cupy(x, who_takes(), cupy_interface(x, closure)));
}

static PyObject *watched_data_ptr(PyObject *x, PyObject *nothing) {
    PyObject *result = tensor_data_ptr(x, nothing);
    cs_note note;
    if (!value_of(result)) return result;
    if (!cs_known.tensor_table) {
        cs_learn_from_storage(x);
        return cs_keep_integer(take_in_python(x, who_takes(), result));
    }
    if (!cs_describe_tensor(x, &note) || note.address != value_of(result))
        return take_bare(result, who_takes());
    cs_take(&note, who_takes(), NULL);
    return cs_keep_integer(result);
}

static PyObject *watched_storage_data_ptr(PyObject *x, PyObject *nothing) {
    return take_bare(storage_data_ptr(x, nothing), CS_SOME_TAKER);
}

static PyObject *take_buffer(PyObject *x, PyObject *result) {
    cs_note note;
    if (result && cs_describe(x, &note)) cs_take(&note, CS_SOME_TAKER, x);
    return result;
}

/* Python gives it a tuple of arguments, or in later releases the one argument. */
static PyObject *watched_addressof(PyObject *module, PyObject *given) {
    PyObject *result = ctypes_addressof(module, given);
    return take_buffer(result && PyTuple_CheckExact(given) ? PyTuple_GetItem(given, 0) : given, result);
}

static PyObject *watched_buffer_info(PyObject *x, PyObject *nothing) {
    return take_buffer(x, array_buffer_info(x, nothing));
}

static bool watch_attribute(PyObject *type, const char *name, getter watched, getter *original) {
    PyGetSetDef *attribute = cs_builtin_attribute(type, name);
    if (attribute && !*original) *original = attribute->get, attribute->get = watched;
    return attribute;
}

static bool watch_method(PyObject *type, const char *name, PyCFunction watched, PyCFunction *original) {
    PyMethodDef *method = cs_builtin_method(type, name);
    if (method && method->ml_flags != METH_NOARGS)
        return PyErr_Format(PyExc_TypeError, "%s takes arguments", name), false;
    if (method && !*original) *original = method->ml_meth, method->ml_meth = watched;
    return method;
}

/* The stable ABI cannot set a slot, so its place is verified by its neighbours first. */
static bool watch_buffer(PyTypeObject *type) {
    enum { SET_ATTRIBUTE = 19, BUFFER_FUNCTIONS, FLAGS };
    void **words = (void **)type, *original = PyType_GetSlot(type, Py_bf_getbuffer);
    if (numpy_buffer) return true;
    if (!original || words[SET_ATTRIBUTE] != PyType_GetSlot(type, Py_tp_setattro) ||
        (uintptr_t)words[FLAGS] != PyType_GetFlags(type) || *(void **)words[BUFFER_FUNCTIONS] != original)
        return PyErr_SetString(PyExc_TypeError, "its buffer protocol cannot be found"), false;
    numpy_buffer = original;
    *(void **)words[BUFFER_FUNCTIONS] = watched_numpy_buffer;
    return true;
}

/* watch_buffers(_ctypes, array.array) */
static PyObject *watch_buffers(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *ctypes, *array;
    if (!PyArg_ParseTuple(given, "O!O", &PyModule_Type, &ctypes, &array)) return NULL;
    const PyModuleDef *definition = PyModule_GetDef(ctypes);
    for (PyMethodDef *x = definition ? definition->m_methods : NULL; x && x->ml_name && !ctypes_addressof;
         x++)
        if (!strcmp(x->ml_name, "addressof") && (x->ml_flags == METH_O || x->ml_flags == METH_VARARGS))
            ctypes_addressof = x->ml_meth, x->ml_meth = watched_addressof;
    if (!ctypes_addressof) return PyErr_Format(PyExc_TypeError, "addressof is of an unknown kind");
    if (!watch_method(array, "buffer_info", watched_buffer_info, &array_buffer_info)) return NULL;
    Py_RETURN_NONE;
}

/* watch_numpy(ndarray, the type of `x.ctypes`) */
static PyObject *watch_numpy(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *type;
    if (!PyArg_ParseTuple(given, "O!O", &PyType_Type, &type, &cs_known.numpy_ctypes)) return NULL;
    if (!watch_attribute(type, "ctypes", watched_numpy_ctypes, &numpy_ctypes)) return NULL;
    cs_known.ndarray = (PyTypeObject *)Py_NewRef(type);
    if (!watch_attribute(type, "__array_interface__", watched_numpy_interface, &numpy_interface) ||
        !watch_buffer(cs_known.ndarray))
        return NULL;
    Py_RETURN_NONE;
}

/* watch_cupy(ndarray, MemoryPointer, whether their structures are as the reader takes them to be) */
static PyObject *watch_cupy(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *array, *pointer;
    int is_known;
    if (!PyArg_ParseTuple(given, "O!Op", &PyType_Type, &array, &pointer, &is_known)) return NULL;
    if (is_known) cs_known.cupy_array = (PyTypeObject *)Py_NewRef(array);
    if (!watch_attribute(pointer, "ptr", watched_cupy_ptr, &cupy_ptr) ||
        !watch_attribute(array, "data", watched_cupy_data, &cupy_data) ||
        !watch_attribute(array, "__cuda_array_interface__", watched_cupy_interface, &cupy_interface))
        return NULL;
    Py_RETURN_NONE;
}

/* watch_torch(Tensor, UntypedStorage, a usable exchange table or None) */
static PyObject *watch_torch(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *tensor, *storage, *table;
    if (!PyArg_ParseTuple(given, "O!OO", &PyType_Type, &tensor, &storage, &table)) return NULL;
    if (!(cs_known.plain_dispatch = PyObject_GetAttrString(tensor, "__torch_dispatch__"))) return NULL;
    cs_known.tensor = (PyTypeObject *)Py_NewRef(tensor);
    cs_known.tensor_table = table == Py_None ? NULL : PyCapsule_GetPointer(table, EXCHANGE_CAPSULE);
    if (!watch_method(storage, "data_ptr", watched_storage_data_ptr, &storage_data_ptr) ||
        !watch_method(tensor, "data_ptr", watched_data_ptr, &tensor_data_ptr))
        return NULL;
    Py_RETURN_NONE;
}

/* find_storage(x, x._cdata, its storage's _cdata, address and size), for a new tensor on the CPU. It
 * says whether torch's structures are as we take them to be. */
static PyObject *find_storage(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *x;
    unsigned long tensor, storage, address, size;
    if (!PyArg_ParseTuple(given, "Okkkk", &x, &tensor, &storage, &address, &size)) return NULL;
    for (int word = sizeof(PyObject) / sizeof x; word < (int)(sizeof(PyObject) / sizeof x) + 2; word++) {
        const torch_storage *found = ((uintptr_t *)x)[word] == tensor ? storage_of(x, word) : NULL;
        if ((uintptr_t)found != storage || found->data != address || found->context != address ||
            found->size != size)
            continue;
        cs_known.tensor_word = word;
        if (cs_sees_torch_cpu_frees()) cs_known.cpu_deleter = found->deleter;
        Py_RETURN_TRUE;
    }
    Py_RETURN_FALSE;
}

/* take(the bytes of a cs_note, whether the program takes it, the array), for arrays that Python watches. */
static PyObject *take_note(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count) {
    if (count != 3 || !PyBytes_Check(x[0]) || Py_SIZE(x[0]) != sizeof(cs_note))
        return PyErr_Format(PyExc_TypeError, "take needs a note, a flag and an array");
    const cs_note *note = (const cs_note *)PyBytes_AsString(x[0]);
    cs_take(note, x[1] == Py_True ? CS_PROGRAM_TAKES : CS_SOME_TAKER, x[2]);
    return cs_keep_integer(PyLong_FromUnsignedLongLong(note->address));
}

PyObject *cs_give_out(PyObject *integer) { return take_bare(integer, CS_SOME_TAKER); }
static PyObject *give_out(PyObject *Py_UNUSED(module), PyObject *address) {
    return cs_give_out(Py_NewRef(address));
}

static PyObject *keep_integer(PyObject *Py_UNUSED(module), PyObject *integer) {
    return cs_keep_integer(Py_NewRef(integer));
}

static PyObject *as_bytes(const cs_note *note) {
    return PyBytes_FromStringAndSize((const char *)note, sizeof *note);
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *x) {
    cs_note note;
    return cs_describe(x, &note) ? as_bytes(&note) : Py_NewRef(Py_None);
}

/* connect(a ctypes type, the type of byref(), describe_in_python) */
static PyObject *connect_python(PyObject *Py_UNUSED(module), PyObject *given) {
    PyTypeObject *ctype;
    if (!PyArg_ParseTuple(given, "O!O!O", &PyType_Type, &ctype, &PyType_Type, &cs_known.byref,
                          &describe_in_python) ||
        !cs_prepare_to_describe())
        return NULL;
    Py_INCREF(given);
    cs_known.ctypes_buffer = PyType_GetSlot(ctype, Py_bf_getbuffer);
    Py_RETURN_NONE;
}

/* Python can no longer run our code once it shuts down. */
static PyObject *stand_down(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    describe_in_python = NULL;
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__notes(void) {
    static PyMethodDef methods[] = {{"connect", connect_python, METH_VARARGS, NULL},
                                    {"watch_buffers", watch_buffers, METH_VARARGS, NULL},
                                    {"watch_numpy", watch_numpy, METH_VARARGS, NULL},
                                    {"watch_cupy", watch_cupy, METH_VARARGS, NULL},
                                    {"watch_torch", watch_torch, METH_VARARGS, NULL},
                                    {"find_storage", find_storage, METH_VARARGS, NULL},
                                    {"take", (PyCFunction)(void (*)(void))take_note, METH_FASTCALL, NULL},
                                    {"keep_integer", keep_integer, METH_O, NULL},
                                    {"give_out", give_out, METH_O, NULL},
                                    {"describe", describe, METH_O, NULL},
                                    {"stand_down", stand_down, METH_NOARGS, NULL},
                                    {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_notes", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
