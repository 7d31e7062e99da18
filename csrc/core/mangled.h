/* What a kernel's name says of its parameters. */
#ifndef CS_MANGLED_H
#define CS_MANGLED_H

#include "core.h"
#include "ptx/ptx.h"

enum { CS_LONGEST_SYMBOL = 1024 };

typedef struct {
    bool is_pointer, is_const;
    int type; /* of what it points at */
    char spelling[CS_SPELLING_SIZE];
} cs_declared;

enum { CS_UNREADABLE_NAME = -1, CS_LIBRARY_KERNEL = -2 };

/* mangled.c. Returns how many parameters there are, or one of the two reasons above. */
int cs_read_mangled_name(const char *symbol, cs_declared parameters[CS_MAX_PARAMETERS]);

/* stubs.c. The mangled name of an extern "C" kernel, from the file that nvcc compiled it into. */
bool cs_find_stub(const char *path, const char *kernel, char symbol[CS_LONGEST_SYMBOL]);

#endif
