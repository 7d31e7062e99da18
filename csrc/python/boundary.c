/* The way from Python into a foreign library, for every ctypes call and every wrapped one. It tells
 * the thunks whose call this is, and asks Python to look at the arguments only where there is a
 * reason to. Written in C, it is also safe from Ctrl-C: what it opens, it always closes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <link.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bridges.h"
#include "builtins.h"
#include "core/image.h"
#include "crashes.h"
#include "extensions.h"
#include "greenlets.h"
#include "hook/hook.h"
#include "plans.h"
#include "state/freed_blocks.h"

/* Python's side: see src/cublas_safe/_guard/boundary/calls.py, which gives these in this order. */
enum { PREPARE, INSPECT, NAME_ARRAYS, WORD_REFUSALS, CHOOSE_GUARD, IS_DROPPED, DELIVERED, CALLBACKS };
static PyObject *callbacks[CALLBACKS];
static const PyGetSetDef *back_field, *instruction_field;
static ternaryfunc ctypes_call;
static bool shutting_down; /* Python can no longer import, so it is no longer asked */
static bool choosing;      /* some guard can be suspended, so only Python knows whose call this is */

/* The function that a wrapped call is about to call, which needs no second foreign call. */
static _Thread_local PyObject *wrapped_function;

/* A built-in attribute is read through its getter, which is quicker than by name. */
static PyObject *get(PyObject *thing, const PyGetSetDef *field) { return field->get(thing, field->closure); }

static PyObject *ask(int callback, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    return cs_call_python(callbacks[callback], arguments);
}

/* The same for a method of src/cublas_safe/_guard/wrap/function.py. It takes over `arguments`. */
static PyObject *ask_wrapper(PyObject *wrapper, const char *name, PyObject *arguments) {
    PyObject *method = arguments ? PyObject_GetAttrString(wrapper, name) : NULL;
    if (!method) return Py_XDECREF(arguments), NULL;
    PyObject *answer = cs_call_python(method, arguments);
    Py_DECREF(method);
    return answer;
}

