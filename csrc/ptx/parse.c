/* Reads a kernel's structure: its parameters, blocks, declarations and labels. A function that it calls
 * is read in the place of the call, or after the kernel if the program is whole. */
#include <stdio.h>
#include <stdlib.h>

#include "text.h"

enum { DEEPEST = 32 };
static const cs_token end_of_function = {"}", 1};
static const cs_term always = {CS_NUMBER, .number = 1};

static void read_body(cs_parser *p);

static void skip_to(cs_parser *p, char sign) {
    while (*cs_read_token(p).at != sign) continue;
}

static int64_t read_number(cs_parser *p) {
    int64_t number;
    if (!cs_read_integer(cs_read_token(p), &number)) cs_stop_parsing(p, CS_BAD_PTX);
    return number;
}

static void open_scope(cs_parser *p, uint32_t parent) {
    p->parents = cs_room_for(p, p->parents, p->scope_count, sizeof *p->parents);
    p->parents[p->scope = p->scope_count++] = parent;
}

static void read_declaration(cs_parser *p, cs_declaration *x) {
    if (!cs_read_declaration(&p->at, x)) cs_stop_parsing(p, CS_BAD_PTX);
    cs_read_from(p, p->at);
}

/* A register that is a vector stays unknown. */
static void declare(cs_parser *p, int space) {
    cs_declaration x = {0};
    do {
        read_declaration(p, &x);
        int kind = space == CS_PARAMETERS && !p->is_whole ? CS_NAMES_ARGUMENT
                   : space                                ? CS_NAMES_VARIABLE
                                                          : CS_NAMES_REGISTER;
        cs_name *name = cs_define(p, x.name, x.is_range ? ~(uint64_t)p->scope : p->scope, kind);
        name->term =
            kind == CS_NAMES_VARIABLE ? cs_new_variable(p, space, &x) : cs_new_register(p, x.type.bits);
        name->range = x.count;
    } while (cs_take_sign(&p->at, ','));
    skip_to(p, ';');
}

/* A path that is too long loses its folders. */
static void name_file(cs_parser *p, cs_token number) {
    const cs_name *file = cs_find_name(&p->ptx->names, number, 0);
    const char *at = file ? file->rest : "";
    cs_token path = cs_next_token(&at);
    if (path.length < 2) return;
    const char *slash = path.length >= CS_PATH_SIZE ? memrchr(path.at, '/', path.length) : NULL;
    char *to = p->program->file, *end = to + CS_PATH_SIZE - 1;
    for (at = (slash ?: path.at) + 1; at < path.at + path.length - 1 && to < end; to++) {
        bool is_octal = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *to = is_octal ? (char)((at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7)) : at[*at == '\\'];
        at += is_octal ? 4 : 1 + (*at == '\\');
    }
    *to = 0;
}

/* What is kept for a place in a source file: the line of the kernel's own file that last led there. */
static int64_t *read_place(cs_parser *p) {
    const char *at = p->at;
    uint64_t file = (uint64_t)read_number(p), line = (uint64_t)read_number(p),
             column = (uint64_t)read_number(p);
    if (p->file < 0) p->file = (int64_t)file, name_file(p, cs_next_token(&at));
    int64_t *own = &cs_define(p, (cs_token){".", 1}, file << 48 ^ line << 16 ^ column, CS_NAMES_FILE)->range;
    if (file == (uint64_t)p->file) *own = (int64_t)line;
    return own;
}

/* Only lines of the kernel's own file count, since a line in a header does not say which call is meant. */
static void read_location(cs_parser *p) {
    const char *at = p->at;
    int64_t file = -1, *own = read_place(p);
    cs_read_integer(cs_next_token(&at), &file);
    if (cs_take_sign(&p->at, ',')) {
        while (!cs_is(cs_read_token(p), "inlined_at")) continue;
        int64_t callers = *read_place(p);
        if (file != p->file || !*own) *own = callers;
    }
    if (*own) p->line = (uint32_t)*own;
}

typedef struct {
    int count;
    cs_term each[CS_MAX_PARAMETERS];
    bool are_plain; /* each is a .param variable */
} arguments;

