/* The parameters of the user's own kernels. They are learnt at a kernel's first foreign launch. */
#ifndef CS_SIGNATURES_H
#define CS_SIGNATURES_H

#include "core/mangled.h"
#include "state.h"

typedef struct {
    size_t offset, size;  /* as the driver gives them */
    cs_declared declared; /* all zero unless the signature is typed */
} cs_parameter;

typedef struct cs_signature {
    struct cs_signature *next;
    atomic_uint era; /* in which it was last found to be true */
    const cs_kernel *kernel;
    bool typed, damaged, of_a_library;
    int count; /* 0 too if the driver would not say */
    cs_parameter parameters[];
} cs_signature;

/* `path` is the library that launches it. The result is never freed; null if memory has run out. */
const cs_signature *cs_signature_of(const cs_kernel *kernel, const char *path);

#endif
