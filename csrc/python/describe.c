/* Reads an array's note out of its object. */
#include <string.h>

#include "core/arithmetic.h"
#include "foreign_arrays.h"
#include "notes.h"

struct cs_known_types cs_known;
static PyObject *itemsize_name, *base_name, *owns_name, *kept_name, *exporter_name, *dispatch_name;

bool cs_prepare_to_describe(void) {
    return (itemsize_name = PyUnicode_InternFromString("itemsize")) &&
           (base_name = PyUnicode_InternFromString("_b_base_")) &&
           (owns_name = PyUnicode_InternFromString("_b_needsfree_")) &&
           (kept_name = PyUnicode_InternFromString("_objects")) &&
           (dispatch_name = PyUnicode_InternFromString("__torch_dispatch__")) &&
           (exporter_name = PyUnicode_InternFromString("obj"));
}

/* A built-in member, which its object keeps alive. None if it has none. */
static PyObject *member(PyObject *x, PyObject *name) {
    PyObject *value = PyObject_GenericGetAttr(x, name);
    if (!value) return PyErr_Clear(), Py_None;
    return Py_DECREF(value), value;
}

PyObject *cs_kept_by(PyObject *ctypes_object) { return member(ctypes_object, kept_name); }

static bool is_named(PyTypeObject *type, const char *wanted) {
    PyObject *name = PyType_GetName(type);
    bool same = name && !PyUnicode_CompareWithASCIIString(name, wanted);
    Py_XDECREF(name);
    return same;
}

bool cs_fill_note(cs_note *note, const char *library, const cs_view *view, int kind, int64_t itemsize) {
    if (!view->address || itemsize <= 0 || itemsize > INT32_MAX) return false;
    memset(note, 0, offsetof(cs_note, shape));
    int64_t low = 0, high = itemsize, packed = itemsize;
    for (int axis = view->axes; axis--;) {
        int64_t length = view->shape[axis], unit = view->dtype ? 1 : itemsize;
        int64_t stride = view->strides ? cs_multiply(view->strides[axis], unit) : packed;
        if (length <= 0) return false;
        int64_t *end = stride < 0 ? &low : &high;
        *end = cs_add(*end, cs_multiply(length - 1, stride));
        packed = cs_multiply(packed, length);
        if (axis < CS_MOST_AXES) note->shape[axis] = length, note->strides[axis] = stride;
    }
    note->address = view->address, note->low = view->address + low, note->high = view->address + high;
    note->axes = view->axes > CS_MOST_AXES ? -1 : view->axes;
    note->kind = kind, note->itemsize = (int)itemsize, note->readonly = view->readonly;
    strcpy(note->library, library);
    return note->low < note->high;
}

/* NumPy 2 has moved this field, so it is asked for by name. All numbers of one type have one size. */
static long itemsize_of(PyObject *dtype, int kind) {
    static PyTypeObject *last_type;
    static long last_size;
    PyTypeObject *type = ((const numpy_dtype *)dtype)->scalar_type;
    if (type == last_type && kind != CS_RECORDS) return last_size;
    PyObject *size = PyObject_GenericGetAttr(dtype, itemsize_name);
    last_type = type, last_size = size ? PyLong_AsLong(size) : (PyErr_Clear(), -1);
    Py_XDECREF(size);
    return last_size;
}

/* The byte order is not read, so an array in the other one passes as its type. */
static bool fill_by_dtype(cs_note *note, const char *library, const cs_view *view) {
    static const char letters[] = {[CS_RECORDS] = 'V',  [CS_BOOL] = 'b',  [CS_SIGNED] = 'i',
                                   [CS_UNSIGNED] = 'u', [CS_FLOAT] = 'f', [CS_COMPLEX] = 'c'};
    const numpy_dtype *dtype = (const numpy_dtype *)view->dtype;
    const char *letter = dtype->kind ? memchr(letters, dtype->kind, sizeof letters) : NULL;
    int kind = letter ? (int)(letter - letters) : CS_RECORDS;
    long itemsize = itemsize_of(view->dtype, kind);
    if (kind == CS_RECORDS && itemsize == 2 && is_named(dtype->scalar_type, "bfloat16")) kind = CS_BFLOAT;
    return cs_fill_note(note, library, view, kind, itemsize);
}

static bool is_pointer(const Py_buffer *buffer) {
    const char *format = buffer->format;
    return format && (*format == '&' || (*format && format[1] && strchr("PzZ", format[1])));
}

static bool open_buffer(PyObject *x, Py_buffer *buffer) {
    return !PyObject_GetBuffer(x, buffer, PyBUF_FULL_RO) || (PyErr_Clear(), false);
}

