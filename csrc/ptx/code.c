/* Builds a program: its names, registers, variables and instructions. */
#include <stdio.h>
#include <stdlib.h>

#include "text.h"

void cs_stop_parsing(cs_parser *p, int reading) { longjmp(p->failed, reading); }

static uint32_t scale(const cs_parser *p) { return p->is_whole ? CS_WHOLE_SCALE : 1; }

/* A function is read again for each call, so the text's size is no bound on the work. */
void cs_read_from(cs_parser *p, const char *at) {
    enum { MOST_BYTES = 8 << 20, FOR_EACH_TOKEN = 4 };
    if ((p->bytes_read += p->at - p->counted + FOR_EACH_TOKEN) > MOST_BYTES * scale(p))
        cs_stop_parsing(p, CS_HUGE_PTX);
    p->at = p->counted = at;
}

cs_token cs_read_token(cs_parser *p) {
    cs_token token = cs_next_token(&p->at);
    if (!token.length) cs_stop_parsing(p, CS_BAD_PTX);
    return cs_read_from(p, p->at), token;
}

/* An array is full when its count is a power of two. */
void *cs_room_for(cs_parser *p, void *array, uint32_t count, size_t size) {
    if (count & (count - 1)) return array;
    void *larger = realloc(array, (count ? 2 * (size_t)count : 1) * size);
    if (!larger) cs_stop_parsing(p, CS_HUGE_PTX);
    return larger;
}

cs_name *cs_define(cs_parser *p, cs_token text, uint64_t scope, int kind) {
    cs_name *x = cs_add_name(&p->names, text, scope, kind);
    if (!x) cs_stop_parsing(p, CS_HUGE_PTX);
    return x;
}

cs_term cs_new_register(cs_parser *p, int bits) {
    return (cs_term){CS_REGISTER, (uint8_t)bits, .index = p->program->register_count++};
}

/* The mangled name of a function's variable ends in E, and then its own length and name. */
static cs_token last_part_of(cs_token name) {
    const char *end = name.at + name.length;
    for (const char *at = end - 1; at > end - CS_NAME_SIZE; at--) {
        char *own;
        long length = at[-1] == 'E' ? strtol(at, &own, 10) : 0;
        if (length > 0 && length == end - own) return (cs_token){own, (size_t)length};
    }
    return name;
}

cs_term cs_new_variable(cs_parser *p, int space, const cs_declaration *x) {
    cs_program *program = p->program;
    if (program->variable_count == INT16_MAX) cs_stop_parsing(p, CS_HUGE_PTX);
    program->variables = cs_room_for(p, program->variables, program->variable_count, sizeof(cs_variable));
    cs_variable *made = &program->variables[program->variable_count];
    *made =
        (cs_variable){space, x->alignment, x->count < 0 ? -1 : x->count * x->type.bits / 8 * x->type.lanes,
                      "", cs_place_of(p, x->name.at)};
    cs_token name = x->name.length < sizeof made->name ? x->name : last_part_of(x->name);
    snprintf(made->name, sizeof made->name, "%.*s", (int)name.length, name.at);
    return (cs_term){CS_VARIABLE, .index = program->variable_count++};
}

/* A module's variable becomes the program's at its first use. */
static cs_name *look_in_module(cs_parser *p, cs_token text) {
    cs_name *x = cs_find_name(&p->names, text, 0) ?: cs_find_name(&p->ptx->names, text, 0);
    if (!x || x->kind != CS_NAMES_VARIABLE || x->term.kind) return x;
    const char *at = x->rest;
    int space = cs_space_named(cs_next_token(&at));
    cs_declaration declared = {0};
    cs_read_declaration(&at, &declared);
    x = cs_define(p, text, 0, CS_NAMES_VARIABLE);
    x->term = cs_new_variable(p, space, &declared);
    return x;
}

cs_name *cs_look_up(cs_parser *p, cs_token text, uint32_t scope) {
    cs_token stem = text;
    while (stem.length && stem.at[stem.length - 1] >= '0' && stem.at[stem.length - 1] <= '9') stem.length--;
    for (; scope; scope = p->parents[scope]) {
        cs_name *x = cs_find_name(&p->names, text, scope), *range;
        if (x) return x;
        range = stem.length < text.length ? cs_find_name(&p->names, stem, ~(uint64_t)scope) : NULL;
        if (!range || strtoll(stem.at + stem.length, NULL, 10) >= range->range) continue;
        x = cs_define(p, text, scope, CS_NAMES_REGISTER);
        x->term = cs_new_register(p, range->term.bits);
        return x;
    }
    return look_in_module(p, text);
}

void cs_need_function(cs_parser *p, cs_token name) {
    cs_program *program = p->program;
    const cs_name *function = cs_find_name(&p->ptx->names, name, 0);
    if (!function || function->kind != CS_NAMES_FUNCTION || cs_find_name(&p->names, name, 0)) return;
    cs_define(p, name, 0, CS_NAMES_FUNCTION);
    cs_add_function(p, function->rest);
    program->function_count++;
}

void cs_add_function(cs_parser *p, const char *text) {
    cs_program *program = p->program;
    program->functions = cs_room_for(p, program->functions, program->function_count, sizeof(cs_function));
    program->functions[program->function_count] = (cs_function){
        cs_place_of(p, text), program->count, program->register_count, program->variable_count, 0};
}

void cs_emit(cs_parser *p, cs_instruction x, const cs_term *terms) {
    cs_program *program = p->program;
    if (program->count == CS_MOST_INSTRUCTIONS * scale(p)) cs_stop_parsing(p, CS_HUGE_PTX);
    x.terms = program->term_count, x.line = p->line, x.source = cs_place_of(p, p->opcode);
    for (int i = 0; i < x.outputs + x.inputs; i++) {
        program->terms = cs_room_for(p, program->terms, program->term_count, sizeof *terms);
        program->terms[program->term_count++] = terms[i];
    }
    program->code = cs_room_for(p, program->code, program->count, sizeof x);
    program->code[program->count++] = x;
}

uint32_t cs_emit_branch(cs_parser *p, cs_term condition) {
    cs_emit(p, (cs_instruction){CS_BRANCH, .inputs = 1, .target = UINT32_MAX}, &condition);
    return p->program->count - 1;
}

void cs_emit_jump(cs_parser *p, cs_term condition, cs_token label) {
    p->jumps = cs_room_for(p, p->jumps, p->jump_count, sizeof *p->jumps);
    uint32_t branch = cs_emit_branch(p, condition);
    p->jumps[p->jump_count++] = (struct cs_jump){label, p->scope, branch};
}

void cs_land_here(cs_parser *p, uint32_t branch) {
    p->program->code[branch].target = p->last_label = p->program->count;
}
