/* Watches the functions that have no row: cuSPARSE's, cuDNN's, most of the driver's and the runtime's, and
 * those of a later release. The user's calls are seen to fail, and whoever's calls touch data are counted. */
#include <stdlib.h>
#include <string.h>

#include "hook.h"
#include "libraries/libraries.h"
#include "state/modules.h"

/* What is done for a function, as bits. The rest of the number is its place in the tally, if it is counted.
 */
enum {
    KNOWN = 1,
    MAY_ORDER = 2,
    MAKES_HANDLE = 4,
    ENDS_HANDLE = 8,
    READS_ERROR = 16,
    GIVES_CUBIN = 32,
    TAKES_CONFIGURATION = 64,
    COUNTED = 128,
    PLACE = 256
};

static int duties_of(cs_export *export) {
    int duties = atomic_load_explicit(&export->duties, memory_order_relaxed);
    if (duties) return duties;
    const cs_library *library = export->routine.library;
    const char *name = export->name;
    duties = KNOWN | !strcmp(name, library->create) * MAKES_HANDLE |
             !strcmp(name, library->destroy) * ENDS_HANDLE |
             (!strcmp(name, "cudaGetLastError") || !strcmp(name, "cudaPeekAtLastError")) * READS_ERROR |
             !strcmp(name, "nvrtcGetCUBIN") * GIVES_CUBIN |
             !strcmp(name, "__cudaPopCallConfiguration") * TAKES_CONFIGURATION;
    if (cs_is_counted(name)) duties |= COUNTED | cs_may_order_anything(name) * MAY_ORDER;
    export->is_for_user_alone = (duties & ~TAKES_CONFIGURATION) == KNOWN;
    return export->duties = duties;
}

bool cs_is_for_user_alone(void *thunk) {
    for (int i = 0; i < cs_export_count; i++)
        if (cs_exports[i].thunk == thunk) return duties_of(&cs_exports[i]) && cs_exports[i].is_for_user_alone;
    return false;
}

bool cs_concerns_us(cs_export *export, uint64_t caller) {
    if (duties_of(export) & READS_ERROR) return cs_holds_failures;
    return !export->is_for_user_alone || (cs_watching() && cs_may_be_users(caller));
}

static void count(cs_call *call, cs_export *export, int duties) {
    if (call->scope.id && duties < PLACE) export->duties = duties += cs_unknown_number(export->name) * PLACE;
    if (call->scope.id) cs_count_unchecked(call, duties / PLACE), call->undecided = true;
    if (duties & MAY_ORDER) call->scope.id ? cs_note_unknown_order() : cs_miss_work();
}

/* Whatever the first argument is for, it cannot be another library's handle. cuBLASLt takes cuBLAS's. */
static bool takes_first_argument(cs_call *call) {
    uint64_t first = (uint64_t)call->values[0];
    int kind = *call->routine->library->create && cs_is_foreign(call) ? cs_kind_of_handle(first) - 1 : -1;
    if (kind < 0 || kind >= CS_LIBRARY_COUNT ||
        (kind == CS_CUBLAS_LIBRARY && cs_is_of(call->routine, CS_LT_LIBRARY)))
        return true;
    return cs_check_kind(call, 0, first, cs_kind_of_own_handle(call)) || !cs_report_faults(call);
}

bool cs_begin_export(cs_call *call, cs_export *export, uint64_t caller, const int64_t *values) {
    static const cs_getters none;
    int duties = duties_of(export), saved = errno;
    cs_start_call(call, &export->routine, values);
    call->caller.address = call->return_address = caller, call->get = &none, call->outer = cs_innermost_call;
    if (!cs_covers_inner_calls(call->outer)) {
        if (cs_watching()) cs_find_scope_in(call->foreign_call, caller, &call->scope);
        if (call->scope.id && !takes_first_argument(call)) return errno = saved, false;
        if (duties & COUNTED) count(call, export, duties);
    }
    if (duties & ENDS_HANDLE) cs_note_kind((uint64_t)values[0], 0);
    if (cs_is_of(call->routine, CS_RUNTIME_LIBRARY) && !cs_runtime_call && cs_is_foreign(call))
        cs_runtime_call = call;
    return errno = saved, true;
}

/* NVRTC has the PTX too, though the cubin lacks it. */
static void keep_ptx(const cs_export *export, void *program, const void *cubin) {
    cs_image image;
    size_t size = 0;
    if (!cs_image_at((uintptr_t)export->function, &image)) return;
    cs_image_read_symbols(&image);
    int (*get_size)(void *, size_t *) = cs_unhooked(cs_image_lookup(&image, "nvrtcGetPTXSize"));
    int (*get)(void *, char *) = cs_unhooked(cs_image_lookup(&image, "nvrtcGetPTX"));
    char *ptx = get && get_size && !get_size(program, &size) && size > 1 && size <= CS_LARGEST_PTX
                    ? malloc(size)
                    : NULL;
    if (ptx && !get(program, ptx)) cs_keep_ptx(cubin, ptx);
    else free(ptx);
}

void cs_end_export(cs_call *call, const cs_export *export, int status) {
    int duties = export->duties;
    if (cs_runtime_call == call) cs_runtime_call = NULL, cs_took_configuration = duties & TAKES_CONFIGURATION;
    if (status == call->routine->library->pending) status = 0;
    if (duties & MAKES_HANDLE && !status) cs_note_kind(cs_stored_in(call, 0), cs_kind_of_own_handle(call));
    if (duties & GIVES_CUBIN && !status && (cs_is_foreign(call) || cs_loads_for_user()))
        keep_ptx(export, (void *)(uintptr_t)call->values[0], (void *)(uintptr_t)call->values[1]);
    if (!(duties & READS_ERROR)) cs_note_outcome(call, status);
    else if (status) cs_note_error_read(call, status);
}
