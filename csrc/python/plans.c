/* Keeps the plans, and does what they ask at each call, so that a right call runs no Python. */
#include "plans.h"

#include <string.h>

#include "builtins.h"
#include "reader.h"

static PyTypeObject *function_type;
static const PyGetSetDef *argtypes_field, *restype_field;
static newfunc new_data; /* ctypes's own, since a subclass's may want arguments */
static PyObject *obj_name, *as_parameter_name;

enum { SETS = 1024, WAYS = 4 };
static struct entry {
    uint64_t key;
    cs_call_plan plan;
    PyObject *watchers; /* weak references to the classes whose addresses are in the key */
} entries[SETS][WAYS];

static struct entry *set_of(uint64_t key) { return entries[(CS_HASH(key) >> 32) % SETS]; }

bool cs_start_plans(PyObject *type, PyObject *void_pointer) {
    new_data = (newfunc)PyType_GetSlot((PyTypeObject *)void_pointer, Py_tp_new);
    function_type = (PyTypeObject *)Py_NewRef(type);
    return (argtypes_field = cs_builtin_attribute(type, "argtypes")) &&
           (restype_field = cs_builtin_attribute(type, "restype")) &&
           (obj_name = PyUnicode_InternFromString("_obj")) &&
           (as_parameter_name = PyUnicode_InternFromString("_as_parameter_"));
}

static void replace(struct entry *entry, struct entry with) {
    struct entry old = *entry;
    *entry = with;
    Py_XDECREF(old.plan.fields);
    Py_XDECREF(old.watchers);
}

void cs_drop_plans(void) {
    for (int set = 0; set < SETS; set++)
        for (int way = 0; way < WAYS; way++) replace(&entries[set][way], (struct entry){0});
}

/* Adds an object's address to the hash, and the object to `parts` if that is a list. */
static inline uint64_t add_part(uint64_t hash, void *part, PyObject *parts) {
    if (parts) PyList_Append(parts, part);
    return cs_mix(hash, (uintptr_t)part);
}

static inline uint64_t hash_types(uint64_t hash, PyObject *function, PyObject *arguments, PyObject *parts) {
    for (Py_ssize_t i = 0, count = Py_SIZE(arguments); i < count; i++) {
        PyObject *x = PyTuple_GetItem(arguments, i);
        hash = add_part(hash, Py_TYPE(x), parts);
        if (Py_TYPE(x) != cs_known.byref) continue;
        PyObject *target = PyObject_GetAttr(x, obj_name);
        if (!target) return 0;
        hash = add_part(hash, Py_TYPE(target), parts);
        Py_DECREF(target);
    }
    if (!PyObject_TypeCheck(function, function_type)) return hash | 1;
    PyObject *restype = restype_field->get(function, restype_field->closure);
    if (!restype) return 0;
    hash = add_part(hash, restype == Py_None ? Py_None : Py_True, NULL);
    Py_DECREF(restype);
    /* By their items, since many bindings make a new list before every call. */
    PyObject *declared = argtypes_field->get(function, argtypes_field->closure);
    if (!declared) return 0;
    bool is_list = PyList_Check(declared);
    if (!is_list && !PyTuple_Check(declared)) hash = add_part(hash, declared, parts);
    else
        for (Py_ssize_t i = 0; i < Py_SIZE(declared); i++)
            hash = add_part(hash, (is_list ? PyList_GetItem : PyTuple_GetItem)(declared, i), parts);
    Py_DECREF(declared);
    return hash | 1;
}

uint64_t cs_plan_key(uint64_t callee, PyObject *function, PyObject *arguments) {
    return hash_types(callee, function, arguments, NULL);
}

bool cs_find_call_plan(uint64_t key, cs_call_plan *found) {
    struct entry *set = set_of(key);
    for (int way = 0; way < WAYS; way++)
        if (set[way].key == key) return *found = set[way].plan, Py_NewRef(found->fields);
    return false;
}

