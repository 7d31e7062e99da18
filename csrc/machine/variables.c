/* A module's __device__, __constant__ and __managed__ variables, and their first values. */
#include "machine.h"

struct sim_variable {
    struct sim_variable *next;
    const cs_name *name;
    CUcontext context;
    unsigned resets;   /* its context's, since a reset frees it */
    uintptr_t address; /* or 0 if it could not be made */
    bool is_managed;
};

/* It is a number, a function, or a variable's address plus an offset; or some bytes of one, as in 0xff00(x).
 */
static bool read_value(CUmodule module, CUcontext context, cs_type type, const char **at, int depth,
                       int64_t *value) {
    bool is_negative = cs_take_sign(at, '-');
    cs_token word = cs_next_token(at);
    const cs_name *name = cs_find_name(&module->ptx->names, word, 0);
    const struct sim_allocation *other;
    int64_t more, mask = -1;
    if (type.kind == 'f') return sim_read_float(word, type, value) && !is_negative;
    if (cs_is(word, "generic") || cs_read_integer(word, &mask)) {
        *value = is_negative ? (int64_t)-(uint64_t)mask : mask;
        if (!cs_take_sign(at, '(')) return true;
        if (depth > 2 || !mask || !read_value(module, context, type, at, depth + 1, &more) ||
            !cs_take_sign(at, ')'))
            return false;
        *value = (int64_t)((uint64_t)(more & mask) >> __builtin_ctzll((uint64_t)mask));
    } else if (name && name->kind == CS_NAMES_FUNCTION) *value = name->rest - module->ptx->text;
    else if ((other = sim_variable(module, context, word.at, word.length))) *value = (int64_t)other->address;
    else return false;
    if (!cs_take_sign(at, '+')) return true;
    return cs_read_integer(cs_next_token(at), &more) && !__builtin_add_overflow(*value, more, value);
}

static bool fill(CUmodule module, CUcontext context, cs_type type, const char *at,
                 const struct sim_allocation *memory) {
    size_t size = type.bits / 8u, offset = 0;
    if (!cs_take_sign(&at, '=')) return true;
    cs_take_sign(&at, '{');
    if (cs_take_sign(&at, '}')) return true;
    do {
        int64_t value;
        if (size > 8 || offset + size > memory->bytes || !read_value(module, context, type, &at, 0, &value))
            return false;
        memcpy(memory->data + offset, &value, size), offset += size;
    } while (cs_take_sign(&at, ','));
    return cs_take_sign(&at, '}'), cs_take_sign(&at, ';');
}

struct sim_allocation *sim_variable(CUmodule module, CUcontext context, const char *text, size_t length) {
    const cs_name *name = cs_find_name(&module->ptx->names, (cs_token){text, length}, 0);
    struct sim_variable *x = module->variables;
    while (x &&
           (x->name != name || x->resets != x->context->resets || (x->context != context && !x->is_managed)))
        x = x->next;
    if (x || !name || name->kind != CS_NAMES_VARIABLE) return x ? sim_find(x->address, 1) : NULL;
    const char *at = name->rest;
    cs_declaration declared = {0};
    if (cs_space_named(cs_next_token(&at)) == CS_SHARED || !cs_read_declaration(&at, &declared) ||
        !(x = malloc(sizeof *x)))
        return NULL;
    bool is_managed = memmem(name->rest, (size_t)(at - name->rest), ".managed", 8);
    size_t bytes = (size_t)cs_max(declared.count * declared.type.bits / 8 * declared.type.lanes, 1);
    struct sim_allocation *memory = sim_allocate(context, is_managed ? SIM_MANAGED : SIM_DEVICE, bytes);
    *x = (struct sim_variable){
        module->variables, name, context, context->resets, memory ? memory->address : 0, is_managed};
    module->variables = x; /* first, since its value may hold its own address */
    if (memory && !fill(module, context, declared.type, at, memory)) sim_release(memory), x->address = 0;
    return sim_find(x->address, 1);
}

void sim_free_variables(CUmodule module) {
    for (struct sim_variable *x; (x = module->variables); free(x)) {
        struct sim_allocation *memory = x->resets == x->context->resets ? sim_find(x->address, 1) : NULL;
        if (memory) sim_release(memory);
        module->variables = x->next;
    }
}
