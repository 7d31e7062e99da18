/* The way from Python into a foreign library, for every ctypes call and every wrapped one. It tells
 * the thunks whose call this is, and asks Python to look at the arguments only where there is a
 * reason to. Written in C, it is also safe from Ctrl-C: what it opens, it always closes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <link.h>
#include <stdarg.h>
#include <string.h>

#include "core/image.h"
#include "crashes.h"
#include "greenlets.h"
#include "hook/hook.h"
#include "state/arrays.h"
#include "state/freed_blocks.h"

/* Python's side: see src/cublas_safe/_guard/boundary/calls.py, which gives these in this order. */
enum { PREPARE, INSPECT, LOOK, NAME_ARRAYS, WORD_REFUSALS, CHOOSE_GUARD, DELIVERED, CALLBACKS };
static PyObject *callbacks[CALLBACKS];
static const PyGetSetDef *argtypes_field, *back_field, *instruction_field;
static ternaryfunc ctypes_call;
static void *ctypes_buffer; /* the slot that all ctypes objects share */
static bool shutting_down;  /* Python can no longer import, so it is no longer asked */
static bool choosing;       /* some guard can be suspended, so only Python knows whose call this is */

/* The function that a wrapped call is about to call, which needs no second foreign call. */
static _Thread_local PyObject *wrapped_function;

/* A built-in type's attribute is read through its getter, which is quicker than by name. */
static const PyGetSetDef *field_of(PyObject *type, const char *name) {
    const PyGetSetDef *field = PyType_GetSlot((PyTypeObject *)type, Py_tp_getset);
    while (field && field->name && strcmp(field->name, name)) field++;
    if (field && field->name) return field;
    PyErr_Format(PyExc_TypeError, "%R has no built-in attribute %s", type, name);
    return NULL;
}

static PyObject *get(PyObject *thing, const PyGetSetDef *field) { return field->get(thing, field->closure); }

/* Calls one of Python's callbacks. Inside a compiled function, torch.compile would take its frames
 * for the program's and compile them, so that is paused on this thread. */
static PyObject *ask(int callback, const char *format, ...) {
    PyObject *dynamo = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C._dynamo.eval_frame");
    PyObject *paused = dynamo ? PyObject_CallMethod(dynamo, "set_eval_frame", "O", Py_None) : NULL;
    PyErr_Clear();
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values), *type, *error, *traceback;
    va_end(values);
    PyObject *answer = arguments ? PyObject_CallObject(callbacks[callback], arguments) : NULL;
    Py_XDECREF(arguments);
    if (!paused) return answer;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethod(dynamo, "set_eval_frame", "(N)", paused));
    PyErr_Restore(type, error, traceback);
    return answer;
}

static uint64_t mix(uint64_t hash, uintptr_t part) { return CS_HASH(hash ^ hash >> 29) + part; }

/* Small caches, read and written under the GIL. Finds the key's place, or else frees one for it. */
enum { SETS = 1024, WAYS = 4 };
static size_t place_of(uint64_t *keys, uint64_t key, bool *found) {
    static unsigned turn;
    size_t first = (CS_HASH(key) >> 32) % SETS * WAYS;
    for (size_t at = first; at < first + WAYS; at++)
        if ((*found = keys[at] == key) || !keys[at]) return at;
    return first + turn++ % WAYS;
}

/* A binding's one wrapper is called from many lines, so the callers' lines count too. */
static uint64_t hash_lines(int frames) {
    uint64_t hash = 0;
    PyObject *frame = Py_XNewRef((PyObject *)PyEval_GetFrame());
    while (frame && frame != Py_None) {
        PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
        PyObject *instruction = get(frame, instruction_field);
        hash = mix(mix(hash, (uintptr_t)code), instruction ? PyLong_AsSsize_t(instruction) : 0);
        Py_DECREF(code);
        Py_XDECREF(instruction);
        PyObject *back = --frames && instruction ? get(frame, back_field) : NULL;
        Py_DECREF(frame);
        frame = back;
    }
    Py_XDECREF(frame);
    if (PyErr_Occurred()) PyErr_Clear();
    return hash;
}

/* Finding the arrays in the callers' variables takes many microseconds. It is done for the first
 * calls from each place in each guard, and after that ever more rarely. Where a look has once
 * refused a call it is always done, or the same mistake would get through later. */