/* A class has gone, and the next one may get its address. */
static PyObject *forget_plan(PyObject *number, PyObject *Py_UNUSED(reference)) {
    uint64_t key = PyLong_AsUnsignedLongLong(number);
    for (int way = 0; way < WAYS; way++)
        if (set_of(key)[way].key == key) set_of(key)[way].key = 0;
    Py_RETURN_NONE;
}

/* Null with an exception set. A converter that cannot be referred to weakly is held instead. */
static PyObject *watch_parts(uint64_t key, PyObject *function, PyObject *arguments) {
    static PyMethodDef method = {"forget_plan", forget_plan, METH_O, NULL};
    PyObject *number = PyLong_FromUnsignedLongLong(key), *parts = PyList_New(0);
    PyObject *forget = number && parts ? PyCFunction_New(&method, number) : NULL;
    if (forget) hash_types(0, function, arguments, parts);
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyList_Size(parts); i++) {
        PyObject *watcher = PyWeakref_NewRef(PyList_GetItem(parts, i), forget);
        if (watcher) PyList_SetItem(parts, i, watcher);
        else if (PyErr_ExceptionMatches(PyExc_TypeError)) PyErr_Clear();
    }
    if (PyErr_Occurred()) Py_CLEAR(parts);
    Py_XDECREF(forget);
    Py_XDECREF(number);
    return parts;
}

bool cs_keep_call_plan(uint64_t key, PyObject *function, PyObject *arguments, PyObject *fields,
                       cs_call_plan *found) {
    static unsigned turn;
    cs_call_plan *p = found;
    PyObject *watchers = NULL;
    if (fields &&
        PyArg_ParseTuple(fields, "OSSOOOpII", &p->plan, &p->limits, &p->pointers, &p->to_convert, &p->counts,
                         &p->accepted, &p->asks_always, &p->narrow, &p->declared_narrow))
        watchers = watch_parts(key, function, arguments);
    if (!watchers) return Py_XDECREF(fields), false;
    found->fields = Py_NewRef(fields);
    struct entry *set = set_of(key);
    int way = 0;
    while (way < WAYS && set[way].key) way++;
    replace(&set[way < WAYS ? way : (int)(turn++ % WAYS)], (struct entry){key, *found, watchers});
    return true;
}

typedef struct {
    int64_t position, source, least;
    uint64_t greatest;
    int64_t may_be_masked, smallest_address;
} limit;
enum { IN_VALUE, IN_BUFFER, IN_ATTRIBUTE };

typedef struct {
    int64_t position, type;
} typed_pointer;

#define EACH_IN(bytes, type, x) \
    for (const type *x = (const type *)PyBytes_AsString(bytes), \
                    *end = x + (size_t)Py_SIZE(bytes) / sizeof *x; \
         x < end; x++)

/* A borrowed reference, or null. A property is the program's code, and is not asked. */
static PyObject *own_stand_in(PyObject *x) {
    PyObject *attributes = PyObject_GenericGetDict(x, NULL);
    if (!attributes) return PyErr_Clear(), NULL;
    PyObject *stand_in = PyDict_GetItem(attributes, as_parameter_name);
    Py_DECREF(attributes);
    return stand_in;
}

/* Null if it holds none, or with an exception set. */
static PyObject *integer_in(PyObject *x, int64_t source) {
    if (source == IN_VALUE) return PyLong_CheckExact(x) ? Py_NewRef(x) : PyNumber_Index(x);
    if (source == IN_ATTRIBUTE) return (x = own_stand_in(x)) && PyLong_CheckExact(x) ? Py_NewRef(x) : NULL;
    Py_buffer view;
    if (PyObject_GetBuffer(x, &view, PyBUF_SIMPLE)) return NULL;
    int64_t wide = 0;
    memcpy(&wide, view.buf, view.len < 8 ? 4 : 8);
    if (view.len < 8) wide = (int32_t)wide;
    PyBuffer_Release(&view);
    return PyLong_FromLongLong(wide);
}

