/* Takes notes of Python's arrays, and runs none of the program's code for it. All of it needs the GIL. */
#ifndef CS_PYTHON_NOTES_H
#define CS_PYTHON_NOTES_H
#include <Python.h>

#include "foreign_arrays.h"
#include "state/notes.h"

/* describe.c. What Python has told us of the libraries that are loaded. */
extern struct cs_known_types {
    PyTypeObject *ndarray, *cupy_array, *tensor, *byref;
    PyTypeObject *numpy_ctypes; /* of `x.ctypes` */
    PyObject *plain_dispatch;   /* Tensor.__torch_dispatch__ */
    PyObject *numpy_handler;    /* the default one */
    const void *tensor_table;   /* DLPack's exchange table, or null */
    int tensor_word;            /* where a tensor's object points at its TensorImpl; 0 if not known */
    const void *cpu_deleter;    /* that of torch's CPU allocator, if its frees are seen */
    void *ctypes_buffer;        /* the slot that all ctypes objects share */
} cs_known;

static inline bool cs_is_ctypes(PyObject *x) {
    return PyType_GetSlot(Py_TYPE(x), Py_bf_getbuffer) == cs_known.ctypes_buffer;
}

/* False if it is no array that can be read here, or has no elements. They set no exception. The
 * array's memory enters the map if its allocator will tell us of its end. */
bool cs_describe(PyObject *x, cs_note *note);
bool cs_describe_numpy(PyObject *x, cs_note *note);
bool cs_describe_cupy(PyObject *x, cs_note *note);
bool cs_describe_tensor(PyObject *x, cs_note *note);
bool cs_describe_number(PyObject *x, cs_note *note);
/* These two need no GIL. */
bool cs_describe_exported(const dl_tensor *tensor, cs_note *note);
bool cs_fill_note(cs_note *note, const char *library, const cs_view *view, int kind, int64_t itemsize);
bool cs_describe_base(PyObject *numpy_view, cs_note *note);
void cs_learn_from_storage(PyObject *tensor);
/* The address that an integer or a ctypes pointer holds, or 0. */
uint64_t cs_address_in(PyObject *x);
PyObject *cs_kept_by(PyObject *ctypes_object); /* its `_objects`, borrowed */
bool cs_prepare_to_describe(void);

/* arguments.c. What a foreign call's arguments show of memory. Later arguments are not looked at. */
enum { CS_MOST_NOTED_ARGUMENTS = 48 };
typedef struct {
    int count;
    uint64_t addresses[CS_MOST_NOTED_ARGUMENTS];
    cs_argument_notes *notes;
} cs_arguments;

/* `given` is None, or bytes that hold a cs_note for each array that a wrapped call has converted.
 * Each must be closed. */
void cs_open_arguments(cs_arguments *found, PyObject *arguments, PyObject *given,
                       cs_foreign_call *foreign_call);
void cs_close_arguments(cs_arguments *found);
/* True, with the array's note, if C would misread what this argument points at as the type. */
bool cs_misreads_argument(const cs_arguments *found, int index, int type, cs_note *note);

/* addresses.c. For an address that our own reader has read out of an array. It returns its argument. */
PyObject *cs_give_out(PyObject *integer);

/* taking.c. `holder` is the array if it minds no weak reference, or else null. */
void cs_take(const cs_note *note, int taker, PyObject *holder);
bool cs_note_in_block(const cs_note *note, int taker); /* false if no block ends with the array */
/* These give the notes that have no block: those of an address that is passed, and once for each
 * foreign call, those that its tables and structures may lead to. */
typedef void cs_note_visitor(cs_arguments *found, const cs_note *note);
void cs_each_loose_note(uint64_t address, cs_note_visitor *visit, cs_arguments *found);
void cs_age_loose_notes(bool has_tables, cs_note_visitor *visit, cs_arguments *found);
/* After a taking, with the integer that it gave, which may be null. It returns that. */
PyObject *cs_keep_integer(PyObject *integer);
bool cs_is_old_integer(PyObject *argument, uint64_t address, uint64_t generation);
bool cs_may_hold_integer(uint64_t address); /* the program may have put it into any number of objects */

#endif
