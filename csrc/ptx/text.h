/* What the files that read PTX share: tokens, declarations, and the table of names. */
#ifndef CS_TEXT_H
#define CS_TEXT_H
#include <setjmp.h>
#include <string.h>

#include "ptx.h"

/* A word, a modifier with its dot, a string, or one sign. It is empty at the end of the text. */
typedef struct {
    const char *at;
    size_t length;
} cs_token;

typedef struct {
    cs_token name;
    cs_type type;
    int64_t alignment, count; /* the count is -1 for an array with no size */
    bool is_array, is_range;  /* a range is as in %r<16> */
} cs_declaration;

enum cs_name_kind {
    CS_NAMES_REGISTER,
    CS_NAMES_VARIABLE,
    CS_NAMES_ARGUMENT, /* of a call, or its result */
    CS_NAMES_LABEL,
    CS_NAMES_FUNCTION,
    CS_NAMES_KERNEL,
    CS_NAMES_FILE
};

typedef struct cs_name {
    struct cs_name *next;
    cs_token text;
    uint64_t scope;
    int kind;
    cs_term term;
    const char *rest; /* where its declaration goes on */
    int64_t range;    /* the 16 in %r<16>, which is kept under the complement of its scope */
    bool is_open;     /* a function that is being read */
} cs_name;

typedef struct {
    cs_name *buckets[1 << 14];
    size_t count, most;
} cs_names;

struct cs_ptx {
    char *text;
    cs_names names;
    int work;         /* in tokens */
    bool is_complete; /* there was room and time for every name */
};

enum { CS_LONGEST_DECLARATION = 16 }; /* in modifiers and dimensions */

/* tokens.c */
cs_token cs_next_token(const char **at);
bool cs_take_sign(const char **at, char sign);       /* only if it comes next */
cs_type cs_type_named(cs_token modifier);            /* its kind is 0 if it names none */
int cs_space_named(cs_token modifier);               /* or CS_GENERIC */
bool cs_is_among(cs_token token, const char *words); /* which spaces separate */
bool cs_read_integer(cs_token token, int64_t *value);
/* From after the space, or the comma, to after the size. `x` starts as zeros. */
bool cs_read_declaration(const char **at, cs_declaration *x);

static inline bool cs_is(cs_token token, const char *text) {
    return token.length == strlen(text) && !memcmp(token.at, text, token.length);
}

/* module.c. Adding gives null if there is no room. */
cs_name *cs_find_name(cs_names *names, cs_token text, uint64_t scope);
cs_name *cs_add_name(cs_names *names, cs_token text, uint64_t scope, int kind);
void cs_clear_names(cs_names *names);

/* parse.c reads a kernel's structure, and decode.c each instruction. A failure jumps out. */
typedef struct {
    cs_ptx *ptx;
    cs_program *program;
    bool is_whole, calls_by_pointer;
    const char *opcode;       /* of the instruction that is being read */
    const char *at, *counted; /* `bytes_read` includes the text up to the second */
    cs_names names;
    uint32_t scope, scope_count, *parents;
    uint32_t line, last_label;
    int64_t file, depth, bytes_read;
    struct cs_jump {
        cs_token label;
        uint32_t scope, instruction;
    } *jumps;
    uint32_t jump_count;
    jmp_buf failed;
} cs_parser;

/* code.c. A whole program may be larger, since no launch on a GPU waits for it. */
enum { CS_WHOLE_SCALE = 16 };
_Noreturn void cs_stop_parsing(cs_parser *p, int reading);
void cs_read_from(cs_parser *p, const char *at);
cs_token cs_read_token(cs_parser *p);
void *cs_room_for(cs_parser *p, void *array, uint32_t count, size_t size); /* for one more */
cs_name *cs_define(cs_parser *p, cs_token text, uint64_t scope, int kind);
cs_name *cs_look_up(cs_parser *p, cs_token text, uint32_t scope);
cs_term cs_new_register(cs_parser *p, int bits);
cs_term cs_new_variable(cs_parser *p, int space, const cs_declaration *x);
void cs_add_function(cs_parser *p, const char *text); /* after the last, which it does not count */
void cs_need_function(cs_parser *p, cs_token name);   /* if the module has one of this name */
void cs_emit(cs_parser *p, cs_instruction x, const cs_term *terms);
uint32_t cs_emit_branch(cs_parser *p, cs_term condition); /* the caller gives it its target */
void cs_emit_jump(cs_parser *p, cs_term condition, cs_token label);
void cs_land_here(cs_parser *p, uint32_t branch);

static inline uint32_t cs_place_of(const cs_parser *p, const char *at) {
    return (uint32_t)(at - p->ptx->text);
}

/* decode.c */
cs_term cs_term_named(cs_parser *p, cs_token name);
void cs_decode(cs_parser *p, cs_token opcode);

#endif