static bool is_address(uint64_t number) {
    cs_array array;
    return cs_find_live_array(number, &array) || cs_mapped(number);
}

static bool is_within(const limit *limit, PyObject *number) {
    int overflow;
    int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (!overflow && value > 0 && value < limit->smallest_address) return false;
    if (!overflow && value >= limit->least && (value < 0 || (uint64_t)value <= limit->greatest)) return true;
    if (limit->may_be_masked) return overflow || value < 0 || !is_address((uint64_t)value);
    if (overflow <= 0 || limit->greatest != UINT64_MAX) return false;
    return PyLong_AsUnsignedLongLong(number) != UINT64_MAX || !PyErr_Occurred() || (PyErr_Clear(), false);
}

/* Makes the dict if need be, and takes over `value`. False with an exception set. */
static bool add_unfit(PyObject **unfit, int64_t position, PyObject *value) {
    PyObject *key = value ? PyLong_FromLongLong(position) : NULL;
    bool is_added = key && (*unfit || (*unfit = PyDict_New())) && !PyDict_SetItem(*unfit, key, value);
    Py_XDECREF(key);
    Py_XDECREF(value);
    return is_added;
}

PyObject *cs_unfit_arguments(const cs_call_plan *plan, PyObject *arguments, const cs_arguments *found) {
    PyObject *unfit = NULL;
    cs_note note;
    EACH_IN(plan->pointers, typed_pointer, x) {
        if (!cs_misreads_argument(found, (int)x->position, (int)x->type, &note)) continue;
        if (!add_unfit(&unfit, x->position, PyBytes_FromStringAndSize((char *)&note, sizeof note)))
            return Py_XDECREF(unfit), NULL;
    }
    EACH_IN(plan->limits, limit, x) {
        PyObject *number = integer_in(PyTuple_GetItem(arguments, x->position), x->source);
        if (number ? is_within(x, number) : !PyErr_Occurred()) Py_XDECREF(number);
        else if (!add_unfit(&unfit, x->position, number)) return Py_XDECREF(unfit), NULL;
    }
    return unfit ? unfit : Py_NewRef(Py_None);
}

static Py_ssize_t position_in(PyObject *positions, Py_ssize_t i) {
    return PyLong_AsSsize_t(PyTuple_GetItem(positions, i));
}

/* A new reference to (makers, demands, notes), or null. */
static PyObject *find_accepted(const cs_call_plan *plan, PyObject *arguments, PyObject *layouts) {
    PyObject *key = PyTuple_New(1 + Py_SIZE(plan->counts));
    if (!key) return NULL;
    PyTuple_SetItem(key, 0, Py_NewRef(layouts));
    for (Py_ssize_t i = 0; i < Py_SIZE(plan->counts); i++)
        PyTuple_SetItem(key, 1 + i, Py_NewRef(PyTuple_GetItem(arguments, position_in(plan->counts, i))));
    PyObject *accepted = Py_XNewRef(PyDict_GetItemWithError(plan->accepted, key));
    Py_DECREF(key);
    return accepted;
}

/* A ctypes pointer is made empty and then filled, which runs no Python. */
static PyObject *new_ctypes_pointer(PyObject *reference, uint64_t address) {
    PyObject *type = PyObject_CallNoArgs(reference), *nothing = PyTuple_New(0);
    PyObject *pointer = type && PyType_Check(type) ? new_data((PyTypeObject *)type, nothing, NULL) : NULL;
    Py_buffer view;
    Py_XDECREF(type);
    Py_DECREF(nothing);
    if (!pointer || PyObject_GetBuffer(pointer, &view, PyBUF_WRITABLE)) return Py_XDECREF(pointer), NULL;
    memcpy(view.buf, &address, sizeof address);
    PyBuffer_Release(&view);
    return pointer;
}

