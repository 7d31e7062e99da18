/* Reads the operands of a checked or wrapped call. It judges nothing: it gives their addresses and
 * streams, and a key that holds all else that the checks depend on. A call whose key has passed
 * those checks before needs only the shim's checks of its memory.
 *
 * Reading needs the GIL, which cffi releases, so this is an extension module of its own. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "calls/calls.h"
#include "foreign_arrays.h"
#include "reader.h"

enum { MOST_BYTES = 2048, MOST_NUMBERED = 1024 };

/* `Way` of _arrays/libraries.py, and the fields of the tuple that says how a type is read. */
enum { BY_PYTHON, BY_LIBRARY, AS_ADDRESS, AS_INTERFACE, AS_NUMPY, AS_CUPY, AS_TENSOR };
enum { SERIAL, WAY, HELPER, GRAD_MODE, FLAGS };

static PyObject *readers, *choose_reader, *read_in_python, *read_lender, *numbers;

// clang-format off
#define NAMES(X) \
    X(__cuda_array_interface__) X(__dlpack_device__) X(data) X(descr) X(dtype) X(is_conj) X(is_neg) \
    X(mask) X(ptr) X(requires_grad) X(shape) X(stream) X(strides) X(typestr)
// clang-format on
#define AS_FIELD(text) PyObject *text;
static struct {
    NAMES(AS_FIELD)
} name;

/* After a failure the rest is still filled in, but is never used. */
typedef struct {
    bool failed, wants_streams;
    PyObject *kept; /* a list of what Python has read */
    struct {
        PyObject *library;
        int64_t device;
        uint64_t stream;
    } last; /* neighbours usually have the same current stream */
    unsigned char *end, key[MOST_BYTES];
} reading;

/* Seven bits to a byte, since hashing a long key would show in a call's time. */
static inline void add(reading *s, uint64_t word) {
    enum { MOST_A_WORD = 10 };
    unsigned char *end = s->end;
    if (end > s->key + MOST_BYTES - MOST_A_WORD) return (void)(s->failed = true);
    for (; word >> 7; word >>= 7) *end++ = word | 0x80;
    *end++ = word;
    s->end = end;
}

/* These three take over the reference, which may be null with an exception set. */
static uint64_t take_number(reading *s, PyObject *number) {
    uint64_t value = number ? PyLong_AsUnsignedLong(number) : UINT64_MAX;
    Py_XDECREF(number);
    s->failed |= value == UINT64_MAX;
    return value;
}

static bool take_flag(reading *s, PyObject *flag) {
    s->failed |= flag != Py_True && flag != Py_False;
    Py_XDECREF(flag);
    return flag == Py_True;
}

static void add_value(reading *s, PyObject *value);
static void take_value(reading *s, PyObject *value) {
    if (value) add_value(s, value);
    else s->failed = true;
    Py_XDECREF(value);
}

static PyObject *get(const reading *s, PyObject *x, PyObject *attribute) {
    return s->failed || !x ? NULL : PyObject_GetAttr(x, attribute);
}

static PyObject *ask(const reading *s, PyObject *x, PyObject *method) {
    return s->failed ? NULL : PyObject_CallMethodObjArgs(x, method, NULL);
}

/* Equal objects, such as dtypes, share a number. No number is given out twice. */
static uint64_t number_of(reading *s, PyObject *thing) {
    static uint64_t count, latest_number;
    static PyObject *latest;
    if (thing == latest) return latest_number;
    PyObject *number = Py_XNewRef(PyDict_GetItemWithError(numbers, thing));
    if (!number && !PyErr_Occurred()) {
        if (PyDict_Size(numbers) >= MOST_NUMBERED) PyDict_Clear(numbers);
        number = PyLong_FromUnsignedLong(++count);
        if (number && PyDict_SetItem(numbers, thing, number)) Py_CLEAR(number);
    }
    uint64_t value = take_number(s, number);
    if (s->failed) return 0;
    PyObject *earlier = latest;
    latest = Py_NewRef(thing), latest_number = value;
    Py_XDECREF(earlier);
    return value;
}

/* The low bits of a word say what it is, so that no two values read alike. */
static void add_value(reading *s, PyObject *value) {
    enum { INTEGER, SEQUENCE, OBJECT, SORTS = 4 };
    if (s->failed) return;
    if (PyLong_CheckExact(value)) {
        int overflow;
        int64_t word, number = PyLong_AsLongLongAndOverflow(value, &overflow);
        s->failed |= __builtin_mul_overflow(number, SORTS, &word) || overflow;
        add(s, word + INTEGER);
    } else if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
        Py_ssize_t count = Py_SIZE(value);
        add(s, count * SORTS + SEQUENCE);
        for (Py_ssize_t i = 0; i < count && !s->failed; i++)
            if (PyTuple_CheckExact(value)) add_value(s, PyTuple_GetItem(value, i));
            else take_value(s, PySequence_GetItem(value, i));
    } else {
        add(s, (value == Py_None ? 0 : number_of(s, value)) * SORTS + OBJECT);
    }
}