/* Any other exporter may show only a part of its memory, or be the program's own code. */
static bool exports_all_its_memory(PyObject *x) {
    PyTypeObject *type = Py_TYPE(x);
    return PyByteArray_CheckExact(x) || PyBytes_CheckExact(x) ||
           (PyType_GetFlags(type) & Py_TPFLAGS_IMMUTABLETYPE && PyType_GetSlot(type, Py_bf_getbuffer) &&
            (is_named(type, "array") || is_named(type, "mmap")));
}

/* The object whose memory a ctypes object lies in: itself, another, or None. */
static PyObject *holder_of_ctypes(PyObject *x) {
    Py_buffer buffer;
    PyObject *base = member(x, base_name);
    if (base != Py_None) {
        if (!cs_is_ctypes(base) || !open_buffer(base, &buffer)) return Py_None;
        bool is_pointed_at = !buffer.ndim && is_pointer(&buffer);
        return PyBuffer_Release(&buffer), is_pointed_at ? Py_None : base;
    }
    if (PyObject_IsTrue(member(x, owns_name)) > 0) return x;
    PyObject *kept = cs_kept_by(x), *each; /* from_buffer keeps a memoryview */
    for (Py_ssize_t at = 0; PyDict_CheckExact(kept) && PyDict_Next(kept, &at, NULL, &each);)
        if (PyMemoryView_Check(each)) return each;
    return PyMemoryView_Check(kept) ? kept : Py_None;
}

static void set_memory(cs_note *note, uint64_t low, uint64_t size) {
    if (note->address - low < size) note->memory_low = low, note->memory_high = low + size;
}

static void add_block(int allocator, uint64_t address, uint64_t size) {
    cs_array known;
    if (!cs_find_live_array(address, &known)) cs_array_born(allocator, address, size, 0);
}

static bool is_numpy(PyObject *x) { return cs_known.ndarray && PyObject_TypeCheck(x, cs_known.ndarray); }

/* Follows views down to the object that owns their memory. */
static void find_memory(PyObject *x, cs_note *note) {
    for (PyObject *last = NULL; x && x != last && x != Py_None;) {
        const numpy_array *array = (const numpy_array *)(last = x);
        if (is_numpy(x)) x = array->flags & NUMPY_OWNS_DATA ? x : array->base;
        else if (PyMemoryView_Check(x)) x = member(x, exporter_name);
        else if (cs_is_ctypes(x)) x = holder_of_ctypes(x);
    }
    Py_buffer buffer;
    cs_note whole;
    if (!x || x == Py_None) return;
    if (cs_known.tensor && PyObject_TypeCheck(x, cs_known.tensor)) return cs_learn_from_storage(x);
    if (is_numpy(x)) {
        cs_view view = view_of_numpy(x);
        if (!fill_by_dtype(&whole, "", &view)) return;
        set_memory(note, whole.low, whole.high - whole.low);
        if (((const numpy_array *)x)->handler == cs_known.numpy_handler && cs_known.numpy_handler)
            add_block(CS_BY_NUMPY, whole.low, whole.high - whole.low);
    } else if ((cs_is_ctypes(x) || exports_all_its_memory(x)) && open_buffer(x, &buffer)) {
        set_memory(note, (uintptr_t)buffer.buf, (uint64_t)buffer.len + PyBytes_CheckExact(x));
        PyBuffer_Release(&buffer);
    }
}

bool cs_describe_numpy(PyObject *x, cs_note *note) {
    cs_view view = view_of_numpy(x);
    cs_array known;
    if (!fill_by_dtype(note, "numpy", &view)) return false;
    if (!cs_find_live_array(note->address, &known) || known.allocator == CS_BY_CUDA) find_memory(x, note);
    return true;
}

bool cs_describe_base(PyObject *numpy_view, cs_note *note) {
    PyObject *base = ((const numpy_array *)numpy_view)->base;
    return base && is_numpy(base) && cs_describe_numpy(base, note);
}

bool cs_describe_cupy(PyObject *x, cs_note *note) {
    cs_view view;
    return view_of_cupy(x, &view) && fill_by_dtype(note, "cupy", &view);
}

/* torch's pool tells only the size of a block, and its CPU allocator tells only of frees. */
void cs_learn_from_storage(PyObject *x) {
    const torch_storage *storage = cs_known.tensor_word ? storage_of(x, cs_known.tensor_word) : NULL;
    cs_array known;
    if (!storage || storage->context != storage->data) return; /* its memory was lent to it */
    if (storage->deleter == cs_known.cpu_deleter && cs_known.cpu_deleter)
        add_block(CS_BY_TORCH_CPU, storage->data, storage->size);
    else if (cs_find_live_array(storage->data, &known) && known.allocator == CS_BY_TORCH &&
             known.size != storage->size)
        cs_trim_array(storage->data, storage->size);
}

