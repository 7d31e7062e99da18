/* Calls the C++ runtime's demangler safely, and reads a parameter list from what it prints. */
#include "mangled.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *demangle(const char *symbol) {
    typedef char *demangler(const char *, char *, size_t *, int *);
    static _Atomic(demangler *) found;
    if (!found) { /* nvcc links every library to it, so as a rule this loads nothing */
        void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);
        found = runtime ? (demangler *)dlsym(runtime, "__cxa_demangle") : NULL;
        if (!found) dlerror();
    }
    demangler *function = found; /* GCC makes a plain load of an atomic that is called */
    return function ? function(symbol, NULL, NULL, NULL) : NULL;
}

/* If `at` starts a back-reference or a pack expansion, gives its length, and writes as many
 * characters to `plain` that may stand in its place but repeat nothing. */
static size_t make_plain(const char *at, char *plain) {
    if (at[1] == 'p' && (*at == 'D' || *at == 's')) return memcpy(plain, *at == 'D' ? "VK" : "ng", 2), 2;
    if (*at != 'S' && *at != 'T') return 0;
    size_t digits = strspn(at + 1, *at == 'S' ? "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ" : "0123456789");
    if (digits > 2 || at[1 + digits] != '_') return 0;
    if (*at == 'S') memset(plain + 1, '0', digits);
    else *plain = (char)('1' + digits), memset(plain + 1, 'x', digits + 1);
    return digits + 2;
}

/* Each back-reference can double the text, and the demangler cannot be interrupted. Ordinary
 * templates have many of them too, so we restore them one at a time and give up when the text
 * grows too long. */
static bool stays_short(const char *symbol) {
    enum { HARMLESS_REFERENCES = 4, LONGEST_TEXT = 1 << 15 };
    char trial[CS_LONGEST_SYMBOL];
    size_t starts[CS_LONGEST_SYMBOL / 2], count = 0;
    if (snprintf(trial, sizeof trial, "%s", symbol) >= (int)sizeof trial) return false;
    for (size_t at = 0, length; symbol[at]; at += length ? length : 1)
        if ((length = make_plain(symbol + at, trial + at))) starts[count++] = at;
    for (size_t i = HARMLESS_REFERENCES; i < count; i++) {
        memcpy(trial, symbol, starts[i]);
        char *text = demangle(trial);
        bool is_short = text && strlen(text) <= LONGEST_TEXT;
        free(text);
        if (!is_short) return false;
    }
    return true;
}

char *cs_demangle(const char *symbol) { return stays_short(symbol) ? demangle(symbol) : NULL; }

static int nesting(char c) { return strchr("(<[{", c) ? 1 : strchr(")>]}", c) ? -1 : 0; }

/* Cuts it off the end of the text, if it is there. */
static bool cut(char *text, const char *end) {
    size_t length = strlen(text), own = strlen(end);
    if (length < own || strcmp(text + length - own, end)) return false;
    text[length - own] = 0;
    return true;
}

static bool cut_qualifiers(char *text) {
    bool is_const = false;
    for (;;) {
        if (cut(text, " const")) is_const = true;
        else if (!cut(text, " volatile") && !cut(text, " restrict")) return is_const;
    }
}

static cs_declared declare(char *text) {
    cs_declared x = {.type = CS_TYPE_BYTES};
    cut_qualifiers(text);
    snprintf(x.spelling, sizeof x.spelling, "%s", text);
    /* A pointer to a function or to an array does not end in a star. One to a member is an offset. */
    if (!(x.is_pointer = !cut(text, "::*") && cut(text, "*"))) return x;
    x.is_const = cut_qualifiers(text);
    if (cut(text, "*")) x.type = CS_TYPE_POINTER;
    else
        for (const cs_pointee *p = cs_pointees; p->name; p++)
            if (!fnmatch(p->name, text, 0)) x.type = p->type;
    return x;
}

/* The outermost name of a mangled function is the first that has a length. */
static bool is_a_librarys(const char *symbol) {
    char *name;
    if (strncmp(symbol, "_ZN", 3)) return false;
    size_t length = strtoul(symbol + 3, &name, 10);
    for (const char *const *space = cs_library_namespaces; *space; space++)
        if (length == strlen(*space) && !strncmp(name, *space, length)) return true;
    return false;
}

static int split(char *text, cs_declared *parameters) {
    if (!cut(text, ")")) return CS_UNREADABLE_NAME;
    char *start = text + strlen(text);
    for (int depth = -1; depth; depth += nesting(*--start))
        if (start == text) return CS_UNREADABLE_NAME;
    if (*start++ != '(') return CS_UNREADABLE_NAME;
    int count = 0;
    for (bool more = *start; more;) {
        char *end = start;
        for (int depth = 0; *end && (depth || *end != ','); end++) depth += nesting(*end);
        if (count == CS_MAX_PARAMETERS) return CS_UNREADABLE_NAME;
        more = *end;
        *end = 0;
        start += *start == ' ';
        if (*start) parameters[count++] = declare(start); /* an empty pack leaves its comma */
        start = end + 1;
    }
    return count;
}

int cs_read_mangled_name(const char *symbol, cs_declared parameters[CS_MAX_PARAMETERS]) {
    if (is_a_librarys(symbol)) return CS_LIBRARY_KERNEL;
    char *text = cs_demangle(symbol);
    int count = text ? split(text, parameters) : CS_UNREADABLE_NAME;
    free(text);
    return count;
}
