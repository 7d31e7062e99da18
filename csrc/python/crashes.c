/* Most of this runs in a signal handler, without the GIL, perhaps on a small stack and with a
 * damaged heap. So it allocates nothing, and only reads the arguments, which the call keeps alive. */
#include "crashes.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/locks.h"
#include "hook/hook.h"

/* A thread's first use of a _Thread_local variable allocates, and reading a key does not. */
static pthread_key_t innermost;
static bool has_key;

/* How type objects and ctypes's data begin. The functions that would tell need the GIL. */
typedef struct {
    PyVarObject head;
    const char *name;
} type_start;

typedef struct {
    PyObject head;
    void *bytes;
} ctypes_start;

static const char *name_of(PyTypeObject *type) {
    const char *name = ((const type_start *)type)->name, *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static bool derives_from(PyObject *x, const char *name) {
    for (PyTypeObject *type = Py_TYPE(x); type; type = PyType_GetSlot(type, Py_tp_base))
        if (!strcmp(((const type_start *)type)->name, name)) return true;
    return false;
}

static int describe(PyObject *x, char *text, size_t room) {
    const char *type = name_of(Py_TYPE(x));
    int overflow = 1;
    long long number = PyLong_CheckExact(x) ? PyLong_AsLongLongAndOverflow(x, &overflow) : 0;
    if (!overflow) return snprintf(text, room, number > UINT32_MAX ? "%#llx" : "%lld", number);
    if (x == Py_None) return snprintf(text, room, "None");
    if (PyFloat_CheckExact(x)) return snprintf(text, room, "%g", PyFloat_AsDouble(x));
    if (!strcmp(type, "CArgObject")) return snprintf(text, room, "byref(...)");
    if (!derives_from(x, "_ctypes._CData")) return snprintf(text, room, "<%s>", type);

    const void *bytes = ((const ctypes_start *)x)->bytes;
    if (derives_from(x, "c_void_p") || derives_from(x, "c_char_p") || derives_from(x, "_ctypes._Pointer"))
        return snprintf(text, room, "%s(%#llx)", type, *(const unsigned long long *)bytes);
    if (derives_from(x, "c_int")) return snprintf(text, room, "%s(%d)", type, *(const int *)bytes);
    if (derives_from(x, "c_uint")) return snprintf(text, room, "%s(%u)", type, *(const unsigned *)bytes);
    if (derives_from(x, "c_long")) return snprintf(text, room, "%s(%ld)", type, *(const long *)bytes);
    if (derives_from(x, "c_ulong"))
        return snprintf(text, room, "%s(%lu)", type, *(const unsigned long *)bytes);
    if (derives_from(x, "c_float")) return snprintf(text, room, "%s(%g)", type, *(const float *)bytes);
    if (derives_from(x, "c_double")) return snprintf(text, room, "%s(%g)", type, *(const double *)bytes);
    return snprintf(text, room, "<%s at %p>", type, bytes);
}

static void describe_arguments(PyObject *arguments, char *text, size_t room) {
    static const char more[] = "...";
    size_t length = 0;
    room -= sizeof more;
    for (Py_ssize_t i = 0; i < Py_SIZE(arguments) && length < room; i++) {
        if (i) length += (size_t)snprintf(text + length, room - length, ", ");
        if (length < room)
            length += (size_t)describe(PyTuple_GetItem(arguments, i), text + length, room - length);
    }
    if (length >= room) strcat(text, more);
}

static void name_function(uint64_t function, cs_crash *crash) {
    static cs_site site;
    int routine = cs_routine_at(function);
    cs_name_site(routine < 0 && function ? function + 1 : 0, &site);
    snprintf(crash->function, sizeof crash->function, "%s",
             routine < 0 ? site.symbol : cs_routines[routine].name);
    memcpy(crash->library, site.library, sizeof crash->library);
    const cs_call *inner = cs_innermost_call;
    crash->inside = inner && routine < 0 ? (int)(inner->routine - cs_routines) : -1;
}

static void record_crash(cs_open_call *call, const siginfo_t *info) {
    static cs_record record;
    const cs_foreign_call *foreign_call = call->foreign_call;
    cs_scope_facts scope;
    /* A library that gives up because we refused its call has been told of already. */
    if (foreign_call->has_refusal || !cs_locks_can_be_taken() ||
        !cs_find_scope(foreign_call->function, &scope))
        return;
    memset(&record, 0, sizeof record);
    record.scope = scope.id, record.foreign_call = record.key = foreign_call->id;
    record.count = 1, record.fault_count = 1;
    cs_crash *crash = &record.crash;
    crash->signal = info->si_signo;
    crash->has_address = (crash->signal == SIGSEGV || crash->signal == SIGBUS) && info->si_code > 0 &&
                         info->si_code != SI_KERNEL;
    crash->address = (uintptr_t)info->si_addr;
    name_function(foreign_call->function, crash);
    describe_arguments(call->arguments, crash->arguments, sizeof crash->arguments);
    cs_python_stack(record.site.stack, sizeof record.site.stack);

    cs_fault *fault = record.faults;
    fault->rule = CS_NATIVE_CRASH, fault->argument = fault->access.entry = -1;
    fault->has_history = fault->suspected = cs_last_suspected(&record.earlier);
    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_policy_of(scope.id);
    if (policy)
        fault->severity = cs_severity(policy, CS_NATIVE_CRASH, CS_CERTAIN, crash->function, crash->library);
    if ((call->crashed = fault->severity != CS_IGNORED)) cs_keep_record(&record, false, true);
    cs_unlock(CS_SCOPE_LOCK);
}

/* A second thread that crashes must not end the process before the first has been recorded. */
static void on_crash(const void *info) {
    enum { PATIENCE_SECONDS = 3 };
    static atomic_bool busy;
    cs_open_call *call = pthread_getspecific(innermost);
    if (!call || call->crashed) return;
    if (atomic_exchange(&busy, true)) {
        sleep(PATIENCE_SECONDS);
        return;
    }
    record_crash(call, info);
    cs_print_exit_report();
    busy = false;
}

cs_open_call *cs_swap_open_call(cs_open_call *call) {
    if (!has_key) return NULL;
    cs_open_call *before = pthread_getspecific(innermost);
    pthread_setspecific(innermost, call);
    return before;
}

void cs_open_foreign_call(cs_open_call *call, const cs_foreign_call *foreign_call, PyObject *arguments) {
    static uint64_t armed_for;
    if (!has_key) has_key = !pthread_key_create(&innermost, NULL);
    *call = (cs_open_call){.foreign_call = has_key ? foreign_call : NULL, .arguments = arguments};
    if (!has_key) return;
    /* Again for each guard, since whoever removes an earlier handler removes ours with it. */
    uint64_t guard = cs_current_guard() + 1;
    if (guard > armed_for) armed_for = guard, cs_watch_crashes(on_crash);
    call->outer = cs_swap_open_call(call);
}

void cs_close_foreign_call(cs_open_call *call) {
    if (call->foreign_call) pthread_setspecific(innermost, call->outer);
    /* A handler beneath faulthandler's has recovered after all. */
    if (call->crashed) cs_withdraw_crash(call->foreign_call->id);
}
