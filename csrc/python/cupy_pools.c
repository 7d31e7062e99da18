/* A pool's `malloc` is a built-in method. Replacing its C function shows us the births of all pools on all
 * threads, which CuPy's own hooks do not. Each block's memory object then gets a capsule as an attribute,
 * whose destructor reports the death. All this is under the GIL.
 * Cython code that calls a pool at the C level bypasses the method, so its blocks are not seen. */
#include "cupy_pools.h"

#include <stdbool.h>
#include <string.h>

#include "builtins.h"
#include "state/arrays.h"
#include "state/state.h"

typedef PyObject *fast_method(PyObject *, PyObject *const *, Py_ssize_t, PyObject *);

enum { MEMORY_POOL, SINGLE_DEVICE_POOL, PINNED_POOL, POOL_TYPES };

static PyMethodDef originals[POOL_TYPES];
static getter original_size;
static PyObject *device_block_type, *pinned_block_type;
static struct {
    PyObject *mem, *ptr, *size, *identity, *token;
} names;

/* Before CuPy 13.5 a block takes no attributes. Its token then lies in this dictionary, under the
 * block's own address, and its type's destructor is made to drop it. */
static PyObject *tokens;
static destructor original_destructor;

/* Consumes the reference. What is not a number gives 0: our failure must not be the program's. */
static uint64_t number(PyObject *value) {
    size_t result = value ? PyLong_AsSize_t(value) : (size_t)-1;
    Py_XDECREF(value);
    if (result != (size_t)-1) return result;
    PyErr_Clear();
    return 0;
}

/* The token goes just after the block went back to its pool, so it may have a new owner. */
static bool still_its_block(PyObject *token, cs_array *array) {
    return cs_find_array((uintptr_t)PyCapsule_GetPointer(token, NULL), array) &&
           array->generation == (uintptr_t)PyCapsule_GetContext(token);
}

static void report_death(PyObject *token) {
    cs_array array;
    if (still_its_block(token, &array)) cs_array_died(array.allocator, array.address, 0);
}

static void forget_block(PyObject *token) {
    cs_array array;
    if (still_its_block(token, &array)) cs_forget_block(array.address);
}

/* A pool that gets its memory from another allocator can give it back there unseen. */
static bool came_from_cuda(PyObject *memory, int allocator, uint64_t address, uint64_t size) {
    cs_array whole;
    if (allocator == CS_BY_CUPY_PINNED)
        return cs_find_allocation(address, &whole) && whole.address == address && whole.size == size;
    /* Before CuPy 13.5 a block does not say. A framework's own allocation can go only to a watched pool. */
    if (tokens)
        return cs_find_allocation(address, &whole) && cs_kind_of_code(whole.born_from) == CS_FRAMEWORK;
    static const char *const kinds[] = {"Memory", "ManagedMemory", "MemoryAsync"};
    PyObject *identity = PyObject_GetAttr(memory, names.identity);
    const char *kind = identity ? PyUnicode_AsUTF8AndSize(identity, NULL) : NULL;
    bool direct = false;
    for (size_t i = 0; kind && !direct && i < Py_ARRAY_LENGTH(kinds); i++) direct = !strcmp(kind, kinds[i]);
    Py_XDECREF(identity);
    PyErr_Clear();
    return direct;
}

static void drop_token_and_destroy(PyObject *memory) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *key = PyLong_FromVoidPtr(memory);
    if (key) PyDict_DelItem(tokens, key);
    Py_XDECREF(key);
    PyErr_Restore(type, error, traceback);
    original_destructor(memory);
}

static bool has_dictionary(PyObject *type) {
    PyObject *offset = PyObject_GetAttrString(type, "__dictoffset__");
    bool has = offset && PyObject_IsTrue(offset) > 0;
    Py_XDECREF(offset);
    PyErr_Clear();
    return has;
}

