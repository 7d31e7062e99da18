/* Sees a static CUDA runtime look for the driver. Where there is none, it does nothing else that
 * could be seen. It looks only once, so only its first attempt to start is noted. */
#include <dlfcn.h>
#include <string.h>

#include "core/image.h"
#include "hook.h"

/* dlopen searches by its caller's RUNPATH, so this must end in a jump. The build sees to that. */
static void *watched_dlopen(const char *name, int mode) {
    if (name && !strcmp(name, "libcuda.so.1"))
        cs_note_need_of_cuda((uintptr_t)__builtin_return_address(0), true);
    return dlopen(name, mode);
}

/* Such a runtime is known by its import of dlmopen, which hardly anything else has. */
void cs_hook_driver_search(const cs_image *image) {
    if (cs_kind_of_library(image->path) == CS_USER && cs_image_imports(image, "dlmopen"))
        cs_image_redirect(image, "dlopen", (uintptr_t)watched_dlopen);
}