/* Such a subclass may serve its sizes from the program's own code. */
static bool dispatches_in_python(PyObject *x) {
    return Py_TYPE(x) != cs_known.tensor && member(x, dispatch_name) != cs_known.plain_dispatch;
}

bool cs_describe_exported(const dl_tensor *tensor, cs_note *note) {
    static const char kinds[] = {CS_SIGNED, CS_UNSIGNED, CS_FLOAT, CS_RECORDS,
                                 CS_BFLOAT, CS_COMPLEX,  CS_BOOL};
    cs_view view = view_of_exported(tensor);
    int kind = tensor->lanes == 1 && tensor->code < sizeof kinds ? kinds[tensor->code] : CS_RECORDS;
    return cs_fill_note(note, "torch", &view, kind, (tensor->bits * tensor->lanes + 7) / 8);
}

bool cs_describe_tensor(PyObject *x, cs_note *note) {
    dl_tensor tensor;
    cs_view view;
    if (dispatches_in_python(x) || !view_of_tensor(x, cs_known.tensor_table, &tensor, &view))
        return PyErr_Clear(), false;
    cs_learn_from_storage(x);
    return cs_describe_exported(&tensor, note);
}

static int kind_in(const Py_buffer *buffer) {
    const char *format = buffer->format ? buffer->format + strspn(buffer->format, "@=<") : "";
    if (is_pointer(buffer)) return CS_UNSIGNED;
    if (!*format || format[1]) return CS_RECORDS;
    return strchr("fd", *format)     ? CS_FLOAT
           : strchr("hilq", *format) ? CS_SIGNED
           : strchr("HILQ", *format) ? CS_UNSIGNED
                                     : CS_RECORDS;
}

/* It is taken as one row of elements, whatever its axes. */
static bool describe_buffer(PyObject *x, const char *library, cs_note *note) {
    Py_buffer buffer;
    if (!open_buffer(x, &buffer)) return false;
    int kind = kind_in(&buffer);
    int64_t itemsize = kind == CS_RECORDS ? 1 : buffer.itemsize, length = buffer.len / itemsize;
    cs_view view = {(uintptr_t)buffer.buf, .axes = buffer.ndim || kind == CS_RECORDS, .shape = &length};
    PyBuffer_Release(&buffer);
    if (!cs_fill_note(note, library, &view, kind, itemsize)) return false;
    find_memory(x, note);
    /* A number that lies in other memory stands for that memory. */
    note->is_number = !view.axes && note->memory_high - note->memory_low == (uint64_t)itemsize;
    if (!view.axes && !note->is_number) note->kind = CS_RECORDS;
    return true;
}

bool cs_describe(PyObject *x, cs_note *note) {
    if (cs_is_ctypes(x)) return describe_buffer(x, "ctypes", note);
    if (is_numpy(x)) return cs_describe_numpy(x, note);
    if (cs_known.cupy_array && PyObject_TypeCheck(x, cs_known.cupy_array)) return cs_describe_cupy(x, note);
    if (cs_known.tensor && PyObject_TypeCheck(x, cs_known.tensor)) return cs_describe_tensor(x, note);
    return !PyBytes_CheckExact(x) && exports_all_its_memory(x) &&
           describe_buffer(x, PyByteArray_CheckExact(x) ? "bytearray" : "buffer", note);
}

/* CuPy passes Python's numbers in 64 bits, and NumPy's as they are. */
bool cs_describe_number(PyObject *x, cs_note *note) {
    Py_buffer buffer;
    *note = (cs_note){.itemsize = 8, .kind = PyFloat_Check(x) ? CS_FLOAT : CS_SIGNED, .is_number = true};
    if (PyFloat_Check(x) || PyLong_CheckExact(x)) return true;
    bool is_builtin = !(PyType_GetFlags(Py_TYPE(x)) & Py_TPFLAGS_HEAPTYPE);
    if (!is_builtin || is_numpy(x) || !PyObject_CheckBuffer(x) || !open_buffer(x, &buffer)) return false;
    note->kind = buffer.ndim ? CS_RECORDS : kind_in(&buffer), note->itemsize = (int)buffer.itemsize;
    PyBuffer_Release(&buffer);
    return note->kind != CS_RECORDS;
}

uint64_t cs_address_in(PyObject *x) {
    Py_buffer buffer;
    uint64_t address = 0;
    if (PyLong_Check(x)) return PyLong_AsUnsignedLongLongMask(x);
    if (!cs_is_ctypes(x) || !open_buffer(x, &buffer)) return 0;
    int kind = buffer.ndim || buffer.len != sizeof address ? CS_RECORDS : kind_in(&buffer);
    if (kind == CS_SIGNED || kind == CS_UNSIGNED) memcpy(&address, buffer.buf, sizeof address);
    PyBuffer_Release(&buffer);
    return address;
}
