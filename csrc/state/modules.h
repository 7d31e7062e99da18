/* The code behind the user's kernels, and what their launches touch. */
#ifndef CS_MODULES_H
#define CS_MODULES_H

#include "ptx/footprint.h"
#include "signatures.h"

/* modules.c. A handle is a module's or a library's. With no binary, its code is not known. */
void cs_module_loaded(uint64_t handle, const void *binary, const char *path);
void cs_module_of_library(uint64_t module, uint64_t library);
void cs_module_unloaded(uint64_t handle);

/* sources.c. A compiler has made this cubin from this PTX, which is taken over. The second gives a copy. */
void cs_keep_ptx(const void *cubin, char *ptx);
cs_bytes cs_ptx_behind(cs_bytes binary);

typedef struct {
    uint64_t serial; /* no other code ever has it */
    int reading;     /* why there is no analysis */
    cs_analysis *analysis;
} cs_code;

/* Takes CS_KERNEL_LOCK. The kernel's PTX is read at its first launch. */
const cs_code *cs_lock_code(const cs_signature *signature, int device);

/* footprints.c. It packs the parameters' `values` into `arguments`, and gives a cs_reading. */
int cs_find_footprint(const cs_signature *signature, int device, const cs_launch_shape *shape,
                      const void *const *values, uint64_t arguments[CS_WORDS], cs_footprint **found);
void cs_release_footprint(cs_footprint *footprint); /* it may be null */

#endif
