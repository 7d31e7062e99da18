/* Keeps what the taking of an address has shown. */
#include <pthread.h>

#include "notes.h"

/* The integers that were last given out for an address. An argument that is one of these very objects
 * shows which array it came from. */
typedef struct {
    uint64_t address, generation;
    PyObject *integer, *older; /* the second came from an earlier array; either may be null */
} integers;

static integers *integers_for(uint64_t address) {
    static integers all[256];
    return &all[CS_HASH(address) >> 56];
}

static bool is_in_use(PyObject *integer) { return integer && Py_REFCNT(integer) > 1; }

static void replace(PyObject **slot, PyObject *with) {
    Py_XDECREF(*slot);
    *slot = with;
}

static void begin_generation(uint64_t address, uint64_t generation) {
    integers *x = integers_for(address);
    if (x->address == address && x->generation == generation) return;
    if (x->address == address && is_in_use(x->integer)) replace(&x->older, x->integer), x->integer = NULL;
    replace(&x->integer, NULL);
    x->address = address, x->generation = generation;
}

PyObject *cs_keep_integer(PyObject *integer) {
    if (!integer || !PyLong_CheckExact(integer)) return integer;
    uint64_t address = PyLong_AsUnsignedLongLongMask(integer);
    integers *x = integers_for(address);
    if (x->address == address && !is_in_use(x->integer)) replace(&x->integer, Py_NewRef(integer));
    return integer;
}

bool cs_is_old_integer(PyObject *argument, uint64_t address, uint64_t generation) {
    const integers *x = integers_for(address);
    return argument == x->older || (argument == x->integer && x->generation != generation);
}

bool cs_may_hold_integer(uint64_t address) {
    return integers_for(address)->address != address || is_in_use(integers_for(address)->integer);
}

/* A view of memory that a library has allocated may outlive the use that it describes, and a
 * framework may cut its allocation up unseen. */
bool cs_note_in_block(const cs_note *note, int taker) {
    cs_array block;
    if (!cs_find_live_array(note->address, &block)) return false;
    if (taker != CS_NO_TAKER) begin_generation(note->address, block.generation);
    if (cs_is_bare_allocation(&block) &&
        (note->low != block.address || note->high - note->low != block.size ||
         cs_kind_of_code(block.born_from) != CS_FRAMEWORK))
        return cs_keep_note(&block, &(cs_note){.address = note->address}, taker), false;
    return cs_keep_note(&block, note, taker), true;
}

/* Nothing tells us of the end of memory that has no block. Its note counts at the thread's next
 * foreign call, and for as long as an object that holds the memory is seen to live. */
typedef struct {
    cs_note note;
    PyObject *holder; /* a weak reference, or null */
    pthread_t thread;
    bool is_fresh; /* its thread has made no foreign call since */
} loose_note;

static loose_note notes[32];
static size_t count;

static void drop(size_t index) {
    Py_XDECREF(notes[index].holder);
    notes[index] = notes[--count];
}

static bool is_held(const loose_note *x) {
    PyObject *holder = x->holder ? PyObject_CallNoArgs(x->holder) : NULL;
    Py_XDECREF(holder);
    return holder && holder != Py_None;
}

/* All views of one address go together, since any of them may be the one that fits. */
static void drop_address(uint64_t address) {
    for (size_t i = count; i--;)
        if (notes[i].note.address == address) drop(i);
}

/* A program keeps many numbers, and they would push out the notes of arrays. */
static bool counts(uint64_t address) {
    for (const loose_note *x = notes; x < notes + count; x++)
        if (x->note.address == address && (x->is_fresh || (!x->note.is_number && is_held(x)))) return true;
    return false;
}

static void keep_loose_note(const cs_note *note, PyObject *holder) {
    static size_t turn;
    /* This comes first, since it may collect garbage, and so take other notes. */
    PyObject *reference = holder && note->memory_high && (note->axes || note->is_number)
                              ? PyWeakref_NewRef(holder, NULL)
                              : NULL;
    if (!reference && holder) PyErr_Clear();
    for (size_t i = count; i--;)
        if (notes[i].note.address == note->address &&
            (cs_is_same_view(&notes[i].note, note) || !(notes[i].is_fresh || is_held(&notes[i]))))
            drop(i);
    if (count == CS_LENGTH(notes)) {
        size_t index = turn++ % count;
        for (size_t tries = count; tries-- && notes[index].is_fresh;) index = turn++ % count;
        drop_address(notes[index].note.address);
    }
    notes[count++] = (loose_note){*note, reference, pthread_self(), true};
}

void cs_take(const cs_note *note, int taker, PyObject *holder) {
    if (taker == CS_PROGRAM_TAKES && !cs_watching()) taker = CS_SOME_TAKER; /* its use would go unseen */
    if (!cs_note_in_block(note, taker) && note->low < note->high) keep_loose_note(note, holder);
}

void cs_each_loose_note(uint64_t address, cs_note_visitor *visit, cs_arguments *found) {
    if (!counts(address)) return;
    /* A view that has gone may still be the one that the program means. */
    for (const loose_note *x = notes; x < notes + count; x++)
        if (x->note.address == address) visit(found, &x->note);
}

void cs_age_loose_notes(bool has_tables, cs_note_visitor *visit, cs_arguments *found) {
    for (loose_note *x = notes; has_tables && x < notes + count; x++)
        if (is_held(x)) cs_each_loose_note(x->note.address, visit, found);
    for (size_t i = count; i--;) {
        if (i >= count || !notes[i].is_fresh || !pthread_equal(notes[i].thread, pthread_self())) continue;
        notes[i].is_fresh = false;
        if (!counts(notes[i].note.address)) drop_address(notes[i].note.address);
    }
}
