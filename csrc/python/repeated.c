/* One of our own calls, on operands that differ only in their addresses from some that Python has accepted.
 * The driver is asked about each as ever. Python's instructions would cost more than that does. */
#include "notes.h"
#include "reader.h"

static bool is_real(PyObject *x) { return PyLong_CheckExact(x) || PyFloat_CheckExact(x); }

/* multiply_again(lib.cs_gemm, accepted, a, b, out, alpha, beta, trans_a, trans_b, stream) gives None if it
 * has made the product, a status if that has failed, and else what quick_read(a, b, out) gives. */
static PyObject *multiply_again(PyObject *Py_UNUSED(module), PyObject *const *x,
                                Py_ssize_t Py_UNUSED(count)) {
    enum { RUN, ACCEPTED, A, B, OUT, ALPHA, BETA, TRANS_A, TRANS_B, STREAM };
    enum { PLAN, SHAPE, LIBRARY, WROTE };
    cs_place found[3];
    PyObject *kept, *key = cs_read_operands(&x[A], 3, true, found, &kept);
    bool is_plain = key && !kept && x[OUT] != Py_None && is_real(x[ALPHA]) && is_real(x[BETA]) &&
                    x[TRANS_A] == Py_False && x[TRANS_B] == Py_False && x[STREAM] == Py_None;
    PyObject *known = is_plain ? Py_XNewRef(PyDict_GetItem(x[ACCEPTED], key)) : NULL;
    if (!known) return cs_reading_as_tuple(key, found, 3, kept);
    PyObject *plan = PyTuple_GetItem(known, PLAN), *wrote = PyTuple_GetItem(known, WROTE);
    PyObject *places = PyBytes_FromStringAndSize((char *)found, sizeof found),
             *no_stream = PyLong_FromLong(0);
    PyObject *status =
        places ? PyObject_CallFunctionObjArgs(x[RUN], plan, places, x[ALPHA], x[BETA], no_stream, NULL)
               : NULL;
    if (status && !PyLong_AsLong(status)) {
        Py_DECREF(status);
        status = wrote == Py_None ? Py_NewRef(Py_None) : PyObject_CallFunctionObjArgs(wrote, x[OUT], NULL);
    }
    Py_XDECREF(places);
    Py_DECREF(no_stream);
    Py_DECREF(known);
    Py_DECREF(key);
    return status;
}

/* A stream matters only for memory that the driver does not know, which Python is left to judge. */
static PyObject *read_one(PyObject *x, cs_place *place, PyObject **kept) {
    PyObject *key = cs_read_operands(&x, 1, false, place, kept);
    return key || PyErr_Occurred() ? key : Py_NewRef(Py_None);
}

/* A frozen dataclass's own way of setting its fields takes longer than asking the driver. */
static PyObject *new_pointer_info(PyObject *maker, const cs_pointer *found) {
    enum { TYPE, KINDS, FIELDS };
    enum { KIND, ADDRESS, DEVICE, BASE, SIZE, FIELD_COUNT };
    static PyObject *nothing;
    if (!nothing && !(nothing = PyTuple_New(0))) return NULL;
    newfunc make = (newfunc)PyType_GetSlot(&PyBaseObject_Type, Py_tp_new);
    PyObject *info = make((PyTypeObject *)PyTuple_GetItem(maker, TYPE), nothing, NULL);
    PyObject *address = cs_give_out(PyLong_FromUnsignedLong(found->address)),
             *names = PyTuple_GetItem(maker, FIELDS);
    PyObject *values[] = {[KIND] = Py_NewRef(PyTuple_GetItem(PyTuple_GetItem(maker, KINDS), found->kind)),
                          [ADDRESS] = address,
                          [DEVICE] = found->device < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(found->device),
                          [BASE] = found->size ? PyLong_FromUnsignedLong(found->base) : Py_NewRef(Py_None),
                          [SIZE] = found->size ? PyLong_FromUnsignedLong(found->size) : Py_NewRef(Py_None)};
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (info && (!values[i] || PyObject_GenericSetAttr(info, PyTuple_GetItem(names, i), values[i])))
            Py_CLEAR(info);
        Py_XDECREF(values[i]);
    }
    return info;
}

/* locate_again((PointerInfo, kinds, its fields), accepted, x) gives a PointerInfo, x's key, or None. */
static PyObject *locate_again(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t Py_UNUSED(count)) {
    enum { MAKER, ACCEPTED, OPERAND };
    cs_place place;
    cs_pointer found = {.kind = CS_INVALID};
    PyObject *kept, *key = read_one(x[OPERAND], &place, &kept);
    if (key && PyDict_GetItem(x[ACCEPTED], key)) {
        Py_BEGIN_ALLOW_THREADS
        cs_query(place.address, place.stream ? place.stream : CS_LEGACY_HANDLE, &found);
        Py_END_ALLOW_THREADS
    }
    Py_XDECREF(kept);
    if (found.kind == CS_INVALID) return key;
    Py_DECREF(key);
    return new_pointer_info(x[MAKER], &found);
}

/* The driver may wait for a thread that needs the GIL. */
bool cs_meet_packed_demands(PyObject *demands, const cs_place *places) {
    const cs_demand *first = (const cs_demand *)PyBytes_AsString(demands);
    int count = (int)((size_t)Py_SIZE(demands) / sizeof *first), are_met = true;
    if (count) {
        Py_BEGIN_ALLOW_THREADS
        are_met = cs_meets_demands(places, first, count);
        Py_END_ALLOW_THREADS
    }
    return are_met;
}

/* require_again(demands by key, x) gives True if x meets its key's, or else the key or None. */
static PyObject *require_again(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t Py_UNUSED(count)) {
    cs_place place;
    PyObject *kept, *key = read_one(x[1], &place, &kept);
    PyObject *demand = key ? Py_XNewRef(PyDict_GetItem(x[0], key)) : NULL;
    bool is_met = demand && cs_meet_packed_demands(demand, &place);
    Py_XDECREF(demand);
    Py_XDECREF(kept);
    if (!is_met) return key;
    Py_DECREF(key);
    Py_RETURN_TRUE;
}

PyMODINIT_FUNC PyInit__repeated(void) {
    static PyMethodDef methods[] = {
        {"multiply_again", (PyCFunction)(void (*)(void))multiply_again, METH_FASTCALL, NULL},
        {"locate_again", (PyCFunction)(void (*)(void))locate_again, METH_FASTCALL, NULL},
        {"require_again", (PyCFunction)(void (*)(void))require_again, METH_FASTCALL, NULL},
        {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_repeated", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
