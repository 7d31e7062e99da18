/* Judges a kernel's typed pointers before it runs. The kernel may never use one, so nothing here
 * is more than probable. */
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "passes.h"
#include "state/arrays.h"
#include "state/signatures.h"

static const cs_declared *declared_of(const cs_call *call, const cs_access *access) {
    return &call->signature->parameters[access->entry].declared;
}

/* Whether a parameter of the same type points into the range, as the start of an array would. */
static bool has_start_in(const cs_call *call, const cs_access *access, uint64_t low) {
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (x->region.address >= low && x->region.address < access->region.address &&
            !strcmp(declared_of(call, x)->spelling, declared_of(call, access)->spelling))
            return true;
    return false;
}

/* One past the end of an array is often the start of the next, or of nothing. */
static bool is_end_pointer(const cs_call *call, const cs_access *access) {
    cs_array before;
    cs_notes notes;
    uint64_t address = access->region.address;
    cs_find_notes(address - 1, 0, &notes);
    for (const cs_note *x = notes.each; x < notes.each + notes.count; x++)
        if (x->high == address && has_start_in(call, access, x->low)) return true;
    return cs_find_array(address - 1, &before) && before.alive && before.address + before.size == address &&
           has_start_in(call, access, before.address);
}

/* A pointer to one host number is how libraries pass a scalar that the kernel will not read. */
static bool is_host_array(const cs_notes *notes, const cs_access *access, const cs_array *array) {
    enum { LARGEST_SCALAR = 16 };
    uint64_t one = LARGEST_SCALAR;
    if (access->type != CS_TYPE_BYTES)
        one = (uint64_t)(cs_itemsize(access->type) > access->alignment ? cs_itemsize(access->type)
                                                                       : access->alignment);
    if (array && cs_uses_heap(array->allocator) && array->size > one) return true;
    for (const cs_note *x = notes->each; x < notes->each + notes->count; x++)
        if (x->high - x->low > one) return true;
    return false;
}

/* Any number matches some place inside a large allocation, so only an array's start is evidence. */
static bool has_lost_bits(const cs_call *call, uint64_t address) {
    bool is_small = address + CS_SMALLEST_ADDRESS < 2 * CS_SMALLEST_ADDRESS; /* such as -1, for "none" */
    uint64_t whole = is_small || address % 2 ? 0 : cs_untruncated(call, address);
    if (!whole) return false;
    cs_notes notes;
    cs_find_notes(whole, 0, &notes);
    for (const cs_note *x = notes.each; x < notes.each + notes.count; x++)
        if (x->address == whole) return true;
    cs_array array;
    cs_pointer allocation;
    cs_query(whole, call->stream, &allocation);
    return allocation.base == whole || (cs_find_array(whole, &array) && array.address == whole);
}

static int judge_memory(const cs_call *call, const cs_notes *notes, cs_access *access) {
    cs_array array;
    uint64_t address = access->region.address;
    bool known = cs_find_array(address, &array);
    if (known && array.alive && !cs_uses_heap(array.allocator)) return CS_FINE;
    cs_query(address, call->stream, &access->pointer);
    bool dead = known && !array.alive;
    switch (access->pointer.kind) {
    case CS_HOST:
        if (call->scope.flags & CS_ALLOW_PAGEABLE) return CS_FINE;
        if (is_host_array(notes, access, known ? &array : NULL)) return CS_HOST_POINTER;
        return has_lost_bits(call, address) && !known ? CS_INVALID_POINTER : CS_FINE;
    case CS_INVALID:
        return dead ? CS_USE_AFTER_FREE : has_lost_bits(call, address) ? CS_INVALID_POINTER : CS_FINE;
    case CS_UNKNOWN: return CS_FINE;
    default: return dead && array.allocator != CS_BY_CUDA ? CS_USE_AFTER_FREE : CS_FINE;
    }
}

/* An array with gaps, and the distances in bytes that would tell a kernel of them. */
typedef struct {
    const cs_note *note;
    int64_t bytes, strides[CS_MOST_AXES + 1];
    int stride_count;
} gapped;