typedef struct {
    uint64_t calls;
    bool has_refused;
} history;

static history *history_of(const cs_foreign_call *foreign_call, uint64_t guard) {
    static uint64_t keys[SETS * WAYS];
    static history histories[SETS * WAYS];
    bool found;
    uint64_t key = mix(mix(foreign_call->place, guard), foreign_call->function) | 1;
    size_t at = place_of(keys, key, &found);
    if (!found) keys[at] = key, histories[at] = (history){0};
    return &histories[at];
}

static bool is_look_due(const cs_foreign_call *foreign_call, uint64_t guard, bool deep) {
    enum { FIRST_CALLS = 8 };
    history *past = history_of(foreign_call, guard);
    uint64_t count = ++past->calls;
    return deep || past->has_refused || count <= FIRST_CALLS || !(count & (count - 1));
}

/* The map's arrays have an allocator, and those that a look found have none. */
static bool rests_on_a_look(const cs_record *record) {
    for (const cs_fault *x = record->faults; record->refused && x < record->faults + record->fault_count; x++)
        if (x->array.known && x->array.allocator < 0 && x->array.position < 0) return true;
    return false;
}

static void note_refusals(const cs_foreign_call *foreign_call, uint64_t guard) {
    if (cs_any_record(foreign_call->id, rests_on_a_look)) history_of(foreign_call, guard)->has_refused = true;
}

/* A library's worker threads get a call's owners from its guard, for as long as that call is the
 * only one under way: they cannot tell whose workers they are. */
static int calls_under_way;
static uint64_t borrowing_guard;

static void lend_to_workers(uint64_t guard, const cs_owner *owners, int count) {
    cs_lend_owners(guard, owners, count);
    borrowing_guard = count ? guard : 0;
    cs_generation++;
}

static void end_loan(void) {
    if (borrowing_guard) lend_to_workers(borrowing_guard, NULL, 0);
}

/* Returns the guard's number, or 0; -1 with an exception set. */
static int64_t begin_foreign_call(cs_foreign_call *foreign_call, uint64_t function, int frames) {
    cs_follow_greenlets();
    *foreign_call = (cs_foreign_call){.function = function, .place = hash_lines(frames)};
    if (!choosing || shutting_down) return (int64_t)cs_current_guard();
    PyObject *answer = ask(CHOOSE_GUARD, "()");
    int64_t guard = answer ? PyLong_AsLongLong(answer) : -1;
    Py_XDECREF(answer);
    foreign_call->guard = guard ? (uint64_t)guard : CS_NO_GUARD;
    return guard;
}

/* `owners` is None, or bytes that hold cs_owner structures. */
static void take_owners(cs_foreign_call *foreign_call, PyObject *owners) {
    if (owners == Py_None) return;
    foreign_call->owners = (const cs_owner *)PyBytes_AsString(owners);
    foreign_call->owner_count = (int)((size_t)PyBytes_Size(owners) / sizeof(cs_owner));
}

static PyObject *cross(cs_foreign_call *foreign_call, ternaryfunc call, PyObject *function,
                       PyObject *arguments, PyObject *named) {
    cs_foreign_call **innermost = &cs_innermost_foreign_call;
    foreign_call->outer = *innermost;
    *innermost = foreign_call;
    if (calls_under_way++) end_loan();
    cs_open_call open;
    cs_open_foreign_call(&open, foreign_call, arguments);
    PyObject *result = call(function, arguments, named);
    cs_close_foreign_call(&open);
    calls_under_way--;
    end_loan();
    *innermost = foreign_call->outer;
    return result;
}

/* Takes the exception that is set, with its traceback. None if there is none. */
static PyObject *take_error(void) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (!type) return Py_NewRef(Py_None);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    Py_DECREF(type);
    Py_XDECREF(traceback);
    return error;
}

static void raise_error(PyObject *error) {
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), error, PyException_GetTraceback(error));
}

/* Ends like a `finally` block that gave `outcome`, after a call that gave `result` or `error`. It
 * takes over all three references. */
static PyObject *conclude(PyObject *result, PyObject *error, PyObject *outcome) {
    if (!outcome) {
        PyObject *later = take_error();
        if (error != Py_None && error != later) PyException_SetContext(later, Py_NewRef(error));
        Py_CLEAR(result);
        Py_DECREF(error);
        error = later;
    }
    Py_XDECREF(outcome);
    if (error == Py_None) Py_DECREF(error);
    else raise_error(error);
    return result;
}

