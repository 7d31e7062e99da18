/* Works out, once for each kernel, where its variables lie and which array each access is meant for. */
#include "machine.h"

static int64_t align(int64_t offset, int64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

static bool is_frame_array(const cs_program *program, const cs_term *x) {
    return x->kind == CS_VARIABLE && !x->number &&
           !strncmp(program->variables[x->index].name, "__local_depot", 13);
}

/* nvcc puts all of a function's local arrays into one, whose address it keeps in two registers. It takes the
 * address of each with add.u64, where all other sums are add.s64. Each such part gets a window of its own. */
static void divide_frame(struct sim_code *code, const cs_function *f) {
    uint32_t whole = 0, local = 0, generic = 0, first = code->local_count;
    for (step *s = code->steps + f->start; s < code->steps + f[1].start; s++) {
        bool takes_frame = whole && s->x.inputs && s->in->kind == CS_REGISTER &&
                           (s->in->index == local || s->in->index == generic);
        if (s->x.operation == CS_MOVE && s->x.inputs && !whole && is_frame_array(&code->program, s->in))
            whole = local_number(code->addresses[s->in->index]), local = generic = s->out->index;
        if (takes_frame && s->x.operation == CS_MOVE && s->x.space == CS_LOCAL) generic = s->out->index;
        if (!takes_frame || s->x.operation != CS_ADD || s->x.type.kind != 'u' || s->in[1].kind != CS_NUMBER ||
            (uint64_t)s->in[1].number >= (uint64_t)code->locals[whole].size || code->local_count > UINT16_MAX)
            continue;
        uint32_t part = first;
        while (part < code->local_count && code->locals[part].low != s->in[1].number) part++;
        if (part == code->local_count)
            code->locals[code->local_count++] = code->locals[whole], code->locals[part].low = s->in[1].number;
        s->in[1].number += (int64_t)(part - whole) << LOCAL_BITS;
    }
    for (place *x = code->locals + first, *end = code->locals + code->local_count; x < end; x++) {
        for (const place *y = code->locals + first; y < end; y++)
            if (y->low > x->low) x->size = cs_min(x->size, y->low);
        x->size -= x->low;
    }
}

bool sim_place_variables(struct sim_code *code) {
    const cs_program *program = &code->program;
    code->locals = calloc(program->variable_count + program->count, sizeof(place));
    code->shared = calloc(program->variable_count + FIRST_SHARED, sizeof(place));
    code->addresses = calloc(program->variable_count, sizeof *code->addresses);
    code->frame_sizes = calloc(program->function_count, sizeof *code->frame_sizes);
    if (!code->locals || !code->shared || !code->addresses || !code->frame_sizes) return false;
    int64_t shared = 0;
    code->shared_count = FIRST_SHARED, code->shared[RESERVED_SHARED].size = RESERVED_BYTES;
    for (const cs_function *f = program->functions; f < program->functions + program->function_count; f++) {
        int64_t frame = FRAME_HEADER;
        for (uint32_t i = f->first_variable; i < f[1].first_variable; i++) {
            const cs_variable *x = &program->variables[i];
            if (x->space == CS_SHARED) {
                uint64_t number = x->size < 0 ? DYNAMIC_ARRAY : code->shared_count++;
                code->shared[number] = (place){RESERVED_BYTES + shared, 0, x->size};
                code->addresses[i] = shared_address(number);
                shared += cs_max(x->size, 0);
            } else if (x->space == CS_LOCAL || x->space == CS_PARAMETERS) {
                code->addresses[i] =
                    LOCAL_WINDOW + ((uint64_t)code->local_count << LOCAL_BITS) + MIDDLE(LOCAL_BITS);
                code->locals[code->local_count++] = (place){frame, 0, cs_max(x->size, 0)};
                if (i) frame += align(cs_max(x->size, 0), 8);
            }
        }
        if (frame > MOST_STACK) return false;
        code->frame_sizes[f - program->functions] = (uint32_t)frame;
    }
    for (uint32_t i = 0; i < program->function_count; i++) divide_frame(code, &program->functions[i]);
    code->shared_bytes = (uint32_t)shared, code->shared[DYNAMIC_ARRAY].offset = RESERVED_BYTES + shared;
    return shared < (int64_t)MIDDLE(SHARED_BITS) && code->shared_count < UINT32_MAX >> SHARED_BITS;
}

/* A register's origin has a bit for each word of the parameters that it may be made from, and these. */
#define FROM_DATA ((uint64_t)1 << 62)
#define IS_READ ((uint64_t)1 << 61)
enum { NEAR_WORDS = 61 };

static uint64_t origin_of(const uint64_t *origins, const cs_term *x) {
    return x->kind == CS_REGISTER ? origins[x->index] & ~IS_READ : x->kind == CS_VARIABLE ? UNKNOWN_WORD : 0;
}

/* Only 64 bits can hold a pointer, or be sure to hold the distance between two. So a 64-bit index from data
 * that lands in another allocation is taken for such a distance, and passes. */
static uint64_t origin_of_result(const step *s, const uint64_t *origins, int index) {
    uint64_t origin = s->x.operation == CS_PACK ? UNKNOWN_WORD : 0,
             word = (uint64_t)s->in->number / 8 + index;
    if (s->x.operation != CS_LOAD && s->x.operation != CS_ATOMIC)
        for (int i = 0; i < s->x.inputs; i++) origin |= origin_of(origins, &s->in[i]);
    else if (s->in->kind == CS_VARIABLE && !s->in->index)
        origin = s->x.type.bits < 64 ? 0 : word < NEAR_WORDS ? (uint64_t)1 << word : UNKNOWN_WORD;
    else
        origin = (s->x.space == CS_PARAMETERS || s->x.space == CS_CONSTANT ? 0 : FROM_DATA) |
                 (s->x.type.bits < 64 ? 0 : UNKNOWN_WORD);
    return s->out[index].bits < 64 ? origin & FROM_DATA : origin;
}

void sim_trace_addresses(struct sim_code *code, uint64_t *origins) {
    step *end = code->steps + code->program.count;
    for (bool changed = true; changed;) {
        changed = false;
        for (const step *s = code->steps; s < end; s++) {
            for (int i = 0; i < s->x.inputs; i++)
                if (s->in[i].kind == CS_REGISTER) origins[s->in[i].index] |= IS_READ;
            for (int i = 0; s->x.inputs && i < s->x.outputs; i++) {
                uint64_t *origin = &origins[s->out[i].index], more = origin_of_result(s, origins, i);
                changed |= (more & ~*origin) != 0, *origin |= more;
            }
        }
    }
    for (step *s = code->steps; s < end; s++) {
        uint64_t origin = s->x.inputs ? origin_of(origins, s->in) : 0;
        s->words = origin & ~FROM_DATA, s->has_data_in_address = origin & FROM_DATA;
        for (int i = 0; i < s->x.outputs; i++)
            s->used |= (uint8_t)(!!(origins[s->out[i].index] & IS_READ) << i % 8);
    }
}
