/* The structures that the reader looks into. NumPy and DLPack keep theirs stable. CuPy does not
 * promise that, so its own are used only after a sample has been found to match them. */
#ifndef CS_FOREIGN_ARRAYS_H
#define CS_FOREIGN_ARRAYS_H
#include <Python.h>
#include <stdint.h>

enum { NUMPY_WRITEABLE = 0x400 };

/* The start of PyArrayObject, in NumPy 1 and 2. Strides are in bytes. */
typedef struct {
    PyObject_HEAD char *data;
    int axes;
    const intptr_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} numpy_array;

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

#endif