static bool has_asked(reading *s, PyObject *library, int64_t device) {
    bool same = s->last.library == library && s->last.device == device;
    s->last.library = library, s->last.device = device;
    return same;
}

static uint64_t or_default(uint64_t stream) { return stream ? stream : CS_LEGACY_HANDLE; }

static void add_view(reading *s, const cs_view *view, cs_place *found) {
    found->address = view->address;
    add(s, view->axes << 2 | !view->strides << 1 | view->readonly);
    for (int axis = 0; axis < view->axes; axis++) {
        add(s, view->shape[axis]);
        if (view->strides) add(s, view->strides[axis]);
    }
    if (view->dtype) take_value(s, Py_NewRef(view->dtype));
}

static void read_numpy(reading *s, PyObject *x, cs_place *found) {
    cs_view view = view_of_numpy(x);
    add_view(s, &view, found);
}

static void read_cupy(reading *s, PyObject *x, PyObject *current_stream, cs_place *found) {
    cs_view view;
    if ((s->failed = !view_of_cupy(x, &view))) return;
    int device = view.device;
    add_view(s, &view, found);
    if (!s->wants_streams) return;
    if (!s->failed && !has_asked(s, current_stream, device)) {
        PyObject *number = PyLong_FromLong(device);
        PyObject *stream = number ? PyObject_CallFunctionObjArgs(current_stream, number, NULL) : NULL;
        s->last.stream = or_default(take_number(s, get(s, stream, name.ptr)));
        Py_XDECREF(stream);
        Py_XDECREF(number);
    }
    found->stream = s->last.stream, found->is_current = true;
}

/* Most tensors plainly have none of them, and torch is asked about the others. */
static void add_flags(reading *s, PyObject *x, PyObject *reader, bool is_complex) {
    PyObject *places = PyTuple_GetItem(reader, FLAGS);
    const tensor_flags *at = places == Py_None ? NULL : (const tensor_flags *)PyBytes_AsString(places);
    const uint64_t *words = at ? ((const uint64_t **)x)[at->inner] : NULL;
    bool may_be_lazy = !at || words[at->keys] & at->lazy_keys;
    add(s, may_be_lazy && take_flag(s, ask(s, x, name.is_neg)));
    add(s, may_be_lazy && is_complex && take_flag(s, ask(s, x, name.is_conj)));
    add(s, (!at || words[at->gradient]) && take_flag(s, get(s, x, name.requires_grad)) &&
               take_flag(s, PyObject_CallNoArgs(PyTuple_GetItem(reader, GRAD_MODE))));
}

static void read_tensor(reading *s, PyObject *x, PyObject *reader, cs_place *found) {
    PyObject *capsule = PyTuple_GetItem(reader, HELPER);
    const exchange_table *table = PyCapsule_GetPointer(capsule, EXCHANGE_CAPSULE);
    dl_tensor tensor;
    cs_view view;
    if ((s->failed = !view_of_tensor(x, table, &tensor, &view))) return; /* Python says why */
    add(s, tensor.lanes << 16 | tensor.code << 8 | tensor.bits);
    add_view(s, &view, found);
    if (tensor.device_type == DL_CUDA && s->wants_streams) {
        if (!has_asked(s, capsule, tensor.device)) {
            void *stream = NULL;
            s->failed |= table->current_stream(DL_CUDA, tensor.device, &stream) != 0;
            s->last.stream = or_default((uintptr_t)stream);
        }
        found->stream = s->last.stream, found->is_current = true;
    }
    if (tensor.bits <= 8) take_value(s, get(s, x, name.dtype)); /* uint4 is described as uint8 */
    add_flags(s, x, reader, tensor.code == DL_COMPLEX);
}

static void keep(reading *s, PyObject *described) {
    if (described == Py_None) return;
    if (described && !s->kept) s->kept = PyList_New(0);
    s->failed |= !described || !s->kept || PyList_Append(s->kept, described);
}

/* Takes over (address, stream, layout, what must be kept or None). */
static void take_answer(reading *s, PyObject *answer, cs_place *found) {
    s->failed = !answer || !PyTuple_Check(answer) || Py_SIZE(answer) != 4;
    if (!s->failed) found->address = take_number(s, Py_NewRef(PyTuple_GetItem(answer, 0)));
    if (!s->failed) found->stream = take_number(s, Py_NewRef(PyTuple_GetItem(answer, 1)));
    if (!s->failed) add_value(s, PyTuple_GetItem(answer, 2));
    if (!s->failed) keep(s, PyTuple_GetItem(answer, 3));
    Py_XDECREF(answer);
}

