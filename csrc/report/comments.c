/* Reads the comment "# cublas-safe: ignore[rule, ...]" on a line of Python. This is not left to Python,
 * because the call that it accepts must go ahead, and a thunk cannot wait for the GIL.
 * A kernel's line cannot have one: only a launch's first fault is found, and it would hide the others. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

enum { LARGEST_SOURCE = 16 << 20 };

/* The list only grows, so it is read without a lock. */
typedef struct source {
    struct source *next;
    char *name, *text;
} source;
static source *_Atomic given;

void cs_give_source(const char *name, const char *text) {
    source *s = malloc(sizeof *s);
    if (!s) return;
    *s = (source){given, strdup(name), strdup(text)};
    if (s->name && s->text) given = s;
    else free(s->name), free(s->text), free(s);
}

atomic_bool cs_has_met_comment;

/* Goes to the first # that is outside a string, or else to the end of the line. */
static const char *skip_code(const char *at) {
    for (char quote = 0; !strchr("\r\n", *at) && (quote || *at != '#'); at++)
        if (quote && *at == '\\' && !strchr("\r\n", at[1])) at++;
        else if (*at == quote) quote = 0;
        else if (!quote && strchr("\"'", *at)) quote = *at;
    return at;
}

static bool text_ignores(const char *at, int line, int rule) {
    char comment[1024], rules[sizeof comment], verb[8], *rest;
    while (*at && --line > 0) at += strcspn(at, "\r\n"), at += *at == '\r', at += *at == '\n';
    at = skip_code(at);
    snprintf(comment, sizeof comment, "%.*s", (int)strcspn(at, "\r\n"), at);
    for (at = comment; (at = strcasestr(at, "cublas-safe:")); at++)
        if (sscanf(strchr(at, ':'), ": %7[a-zA-Z] [%[^]]", verb, rules) == 2 && !strcasecmp(verb, "ignore"))
            for (char *x = strtok_r(rules, ", \t", &rest); x; x = strtok_r(NULL, ", \t", &rest))
                if (!strcasecmp(x, cs_rule_id(rule))) return cs_has_met_comment = true;
    return false;
}

bool cs_comment_ignores(const char *file, int line, int rule) {
    if (line < 1) return false;
    for (const source *s = given; s; s = s->next)
        if (!strcmp(s->name, file)) return text_ignores(s->text, line, rule);
    cs_bytes text = cs_read_binary(file, LARGEST_SOURCE);
    bool ignores = text.at && text_ignores(text.at, line, rule);
    return free((void *)text.at), ignores;
}

/* faulthandler writes a character beyond ASCII as \xhh, \uhhhh or \Uhhhhhhhh. This gives UTF-8. */
static void unescape(char *text) {
    char *to = text;
    for (unsigned code; *text;) {
        int length = 0;
        if (sscanf(text, "\\x%2x%n", &code, &length) < 1 && sscanf(text, "\\u%4x%n", &code, &length) < 1 &&
            sscanf(text, "\\U%8x%n", &code, &length) < 1) {
            *to++ = *text++;
            continue;
        }
        bool is_byte = code < 0x80 || code >> 7 == 0xdc80 >> 7; /* the second is a byte that was not UTF-8 */
        int more = is_byte ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        *to++ = (char)(is_byte ? code : 0xff80 >> more | code >> 6 * more);
        while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
        text += length;
    }
    *to = 0;
}

bool cs_stack_ignores(const char *stack, int rule) {
    char file[sizeof((cs_site *)0)->stack];
    for (const char *at = stack, *end; (at = strchr(at, '"')) && (end = strstr(at, "\", line "));
         at = end + 1) {
        snprintf(file, sizeof file, "%.*s", (int)(end - at - 1), at + 1);
        unescape(file);
        if (cs_comment_ignores(file, atoi(end + strlen("\", line ")), rule)) return true;
    }
    return false;
}