/* What Python worked out for one function, its argtypes and the types of its arguments. */
typedef struct {
    int64_t index, least, greatest;
} limit;

typedef struct {
    PyObject *answer; /* it owns the next two */
    PyObject *checks, *limits;
    int always, has_arrays;
    unsigned narrow, declared_narrow;
} plan;

static uint64_t plan_keys[SETS * WAYS];
static plan plans[SETS * WAYS];
/* As of the last library that was watched, which may lie where an unloaded one did. */
static unsigned long long unloads;

static uint64_t hash_types(PyObject *function, uint64_t address, PyObject *arguments) {
    uint64_t hash = mix(address, unloads);
    for (Py_ssize_t i = 0, count = PyTuple_Size(arguments); i < count; i++)
        hash = mix(hash, (uintptr_t)Py_TYPE(PyTuple_GetItem(arguments, i)));
    /* By their items, since many bindings make a new list before every call. */
    PyObject *declared = get(function, argtypes_field);
    if (!declared) return 0;
    bool is_list = PyList_Check(declared);
    if (!is_list && !PyTuple_Check(declared)) hash = mix(hash, (uintptr_t)declared);
    else
        for (Py_ssize_t i = 0, count = Py_SIZE(declared); i < count; i++)
            hash = mix(hash, (uintptr_t)(is_list ? PyList_GetItem : PyTuple_GetItem)(declared, i));
    Py_DECREF(declared);
    return hash | 1;
}

/* The caller owns a reference to found->answer. */
static bool find_plan(PyObject *function, uint64_t address, PyObject *arguments, plan *found) {
    bool known;
    uint64_t key = hash_types(function, address, arguments);
    if (!key) return false;
    size_t at = place_of(plan_keys, key, &known);
    if (known) {
        *found = plans[at];
        return Py_NewRef(found->answer);
    }
    found->answer = ask(PREPARE, "OO", function, arguments);
    if (!found->answer ||
        !PyArg_ParseTuple(found->answer, "OSppII", &found->checks, &found->limits, &found->always,
                          &found->has_arrays, &found->narrow, &found->declared_narrow)) {
        Py_XDECREF(found->answer);
        return false;
    }
    PyObject *replaced = plans[at].answer;
    plan_keys[at] = key, plans[at] = *found;
    Py_INCREF(found->answer);
    Py_XDECREF(replaced);
    return true;
}

static bool within_limits(const plan *p, PyObject *arguments) {
    const limit *each = (const limit *)PyBytes_AsString(p->limits);
    for (const limit *end = each + (size_t)PyBytes_Size(p->limits) / sizeof *each; each < end; each++) {
        int overflow;
        PyObject *number = PyTuple_GetItem(arguments, (Py_ssize_t)each->index);
        long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
        if (value == -1 && PyErr_Occurred()) PyErr_Clear(); /* ctypes will raise it again */
        if (overflow || value < each->least || value > each->greatest) return false;
    }
    return true;
}

static uint64_t address_of(PyObject *function) {
    Py_buffer view;
    uint64_t address = 0;
    if (PyObject_GetBuffer(function, &view, PyBUF_SIMPLE)) return PyErr_Clear(), 0;
    if (view.len == sizeof address) memcpy(&address, view.buf, sizeof address);
    PyBuffer_Release(&view);
    return address;
}

/* A look allocates much, and malloc would give it the block of a temporary that NumPy has just
 * freed. That would overwrite the data and hide the mistake. Returns how many blocks are held. */
static int hold_dead_arrays(PyObject *arguments) {
    int held = 0;
    for (Py_ssize_t i = 0, count = PyTuple_Size(arguments); i < count; i++) {
        PyObject *x = PyTuple_GetItem(arguments, i);
        if (PyLong_Check(x)) held += cs_hold_dead_array(PyLong_AsUnsignedLongLongMask(x));
        else if (ctypes_buffer && PyType_GetSlot(Py_TYPE(x), Py_bf_getbuffer) == ctypes_buffer)
            held += cs_hold_dead_array(address_of(x));
    }
    return held;
}

/* Returns the owners that were found, or None; null with an exception set. If Python wants the thunk
 * to refuse the call, `refusal` becomes a CheckError that says why. */
