/* The words of PTX, and the declarations that are made of them. */
#include <stdlib.h>

#include "text.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_in_word(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) || c == '_' || c == '$' || c == '%';
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        while (*at && (unsigned char)*at <= ' ') at++;
        if (*at != '/' || (at[1] != '/' && at[1] != '*')) return at;
        const char *end = at[1] == '/' ? strchr(at, '\n') : strstr(at + 2, "*/");
        at = !end ? at + strlen(at) : at[1] == '/' ? end : end + 2;
    }
}

cs_token cs_next_token(const char **at) {
    const char *start = skip_blanks(*at), *end = start + (*start != 0);
    if (*start == '"') {
        while (*end && *end != '"') end += *end == '\\' && end[1] ? 2 : 1;
        end += *end != 0;
    } else if (*start == '.' || is_in_word(*start)) {
        for (;;)
            if (is_in_word(*end) || (*end == '.' && is_digit(*start))) end++;
            else if (*end == ':' && end[1] == ':') end += 2;
            else break;
    }
    *at = end;
    return (cs_token){start, (size_t)(end - start)};
}

bool cs_take_sign(const char **at, char sign) {
    *at = skip_blanks(*at);
    return **at == sign && ++*at;
}

cs_type cs_type_named(cs_token modifier) {
    if (cs_is(modifier, ".pred")) return (cs_type){'p', 1, 1};
    size_t letters = 1;
    while (letters < modifier.length && !is_digit(modifier.at[letters])) letters++;
    if (letters == modifier.length || letters < 2 || letters > 3 || !strchr("busfte", modifier.at[1]))
        return (cs_type){0};
    char *end, kind = letters == 2 ? modifier.at[1] : modifier.at[1] == 'b' ? 'h' : '?';
    unsigned long bits = strtoul(modifier.at + letters, &end, 10);
    cs_token rest = {end, modifier.length - (size_t)(end - modifier.at)};
    bool is_pair = cs_is(rest, "x2") && (kind == 'f' || kind == 'h');
    if (bits < 8 || bits > 128 || bits & (bits - 1) || (rest.length && !is_pair)) return (cs_type){'?', 8, 1};
    return (cs_type){kind, (uint8_t)bits, (uint8_t)(1 + is_pair)};
}

int cs_space_named(cs_token x) {
    if (cs_is(x, ".global")) return CS_GLOBAL;
    if (cs_is(x, ".shared") || cs_is(x, ".shared::cta") || cs_is(x, ".shared::cluster")) return CS_SHARED;
    if (cs_is(x, ".param") || cs_is(x, ".param::entry") || cs_is(x, ".param::func")) return CS_PARAMETERS;
    return cs_is(x, ".local") ? CS_LOCAL : cs_is(x, ".const") ? CS_CONSTANT : CS_GENERIC;
}

bool cs_is_among(cs_token token, const char *words) {
    for (const char *at = words, *end; *at; at = end + !!*end)
        if ((size_t)((end = strchrnul(at, ' ')) - at) == token.length && !memcmp(at, token.at, token.length))
            return true;
    return false;
}

bool cs_read_integer(cs_token token, int64_t *value) {
    if (!is_digit(*token.at)) return false;
    char *end;
    *value = (int64_t)strtoull(token.at, &end, 0);
    return end + (*end == 'U') == token.at + token.length;
}

bool cs_read_declaration(const char **at, cs_declaration *x) {
    enum { MOST = 1 << 30 };
    int64_t number, left = CS_LONGEST_DECLARATION;
    bool is_of_pointee = false;
    while (*(x->name = cs_next_token(at)).at == '.' && --left > 0) {
        cs_type type = cs_type_named(x->name);
        is_of_pointee |= cs_is(x->name, ".ptr");
        if (type.kind) x->type.kind = type.kind, x->type.bits = (uint8_t)(type.bits * type.lanes);
        else if (cs_is(x->name, ".v2") || cs_is(x->name, ".v4"))
            x->type.lanes = (uint8_t)(x->name.at[2] - '0');
        else if (cs_is(x->name, ".attribute")) *at += strcspn(*at, ")"), cs_take_sign(at, ')');
        if (!cs_is(x->name, ".align")) continue;
        if (!cs_read_integer(cs_next_token(at), &number) || number < 1 || number > MOST) return false;
        if (!is_of_pointee) x->alignment = number;
    }
    if (!x->type.lanes) x->type.lanes = 1;
    if (!x->alignment) x->alignment = (x->type.bits + 7) / 8 * x->type.lanes;
    x->count = 1, x->is_array = false;
    if ((x->is_range = cs_take_sign(at, '<')))
        return x->type.kind && cs_read_integer(cs_next_token(at), &x->count) && (uint64_t)x->count <= MOST &&
               cs_take_sign(at, '>');
    while (--left > 0 && cs_take_sign(at, '[')) {
        x->is_array = true;
        if (cs_take_sign(at, ']')) number = 0;
        else if (!cs_read_integer(cs_next_token(at), &number) || !cs_take_sign(at, ']')) return false;
        x->count = x->count < 0 || number < 1 || number > MOST / x->count ? -1 : x->count * number;
    }
    return left > 0 && x->type.kind && is_in_word(*x->name.at);
}
