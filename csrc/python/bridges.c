/* A bridge gives up the GIL just before it calls, and takes it again just after. Those are the two moments at
 * which Python can be asked, so we step between the bridge and those two functions. */
#include "bridges.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "passes/passes.h"

static PyObject *is_dropped;
static PyThreadState *(*holder_of_gil)(void);

static bool is_in_a_framework(const char *module) {
    size_t length = strcspn(module, ".");
    for (const char *const *package = cs_framework_packages; *package; package++)
        if (length == strlen(*package) && !strncmp(module, *package, length)) return true;
    return false;
}

/* It goes by the name of the running module, and reads none of its variables. */
int cs_who_runs(void) {
    static PyObject *key, *last_name;
    static int last_answer;
    if (!key && !(key = PyUnicode_InternFromString("__name__"))) return CS_NOT_ASKED;
    PyObject *globals = PyEval_GetGlobals(), *name = globals ? PyDict_GetItem(globals, key) : NULL;
    if (!name || !PyUnicode_CheckExact(name)) return CS_NOT_ASKED;
    if (name == last_name) return last_answer;
    const char *text = PyErr_Occurred() ? NULL : PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text) return CS_NOT_ASKED;
    Py_XDECREF(last_name);
    last_name = Py_NewRef(name);
    return last_answer = is_in_a_framework(text) ? CS_FRAMEWORK_RUNS : CS_USER_RUNS;
}

static int ask_if_gil_is_held(void) {
    PyThreadState *holder = is_dropped ? holder_of_gil() : NULL;
    return holder && holder == PyGILState_GetThisThreadState() ? cs_who_runs() : CS_NOT_ASKED;
}

static int raise_again(void *error) {
    PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)error), error);
    return Py_DECREF((PyObject *)error), -1;
}

/* A signal's handler may raise meanwhile. That is put off, since the bridge would not expect an exception. */
bool cs_is_result_dropped(void) {
    if (!is_dropped || PyErr_Occurred()) return false;
    PyObject *answer = PyObject_CallNoArgs(is_dropped), *type, *error, *traceback;
    if (answer) return Py_DECREF(answer), answer == Py_True;
    if (PyErr_ExceptionMatches(PyExc_RecursionError)) return PyErr_Clear(), false;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (Py_AddPendingCall(raise_again, error)) Py_DECREF(error);
    Py_XDECREF(traceback);
    return Py_DECREF(type), false;
}

static PyThreadState *give_up_gil(void) {
    if (is_dropped && cs_watching()) cs_running_python = cs_who_runs();
    return PyEval_SaveThread();
}

static void take_gil(PyThreadState *state) {
    cs_running_python = CS_NOT_ASKED;
    PyEval_RestoreThread(state);
    if (cs_holds_failures && cs_awaits_python(0)) cs_python_has_result(0, false, 0);
}

/* For a bridge that returns a status, where the others raise an exception. */
static void take_gil_with_status(PyThreadState *state) {
    cs_running_python = CS_NOT_ASKED;
    PyEval_RestoreThread(state);
    int saved = errno;
    if (cs_holds_failures && cs_awaits_python(0)) cs_python_has_result(0, cs_is_result_dropped(), 0);
    errno = saved;
}

/* ctypes has a boundary of its own, and may be a part of the interpreter. */
void cs_watch_bridge(const cs_image *image) {
    if (!*image->path || strstr(image->path, "/libpython") || strstr(image->path, "/_ctypes.")) return;
    bool returns_status = strstr(image->path, "/cuda/bindings/") || strstr(image->path, "/_cffi_backend.");
    if (cs_image_redirect(image, "PyEval_RestoreThread",
                          (uintptr_t)(returns_status ? take_gil_with_status : take_gil)))
        cs_image_redirect(image, "PyEval_SaveThread", (uintptr_t)give_up_gil);
}

void cs_start_bridges(PyObject *function) {
    is_dropped = Py_NewRef(function);
    holder_of_gil = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked")
                        ?: dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    dlerror();
    if (holder_of_gil) cs_ask_who_runs = ask_if_gil_is_held;
}

void cs_stop_bridges(void) { is_dropped = NULL; }