/* A maker turns an address into a pointer, or refers weakly to a ctypes class. None passes the array. */
static PyObject *make_pointer(PyObject *maker, PyObject *array, uint64_t address) {
    if (maker == Py_None) return Py_NewRef(array);
    if (PyWeakref_CheckRef(maker)) return new_ctypes_pointer(maker, address);
    PyObject *number = PyLong_FromUnsignedLongLong(address);
    if (!number || maker == (PyObject *)&PyLong_Type) return number;
    PyObject *pointer = PyObject_CallFunctionObjArgs(maker, number, NULL);
    Py_DECREF(number);
    return pointer;
}

static PyObject *with_pointers(const cs_call_plan *plan, PyObject *arguments, PyObject *makers,
                               const cs_place *places) {
    PyObject *passed = PyTuple_New(Py_SIZE(arguments));
    for (Py_ssize_t at = 0, i = 0; passed && at < Py_SIZE(arguments); at++) {
        PyObject *x = PyTuple_GetItem(arguments, at);
        bool is_array = i < Py_SIZE(makers) && at == position_in(plan->to_convert, i);
        x = is_array ? make_pointer(PyTuple_GetItem(makers, i), x, places[i].address) : Py_NewRef(x);
        i += is_array;
        if (x) PyTuple_SetItem(passed, at, x);
        else Py_CLEAR(passed);
    }
    return passed;
}

/* A copy of the earlier arrays' notes, at the addresses of these. */
static PyObject *moved_notes(PyObject *notes, const cs_place *place) {
    PyObject *copy = PyBytes_FromStringAndSize(NULL, Py_SIZE(notes));
    cs_note *note = copy ? (cs_note *)PyBytes_AsString(copy) : NULL;
    if (note) EACH_IN(notes, cs_note, old) {
            uint64_t at = place++->address, below = old->address - old->low;
            *note = *old, note->address = at, note->low = at > below ? at - below : 0;
            if (__builtin_add_overflow(at, old->high - old->address, &note->high)) note->high = UINT64_MAX;
            note++;
        }
    return copy;
}

PyObject *cs_convert_again(const cs_call_plan *plan, PyObject *arguments) {
    PyObject *arrays[CS_MOST_READ_OPERANDS], *converted = NULL;
    Py_ssize_t count = Py_SIZE(plan->to_convert);
    if (count > CS_MOST_READ_OPERANDS || !PyDict_Size(plan->accepted)) Py_RETURN_NONE;
    for (Py_ssize_t i = 0; i < count; i++) {
        arrays[i] = PyTuple_GetItem(arguments, position_in(plan->to_convert, i));
        bool is_built_in = !(PyType_GetFlags(Py_TYPE(arrays[i])) & Py_TPFLAGS_HEAPTYPE);
        if (!is_built_in && own_stand_in(arrays[i])) Py_RETURN_NONE;
    }
    cs_place places[CS_MOST_READ_OPERANDS];
    PyObject *kept, *key = cs_read_operands(arrays, count, true, places, &kept);
    PyObject *accepted = key && !kept ? find_accepted(plan, arguments, key) : NULL;
    if (accepted) {
        PyObject *passed = cs_meet_packed_demands(PyTuple_GetItem(accepted, 1), places)
                               ? with_pointers(plan, arguments, PyTuple_GetItem(accepted, 0), places)
                               : NULL;
        PyObject *notes = passed ? moved_notes(PyTuple_GetItem(accepted, 2), places) : NULL;
        if (notes) converted = PyTuple_Pack(2, passed, notes);
        Py_XDECREF(passed);
        Py_XDECREF(notes);
        Py_DECREF(accepted);
    }
    Py_XDECREF(kept);
    Py_XDECREF(key);
    return converted || PyErr_Occurred() ? converted : Py_NewRef(Py_None);
}
