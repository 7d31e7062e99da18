/* Loads, stores and atomics. Each is held to its own array. */
#include "machine.h"

enum { NEAR = 1 << 18 }; /* an access that is further from its array ends the launch */

/* The one word in which the step's pointer was passed, or -1. */
static int pointer_of(const launch *l, const step *s) {
    int found = -1;
    for (uint64_t words = s->words & UNKNOWN_WORD ? 0 : s->words; words; words &= words - 1) {
        if (!sim_find(word_at(l, 8 * __builtin_ctzll(words)), 1)) continue;
        if (found >= 0) return -1;
        found = __builtin_ctzll(words);
    }
    return found;
}

static bool may_be_written(const launch *l, const struct sim_allocation *allocation) {
    for (const step *s = l->code->steps; s < l->code->steps + l->code->program.count; s++) {
        if (!writes(s) || s->x.space > CS_GLOBAL) continue;
        int word = pointer_of(l, s);
        if (word < 0 || allocation->mapped || sim_find(word_at(l, 8 * word), 1) == allocation) return true;
    }
    return false;
}

static array *array_of(launch *l, struct sim_allocation *allocation) {
    enum { MOST_ASKED = 16 };
    if (allocation->in_launch || !(allocation->in_launch = malloc(sizeof(array))))
        return allocation->in_launch;
    *allocation->in_launch =
        (array){l->arrays,
                allocation->address,
                allocation->bytes,
                allocation->data,
                .allocation = allocation,
                .may_change = ++l->array_count > MOST_ASKED || may_be_written(l, allocation)};
    return l->arrays = allocation->in_launch;
}

void sim_free_array(array *a) {
    if (a->allocation) a->allocation->in_launch = NULL;
    sim_forget_uses(a);
    free(a);
}

static cs_mishap *note_access(warp *w, int kind, const step *s, int lane, uint64_t offset, unsigned bytes) {
    cs_mishap *x = sim_note_mishap(w, kind, s, lane);
    if (x) x->first.offset = (int64_t)offset, x->first.bytes = (int)bytes;
    return x;
}

static cs_mishap *note_outside(warp *w, const step *s, int lane, uint64_t offset, unsigned bytes,
                               uint64_t size) {
    cs_mishap *x = note_access(w,
                               offset + NEAR > size + 2 * NEAR ? CS_STRAYED
                               : writes(s)                     ? CS_WROTE_OUTSIDE
                                                               : CS_READ_OUTSIDE,
                               s, lane, offset, bytes);
    if (x) x->size = size;
    return x;
}

static char *locate_local(warp *w, const step *s, int lane, uint64_t address, unsigned bytes) {
    const struct sim_code *code = w->launch->code;
    uint64_t number = local_number(address), frame = (address - LOCAL_WINDOW) >> FRAME_SHIFT;
    const place *x = &code->locals[number < code->local_count ? number : 0];
    uint64_t offset = (address & ((1 << LOCAL_BITS) - 1)) - MIDDLE(LOCAL_BITS) - (uint64_t)x->low;
    bool exists =
        number ? number < code->local_count && frame + x->offset + x->low + x->size <= w->stack_sizes[lane]
               : !frame;
    if (exists && fits(offset, bytes, (uint64_t)x->size))
        return (number ? w->stacks[lane] + frame + x->offset + x->low
                       : (char *)w->launch->request->parameters) +
               offset;
    cs_mishap *mishap = exists ? note_outside(w, s, lane, offset, bytes, (uint64_t)x->size)
                               : note_access(w, CS_STRAYED, s, lane, 0, bytes);
    if (mishap) mishap->space = exists && !number ? CS_PARAMETERS : CS_LOCAL;
    return NULL;
}

static array *find_shared(warp *w, const step *s, int lane, uint64_t address, unsigned bytes) {
    uint32_t number = ((uint32_t)address >> SHARED_BITS) - 1;
    array *a = number < w->launch->code->shared_count ? &w->block->shared[number] : NULL;
    if (a && fits(address - a->address, bytes, a->size)) return a;
    cs_mishap *x = a ? note_outside(w, s, lane, address - a->address, bytes, a->size)
                     : note_access(w, CS_STRAYED, s, lane, 0, bytes);
    if (x && a) sim_name_array(w->launch, x, a);
    else if (x) x->space = CS_SHARED;
    return NULL;
}

/* An index that comes from data is held to the allocation that its pointer starts. Any other may be the
 * distance to another allocation, and so may a 64-bit one. The gaps between allocations catch nearly all of
 * those. */