/* The last distance spans the array's base. There are none if it is dense, as an upload is. */
static gapped gaps_of(const cs_note *note) {
    gapped x = {note, .bytes = cs_multiply(cs_elements_in(note), note->itemsize)};
    int64_t least = INT64_MAX, widest = 0, span = 0;
    for (int axis = 0; axis < note->axes; axis++)
        if (note->shape[axis] > 1) least = cs_min(least, note->strides[axis]);
    if (note->axes < 0 || note->uploaded || (least > 0 && cs_is_dense(note))) return x;
    for (int axis = 0; axis < note->axes; axis++) {
        int64_t stride = cs_abs(note->strides[axis]);
        if (note->shape[axis] < 2) continue;
        if (stride != note->itemsize || least < 0) x.strides[x.stride_count++] = stride;
        if (stride > widest) widest = stride, span = cs_multiply(stride, note->shape[axis]);
    }
    if (least > 0) x.strides[x.stride_count++] = span;
    return x;
}

/* The magnitude of the integer that lies so many bytes into a parameter. */
static int64_t number_at(const cs_call *call, int parameter, size_t at, size_t width) {
    union {
        int8_t one;
        int16_t two;
        int32_t four;
        int64_t eight;
    } x = {.eight = 0};
    memcpy(&x, (const char *)call->request->values[parameter] + at, width);
    return cs_abs(width == 1 ? x.one : width == 2 ? x.two : width == 4 ? x.four : x.eight);
}

/* The integers that the kernel is given, alone or in structures. Returns how many there are, or
 * -1 if they are too many to prove anything. */
enum { MOST_NUMBERS = 128 };
static int list_numbers(const cs_call *call, int64_t numbers[MOST_NUMBERS]) {
    int count = 0;
    for (int i = 0; i < call->signature->count; i++) {
        const cs_parameter *p = &call->signature->parameters[i];
        size_t width = p->declared.is_wide && p->size == 8 ? 8 : p->size % 4 ? 2 - p->size % 2 : 4;
        for (size_t at = 0; !p->declared.is_pointer && at < p->size; at += width) {
            if (count + 2 > MOST_NUMBERS) return -1;
            numbers[count++] = number_at(call, i, at, width);
            bool may_be_wide = width == 4 && at % 8 == 0 && at + 8 <= p->size;
            if (may_be_wide && number_at(call, i, at, 8) > INT32_MAX)
                numbers[count++] = number_at(call, i, at, 8);
        }
    }
    return count;
}

static bool is_among(const int64_t *numbers, int count, int64_t wanted) {
    while (count--)
        if (numbers[count] == wanted) return true;
    return false;
}

/* In bytes, in the array's elements, or in the kernel's. */
static bool is_stride(const gapped *view, const cs_access *access, int64_t number) {
    return is_among(view->strides, view->stride_count, number) ||
           is_among(view->strides, view->stride_count, cs_multiply(number, view->note->itemsize)) ||
           is_among(view->strides, view->stride_count, cs_multiply(number, access->alignment));
}

/* A template's integer is mangled as L, a letter for its type, n if it is negative, and digits. */
static bool has_stride_in_name(const cs_call *call, const gapped *view, const cs_access *access) {
    for (const char *at = cs_whole_kernel_name(call->kernel); at && (at = strchr(at, 'L')); at++) {
        if (!at[1] || !strchr("ahstijlmxy", at[1])) continue;
        const char *digits = at + 2 + (at[2] == 'n');
        char *end;
        int64_t number = strtoll(digits, &end, 10);
        if (end > digits && *end == 'E' && is_stride(view, access, number)) return true;
    }
    return false;
}

/* Strides may lie in device memory, where we cannot read them: in a few integers, or a structure. */
static bool may_hold_strides(const gapped *view, const cs_access *access) {
    enum { MOST_ENTRIES = 32 };
    uint64_t address = access->region.address;
    bool is_structure = access->type == CS_TYPE_BYTES && access->alignment == 1;
    if (!is_structure && access->type != CS_R_32I && access->type != CS_R_64I) return false;
    cs_notes notes;
    cs_find_notes(address, 0, &notes);
    for (const cs_note *x = notes.each; x < notes.each + notes.count; x++) {
        int64_t entries = cs_elements_in(x) / (x->itemsize == 1 ? 8 : 1);
        if (entries > MOST_ENTRIES || entries == cs_elements_in(view->note)) return false;
    }
    return true;
}