static bool can_hold_tokens(PyObject *type) {
    if (tokens || has_dictionary(type)) return true;
    /* The stable ABI cannot set a slot, so the place is verified first. A class statement's
     * destructor would find ours, and call it for ever. */
    struct {
        PyVarObject head;
        const char *name;
        Py_ssize_t size, item_size;
        destructor destroy;
    } *start = (void *)type;
    bool is_built_in = PyType_Check(type) && !(PyType_GetFlags((PyTypeObject *)type) & Py_TPFLAGS_HEAPTYPE);
    if (!is_built_in || (void *)start->destroy != PyType_GetSlot((PyTypeObject *)type, Py_tp_dealloc))
        return PyErr_SetString(PyExc_TypeError, "the end of a PooledMemory cannot be seen"), false;
    if (!(tokens = PyDict_New())) return false;
    original_destructor = start->destroy, start->destroy = drop_token_and_destroy;
    return true;
}

static bool attach(PyObject *memory, PyObject *token) {
    if (!tokens || (PyObject *)Py_TYPE(memory) != device_block_type)
        return !PyObject_SetAttr(memory, names.token, token);
    PyObject *key = PyLong_FromVoidPtr(memory);
    bool kept = key && !PyDict_SetItem(tokens, key, token);
    Py_XDECREF(key);
    return kept;
}

/* `exact` is the array's size, or 0 if all of the block may be used. */
static void watch_block(PyObject *memory, uint64_t exact, bool seeded) {
    PyObject *type = (PyObject *)Py_TYPE(memory);
    if (type != device_block_type && type != pinned_block_type) return;
    int allocator = type == device_block_type ? CS_BY_CUPY : CS_BY_CUPY_PINNED;
    uint64_t address = number(PyObject_GetAttr(memory, names.ptr));
    uint64_t size =
        number(allocator == CS_BY_CUPY ? original_size(memory, NULL) : PyObject_GetAttr(memory, names.size));
    uint64_t generation =
        seeded ? cs_seed_array(allocator, address, size) : cs_array_born(allocator, address, size, 0);
    if (!generation) return;
    if (exact && exact < size) cs_trim_array(address, exact);
    bool direct = came_from_cuda(memory, allocator, address, size);
    PyObject *token = PyCapsule_New((void *)address, NULL, direct ? report_death : forget_block);
    if (!token || PyCapsule_SetContext(token, (void *)generation) || !attach(memory, token)) {
        PyErr_Clear();
        cs_forget_block(address);
    }
    Py_XDECREF(token);
}

/* Pinned memory offers its whole block as a buffer. Only cupyx's arrays are known to use no more
 * of it than they asked for. */
static bool called_by_cupyx(void) {
    PyObject *globals = PyEval_GetGlobals();
    PyObject *name = globals ? PyDict_GetItemString(globals, "__name__") : NULL;
    return name && PyUnicode_Check(name) && !PyUnicode_CompareWithASCIIString(name, "cupyx._pinned_array");
}

static PyObject *watched_malloc(int pool_type, PyObject *pool, PyObject *const *arguments, Py_ssize_t count,
                                PyObject *keywords) {
    const PyMethodDef *original = &originals[pool_type];
    PyObject *pointer = original->ml_flags == METH_O ? original->ml_meth(pool, arguments[0])
                                                     : ((fast_method *)(void (*)(void))original->ml_meth)(
                                                           pool, arguments, count, keywords);
    if (!pointer) return NULL;
    /* It has succeeded, so there is one argument, by position or by name. */
    bool exactly = pool_type != PINNED_POOL || called_by_cupyx();
    uint64_t exact = exactly ? number(PyNumber_Index(arguments[0])) : 0;
    PyObject *memory = PyObject_GetAttr(pointer, names.mem);
    if (memory) watch_block(memory, exact, false);
    Py_XDECREF(memory);
    PyErr_Clear();
    return pointer;
}

/* Cython 3 passes arguments in the first way, and older releases in the second. */
#define WRAPPERS(type) \
    static PyObject *fast_##type(PyObject *pool, PyObject *const *arguments, Py_ssize_t count, \
                                 PyObject *keywords) { \
        return watched_malloc(type, pool, arguments, count, keywords); \
    } \
    static PyObject *single_##type(PyObject *pool, PyObject *size) { \
        return watched_malloc(type, pool, &size, 1, NULL); \
    }
