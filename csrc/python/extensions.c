/* An extension module takes an array's address in C++, where no method of Python's is called. So we step
 * between it and the functions that it imports for that, and watch torch make DLPack's capsules. In the same
 * way we see it raise an exception for a call that has failed. */
#include "extensions.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "foreign_arrays.h"
#include "notes.h"
#include "passes/passes.h"

/* An import may still be unbound, and so its function is found when it is first needed. */
typedef struct {
    char name[160];
    void *_Atomic function;
} import;

static void look_for(const cs_image *image, void *wanted) {
    import *x = wanted;
    if (!x->function && !fnmatch("libtorch*", cs_file_name(image->path), 0))
        x->function = cs_image_lookup(image, x->name);
}

static void *function_of(import *x) {
    if (!x->function) cs_each_image(look_for, x);
    return x->function;
}

/* pybind11's conversion of an argument to a tensor. */
static import load = {"_ZN8pybind116detail11type_casterIN2at6TensorEvE4loadENS_6handleEb", NULL};

static bool load_tensor(void *caster, PyObject *x, bool converts) {
    cs_note note;
    bool loaded = ((bool (*)(void *, PyObject *, bool))function_of(&load))(caster, x, converts);
    if (loaded && cs_watching() && cs_known.tensor && PyObject_TypeCheck(x, cs_known.tensor) &&
        cs_describe_tensor(x, &note))
        cs_note_in_block(&note, CS_SOME_TAKER);
    return loaded;
}

static void keep_without_gil(const cs_note *note) {
    cs_array block;
    if (cs_find_live_array(note->address, &block) && block.allocator != CS_BY_CUDA)
        cs_keep_note(&block, note, CS_SOME_TAKER);
}

/* torch's stable C interface describes a tensor without the GIL. */
static void take_tensor(void *tensor, void *address) {
    enum { AXES, SHAPE, STRIDES, DTYPE, QUESTIONS };
    static import questions[] = {{"aoti_torch_get_dim", NULL},
                                 {"aoti_torch_get_sizes", NULL},
                                 {"aoti_torch_get_strides", NULL},
                                 {"aoti_torch_get_dtype", NULL}};
    static const struct {
        char kind, size;
    } dtypes[] = {{CS_UNSIGNED, 1}, {CS_SIGNED, 1}, {CS_SIGNED, 2},       {CS_SIGNED, 4},  {CS_SIGNED, 8},
                  {CS_FLOAT, 2},    {CS_FLOAT, 4},  {CS_FLOAT, 8},        {CS_COMPLEX, 4}, {CS_COMPLEX, 8},
                  {CS_COMPLEX, 16}, {CS_BOOL, 1},   [15] = {CS_BFLOAT, 2}};
    int64_t axes;
    int32_t dtype;
    cs_view view = {.address = (uintptr_t)address};
    void *answers[] = {&axes, &view.shape, &view.strides, &dtype};
    for (int i = 0; i < QUESTIONS; i++)
        if (!function_of(&questions[i]) ||
            ((int (*)(void *, void *))questions[i].function)(tensor, answers[i]))
            return;
    cs_note note;
    view.axes = (int)axes;
    if ((size_t)dtype < CS_LENGTH(dtypes) &&
        cs_fill_note(&note, "torch", &view, dtypes[dtype].kind, dtypes[dtype].size))
        keep_without_gil(&note);
}

/* Tensor::data_ptr<T>() and its like, of which there is one for each type. */
static import getters[128];

static __attribute__((noinline)) void *get_address(void *tensor, int number) {
    void *address = ((void *(*)(void *))function_of(&getters[number]))(tensor);
    if (address && cs_watching()) take_tensor(tensor, address);
    return address;
}

#define GETTER(number) \
    static void *getter_##number(void *tensor) { return get_address(tensor, number); }
#define ADDRESS(number) getter_##number,
#define ROW(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define PAGE(X, n) \
    ROW(X, n##0) ROW(X, n##1) ROW(X, n##2) ROW(X, n##3) ROW(X, n##4) ROW(X, n##5) ROW(X, n##6) ROW(X, n##7)
PAGE(GETTER, 00)
PAGE(GETTER, 01)
static void *(*const watched_getters[])(void *) = {PAGE(ADDRESS, 00) PAGE(ADDRESS, 01)};

static void watch_getter(const cs_image *image, const char *name) {
    import *x = getters;
    while (x < getters + CS_LENGTH(getters) && *x->name && strcmp(x->name, name)) x++;
    if (x == getters + CS_LENGTH(getters) || strlen(name) >= sizeof x->name) return;
    if (!*x->name) strcpy(x->name, name);
    cs_image_redirect(image, name, (uintptr_t)watched_getters[x - getters]);
}

static void note_exception(void) {
    if (cs_holds_failures) cs_note_exception();
}

static void set_string(PyObject *type, const char *text) { note_exception(), PyErr_SetString(type, text); }

static void set_object(PyObject *type, PyObject *value) { note_exception(), PyErr_SetObject(type, value); }

static PyObject *set_formatted(PyObject *type, const char *format, ...) {
    va_list values;
    va_start(values, format);
    note_exception(), PyErr_FormatV(type, format, values);
    va_end(values);
    return NULL;
}

/* Every throw in C++ begins with this call, from libstdc++ to itself. */
static const char throwing[] = "__cxa_init_primary_exception";
static void *(*start_throw)(void *, void *, void *);

static void *throw_begins(void *thrown, void *type, void *destructor) {
    return note_exception(), start_throw(thrown, type, destructor);
}

void cs_watch_extension(const cs_image *image) {
    static const struct {
        const char *name;
        void *function;
    } ours[] = {{load.name, load_tensor},
                {"PyErr_SetString", set_string},
                {"PyErr_SetObject", set_object},
                {"PyErr_Format", set_formatted}};
    if (!start_throw && strstr(image->path, "/libstdc++.so") &&
        (start_throw = cs_image_lookup(image, throwing)))
        cs_image_redirect(image, throwing, (uintptr_t)throw_begins);
    for (size_t i = 0; !strstr(image->path, "/lib-dynload/") && i < image->symbol_count; i++) {
        const char *name = image->names + image->symbols[i].st_name;
        if (image->symbols[i].st_shndx != SHN_UNDEF) continue;
        for (size_t n = 0; n < CS_LENGTH(ours); n++)
            if (!strcmp(name, ours[n].name)) cs_image_redirect(image, name, (uintptr_t)ours[n].function);
        if (*name == '_' && !fnmatch("_ZNK2at10TensorBase*data_ptrI*v", name, 0)) watch_getter(image, name);
    }
}

/* torch fills in a tensor before it makes the capsule. */
static PyObject *new_capsule(void *content, const char *name, PyCapsule_Destructor destructor) {
    enum { BEFORE_VERSIONED_TENSOR = 32 };
    bool is_versioned = name && !strcmp(name, "dltensor_versioned");
    cs_note note;
    if (cs_watching() &&
        (is_versioned ? *(uint32_t *)content == DLPACK_MAJOR : name && !strcmp(name, "dltensor")) &&
        cs_describe_exported((const dl_tensor *)((char *)content + is_versioned * BEFORE_VERSIONED_TENSOR),
                             &note))
        cs_note_in_block(&note, CS_SOME_TAKER);
    return PyCapsule_New(content, name, destructor);
}

void cs_watch_exporter(const cs_image *image) {
    if (strstr(image->path, "/libtorch_python."))
        cs_image_redirect(image, "PyCapsule_New", (uintptr_t)new_capsule);
}