/* The host may step through the rows itself, and the first starts where the view does. */
static bool takes_one_row(const cs_call *call, const gapped *view, const int64_t *numbers, int count) {
    const cs_launch_shape *shape = &call->request->shape;
    int64_t run = cs_lines_of(view->note).run;
    if (run <= view->note->itemsize) return false;
    int64_t length = run / view->note->itemsize, rows = view->bytes / run;
    return is_among(numbers, count, length) && !is_among(numbers, count, rows * length) &&
           (rows == length || !is_among(numbers, count, rows)) && shape->grid[1] == 1 &&
           shape->block[1] == 1 && (shape->grid[0] - 1.0) * shape->block[0] < (double)length;
}

static bool layout_fits(const cs_call *call, const gapped *view, const cs_access *access) {
    if (!view->stride_count || view->note->address != access->region.address) return true;
    int64_t numbers[MOST_NUMBERS];
    int count = list_numbers(call, numbers);
    for (int i = 0; i < count; i++) {
        if (is_stride(view, access, numbers[i])) return true;
        /* The kernel may work a stride out from the shape of the view's base. */
        for (int j = 0; j < i; j++) {
            int64_t product = cs_multiply(cs_multiply(numbers[i], numbers[j]), view->note->itemsize);
            if (product && product != view->bytes && is_among(view->strides, view->stride_count, product))
                return true;
        }
    }
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (!cs_note_holds(view->note, x->region.address) && may_hold_strides(view, x)) return true;
    return count < 0 || takes_one_row(call, view, numbers, count) || has_stride_in_name(call, view, access);
}

/* A work array is cut into parts of several types. */
static bool is_cut_up(const cs_call *call, const cs_note *note, const cs_access *access) {
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (x->region.address != note->address && cs_note_holds(note, x->region.address) &&
            x->type != access->type)
            return true;
    return false;
}

static bool may_be_workspace(const cs_call *call, const cs_note *note, const cs_access *access) {
    const cs_launch_shape *shape = &call->request->shape;
    int64_t numbers[MOST_NUMBERS + 1] = {(int64_t)shape->grid[0] * shape->block[0]};
    return access->writes && cs_may_be_workspace(note, numbers, 1 + list_numbers(call, numbers + 1));
}

/* Of several views, the one that suits the kernel counts. */
static int judge_description(const cs_call *call, const cs_notes *all, cs_access *access,
                             const cs_note **unfit) {
    uint64_t address = access->region.address;
    const cs_note *misread = cs_misread_at(all, address, access->type, access->writes);
    if (misread && !is_cut_up(call, misread, access) && !may_be_workspace(call, misread, access))
        return *unfit = misread, CS_WRONG_DTYPE;
    bool keeps_type = false, fits = false;
    for (const cs_note *x = all->each; x < all->each + all->count; x++) {
        if (!cs_is_on_element(x, address, 1)) continue;
        keeps_type |= access->type != CS_TYPE_BYTES && !cs_misreads(x, access->type);
        gapped view = gaps_of(x);
        if (!(fits |= layout_fits(call, &view, access))) *unfit = x;
    }
    if (access->writes) access->changes = CS_CHANGES_ORDER | (keeps_type ? 0 : CS_CHANGES_TYPE);
    return *unfit && !fits ? CS_WRONG_LAYOUT : CS_FINE;
}

void cs_validate_parameter(cs_call *call, cs_access *access) {
    if (!call->signature) return;
    access->refused = true; /* its extent is unknown, so no later pass can say more */
    uint64_t address = access->region.address;
    cs_notes notes;
    const cs_note *unfit = NULL;
    cs_find_notes(address, call->scope.id, &notes);
    int rule = judge_memory(call, &notes, access);
    /* An unused pointer may hold anything, so only real memory is held to its type. */
    if (!rule && address & (uint64_t)(access->alignment - 1) && access->pointer.kind <= CS_PINNED)
        rule = CS_MISALIGNED;
    bool is_stale = !rule && cs_is_stale(call, &notes, access);
    if (!rule) rule = is_stale ? CS_USE_AFTER_FREE : judge_description(call, &notes, access, &unfit);
    if (!rule || is_end_pointer(call, access) || call->fault_count == CS_MAX_FAULTS) return;
    cs_query(address, call->stream, &access->pointer);
    cs_fault *fault = cs_add_fault(call, rule, -1);
    fault->certainty = CS_PROBABLE;
    fault->access = *access;
    if (unfit) fault->note = *unfit;
    if (is_stale) cs_mark_as_stale(fault, &notes);
    memcpy(fault->declared, declared_of(call, access)->spelling, sizeof fault->declared);
}