WRAPPERS(MEMORY_POOL)
WRAPPERS(SINGLE_DEVICE_POOL)
WRAPPERS(PINNED_POOL)

static const struct {
    const char *name;
    fast_method *fast;
    PyCFunction single;
} pool_types[POOL_TYPES] = {
    {"MemoryPool", fast_MEMORY_POOL, single_MEMORY_POOL},
    {"SingleDeviceMemoryPool", fast_SINGLE_DEVICE_POOL, single_SINGLE_DEVICE_POOL},
    {"PinnedMemoryPool", fast_PINNED_POOL, single_PINNED_POOL},
};

static bool watch_pool_type(PyObject *module, int pool_type) {
    const char *name = pool_types[pool_type].name;
    if (originals[pool_type].ml_meth) return true;
    PyObject *type = PyObject_GetAttrString(module, name);
    PyMethodDef *method = type ? cs_builtin_method(type, "malloc") : NULL;
    Py_XDECREF(type);
    if (!method || (method->ml_flags != METH_O && method->ml_flags != (METH_FASTCALL | METH_KEYWORDS)))
        return PyErr_Format(PyExc_TypeError, "%s.malloc is not a built-in method of a known kind", name),
               false;
    originals[pool_type] = *method;
    method->ml_meth = method->ml_flags == METH_O ? pool_types[pool_type].single
                                                 : (PyCFunction)(void (*)(void))pool_types[pool_type].fast;
    return true;
}

/* A program that asks for the block's size, as in `memset(0, x.data.mem.size)`, may use it all. */
static PyObject *watched_size(PyObject *memory, void *closure) {
    if ((PyObject *)Py_TYPE(memory) == device_block_type)
        cs_untrim_array(number(PyObject_GetAttr(memory, names.ptr)));
    return original_size(memory, closure);
}

static bool watch_sizes(PyObject *module) {
    if (original_size) return true;
    PyObject *type = PyObject_GetAttrString(module, "BaseMemory");
    PyGetSetDef *field = type ? cs_builtin_attribute(type, "size") : NULL;
    Py_XDECREF(type);
    if (field) original_size = field->get, field->get = watched_size;
    return field;
}

static bool intern_names(void) {
    return names.token || ((names.mem = PyUnicode_InternFromString("mem")) &&
                           (names.ptr = PyUnicode_InternFromString("ptr")) &&
                           (names.size = PyUnicode_InternFromString("size")) &&
                           (names.identity = PyUnicode_InternFromString("identity")) &&
                           (names.token = PyUnicode_InternFromString("_cublas_safe_token")));
}

/* The wrappers report nothing until the type of their blocks is set, so a failure leaves none of
 * the pools half watched. */
PyObject *cs_watch_cupy_memory(PyObject *Py_UNUSED(self), PyObject *module) {
    PyObject *type = NULL;
    if (!intern_names() || !watch_sizes(module) || !watch_pool_type(module, MEMORY_POOL) ||
        !watch_pool_type(module, SINGLE_DEVICE_POOL) ||
        !(type = PyObject_GetAttrString(module, "PooledMemory")) || !can_hold_tokens(type))
        return Py_XDECREF(type), NULL;
    device_block_type = type;
    Py_RETURN_NONE;
}

PyObject *cs_watch_cupy_pinned_memory(PyObject *Py_UNUSED(self), PyObject *module) {
    if (intern_names() && watch_pool_type(module, PINNED_POOL) &&
        (pinned_block_type = PyObject_GetAttrString(module, "PooledPinnedMemory")))
        Py_RETURN_NONE;
    return NULL;
}

PyObject *cs_seed_cupy_block(PyObject *Py_UNUSED(self), PyObject *memory) {
    watch_block(memory, 0, true);
    Py_RETURN_NONE;
}
