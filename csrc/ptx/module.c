/* Lists where a module's kernels, functions, variables and files are declared, and skips their bodies. */
#include <stdlib.h>

#include "text.h"

static cs_name **bucket_of(cs_names *names, cs_token text, uint64_t scope) {
    uint64_t hash = scope;
    for (size_t i = 0; i < text.length; i++) hash = hash * 0x100000001b3 + (unsigned char)text.at[i];
    return &names->buckets[hash * 0x9e3779b97f4a7c15 >> 50];
}

cs_name *cs_find_name(cs_names *names, cs_token text, uint64_t scope) {
    cs_name *x = *bucket_of(names, text, scope);
    while (x &&
           (x->scope != scope || x->text.length != text.length || memcmp(x->text.at, text.at, text.length)))
        x = x->next;
    return x;
}

cs_name *cs_add_name(cs_names *names, cs_token text, uint64_t scope, int kind) {
    cs_name *x = cs_find_name(names, text, scope), **bucket = bucket_of(names, text, scope);
    if (!x && names->count++ < names->most && (x = malloc(sizeof *x)))
        *x = (cs_name){*bucket, text, .scope = scope}, *bucket = x;
    if (x) x->kind = kind;
    return x;
}

void cs_clear_names(cs_names *names) {
    for (size_t i = 0; i < sizeof names->buckets / sizeof *names->buckets; i++)
        for (cs_name *x; (x = names->buckets[i]); free(x)) names->buckets[i] = x->next;
}

/* It gives an empty token once the module has taken too much work. */
static cs_token next_token(cs_ptx *ptx, const char **at, int work) {
    if ((ptx->work += work) > 1 << 22) ptx->is_complete = false, *at = "";
    return cs_next_token(at);
}

/* To after the closing brace. Most of a module's text goes by here, so it looks at few characters. */
static void skip_body(cs_ptx *ptx, const char **at) {
    for (size_t depth = 1; depth && *(*at += strcspn(*at, "{}/\""));) {
        char sign = *next_token(ptx, at, 1).at;
        depth += (size_t)((sign == '{') - (sign == '}'));
    }
}

static void note(cs_ptx *ptx, cs_token text, int kind, const char *rest) {
    cs_name *x = cs_add_name(&ptx->names, text, 0, kind);
    if (x) x->rest = rest;
    else ptx->is_complete = false;
}

/* Its name is the first word outside brackets. One with no body is defined later, or elsewhere. */
static void index_function(cs_ptx *ptx, const char **at, int kind) {
    const char *rest = *at;
    cs_token name = {0}, x;
    for (int depth = 0; (x = next_token(ptx, at, 1)).length && *x.at != ';' && *x.at != '{';) {
        depth += (*x.at == '(') - (*x.at == ')');
        if (!depth && !name.at && *x.at != ')' && *x.at != '.') name = x;
    }
    if (*x.at != '{' || !name.at) return;
    note(ptx, name, kind, rest);
    skip_body(ptx, at);
}

cs_ptx *cs_index_ptx(char *text) {
    cs_ptx *ptx = calloc(1, sizeof *ptx);
    if (!ptx) return free(text), NULL;
    ptx->text = text, ptx->is_complete = true, ptx->names.most = 2 * CS_MOST_INSTRUCTIONS;
    const char *at = text;
    for (cs_token x; (x = next_token(ptx, &at, CS_LONGEST_DECLARATION)).length;) {
        cs_declaration variable = {0};
        if (cs_is(x, ".entry")) index_function(ptx, &at, CS_NAMES_KERNEL);
        else if (cs_is(x, ".func")) index_function(ptx, &at, CS_NAMES_FUNCTION);
        else if (cs_is(x, ".file")) x = cs_next_token(&at), note(ptx, x, CS_NAMES_FILE, at);
        else if (*x.at == '{') skip_body(ptx, &at);
        else if (cs_space_named(x) && cs_read_declaration(&at, &variable))
            note(ptx, variable.name, CS_NAMES_VARIABLE, x.at);
    }
    return ptx;
}

bool cs_has_kernel(cs_ptx *ptx, const char *name) {
    const cs_name *found = cs_find_name(&ptx->names, (cs_token){name, strlen(name)}, 0);
    return found && found->kind == CS_NAMES_KERNEL;
}

void cs_free_ptx(cs_ptx *ptx) {
    if (!ptx) return;
    cs_clear_names(&ptx->names);
    free(ptx->text);
    free(ptx);
}