static array *find_global(warp *w, const step *s, int lane, uint64_t address, unsigned bytes) {
    launch *l = w->launch;
    int word = pointer_of(l, s);
    struct sim_allocation *own = word < 0 ? NULL : sim_find(word_at(l, 8 * word), 1),
                          *found = sim_find(address, 1);
    bool is_held = own && s->has_data_in_address && !(s->words & (s->words - 1)) &&
                   own->address == word_at(l, 8 * word) && !own->mapped;
    bool is_allowed = sim_kernel_span(l->context, address, bytes, writes(s) ? SIM_WRITE : SIM_READ);
    if (found && is_allowed && (!is_held || found == own)) {
        array *a = array_of(l, found);
        if (!a) sim_give_up(w, "so many arrays in the memory that is left");
        return a;
    }
    if (!own) own = found ?: sim_find(address - NEAR, NEAR) ?: sim_find(address, NEAR);
    if (!own || fits(address - own->address, bytes, own->bytes))
        return note_access(w, !own && sim_is_readable(address) ? CS_REACHED_HOST : CS_STRAYED, s, lane,
                           address, bytes),
               NULL;
    cs_mishap *x = note_outside(w, s, lane, address - own->address, bytes, own->bytes);
    if (x) sim_name_array(l, x, &(array){.address = own->address, .size = own->bytes, .allocation = own});
    return NULL;
}

char *sim_locate(warp *w, const step *s, int lane, uint64_t address, unsigned bytes, array **found) {
    *found = NULL;
    if (s->x.space == CS_SHARED) address = (uint32_t)address | SHARED_WINDOW;
    if (address >> 62 == 1 && s->x.space != CS_GLOBAL) return locate_local(w, s, lane, address, bytes);
    bool is_shared = address >> 32 == SHARED_WINDOW >> 32 && s->x.space != CS_GLOBAL;
    array **latest = &w->launch->latest[s->number], *a = *latest;
    if (is_shared) a = find_shared(w, s, lane, address, bytes);
    else if (!a || !fits(address - a->address, bytes, a->size))
        a = *latest = find_global(w, s, lane, address, bytes);
    return (*found = a) ? a->data + (address - a->address) : NULL;
}

static uint64_t updated(const step *s, uint64_t old, uint64_t b, uint64_t c, bool is_global) {
    cs_type type = s->x.type;
    if (HAS(s, exch)) return b;
    if (HAS(s, cas)) return cs_extend(old, type) == cs_extend(b, type) ? c : old;
    if (HAS(s, inc)) return old >= (uint32_t)b ? 0 : old + 1;
    if (HAS(s, dec)) return !old || old > (uint32_t)b ? b : old - 1;
    return type.kind == 'f' || type.kind == 'h' ? sim_add_floats(type, is_global && type.bits == 32, old, b)
                                                : sim_combine(s, type, old, b);
}

/* Gives the threads whose bytes lie in the same array as those of the first, and that array, if it is one
 * that threads share. `data` is where the first one's bytes are, or null if it may not touch them. */
static uint32_t locate_all(warp *w, const step *s, uint32_t lanes, const row addresses, unsigned size,
                           array **a, char **data) {
    int first = __builtin_ctz(lanes);
    uint32_t inside = 0;
    *data = sim_locate(w, s, first, addresses[first], size, a);
    if (!*a) return 1u << first;
    for (int lane = 0; lane < LANES; lane++)
        inside |= (uint32_t)(addresses[lane] - (*a)->address <= (*a)->size - size) << lane;
    return inside & lanes;
}

/* An access outside its array is left out, and a load then gives zero. */
static inline __attribute__((always_inline)) void touch(warp *w, const step *s, const row addresses,
                                                        int element, unsigned size) {
    row scratch[2];
    uint64_t *results = s->x.outputs ? output(w, s, element) : scratch[0],
             sign = s->x.type.kind == 's' ? (uint64_t)1 << (8 * size - 1) : 0;
    for (uint32_t left = w->active, lanes; left && !w->launch->is_over; left &= ~lanes) {
        array *a;
        char *first;
        lanes = locate_all(w, s, left, addresses, size, &a, &first);
        uint64_t start = addresses[__builtin_ctz(left)], old = 0;
        if (!first) {
            results[__builtin_ctz(left)] = 0;
        } else if (s->x.operation == CS_LOAD) {
            if (a && a->may_change) sim_check_reads(w, s, lanes, a, addresses, size);
            EACH_LANE (lane, lanes)
                old = 0, memcpy(&old, first + (ptrdiff_t)(addresses[lane] - start), size),
                results[lane] = (old ^ sign) - sign;
        } else {
            const uint64_t *b = read_term(w, &s->in[1 + element], scratch[0]),
                           *c = HAS(s, cas) ? read_term(w, &s->in[2], scratch[1]) : b;
            EACH_LANE (lane, lanes) {
                char *data = first + (ptrdiff_t)(addresses[lane] - start);
                memcpy(&old, data, size);
                uint64_t value =
                    s->x.operation == CS_STORE ? b[lane] : updated(s, old, b[lane], c[lane], a && !a->shared);
                if (a)
                    sim_check_write(w, s, (int)lane, a, addresses[lane], size, value),
                        w->launch->changes += !!memcmp(&value, &old, size);
                memcpy(data, &value, size);
                if (s->x.outputs) results[lane] = old;
            }
        }
    }
}