static void read_arguments(cs_parser *p, arguments *all) {
    if (!cs_take_sign(&p->at, '(')) return;
    for (cs_token x; *(x = cs_read_token(p)).at != ')';) {
        if (*x.at == ',') continue;
        if (all->count == CS_MAX_PARAMETERS) cs_stop_parsing(p, CS_HUGE_PTX);
        const cs_name *name = cs_look_up(p, x, p->scope);
        all->are_plain &= name && name->kind == CS_NAMES_ARGUMENT;
        all->each[all->count++] = name ? name->term : (cs_term){0};
    }
}

/* Its parameters become other names for the call's arguments. */
static void read_function(cs_parser *p, const cs_name *function, const arguments *all) {
    const char *after_call = p->at;
    uint32_t scope = p->scope;
    int count = 0;
    cs_read_from(p, function->rest);
    open_scope(p, 0);
    for (cs_token x; *(x = cs_read_token(p)).at != '{';) {
        cs_declaration declared = {0};
        if (!cs_is(x, ".param")) continue;
        read_declaration(p, &declared);
        if (count == all->count) cs_stop_parsing(p, CS_BAD_PTX);
        cs_define(p, declared.name, p->scope, CS_NAMES_ARGUMENT)->term = all->each[count++];
    }
    cs_name *open = cs_define(p, function->text, 0, CS_NAMES_FUNCTION);
    open->is_open = true;
    read_body(p);
    open->is_open = false;
    cs_read_from(p, after_call), p->scope = scope;
}

/* printf and the slow paths of the mathematical functions touch none of the user's arrays. */
static bool is_harmless(cs_token name) {
    return cs_is(name, "vprintf") || !strncmp(name.at, "__internal_", 11) || !strncmp(name.at, "__nv_", 5);
}

/* One through a pointer may go to any function of the module. */
static void keep_call(cs_parser *p, cs_token name, const arguments *all, int results) {
    cs_term terms[1 + CS_MAX_PARAMETERS] = {cs_term_named(p, name)};
    memcpy(terms + 1, all->each, (size_t)all->count * sizeof *terms);
    cs_emit(p, (cs_instruction){CS_CALL, .inputs = (uint16_t)(1 + all->count), .target = (uint32_t)results},
            terms);
    if (terms->kind != CS_REGISTER || p->calls_by_pointer) return;
    p->calls_by_pointer = true;
    for (size_t i = 0; i < sizeof p->names.buckets / sizeof *p->names.buckets; i++)
        for (const cs_name *x = p->ptx->names.buckets[i]; x; x = x->next) cs_need_function(p, x->text);
}

static void read_call(cs_parser *p) {
    arguments all = {.are_plain = true};
    while (cs_take_sign(&p->at, '.')) cs_read_token(p);
    read_arguments(p, &all);
    cs_instruction unknown = {CS_OTHER_CALL, .outputs = (uint16_t)all.count};
    cs_take_sign(&p->at, ',');
    cs_token name = cs_read_token(p);
    if (cs_take_sign(&p->at, ',')) read_arguments(p, &all);
    skip_to(p, ';');
    if (p->is_whole) return keep_call(p, name, &all, unknown.outputs);
    const cs_name *function = cs_find_name(&p->ptx->names, name, 0), *read = cs_find_name(&p->names, name, 0);
    if (cs_is(name, "__assertfail")) cs_emit(p, (cs_instruction){.operation = CS_TRAP}, NULL);
    else if (is_harmless(name)) unknown.operation = CS_OTHER, cs_emit(p, unknown, all.each);
    else if (!function || function->kind != CS_NAMES_FUNCTION || (read && read->is_open) || !all.are_plain ||
             p->depth > DEEPEST / 2 || p->program->count > CS_MOST_INSTRUCTIONS / 2)
        cs_emit(p, unknown, all.each);
    else read_function(p, function, &all);
}