static PyObject *examine(cs_foreign_call *foreign_call, uint64_t guard, bool look, PyObject *function,
                         PyObject *arguments, PyObject **refusal) {
    plan p;
    if (!find_plan(function, foreign_call->function, arguments, &p)) return NULL;
    foreign_call->narrow = p.narrow, foreign_call->declared_narrow = p.declared_narrow;
    PyObject *refused = Py_NewRef(Py_None);
    if (look || p.always || !within_limits(&p, arguments)) {
        Py_DECREF(refused);
        refused = ask(INSPECT, "OO", p.checks, arguments);
    }
    Py_DECREF(p.answer);
    if (refused != Py_None) history_of(foreign_call, guard)->has_refused = true;
    if (!refused) return NULL;
    foreign_call->refused = refused != Py_None;
    /* Only a thunk can return a value that says "refused". */
    if (foreign_call->refused && cs_routine_at(foreign_call->function) < 0) return raise_error(refused), NULL;
    if (foreign_call->refused) *refusal = refused;
    else Py_DECREF(refused);
    if (!look || !p.has_arrays) return Py_NewRef(Py_None);
    return ask(LOOK, "OO", arguments, Py_None);
}

static void add_record(const cs_record *record, void *records) {
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)record, sizeof *record);
    if (bytes) PyList_Append(records, bytes);
    Py_XDECREF(bytes);
}

/* A refusal that Python only printed, as it does in a callback. The call that fails for it raises it. */
static PyObject *dropped;

static PyObject *raise_again(PyObject *Py_UNUSED(module), PyObject *error) {
    PyObject *earlier = dropped;
    dropped = Py_NewRef(error);
    cs_drop_refusal(cs_current_guard());
    Py_XDECREF(earlier);
    Py_RETURN_NONE;
}

/* It takes over the references to the result, and to the refusal, which may be null. */
static PyObject *raise_refusals(const cs_foreign_call *foreign_call, uint64_t scope, PyObject *arguments,
                                PyObject *result, PyObject *refusal) {
    PyObject *error = take_error(), *records = PyList_New(0);
    if (records) cs_take_refusals(foreign_call, scope, add_record, records);
    bool has_none = records && !PyList_Size(records);
    if (!refusal && has_none && foreign_call->failed_for_earlier) refusal = dropped, dropped = NULL;
    if (!refusal && has_none) return conclude(result, error, records);
    if (!refusal && records) refusal = ask(WORD_REFUSALS, "OO", records, arguments);
    Py_XDECREF(records);
    if (refusal) raise_error(refusal);
    return conclude(result, error, NULL);
}

/* The __call__ of a watched library's functions. */
static PyObject *call_watched(PyObject *function, PyObject *arguments, PyObject *named) {
    if (!cs_watching() || shutting_down) return ctypes_call(function, arguments, named);
    if (function == wrapped_function) {
        wrapped_function = NULL;
        return ctypes_call(function, arguments, named);
    }
    cs_foreign_call foreign_call;
    int64_t guard = begin_foreign_call(&foreign_call, address_of(function), 3);
    if (guard < 0) return NULL;
    bool examined = guard && !(named && PyDict_Size(named));
    bool look = examined && is_look_due(&foreign_call, (uint64_t)guard, cs_current_flags() & CS_DEEP);
    int held = look ? hold_dead_arrays(arguments) : 0;
    PyObject *refusal = NULL;
    PyObject *owners = examined ? examine(&foreign_call, (uint64_t)guard, look, function, arguments, &refusal)
                                : Py_NewRef(Py_None);
    if (!owners) return cs_release_blocks(held), Py_XDECREF(refusal), NULL;
    take_owners(&foreign_call, owners);
    foreign_call.id = cs_new_scope_id();
    if (foreign_call.owner_count && !calls_under_way)
        lend_to_workers((uint64_t)guard, foreign_call.owners, foreign_call.owner_count);
    PyObject *result = cross(&foreign_call, ctypes_call, function, arguments, named);
    if (held) cs_release_blocks(held);
    Py_DECREF(owners);
    if (foreign_call.has_records) {
        if (guard) note_refusals(&foreign_call, (uint64_t)guard);
        PyObject *error = take_error();
        PyObject *outcome = ask(NAME_ARRAYS, "KO", (unsigned long long)foreign_call.id, arguments);
        cs_finish_records(foreign_call.id);
        result = conclude(result, error, outcome);
    }
    if (cs_has_refused && cs_flags_of((uint64_t)guard) & CS_RAISES)
        return raise_refusals(&foreign_call, (uint64_t)guard, arguments, result, refusal);
    return Py_XDECREF(refusal), result;
}