/* Each element of a vector is an access of its own, as the compiler loads four where the source asks for
 * three. */
static void touch_elements(warp *w, const step *s, unsigned size, unsigned count) {
    row addresses;
    sim_read_other(w, s->in, addresses);
    uint64_t all = 0;
    for (int lane = 0; lane < LANES; lane++) all |= addresses[lane];
    for (int lane = 0; s->x.space == CS_SHARED && lane < LANES; lane++)
        addresses[lane] = (uint32_t)addresses[lane] | SHARED_WINDOW;
    EACH_LANE (lane, all & (s->x.bytes - 1u) && s->x.space != CS_PARAMETERS ? w->active : 0)
        if (addresses[lane] & (s->x.bytes - 1u))
            return (void)note_access(w, CS_WAS_MISALIGNED, s, (int)lane, addresses[lane], s->x.bytes);
    for (int i = 0; i < (int)count; i++) {
        for (int lane = 0; i && lane < LANES; lane++) addresses[lane] += size;
        if (s->x.operation == CS_LOAD && count > 1 && !(s->used >> i & 1)) continue;
        if (size == 4) touch(w, s, addresses, i, 4);
        else if (size == 8) touch(w, s, addresses, i, 8);
        else if (size == 2) touch(w, s, addresses, i, 2);
        else touch(w, s, addresses, i, 1);
    }
}

static void run_access(warp *w, const step *s) {
    unsigned size = s->x.type.bits * s->x.type.lanes / 8u, count = s->x.bytes / (size ?: 1);
    if (s->x.operation > CS_ATOMIC || size > 8 || (s->x.outputs && s->x.outputs != count) ||
        (s->x.operation != CS_LOAD && s->x.inputs <= count + HAS(s, cas)))
        return sim_run_unsupported(w, s);
    if (HAS(s, release) || HAS(s, acq_rel)) sim_release_work(w, s);
    if (s->is_atomic && s->x.operation != CS_LOAD && s->x.space != CS_SHARED) sim_release_loads(w);
    touch_elements(w, s, size, count);
    if (s->is_atomic && s->used) w->has_polled = true, w->acquired = tick(w->launch);
}

/* Every thread reads the same from the kernel's parameters. */
static void run_load(warp *w, const step *s) {
    uint64_t value = 0;
    if (s->in->kind != CS_VARIABLE || s->in->index || s->x.operation != CS_LOAD || s->x.outputs > 1 ||
        s->x.bytes > 8 || !fits((uint64_t)s->in->number, s->x.bytes, (uint64_t)w->launch->code->locals->size))
        return run_access(w, s);
    memcpy(&value, w->launch->request->parameters + s->in->number, s->x.bytes);
    if (s->x.type.kind == 's') value = (uint64_t)cs_extend(value, s->x.type);
    FILL_LANES(w, output(w, s, 0), value);
}

#define ORDERED ".weak .volatile .mmio .relaxed .acquire .release .acq_rel .cta .cluster .gpu .sys"
const recipe sim_access_recipes[] = {
    {"ld ldu", "busfh", ORDERED " .nc .ca .cg .cs .lu .cv", 1, run_load, NULL},
    {"st", "busfh", ORDERED " .wb .cg .cs .wt", 2, run_access, NULL},
    {"atom red", "bus", ORDERED " .and .or .xor .cas .exch .add .inc .dec .min .max", 2, run_access, NULL},
    {"atom red", "fh", ORDERED " .add .noftz", 2, run_access, NULL},
    {"membar fence", "-", ORDERED " .sc .gl", 0, sim_release_work, NULL},
    {0}};
