/* Feeds the map of arrays from torch's caching allocator and from NumPy's default one. */
#ifndef CS_ALLOCATORS_H
#define CS_ALLOCATORS_H

#include <stdbool.h>

#include "core/image.h"

/* For every loaded object, any number of times, from one thread at a time. It is safe inside the
 * dynamic loader. */
void cs_hook_allocators(const cs_image *image);

bool cs_torch_is_hooked(void);
bool cs_torch_has_reported(void);
bool cs_sees_torch_cpu_frees(void); /* true once one has been seen */

/* Takes a PyDataMem_Handler, under the GIL. False if its layout is not the known one. */
bool cs_hook_numpy(void *handler);

#endif
