/* Most of this runs in a signal handler, without the GIL, perhaps on a small stack and with a
 * damaged heap. So it allocates nothing, and only reads the arguments, which the call keeps alive. */
#include "crashes.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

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
    cs_name_site(routine < 0 && function ? (uintptr_t)cs_unhooked((void *)(uintptr_t)function) + 1 : 0,
                 &site);
    snprintf(crash->function, sizeof crash->function, "%s",
             routine < 0 ? site.symbol : cs_routines[routine].name);
    memcpy(crash->library, site.library, sizeof crash->library);
    const cs_call *inner = cs_innermost_call;
    crash->inside = inner && routine < 0 ? inner->routine->number : -1;
}

/* It imports from one of CUDA's libraries, or has a static runtime. */
static bool uses_cuda(const cs_image *image) {
    for (size_t i = 0; i < image->symbol_count; i++) {
        const char *name = image->names + image->symbols[i].st_name;
        if (image->symbols[i].st_shndx == SHN_UNDEF &&
            (!strcmp(name, "dlmopen") || !strncmp(name, "__cuda", 6) || cs_library_of(name)))
            return true;
    }
    return false;
}

static struct {
    uint64_t low, high;
} users_libraries[256];
static atomic_uint library_count;

void cs_watch_for_crash_in(const cs_image *image) {
    unsigned at = 0;
    while (at < library_count && users_libraries[at].low != image->low) at++;
    if (at == CS_LENGTH(users_libraries) || !uses_cuda(image)) return;
    users_libraries[at].low = image->low, users_libraries[at].high = image->high;
    if (at == library_count) library_count++;
}

static _Unwind_Reason_Code find_users_frame(struct _Unwind_Context *frame, void *found) {
    enum { MOST_FRAMES = 64 };
    uint64_t address = _Unwind_GetIP(frame), *place = found, *frames = place + 1;
    for (unsigned i = 0; i < library_count; i++)
        if (address >= users_libraries[i].low && address < users_libraries[i].high) *place = address;
    return *place || ++*frames == MOST_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* A library that gives up because we refused its call has been told of already. */
static bool follows_refusal(uint64_t scope) {
    uint64_t parent;
    cs_lock(CS_SCOPE_LOCK);
    const cs_unreported *unreported = cs_unreported_in(scope, &parent);
    bool follows = unreported && unreported->first_at;
    cs_unlock(CS_SCOPE_LOCK);
    return follows;
}

/* With no call from Python, `function` is the place in the library. */
static void record_crash(cs_open_call *call, uint64_t function, const siginfo_t *info) {
    static cs_record record;
    cs_scope_facts scope;
    if (!cs_locks_can_be_taken() || !cs_find_scope(function, &scope) ||
        (call ? call->foreign_call->has_refusal : follows_refusal(scope.id)))
        return;
    memset(&record, 0, sizeof record);
    record.scope = scope.id, record.foreign_call = record.key = call ? call->foreign_call->id : 0;
    record.count = 1, record.fault_count = 1;
    cs_crash *crash = &record.crash;
    crash->signal = info->si_signo;
    crash->has_address = (crash->signal == SIGSEGV || crash->signal == SIGBUS) && info->si_code > 0 &&
                         info->si_code != SI_KERNEL;
    crash->address = (uintptr_t)info->si_addr;
    name_function(function, crash);
    if ((crash->has_arguments = call != NULL))
        describe_arguments(call->arguments, crash->arguments, sizeof crash->arguments);
    cs_python_stack(record.site.stack, sizeof record.site.stack);

    cs_fault *fault = record.faults;
    fault->rule = CS_NATIVE_CRASH, fault->argument = fault->access.entry = -1;
    fault->has_history = fault->suspected = cs_last_suspected(&record.earlier);
    cs_lock(CS_SCOPE_LOCK);
    const cs_policy *policy = cs_policy_of(scope.id);
    if (policy)
        fault->severity = cs_severity(policy, CS_NATIVE_CRASH, CS_CERTAIN, crash->function, crash->library);
    if (fault->severity != CS_IGNORED) cs_keep_record(&record, false, true);
    if (call) call->crashed = fault->severity != CS_IGNORED;
    cs_unlock(CS_SCOPE_LOCK);
}

/* A second thread that crashes must not end the process before the first has been recorded. */
static void on_crash(const void *info) {
    enum { PATIENCE_SECONDS = 3 };
    static atomic_bool busy;
    cs_open_call *call = has_key ? pthread_getspecific(innermost) : NULL;
    uint64_t found[2] = {call ? call->foreign_call->function : 0};
    if (!call && library_count) {
        cs_print_exit_report(); /* first, since a damaged stack may end the search, and the process */
        _Unwind_Backtrace(find_users_frame, found);
    }
    if (call ? call->crashed : !*found) return;
    if (atomic_exchange(&busy, true)) {
        sleep(PATIENCE_SECONDS);
        return;
    }
    record_crash(call, *found, info);
    cs_print_exit_report();
    busy = false;
}

void cs_arm_for_crashes(void) {
    if (library_count) cs_watch_crashes(on_crash);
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