enum { READ_IN_PYTHON, READ_ONLY_INTERFACE, WRITABLE_INTERFACE };

static PyObject *entry(PyObject *interface, PyObject *key) {
    PyObject *value = PyDict_GetItem(interface, key);
    return value ? value : Py_None;
}

static bool are_integers(PyObject *sizes) {
    if (!PyTuple_CheckExact(sizes)) return false;
    for (Py_ssize_t i = 0; i < Py_SIZE(sizes); i++)
        if (!PyLong_CheckExact(PyTuple_GetItem(sizes, i))) return false;
    return true;
}

/* False, with nothing read, for all but the plain form of the CUDA Array Interface. */
static bool read_interface(reading *s, PyObject *x, PyObject *interface, cs_place *found) {
    if (!PyDict_CheckExact(interface) || entry(interface, name.mask) != Py_None) return false;
    PyObject *data = entry(interface, name.data), *stream = PyDict_GetItem(interface, name.stream);
    PyObject *shape = entry(interface, name.shape), *strides = entry(interface, name.strides);
    if (!PyTuple_CheckExact(data) || Py_SIZE(data) != 2 || !PyLong_CheckExact(PyTuple_GetItem(data, 0)) ||
        !PyBool_Check(PyTuple_GetItem(data, 1)) || !are_integers(shape) ||
        (strides != Py_None && !are_integers(strides)))
        return false;
    if (stream && stream != Py_None && !PyLong_CheckExact(stream)) return false;
    add(s, PyTuple_GetItem(data, 1) == Py_True ? READ_ONLY_INTERFACE : WRITABLE_INTERFACE);
    found->address = take_number(s, Py_NewRef(PyTuple_GetItem(data, 0)));
    if (stream && stream != Py_None && !s->failed)
        found->stream = or_default(take_number(s, Py_NewRef(stream)));
    add_value(s, shape);
    add_value(s, strides);
    take_value(s, Py_NewRef(entry(interface, name.typestr)));
    take_value(s, Py_NewRef(entry(interface, name.descr)));
    /* Before version 3, only DLPack could order work. */
    if (!stream && !s->failed && PyObject_HasAttr(x, name.__dlpack_device__)) {
        PyObject *lender = PyObject_CallFunctionObjArgs(read_lender, x, NULL);
        keep(s, lender);
        Py_XDECREF(lender);
    }
    return true;
}

static void read_other(reading *s, PyObject *x, bool may_export, cs_place *found) {
    PyObject *interface = may_export ? get(s, x, name.__cuda_array_interface__) : NULL;
    if (may_export && !interface) {
        if ((s->failed = !PyErr_ExceptionMatches(PyExc_AttributeError))) return;
        PyErr_Clear();
    }
    if (!interface || !read_interface(s, x, interface, found)) {
        add(s, READ_IN_PYTHON);
        take_answer(s, PyObject_CallFunctionObjArgs(read_in_python, x, interface, NULL), found);
    }
    Py_XDECREF(interface);
}

static void read_operand(reading *s, PyObject *x, cs_place *found) {
    *found = (cs_place){.device = -1};
    if (x == Py_None) return add(s, 0);
    PyObject *reader = Py_XNewRef(PyDict_GetItem(readers, (PyObject *)Py_TYPE(x)));
    if (!reader) reader = PyObject_CallFunctionObjArgs(choose_reader, x, NULL);
    if ((s->failed = !reader)) return;
    PyObject *helper = PyTuple_GetItem(reader, HELPER);
    long way = PyLong_AsLong(PyTuple_GetItem(reader, WAY));
    add(s, PyLong_AsLong(PyTuple_GetItem(reader, SERIAL)));
    if (s->failed) return Py_DECREF(reader);
    switch (way) {
    case AS_ADDRESS: found->address = take_number(s, Py_NewRef(x)); break;
    case AS_NUMPY: read_numpy(s, x, found); break;
    case AS_CUPY: read_cupy(s, x, helper, found); break;
    case AS_TENSOR: read_tensor(s, x, reader, found); break;
    case BY_LIBRARY:
        take_answer(s, PyObject_CallFunctionObjArgs(helper, x, NULL), found);
        found->is_current = true;
        break;
    default: read_other(s, x, way == AS_INTERFACE, found);
    }
    add(s, found->stream);
    Py_DECREF(reader);
}