/* If `settle` is cut short before it has raised them, the records go to the enclosing guard. */
static PyObject *settle_records(PyObject *settle, PyObject *given, uint64_t scope, uint64_t guard,
                                PyObject *result) {
    PyObject *error = take_error();
    PyObject *outcome = PyObject_CallFunction(settle, "KOO", (unsigned long long)scope, error, given);
    bool delivered = outcome || PyErr_ExceptionMatches(callbacks[DELIVERED]);
    if (!delivered && !guard) cs_print_records(scope);
    cs_move_records(scope, delivered ? 0 : guard);
    return conclude(result, error, outcome);
}

/* (policy, address, function, passed, named or None, owners or None, settle, given), where `given`
 * holds the function's name, the arguments as the caller gave them, and their names. */
static PyObject *call_wrapped(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count) {
    if (count != 8) return PyErr_Format(PyExc_TypeError, "call_wrapped takes 8 arguments");
    PyObject *function = x[2], *passed = x[3], *named = x[4] == Py_None ? NULL : x[4], *given = x[7];
    const cs_policy *policy = PyLong_AsVoidPtr(x[0]);
    cs_foreign_call foreign_call;
    int64_t guard = begin_foreign_call(&foreign_call, (uintptr_t)PyLong_AsVoidPtr(x[1]), 4);
    if (guard < 0) return NULL;
    bool deep = (policy->flags | (cs_current_flags() & ~policy->stated)) & CS_DEEP;
    bool look = !shutting_down && is_look_due(&foreign_call, (uint64_t)guard, deep);
    int held = look ? hold_dead_arrays(passed) : 0;
    PyObject *owners = look ? ask(LOOK, "OO", PyTuple_GetItem(given, 1), x[5]) : Py_NewRef(x[5]);
    if (!owners) return cs_release_blocks(held), NULL;
    take_owners(&foreign_call, owners);
    uint64_t scope = foreign_call.id = cs_new_scope_id();
    foreign_call.is_wrapped = true;
    if (!cs_scope_enter(scope, (uint64_t)guard, policy, CS_WRAPPED_CALL)) {
        cs_release_blocks(held);
        Py_DECREF(owners);
        return PyErr_NoMemory();
    }
    if (foreign_call.owner_count) cs_lend_owners(scope, foreign_call.owners, foreign_call.owner_count);
    wrapped_function = function;
    PyObject *result = cross(&foreign_call, PyObject_Call, function, passed, named);
    wrapped_function = NULL;
    if (held) cs_release_blocks(held);
    if (cs_has_suspects()) {
        Py_BEGIN_ALLOW_THREADS
        cs_look_for_fault(scope, false);
        Py_END_ALLOW_THREADS
    }
    bool needs_settling = cs_scope_leave(scope);
    if (foreign_call.has_refusal) cs_mark_reported(scope);
    Py_DECREF(owners);
    if (foreign_call.has_records) {
        note_refusals(&foreign_call, (uint64_t)guard);
        cs_finish_records(foreign_call.id);
    }
    return needs_settling ? settle_records(x[6], given, scope, (uint64_t)guard, result) : result;
}

/* holding(arguments, work, given) gives work(given), while the arguments' dead arrays are held. */
static PyObject *holding(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count) {
    if (count != 3) return PyErr_Format(PyExc_TypeError, "holding takes 3 arguments");
    int held = hold_dead_arrays(x[0]);
    PyObject *result = PyObject_CallFunctionObjArgs(x[1], x[2], NULL);
    cs_release_blocks(held);
    return result;
}

/* attempt(body, recover, *arguments) gives body(progress, *arguments), where progress is a new list.
 * If that raises, even at its very first instruction, recover(progress, error, *arguments) runs. */
