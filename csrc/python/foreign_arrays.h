/* The one reader of arrays' structures. NumPy and DLPack keep theirs stable. CuPy and torch do not
 * promise that, so theirs are used only after a sample has been found to match them. */
#ifndef CS_FOREIGN_ARRAYS_H
#define CS_FOREIGN_ARRAYS_H
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* Strides are in bytes if it has a NumPy dtype, and in elements otherwise. Null means C order. */
typedef struct {
    uint64_t address;
    int axes, device;
    const int64_t *shape, *strides;
    PyObject *dtype;
    bool readonly;
} cs_view;

enum { NUMPY_OWNS_DATA = 0x4, NUMPY_WRITEABLE = 0x400 };

/* PyArrayObject and the start of PyArray_Descr, in NumPy 1 and 2. */
typedef struct {
    PyObject_HEAD char *data;
    int axes;
    const intptr_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
    void *unused[2];
    PyObject *handler;
} numpy_array;

typedef struct {
    PyObject_HEAD PyTypeObject *scalar_type;
    char kind;
} numpy_dtype;

static inline cs_view view_of_numpy(PyObject *x) {
    const numpy_array *a = (const numpy_array *)x;
    return (cs_view){(uintptr_t)a->data,           a->axes, -1, a->shape, a->strides, a->dtype,
                     !(a->flags & NUMPY_WRITEABLE)};
}

/* MemoryPointer and _ndarray_base, as Cython lays them out. */
typedef struct {
    PyObject_HEAD void *methods;
    uintptr_t address;
    int device;
    PyObject *memory;
} cupy_pointer;

typedef struct {
    const Py_ssize_t *begin, *end, *end_of_room;
} cupy_vector;

typedef struct {
    PyObject_HEAD void *methods;
    PyObject *weak_references;
    Py_ssize_t size;
    cupy_vector shape, strides;
    int flags[3];
    PyObject *dtype, *data;
} cupy_array;

/* False if the array was never initialised. */
static inline bool view_of_cupy(PyObject *x, cs_view *view) {
    const cupy_array *a = (const cupy_array *)x;
    const cupy_pointer *pointer = (const cupy_pointer *)a->data;
    int64_t axes = a->shape.end - a->shape.begin;
    if (a->data == Py_None || axes != a->strides.end - a->strides.begin) return false;
    *view = (cs_view){pointer->address, (int)axes, pointer->device, a->shape.begin, a->strides.begin,
                      a->dtype,         false};
    return true;
}

#define EXCHANGE_CAPSULE "dlpack_exchange_api"
enum { DLPACK_MAJOR = 1, DL_CPU = 1, DL_CUDA = 2, DL_COMPLEX = 5 };

/* DLTensor. Strides are in elements; null means C order. */
typedef struct {
    void *data;
    int32_t device_type, device, axes;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

/* DLPackExchangeAPI. Only the first three fields are the same in every major version. */
typedef struct exchange_table {
    uint32_t major, minor;
    const struct exchange_table *older;
    void (*unused[3])(void);
    int (*describe)(void *object, dl_tensor *described);
    int (*current_stream)(int32_t device_type, int32_t device, void **stream);
} exchange_table;

static inline cs_view view_of_exported(const dl_tensor *t) {
    return (cs_view){
        (uintptr_t)t->data + t->byte_offset, t->axes, t->device, t->shape, t->strides, NULL, false};
}

/* The table takes a fraction of the time of a tensor's attributes, and no mode or tracer sees it.
 * False, perhaps with an exception set, if the tensor has no memory on the CPU or a GPU. */
static inline bool view_of_tensor(PyObject *x, const exchange_table *table, dl_tensor *t, cs_view *view) {
    if (!table || table->describe(x, t) || !t->data ||
        (t->device_type != DL_CPU && t->device_type != DL_CUDA))
        return false;
    *view = view_of_exported(t);
    return true;
}

/* Which word of a tensor's object points at its TensorImpl. In that: the word that is null unless autograd
 * knows the tensor, and the one with its dispatch keys, of which some mark a lazy negation or conjugate. */
typedef struct {
    uint64_t inner, gradient, keys, lazy_keys;
} tensor_flags;

/* The start of c10::StorageImpl. Memory that it owns is its own context. */
typedef struct {
    void *unused[2];
    uintptr_t data;
    const void *deleter;
    uintptr_t context, device, size;
} torch_storage;

/* This word of the tensor's object points at its TensorImpl, whose third word points at the storage. */
static inline const torch_storage *storage_of(PyObject *tensor, int word) {
    return ((const torch_storage ***)tensor)[word][2];
}

#endif