/* A jump through a table becomes a comparison for each entry. */
static void read_switch(cs_parser *p) {
    while (cs_take_sign(&p->at, '.')) cs_read_token(p);
    cs_term terms[] = {cs_new_register(p, 1), cs_term_named(p, cs_read_token(p)), {CS_NUMBER, .number = 0}};
    cs_take_sign(&p->at, ',');
    const cs_name *table = cs_look_up(p, cs_read_token(p), p->scope);
    if (!table || table->kind != CS_NAMES_LABEL) cs_stop_parsing(p, CS_BAD_PTX);
    const char *after = p->at;
    cs_read_from(p, table->rest);
    for (cs_read_token(p); !terms[2].number || cs_take_sign(&p->at, ','); terms[2].number++) {
        cs_emit(p,
                (cs_instruction){CS_COMPARE, .true_if = CS_EQUAL, .from = {'u', 32, 1}, .outputs = 1,
                                 .inputs = 2},
                terms);
        cs_emit_jump(p, terms[0], cs_read_token(p));
    }
    cs_emit(p, (cs_instruction){.operation = CS_TRAP}, NULL);
    cs_read_from(p, after);
}

static void read_instruction(cs_parser *p, cs_token x) {
    cs_term guard = always;
    bool is_guarded = *x.at == '@';
    if (is_guarded) {
        bool negated = cs_take_sign(&p->at, '!');
        guard = cs_term_named(p, cs_read_token(p)), guard.negated = negated;
        x = cs_read_token(p);
    }
    p->opcode = x.at;
    if (cs_is(x, "bra")) {
        while (*(x = cs_read_token(p)).at == '.') continue;
        return cs_emit_jump(p, guard, x);
    }
    guard.negated = !guard.negated;
    uint32_t skip = is_guarded ? cs_emit_branch(p, guard) : 0;
    if (cs_is(x, "ret")) cs_emit_jump(p, always, end_of_function), skip_to(p, ';');
    else if (cs_is(x, "exit")) cs_emit_branch(p, always);
    else if (cs_is(x, "call")) read_call(p);
    else if (cs_is(x, "brx")) read_switch(p);
    else cs_decode(p, x);
    if (is_guarded) cs_land_here(p, skip);
}

static void define_label(cs_parser *p, cs_token name) {
    cs_name *label = cs_define(p, name, p->scope, CS_NAMES_LABEL);
    label->term.index = p->last_label = p->program->count, label->rest = p->at;
}

static void read_block(cs_parser *p) {
    uint32_t scope = p->scope;
    if (++p->depth > DEEPEST) cs_stop_parsing(p, CS_HUGE_PTX);
    for (cs_token x; *(x = cs_read_token(p)).at != '}'; p->scope = scope) {
        if (*x.at == ';') continue;
        if (*x.at == '{') open_scope(p, scope), read_block(p);
        else if (*x.at != '.') cs_take_sign(&p->at, ':') ? define_label(p, x) : read_instruction(p, x);
        else if (cs_is(x, ".loc")) read_location(p);
        else if (cs_is(x, ".reg") || cs_space_named(x)) declare(p, cs_space_named(x));
        else if (!cs_is(x, ".extern")) skip_to(p, ';');
    }
    p->depth--;
}

static void read_body(cs_parser *p) {
    read_block(p), define_label(p, end_of_function);
    if (p->is_whole) cs_emit(p, (cs_instruction){.operation = CS_RETURN}, NULL);
}

/* Its results and parameters are variables of its own. */
static void read_whole_function(cs_parser *p, uint32_t index) {
    cs_program *program = p->program;
    cs_function made = {program->functions[index].source, program->count, program->register_count,
                        program->variable_count, 0};
    cs_read_from(p, p->ptx->text + made.source);
    open_scope(p, 0), p->line = 0;
    for (cs_token x; *(x = cs_read_token(p)).at != '{';) {
        cs_declaration declared = {0};
        if (!cs_is(x, ".param")) continue;
        read_declaration(p, &declared), made.parameter_count++;
        cs_define(p, declared.name, p->scope, CS_NAMES_VARIABLE)->term =
            cs_new_variable(p, CS_PARAMETERS, &declared);
    }
    program->functions[index] = made;
    read_body(p);
}