static PyObject *attempt(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *rest = PyTuple_GetSlice(given, 2, PY_SSIZE_T_MAX), *first = Py_BuildValue("([])");
    PyObject *arguments = rest && first ? PySequence_Concat(first, rest) : NULL, *result = NULL;
    if (arguments && !(result = PyObject_CallObject(PyTuple_GetItem(given, 0), arguments))) {
        PyObject *error = take_error();
        result = conclude(
            NULL, error,
            PyObject_CallFunction(PyTuple_GetItem(given, 1), "OOO", PyTuple_GetItem(first, 0), error, rest));
    }
    Py_XDECREF(rest);
    Py_XDECREF(first);
    Py_XDECREF(arguments);
    return result;
}

/* connect(ctypes's function type, the frame type, *callbacks) gives a library's __call__. */
static PyObject *connect_python(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count) {
    static PyMethodDef method = {"__call__", (PyCFunction)(void (*)(void))call_watched,
                                 METH_VARARGS | METH_KEYWORDS, "Call self as a function."};
    if (count != 2 + CALLBACKS || !PyType_Check(x[0]) || !PyType_Check(x[1]))
        return PyErr_Format(PyExc_TypeError, "connect takes 2 types and %d callbacks", CALLBACKS);
    if (!(argtypes_field = field_of(x[0], "argtypes")) || !(back_field = field_of(x[1], "f_back")) ||
        !(instruction_field = field_of(x[1], "f_lasti")))
        return NULL;
    ctypes_call = (ternaryfunc)PyType_GetSlot((PyTypeObject *)x[0], Py_tp_call);
    ctypes_buffer = PyType_GetSlot((PyTypeObject *)x[0], Py_bf_getbuffer);
    for (int i = 0; i < CALLBACKS; i++) callbacks[i] = Py_NewRef(x[2 + i]);
    return PyDescr_NewMethod((PyTypeObject *)x[0], &method);
}

/* An object's own dictionary, or None. A proxy's `__dict__` would build what it stands for. */
static PyObject *attributes_of(PyObject *Py_UNUSED(module), PyObject *thing) {
    PyObject *attributes = PyObject_GenericGetDict(thing, NULL);
    return attributes ? attributes : (PyErr_Clear(), Py_NewRef(Py_None));
}

/* It runs under the loader's lock, and clears the handle if that is among the loader's. */
static void cross_off(const cs_image *Py_UNUSED(image), void *handle) {
    for (struct link_map *map = _r_debug.r_map; map && *(void **)handle; map = map->l_next)
        if (map == *(void **)handle) *(void **)handle = NULL;
}

/* A CDLL's handle may have been closed, or be RTLD_NEXT. */
static PyObject *is_open_handle(PyObject *Py_UNUSED(module), PyObject *number) {
    void *handle = PyLong_AsVoidPtr(number);
    if (!handle) return PyErr_Clear(), Py_NewRef(Py_False);
    cs_each_image(cross_off, &handle);
    return PyBool_FromLong(!handle);
}

static PyObject *note_new_library(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    unloads = cs_unload_count();
    Py_RETURN_NONE;
}

static PyObject *follow_greenlets(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    cs_follow_greenlets();
    Py_RETURN_NONE;
}

static PyObject *let_python_choose(PyObject *Py_UNUSED(module), PyObject *flag) {
    choosing = flag == Py_True;
    Py_RETURN_NONE;
}

/* The plans hold the program's classes, and through them its variables, whose finalizers must run. */
static PyObject *stand_down(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    shutting_down = true;
    memset(plan_keys, 0, sizeof plan_keys);
    for (size_t i = 0; i < CS_LENGTH(plans); i++) Py_CLEAR(plans[i].answer);
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__boundary(void) {
    static PyMethodDef methods[] = {
        {"connect", (PyCFunction)(void (*)(void))connect_python, METH_FASTCALL, NULL},
        {"call_wrapped", (PyCFunction)(void (*)(void))call_wrapped, METH_FASTCALL, NULL},
        {"holding", (PyCFunction)(void (*)(void))holding, METH_FASTCALL, NULL},
        {"attempt", attempt, METH_VARARGS, NULL},
        {"attributes_of", attributes_of, METH_O, NULL},
        {"is_open_handle", is_open_handle, METH_O, NULL},
        {"note_new_library", note_new_library, METH_NOARGS, NULL},
        {"raise_again", raise_again, METH_O, NULL},
        {"follow_greenlets", follow_greenlets, METH_NOARGS, NULL},
        {"let_python_choose", let_python_choose, METH_O, NULL},
        {"stand_down", stand_down, METH_NOARGS, NULL},
        {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_boundary", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
