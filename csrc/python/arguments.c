/* Notes the arrays and ctypes objects among a foreign call's arguments, for as long as it lasts. */
#include "notes.h"
#include "passes/passes.h"

static void add(cs_arguments *found, const cs_note *note) {
    cs_argument_notes *all = found->notes ? found->notes : (found->notes = cs_new_argument_notes());
    for (int i = 0; all && i < all->count; i++)
        if (cs_is_same_view(&all->each[i], note)) return;
    if (all && all->count < (int)CS_LENGTH(all->each)) all->each[all->count++] = *note;
}

/* A new reference, or null. */
static PyObject *attribute(PyObject *x, PyObject **interned, const char *name) {
    if (!*interned) *interned = PyUnicode_InternFromString(name);
    PyObject *value = *interned ? PyObject_GenericGetAttr(x, *interned) : NULL;
    if (!value) PyErr_Clear();
    return value;
}

/* ctypes.cast and ctypes.pointer keep the object that they point into. */
static void note_target(cs_arguments *found, PyObject *pointer, uint64_t address) {
    PyObject *kept = cs_kept_by(pointer), *each;
    cs_note note;
    for (Py_ssize_t at = 0; PyDict_CheckExact(kept) && PyDict_Next(kept, &at, NULL, &each);)
        if (cs_is_ctypes(each) && cs_describe(each, &note) && cs_note_holds(&note, address))
            add(found, &note);
}

/* The array that is the argument, or that byref() or NumPy's `.ctypes` stands for. */
static bool describe_argument(PyObject *x, cs_note *note) {
    static PyObject *target_name, *array_name;
    PyObject *array;
    if (Py_TYPE(x) == cs_known.byref) array = attribute(x, &target_name, "_obj");
    else if (Py_TYPE(x) == cs_known.numpy_ctypes) array = attribute(x, &array_name, "_arr");
    else return x != Py_None && !PyFloat_CheckExact(x) && cs_describe(x, note) && note->axes;
    bool described = array && cs_describe(array, note);
    Py_XDECREF(array);
    return described;
}

static void note_argument(cs_arguments *found, PyObject *x, uint64_t *address) {
    cs_note note;
    if (!(*address = cs_address_in(x)) && !PyLong_Check(x) && describe_argument(x, &note)) {
        *address = note.address;
        add(found, &note);
    } else if (*address < CS_SMALLEST_ADDRESS) {
        *address = 0;
        return;
    } else if (!PyLong_Check(x)) {
        note_target(found, x, *address);
    }
    cs_each_loose_note(*address, add, found);
}

/* What stands for the one taking that an argument's address came from, or null for an array. A pointer
 * shares its dictionary with those that were cast from it. */
static const void *source_of(PyObject *x) {
    if (Py_TYPE(x) == cs_known.numpy_ctypes || PyLong_Check(x)) return x;
    if (!cs_address_in(x)) return NULL;
    PyObject *kept = cs_kept_by(x);
    return PyDict_CheckExact(kept) ? kept : x;
}

static void pass_address(const cs_arguments *found, PyObject *arguments, int first, uint64_t function,
                         cs_foreign_call *foreign_call) {
    cs_passing passing = {.address = found->addresses[first], .function = function, .call = foreign_call->id};
    const void *sources[CS_MOST_NOTED_ARGUMENTS];
    cs_array block;
    if (!cs_find_block(passing.address, &block)) return;
    for (int i = first; i < found->count; i++) {
        if (found->addresses[i] != passing.address) continue;
        PyObject *x = PyTuple_GetItem(arguments, i);
        int same = 0;
        sources[passing.sources] = source_of(x);
        while (sources[same] != sources[passing.sources]) same++;
        passing.sources += same == passing.sources && sources[same], passing.times++;
        passing.has_old_integer |= cs_is_old_integer(x, passing.address, block.generation);
    }
    passing.may_be_copies = cs_may_hold_integer(passing.address);
    if (cs_pass_address(&block, &passing)) foreign_call->stale_address = passing.address;
}

static void pass_addresses(const cs_arguments *found, PyObject *arguments, cs_foreign_call *foreign_call) {
    /* The thunks lie in our own extension module. */
    uint64_t function = cs_kind_of_code(foreign_call->function) == CS_USER ? foreign_call->function : 0;
    for (int i = 0; i < found->count; i++) {
        int first = 0;
        while (found->addresses[first] != found->addresses[i]) first++;
        if (found->addresses[i] && first == i) pass_address(found, arguments, i, function, foreign_call);
    }
    foreign_call->addresses = found->addresses, foreign_call->address_count = found->count;
}

void cs_open_arguments(cs_arguments *found, PyObject *arguments, PyObject *given,
                       cs_foreign_call *foreign_call) {
    Py_ssize_t count = PyTuple_Size(arguments);
    found->count = count < CS_MOST_NOTED_ARGUMENTS ? (int)count : CS_MOST_NOTED_ARGUMENTS;
    found->notes = NULL;
    for (size_t i = 0; given != Py_None && i < (size_t)PyBytes_Size(given) / sizeof(cs_note); i++) {
        cs_note note = ((const cs_note *)PyBytes_AsString(given))[i];
        cs_note_in_block(&note, CS_SOME_TAKER);
        note.given = true;
        add(found, &note);
    }
    for (int i = 0; i < found->count; i++)
        note_argument(found, PyTuple_GetItem(arguments, i), &found->addresses[i]);
    bool has_tables = false;
    for (int i = 0; found->notes && i < found->notes->count; i++)
        has_tables |= !found->notes->each[i].is_number;
    cs_age_loose_notes(has_tables, add, found);
    if (found->notes) found->notes->call = foreign_call->id, cs_show_arguments(found->notes);
    pass_addresses(found, arguments, foreign_call);
}

void cs_close_arguments(cs_arguments *found) {
    if (found->notes) cs_end_argument_notes(found->notes);
    found->notes = NULL;
}

/* One past the end of an array is often the start of the next. */
static bool is_end_pointer(const cs_arguments *found, uint64_t address, int type) {
    cs_notes before;
    cs_find_notes(address - 1, 0, &before);
    for (const cs_note *x = before.each; x < before.each + before.count; x++)
        for (int i = 0; x->high == address && !cs_misreads(x, type) && i < found->count; i++)
            if (cs_note_holds(x, found->addresses[i])) return true;
    return false;
}

bool cs_misreads_argument(const cs_arguments *found, int index, int type, cs_note *note) {
    cs_notes all;
    uint64_t address = index < found->count ? found->addresses[index] : 0;
    if (!address) return false;
    cs_find_notes(address, 0, &all);
    const cs_note *unfit = cs_misread_at(&all, address, type, true);
    if (!unfit || is_end_pointer(found, address, type)) return false;
    *note = *unfit;
    return true;
}