PyObject *cs_read_operands(PyObject *const *x, Py_ssize_t count, bool wants_streams, cs_place *found,
                           PyObject **kept) {
    reading s;
    s.failed = count > CS_MOST_READ_OPERANDS, s.wants_streams = wants_streams;
    s.end = s.key, s.kept = s.last.library = NULL;
    for (int i = 0; i < count && !s.failed; i++) read_operand(&s, x[i], &found[i]);
    PyObject *key = s.failed ? NULL : PyBytes_FromStringAndSize((char *)s.key, s.end - s.key);
    if (!key) Py_CLEAR(s.kept);
    if (!key && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    *kept = s.kept;
    return key;
}

PyObject *cs_reading_as_tuple(PyObject *key, const cs_place *found, Py_ssize_t count, PyObject *kept) {
    if (!key) return PyErr_Occurred() ? NULL : PyTuple_Pack(3, Py_None, Py_None, Py_None);
    PyObject *places = PyBytes_FromStringAndSize((const char *)found, count * (Py_ssize_t)sizeof *found);
    PyObject *all = places ? PyTuple_Pack(3, key, places, kept ? kept : Py_None) : NULL;
    Py_DECREF(key);
    Py_XDECREF(places);
    Py_XDECREF(kept);
    return all;
}

/* quick_read(*operands) gives (key, cs_place structures as bytes, kept). */
static PyObject *quick_read(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count) {
    cs_place found[CS_MOST_READ_OPERANDS];
    PyObject *kept, *key = cs_read_operands(x, count, true, found, &kept);
    return cs_reading_as_tuple(key, found, count, kept);
}

static bool has_size(PyObject *x, size_t least) {
    PyObject *size = PyObject_GetAttrString((PyObject *)Py_TYPE(x), "__basicsize__");
    Py_ssize_t bytes = size ? PyLong_AsSsize_t(size) : -1;
    Py_XDECREF(size);
    PyErr_Clear();
    return bytes >= (Py_ssize_t)least;
}

/* is_known_cupy(x, x.dtype, x.data, x.data.mem, x.data.ptr, x.data.device_id), for an array of 2 by 3
 * floats, says whether CuPy's structures are as we take them to be. */
static PyObject *is_known_cupy(PyObject *Py_UNUSED(module), PyObject *given) {
    static const Py_ssize_t shape[] = {2, 3}, strides[] = {12, 4};
    const cupy_array *x;
    const cupy_pointer *pointer;
    PyObject *dtype, *memory;
    unsigned long address;
    int device;
    if (!PyArg_ParseTuple(given, "OOOOki", &x, &dtype, &pointer, &memory, &address, &device)) return NULL;
    return PyBool_FromLong(
        has_size((PyObject *)x, sizeof *x) && has_size((PyObject *)pointer, sizeof *pointer) &&
        x->dtype == dtype && x->data == (PyObject *)pointer && x->size == 6 && pointer->memory == memory &&
        pointer->address == address && pointer->device == device && x->shape.end - x->shape.begin == 2 &&
        x->strides.end - x->strides.begin == 2 && !memcmp(x->shape.begin, shape, sizeof shape) &&
        !memcmp(x->strides.begin, strides, sizeof strides));
}

static PyObject *is_usable_table(PyObject *Py_UNUSED(module), PyObject *capsule) {
    if (!PyCapsule_IsValid(capsule, EXCHANGE_CAPSULE)) Py_RETURN_FALSE;
    const exchange_table *table = PyCapsule_GetPointer(capsule, EXCHANGE_CAPSULE);
    return PyBool_FromLong(table->major == DLPACK_MAJOR && table->describe);
}

/* connect(readers by type, choose_reader, read_in_python, read_lender) gives quick_read. */
static PyObject *connect_python(PyObject *module, PyObject *given) {
    static PyMethodDef method = {"quick_read", (PyCFunction)(void (*)(void))quick_read, METH_FASTCALL, NULL};
    if (!PyArg_ParseTuple(given, "O!OOO", &PyDict_Type, &readers, &choose_reader, &read_in_python,
                          &read_lender) ||
        !(numbers = PyDict_New()))
        return NULL;
    Py_INCREF(given);
#define INTERN(text) \
    if (!(name.text = PyUnicode_InternFromString(#text))) return NULL;
    NAMES(INTERN)
    return PyCFunction_NewEx(&method, module, NULL);
}

PyMODINIT_FUNC PyInit__reader(void) {
    static PyMethodDef methods[] = {{"connect", connect_python, METH_VARARGS, NULL},
                                    {"is_known_cupy", is_known_cupy, METH_VARARGS, NULL},
                                    {"is_usable_table", is_usable_table, METH_O, NULL},
                                    {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_reader", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