static void read_sizes(cs_parser *p, unsigned sizes[3]) {
    for (int i = 0; i < 3; i++) sizes[i] = !i || cs_take_sign(&p->at, ',') ? (unsigned)read_number(p) : 1;
}

static void read_parameter(cs_parser *p) {
    cs_program *program = p->program;
    cs_declaration x = {0};
    read_declaration(p, &x);
    int64_t offset = (program->variables->size + x.alignment - 1) / x.alignment * x.alignment;
    int64_t size = x.count * x.type.bits / 8 * x.type.lanes;
    if (size < 1) cs_stop_parsing(p, CS_BAD_PTX);
    if (program->parameter_count == CS_MAX_PARAMETERS || offset + size > CS_PARAMETER_BYTES)
        cs_stop_parsing(p, CS_HUGE_PTX);
    program->variables->size = offset + size;
    __auto_type its = &program->parameters[program->parameter_count++];
    its->offset = (int)offset, its->size = (int)size, its->type = x.is_array ? (cs_type){0} : x.type;
    cs_define(p, x.name, p->scope, CS_NAMES_VARIABLE)->term = (cs_term){CS_VARIABLE, .number = offset};
}

static void read_kernel(cs_parser *p) {
    cs_program *program = p->program;
    program->terms = cs_room_for(p, NULL, 0, sizeof *program->terms); /* so that it is never null */
    open_scope(p, 0);                                                 /* the module's */
    open_scope(p, 0);
    if (p->is_whole) cs_add_function(p, p->ptx->text), program->function_count++;
    cs_new_variable(p, CS_PARAMETERS, &(cs_declaration){{p->ptx->text, 0}, .alignment = 1});
    for (cs_token x; *(x = cs_read_token(p)).at != '{';)
        if (cs_is(x, ".param")) read_parameter(p);
        else if (cs_is_among(x, ".maxntid .reqntid")) read_sizes(p, program->bounds);
        else if (cs_is(x, ".reqnctapercluster")) read_sizes(p, program->cluster);
        else if (cs_is(x, ".blocksareclusters")) cs_stop_parsing(p, CS_BAD_PTX); /* its grid counts those */
    read_body(p);
    for (uint32_t i = 1; i < program->function_count; i++) read_whole_function(p, i);
    if (p->is_whole) cs_add_function(p, p->ptx->text);
    for (cs_instruction *x = program->code; x && x < program->code + program->count; x++)
        if (x->operation == CS_BRANCH && x->target == UINT32_MAX) x->target = program->count;
    for (uint32_t i = 0; i < p->jump_count; i++) {
        const cs_name *label = cs_look_up(p, p->jumps[i].label, p->jumps[i].scope);
        if (!label || label->kind != CS_NAMES_LABEL) cs_stop_parsing(p, CS_BAD_PTX);
        program->code[p->jumps[i].instruction].target = label->term.index;
    }
}

static int try_to_read(cs_parser *p) {
    switch (setjmp(p->failed)) {
    case 0: return read_kernel(p), 0;
    case CS_HUGE_PTX: return CS_HUGE_PTX;
    default: return CS_BAD_PTX;
    }
}

int cs_parse_kernel(cs_ptx *ptx, const char *name, bool is_whole, cs_program *program) {
    *program = (cs_program){0};
    const cs_name *kernel = cs_find_name(&ptx->names, (cs_token){name, strlen(name)}, 0);
    cs_parser *p = ptx->is_complete ? calloc(1, sizeof *p) : NULL;
    if (!p) return CS_HUGE_PTX;
    p->ptx = ptx, p->program = program, p->file = -1, p->is_whole = is_whole, p->opcode = ptx->text;
    p->names.most = ptx->names.most * (is_whole ? CS_WHOLE_SCALE : 1);
    p->at = p->counted = kernel && kernel->kind == CS_NAMES_KERNEL ? kernel->rest : "";
    int failure = try_to_read(p);
    if (failure) cs_free_program(program);
    cs_clear_names(&p->names);
    free(p->parents), free(p->jumps), free(p);
    return failure;
}

void cs_free_program(cs_program *program) {
    free(program->code), free(program->terms), free(program->variables), free(program->functions);
    *program = (cs_program){0};
}