/* A binding's one wrapper is called from many lines, so the callers' lines count too. */
static uint64_t hash_lines(void) {
    int frames = 3;
    uint64_t hash = 0;
    PyObject *frame = Py_XNewRef((PyObject *)PyEval_GetFrame());
    while (frame && frame != Py_None) {
        PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
        PyObject *instruction = get(frame, instruction_field);
        hash = cs_mix(cs_mix(hash, (uintptr_t)code), instruction ? PyLong_AsSsize_t(instruction) : 0);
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

/* Returns the guard's number, or 0; -1 with an exception set. */
static int64_t begin_foreign_call(cs_foreign_call *foreign_call, uint64_t function) {
    cs_follow_greenlets();
    *foreign_call = (cs_foreign_call){.function = function, .place = hash_lines()};
    if (!choosing || shutting_down) return (int64_t)cs_current_guard();
    PyObject *answer = ask(CHOOSE_GUARD, "()");
    int64_t guard = answer ? PyLong_AsLongLong(answer) : -1;
    Py_XDECREF(answer);
    foreign_call->guard = guard ? (uint64_t)guard : CS_NO_GUARD;
    return guard;
}

/* An errcheck has seen the status, whatever it gives back, and so has a restype that makes no int of it. */
static void pass_on_result(const cs_foreign_call *foreign_call, PyObject *function, PyObject *result) {
    int overflow;
    if (!result || foreign_call->parameters)
        return cs_python_has_result(foreign_call->id, false, CS_SAYS_FAILURE);
    PyObject *check = PyObject_GetAttrString(function, "errcheck");
    PyObject *type = check ? PyObject_GetAttrString(function, "restype") : NULL;
    if (!type) PyErr_Clear();
    bool was_seen = type && (check != Py_None || (type != Py_None && !PyType_Check(type)));
    int64_t value = was_seen || result == Py_False ? CS_SAYS_FAILURE
                    : PyLong_Check(result)         ? PyLong_AsLongLongAndOverflow(result, &overflow)
                    : result == Py_None || PyFloat_Check(result) ? 0
                                                                 : CS_SAYS_FAILURE;
    Py_XDECREF(check);
    Py_XDECREF(type);
    cs_python_has_result(foreign_call->id, !was_seen && cs_is_result_dropped(), value);
}

static PyObject *cross(cs_foreign_call *foreign_call, ternaryfunc call, PyObject *function,
                       PyObject *arguments, PyObject *named) {
    cs_foreign_call **innermost = &cs_innermost_foreign_call;
    foreign_call->outer = *innermost;
    *innermost = foreign_call;
    cs_open_call open;
    cs_open_foreign_call(&open, foreign_call, arguments);
    int *running = CS_OF_THREAD(cs_running_python), ran = *running;
    *running = foreign_call->is_wrapped ? CS_USER_RUNS : cs_who_runs();
    PyObject *result = call(function, arguments, named);
    *running = ran;
    cs_close_foreign_call(&open);
    *innermost = foreign_call->outer;
    if (cs_holds_failures && cs_awaits_python(foreign_call->id))
        pass_on_result(foreign_call, function, result);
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

/* As of the last library that was watched, which may lie where an unloaded one did. */
static unsigned long long unloads;

/* Making a plan allocates much, and malloc would give it the block of a temporary that NumPy has
 * just freed. That would overwrite the data and hide the mistake. Returns how many blocks are held. */
static int hold_dead_arrays(PyObject *arguments) {
    int held = 0;
    for (Py_ssize_t i = 0, count = PyTuple_Size(arguments); i < count; i++)
        held += cs_hold_dead_array(cs_address_in(PyTuple_GetItem(arguments, i)));
    return held;
}

/* The caller owns a reference to plan->fields, and releases the blocks that are `held`. `wrapper` is
 * null for a function that nobody has wrapped. */
static bool find_plan(PyObject *wrapper, uint64_t callee, PyObject *function, PyObject *arguments,
                      cs_call_plan *plan, int *held) {
    uint64_t key = cs_plan_key(callee, function, arguments);
    if (!key || cs_find_call_plan(key, plan)) return key;
    *held += hold_dead_arrays(arguments);
    PyObject *fields =
        wrapper ? ask_wrapper(wrapper, "_prepare", Py_BuildValue("OK", arguments, (unsigned long long)callee))
                : ask(PREPARE, "OO", function, arguments);
    return cs_keep_call_plan(key, function, arguments, fields, plan);
}

/* Gives None, or for a function that nobody has wrapped the CheckError with which to refuse the call. */
static PyObject *inspect(PyObject *wrapper, cs_foreign_call *foreign_call, const cs_call_plan *plan,
                         PyObject *function, PyObject *arguments, const cs_arguments *found) {
    foreign_call->narrow = plan->narrow, foreign_call->declared_narrow = plan->declared_narrow;
    PyObject *unfit = cs_unfit_arguments(plan, arguments, found);
    if (!unfit || (unfit == Py_None && !plan->asks_always)) return unfit;
    if (wrapper) return ask_wrapper(wrapper, "_inspect", Py_BuildValue("OON", plan->plan, arguments, unfit));
    return ask(INSPECT, "OOON", function, plan->plan, arguments, unfit);
}

static uint64_t address_of(PyObject *function) {
    Py_buffer view;
    uint64_t address = 0;
    if (PyObject_GetBuffer(function, &view, PyBUF_SIMPLE)) return PyErr_Clear(), 0;
    if (view.len == sizeof address) memcpy(&address, view.buf, sizeof address);
    PyBuffer_Release(&view);
    return address;
}

/* False with an exception set. If Python wants the thunk to refuse the call, `refusal` becomes a
 * CheckError that says why. */
static bool examine(cs_foreign_call *foreign_call, PyObject *function, PyObject *arguments,
                    const cs_arguments *found, PyObject **refusal, int *held) {
    cs_call_plan plan;
    if (!find_plan(NULL, cs_mix(foreign_call->function, unloads), function, arguments, &plan, held))
        return false;
    PyObject *refused = inspect(NULL, foreign_call, &plan, function, arguments, found);
    Py_DECREF(plan.fields);
    if (!refused) return false;
    foreign_call->refused = refused != Py_None;
    /* Only a thunk can return a value that says "refused". */
    if (foreign_call->refused && cs_routine_at(foreign_call->function) < 0)
        return raise_error(refused), false;
    if (foreign_call->refused) *refusal = refused;
    else Py_DECREF(refused);
    return true;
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

static PyObject *raise_refusals(const cs_foreign_call *foreign_call, uint64_t scope, PyObject *result,
                                PyObject *refusal) {
    PyObject *error = take_error(), *records = PyList_New(0);
    if (records) cs_take_refusals(foreign_call, scope, add_record, records);
    bool has_none = records && !PyList_Size(records);
    if (!refusal && has_none && foreign_call->failed_for_earlier) refusal = dropped, dropped = NULL;
    if (!refusal && has_none) return conclude(result, error, records);
    if (!refusal && records) refusal = ask(WORD_REFUSALS, "(O)", records);
    Py_XDECREF(records);
    if (refusal) raise_error(refusal);
    return conclude(result, error, NULL);
}

/* It takes over the references to the result, and to the refusal, which may be null. */
static PyObject *finish(const cs_foreign_call *foreign_call, uint64_t guard, PyObject *result,
                        PyObject *refusal) {
    if (foreign_call->has_records) {
        PyObject *error = take_error();
        PyObject *outcome = ask(NAME_ARRAYS, "(K)", (unsigned long long)foreign_call->id);
        cs_finish_records(foreign_call->id);
        result = conclude(result, error, outcome);
    }
    if (cs_has_refused && cs_flags_of(guard) & CS_RAISES)
        return raise_refusals(foreign_call, guard, result, refusal);
    return Py_XDECREF(refusal), result;
}

/* The __call__ of a watched library's functions. */
static PyObject *call_watched(PyObject *function, PyObject *arguments, PyObject *named) {
    if (!cs_watching() || shutting_down) return ctypes_call(function, arguments, named);
    if (function == wrapped_function) {
        wrapped_function = NULL;
        return ctypes_call(function, arguments, named);
    }
    cs_foreign_call foreign_call;
    int64_t guard = begin_foreign_call(&foreign_call, address_of(function));
    if (guard < 0) return NULL;
    foreign_call.id = cs_new_scope_id();
    PyObject *refusal = NULL;
    cs_arguments found;
    int held = 0;
    bool goes_on = true;
    found.notes = NULL;
    if (guard && !(named && PyDict_Size(named))) {
        cs_open_arguments(&found, arguments, Py_None, &foreign_call);
        goes_on = examine(&foreign_call, function, arguments, &found, &refusal, &held);
    }
    PyObject *result = goes_on ? cross(&foreign_call, ctypes_call, function, arguments, named) : NULL;
    if (held) cs_release_blocks(held);
    cs_close_arguments(&found);
    return goes_on ? finish(&foreign_call, (uint64_t)guard, result, refusal) : NULL;
}

static ternaryfunc cupy_launch;

/* The __call__ of CuPy's kernels, which takes a grid, a block, and the parameters as objects. */
static PyObject *call_kernel(PyObject *kernel, PyObject *arguments, PyObject *named) {
    PyObject *given = Py_SIZE(arguments) > 2 ? PyTuple_GetItem(arguments, 2) : Py_None;
    bool is_listed = PyTuple_CheckExact(given) || PyList_CheckExact(given);
    cs_note *notes = is_listed && cs_watching() && !shutting_down && cs_who_runs() != CS_FRAMEWORK_RUNS
                         ? calloc((size_t)Py_SIZE(given) + 1, sizeof *notes)
                         : NULL;
    if (!notes) return cupy_launch(kernel, arguments, named);
    cs_foreign_call foreign_call;
    int64_t guard = begin_foreign_call(&foreign_call, 0);
    if (guard < 0) return free(notes), NULL;
    foreign_call.id = cs_new_scope_id(), foreign_call.parameters = notes,
    foreign_call.parameter_count = (int)Py_SIZE(given);
    for (int i = 0; i < foreign_call.parameter_count; i++) {
        PyObject *x = PyTuple_Check(given) ? PyTuple_GetItem(given, i) : PyList_GetItem(given, i);
        bool is_array = cs_known.cupy_array && PyObject_TypeCheck(x, cs_known.cupy_array);
        if (is_array && cs_describe_cupy(x, &notes[i])) cs_note_in_block(&notes[i], CS_SOME_TAKER);
        else if (!cs_describe_number(x, &notes[i])) notes[i].is_number = false;
    }
    PyObject *result = cross(&foreign_call, cupy_launch, kernel, arguments, named);
    free(notes);
    return finish(&foreign_call, (uint64_t)guard, result, NULL);
}

/* The stable ABI cannot set a slot, so its place is verified by its neighbour first. */
static PyObject *watch_kernel_calls(PyObject *Py_UNUSED(module), PyObject *type) {
    enum { HASH = 15, CALL };
    void **words = (void **)type,
         *original = PyType_Check(type) ? PyType_GetSlot((PyTypeObject *)type, Py_tp_call) : NULL;
    if (!original || words[CALL] != original ||
        words[HASH] != PyType_GetSlot((PyTypeObject *)type, Py_tp_hash))
        return PyErr_Format(PyExc_TypeError, "its __call__ cannot be found");
    if (!cupy_launch) cupy_launch = original, words[CALL] = call_kernel;
    Py_RETURN_NONE;
}

/* The findings about the arguments of the wrapped call that this thread is about to make, or null. */
static _Thread_local PyObject *found_before;

static PyObject *settle_after_call(PyObject *Py_UNUSED(module), PyObject *findings) {
    PyObject *earlier = found_before;
    found_before = earlier ? PySequence_Concat(earlier, findings) : Py_NewRef(findings);
    Py_XDECREF(earlier);
    return found_before ? Py_NewRef(Py_None) : NULL;
}

/* If Python is cut short before it has raised them, the records go to the enclosing guard. */
static PyObject *settle_records(PyObject *wrapper, PyObject *given, PyObject *earlier, uint64_t scope,
                                uint64_t guard, PyObject *result) {
    PyObject *error = take_error();
    PyObject *outcome = ask_wrapper(
        wrapper, "_settle", Py_BuildValue("KOO", (unsigned long long)scope, given, earlier ?: Py_None));
    Py_XDECREF(earlier);
    bool delivered = outcome || PyErr_ExceptionMatches(callbacks[DELIVERED]);
    if (!delivered && !guard) cs_print_records(scope);
    cs_move_records(scope, delivered ? 0 : guard);
    return conclude(result, error, outcome);
}

static void explain_error(PyObject *wrapper, int failure) {
    PyObject *error = take_error();
    conclude(NULL, error, ask_wrapper(wrapper, "_explain", Py_BuildValue("Oi", error, failure)));
}

/* A call of a wrapped function. */
typedef struct {
    PyObject *wrapper, *function;
    uint64_t address, serial;
    const cs_policy *policy;
    PyObject *given, *named;  /* the arguments as the caller gave them */
    PyObject *passed, *notes; /* with pointers in place of arrays; None, or the cs_note of each array */
    cs_call_plan plan;
    int held;
} wrapped_call;

static PyObject *run_wrapped(wrapped_call *call) {
    cs_foreign_call foreign_call;
    int64_t guard = begin_foreign_call(&foreign_call, call->address);
    if (guard < 0) return NULL;
    uint64_t scope = foreign_call.id = cs_new_scope_id();
    foreign_call.is_wrapped = true;
    cs_arguments found;
    cs_open_arguments(&found, call->passed, call->notes, &foreign_call);
    PyObject *none = inspect(call->wrapper, &foreign_call, &call->plan, call->function, call->passed, &found);
    Py_XDECREF(none);
    if (!none || !cs_scope_enter(scope, (uint64_t)guard, call->policy, CS_WRAPPED_CALL))
        return cs_close_arguments(&found), none ? PyErr_NoMemory() : NULL;
    PyObject *earlier = found_before;
    found_before = NULL, wrapped_function = call->function;
    PyObject *result = cross(&foreign_call, PyObject_Call, call->function, call->passed, call->named);
    wrapped_function = NULL;
    cs_close_arguments(&found);
    if (cs_has_suspects()) {
        Py_BEGIN_ALLOW_THREADS
        cs_look_for_fault(scope, false);
        Py_END_ALLOW_THREADS
    }
    if (!result && foreign_call.failure) explain_error(call->wrapper, foreign_call.failure - 1);
    cs_settle_scope(scope, true);
    bool needs_settling = cs_scope_leave(scope) || earlier;
    if (foreign_call.has_refusal) cs_mark_reported(scope);
    if (foreign_call.has_records) cs_finish_records(foreign_call.id);
    return needs_settling
               ? settle_records(call->wrapper, call->given, earlier, scope, (uint64_t)guard, result)
               : result;
}

/* What the arrays are turned into has a plan of its own, under the next serial number. */
static PyObject *convert_and_run(wrapped_call *call) {
    PyObject *converted = cs_convert_again(&call->plan, call->given), *result = NULL;
    if (converted == Py_None) {
        Py_DECREF(converted);
        converted = ask_wrapper(call->wrapper, "_convert", Py_BuildValue("OO", call->plan.plan, call->given));
    }
    if (!converted) return NULL;
    call->passed = PyTuple_GetItem(converted, 0), call->notes = PyTuple_GetItem(converted, 1);
    if (find_plan(call->wrapper, call->serial + 1, call->function, call->passed, &call->plan, &call->held)) {
        result = run_wrapped(call);
        Py_DECREF(call->plan.fields);
    }
    Py_DECREF(converted);
    return result;
}

static PyObject *callee_name;

/* The __call__ of a wrapped function. */
static PyObject *call_wrapped(PyObject *wrapper, PyObject *arguments, PyObject *named) {
    if (named && PyDict_Size(named)) {
        PyObject *ordered = ask_wrapper(wrapper, "_in_order", Py_BuildValue("OO", arguments, named));
        if (ordered != Py_None) {
            PyObject *result = ordered ? call_wrapped(wrapper, ordered, NULL) : NULL;
            return Py_XDECREF(ordered), result;
        }
        Py_DECREF(ordered);
    }
    PyObject *callee = PyObject_GenericGetAttr(wrapper, callee_name), *result = NULL;
    if (!callee) return NULL;
    wrapped_call call = {.wrapper = wrapper,
                         .function = PyTuple_GetItem(callee, 0),
                         .address = (uintptr_t)PyLong_AsVoidPtr(PyTuple_GetItem(callee, 1)),
                         .policy = PyLong_AsVoidPtr(PyTuple_GetItem(callee, 2)),
                         .serial = PyLong_AsSize_t(PyTuple_GetItem(callee, 3)),
                         .given = arguments,
                         .named = named,
                         .passed = arguments,
                         .notes = Py_None};
    if (find_plan(wrapper, call.serial, call.function, arguments, &call.plan, &call.held)) {
        PyObject *fields = call.plan.fields;
        result = Py_SIZE(call.plan.to_convert) ? convert_and_run(&call) : run_wrapped(&call);
        Py_DECREF(fields);
    }
    if (call.held) cs_release_blocks(call.held);
    if (!result) Py_CLEAR(found_before);
    Py_DECREF(callee);
    return result;
}

/* Gives call_wrapped as a method that any class can take. */
static PyObject *wrapped_call_method(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    static PyMethodDef method = {"__call__", (PyCFunction)(void (*)(void))call_wrapped,
                                 METH_VARARGS | METH_KEYWORDS, "Call self as a function."};
    if (!(callee_name = PyUnicode_InternFromString("_callee"))) return NULL;
    return PyDescr_NewMethod(&PyBaseObject_Type, &method);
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

static void watch_image(const cs_image *image) {
    int kind = cs_kind_of_library(image->path);
    if (kind == CS_USER) cs_watch_extension(image), cs_watch_for_crash_in(image);
    if (kind == CS_BRIDGE) cs_watch_bridge(image);
    if (kind == CS_FRAMEWORK) cs_watch_exporter(image);
}

/* It must come before the hooks go in. */
static PyObject *watch_images(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    cs_watch_image = watch_image, cs_after_scan = cs_arm_for_crashes;
    Py_RETURN_NONE;
}

/* connect(ctypes's function type, the frame type, c_void_p, *callbacks) gives a library's __call__. */
static PyObject *connect_python(PyObject *Py_UNUSED(module), PyObject *const *x, Py_ssize_t count) {
    static PyMethodDef method = {"__call__", (PyCFunction)(void (*)(void))call_watched,
                                 METH_VARARGS | METH_KEYWORDS, "Call self as a function."};
    if (count != 3 + CALLBACKS || !PyType_Check(x[0]) || !PyType_Check(x[1]) || !PyType_Check(x[2]))
        return PyErr_Format(PyExc_TypeError, "connect takes 3 types and %d callbacks", CALLBACKS);
    if (!cs_start_plans(x[0], x[2]) || !(back_field = cs_builtin_attribute(x[1], "f_back")) ||
        !(instruction_field = cs_builtin_attribute(x[1], "f_lasti")))
        return NULL;
    ctypes_call = (ternaryfunc)PyType_GetSlot((PyTypeObject *)x[0], Py_tp_call);
    for (int i = 0; i < CALLBACKS; i++) callbacks[i] = Py_NewRef(x[3 + i]);
    cs_start_bridges(callbacks[IS_DROPPED]);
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

/* A plan may hold a converter, and through it the program's variables, whose finalizers must run. */
static PyObject *stand_down(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    shutting_down = true;
    cs_stop_bridges();
    cs_drop_plans();
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__boundary(void) {
    static PyMethodDef methods[] = {
        {"connect", (PyCFunction)(void (*)(void))connect_python, METH_FASTCALL, NULL},
        {"wrapped_call_method", wrapped_call_method, METH_NOARGS, NULL},
        {"settle_after_call", settle_after_call, METH_O, NULL},
        {"watch_images", watch_images, METH_NOARGS, NULL},
        {"watch_kernel_calls", watch_kernel_calls, METH_O, NULL},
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
