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

static bool holds(const cs_owner *owner, uint64_t address) {
    return address >= owner->low && address < owner->high;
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
    uint64_t address = access->region.address;
    for (const cs_owner *x = call->owners; x < call->owners + call->owner_count; x++)
        if (x->high == address && has_start_in(call, access, x->low)) return true;
    return cs_find_array(address - 1, &before) && before.alive && before.address + before.size == address &&
           has_start_in(call, access, before.address);
}

/* A pointer to one host number is how libraries pass a scalar that the kernel will not read. */
static bool is_host_array(const cs_call *call, const cs_access *access, const cs_array *array) {
    enum { LARGEST_SCALAR = 16 };
    uint64_t address = access->region.address, one = LARGEST_SCALAR;
    if (access->type != CS_TYPE_BYTES)
        one = (uint64_t)(cs_itemsize(access->type) > access->alignment ? cs_itemsize(access->type)
                                                                       : access->alignment);
    if (array && array->allocator == CS_BY_NUMPY && array->size > one) return true;
    for (const cs_owner *x = call->owners; x < call->owners + call->owner_count; x++)
        if (holds(x, address) && x->high - x->low > one) return true;
    return false;
}

/* Any number matches some place inside a large allocation, so only an array's start is evidence. */
static bool has_lost_bits(const cs_call *call, uint64_t address) {
    enum { SMALLEST_ADDRESS = 1 << 16 };
    bool is_small = address + SMALLEST_ADDRESS < 2 * SMALLEST_ADDRESS; /* such as -1, for "none" */
    uint64_t whole = is_small || address % 2 ? 0 : cs_untruncated(call, address);
    if (!whole) return false;
    for (const cs_owner *x = call->owners; x < call->owners + call->owner_count; x++)
        if (x->address == whole) return true;
    cs_array array;
    cs_pointer allocation;
    cs_query(whole, call->stream, &allocation);
    return allocation.base == whole || (cs_find_array(whole, &array) && array.address == whole);
}

static int judge_memory(const cs_call *call, cs_access *access) {
    cs_array array;
    uint64_t address = access->region.address;
    bool known = cs_find_array(address, &array);
    if (known && array.alive && array.allocator != CS_BY_NUMPY) return CS_FINE;
    cs_query(address, call->stream, &access->pointer);
    bool dead = known && !array.alive;
    switch (access->pointer.kind) {
    case CS_HOST:
        if (call->scope.flags & CS_ALLOW_PAGEABLE) return CS_FINE;
        if (is_host_array(call, access, known ? &array : NULL)) return CS_HOST_POINTER;
        return has_lost_bits(call, address) && !known ? CS_INVALID_POINTER : CS_FINE;
    case CS_INVALID:
        return dead ? CS_USE_AFTER_FREE : has_lost_bits(call, address) ? CS_INVALID_POINTER : CS_FINE;
    case CS_UNKNOWN: return CS_FINE;
    default: return dead && array.allocator != CS_BY_CUDA ? CS_USE_AFTER_FREE : CS_FINE;
    }
}

static bool type_fits(const cs_call *call, const cs_owner *owner, const cs_access *access) {
    if (cs_type_fits(owner, access) || cs_has_type(owner->may_fit, access->type)) return true;
    bool integers = cs_has_type(owner->fits, CS_R_32I) || cs_has_type(owner->fits, CS_R_64I);
    return declared_of(call, access)->may_be_bits && !integers;
}

/* A work array is cut into parts of several types, and one of them has the array's own. */
static bool is_carved(const cs_call *call, const cs_owner *owner, const cs_access *access) {
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (x->region.address != access->region.address && holds(owner, x->region.address) &&
            x->type != CS_TYPE_BYTES && cs_has_type(owner->fits, x->type))
            return true;
    return false;
}

static bool is_in_gap(const cs_owner *owner, uint64_t address) {
    return owner->step && (int64_t)((address - owner->low) % (uint64_t)owner->step) >= owner->run;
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
static bool is_stride(const cs_owner *owner, const cs_access *access, int64_t number) {
    return is_among(owner->strides, owner->stride_count, number) ||
           is_among(owner->strides, owner->stride_count, cs_multiply(number, owner->itemsize)) ||
           is_among(owner->strides, owner->stride_count, cs_multiply(number, access->alignment));
}

/* A template's integer is mangled as L, a letter for its type, n if it is negative, and digits. */
static bool has_stride_in_name(const cs_call *call, const cs_owner *owner, const cs_access *access) {
    for (const char *at = cs_whole_kernel_name(call->kernel); at && (at = strchr(at, 'L')); at++) {
        if (!at[1] || !strchr("ahstijlmxy", at[1])) continue;
        const char *digits = at + 2 + (at[2] == 'n');
        char *end;
        int64_t number = strtoll(digits, &end, 10);
        if (end > digits && *end == 'E' && is_stride(owner, access, number)) return true;
    }
    return false;
}

/* Strides may lie in device memory, where we cannot read them: in a few integers, or a structure. */
static bool may_hold_strides(const cs_call *call, const cs_owner *view, const cs_access *access) {
    enum { MOST_ENTRIES = 32 };
    uint64_t address = access->region.address;
    bool is_structure = access->type == CS_TYPE_BYTES && access->alignment == 1;
    if (!is_structure && access->type != CS_R_32I && access->type != CS_R_64I) return false;
    for (const cs_owner *x = call->owners; x < call->owners + call->owner_count; x++) {
        int64_t entries = x->bytes / (x->itemsize == 1 ? 8 : x->itemsize);
        if (holds(x, address) && (entries > MOST_ENTRIES || entries == view->bytes / view->itemsize))
            return false;
    }
    return true;
}

/* The host may step through the rows itself, and the first starts where the view does. */
static bool takes_one_row(const cs_call *call, const cs_owner *owner, const int64_t *numbers, int count) {
    const cs_launch_shape *shape = &call->request->shape;
    if (owner->run <= owner->itemsize) return false;
    int64_t length = owner->run / owner->itemsize, rows = owner->bytes / owner->run;
    return is_among(numbers, count, length) && !is_among(numbers, count, rows * length) &&
           (rows == length || !is_among(numbers, count, rows)) && shape->grid[1] == 1 &&
           shape->block[1] == 1 && (shape->grid[0] - 1.0) * shape->block[0] < (double)length;
}

static bool layout_fits(const cs_call *call, const cs_owner *owner, const cs_access *access) {
    if (!owner->stride_count || owner->address != access->region.address) return true;
    int64_t numbers[MOST_NUMBERS];
    int count = list_numbers(call, numbers);
    for (int i = 0; i < count; i++) {
        if (is_stride(owner, access, numbers[i])) return true;
        /* The kernel may work a stride out from the shape of the view's base. */
        for (int j = 0; j < i; j++) {
            int64_t product = cs_multiply(cs_multiply(numbers[i], numbers[j]), owner->itemsize);
            if (product && product != owner->bytes && is_among(owner->strides, owner->stride_count, product))
                return true;
        }
    }
    for (const cs_access *x = call->accesses; x < call->accesses + call->access_count; x++)
        if (!holds(owner, x->region.address) && may_hold_strides(call, owner, x)) return true;
    return count < 0 || takes_one_row(call, owner, numbers, count) || has_stride_in_name(call, owner, access);
}

/* Of several views, the one that suits the kernel counts. */
static int judge_description(const cs_call *call, const cs_access *access) {
    /* What is lent to a guard is for a library's workers. A Python thread has its own variables. */
    if (call->copied_owners && !call->scope.wrapped && cs_on_python_thread()) return CS_FINE;
    int rule = CS_FINE;
    uint64_t address = access->region.address;
    for (const cs_owner *x = call->owners; x < call->owners + call->owner_count; x++) {
        if (x->whole || !holds(x, address) || is_in_gap(x, address)) continue;
        if (!type_fits(call, x, access) && !is_carved(call, x, access)) rule = rule ? rule : CS_WRONG_DTYPE;
        else if (layout_fits(call, x, access)) return CS_FINE;
        else rule = CS_WRONG_LAYOUT;
    }
    return rule;
}

void cs_validate_parameter(cs_call *call, cs_access *access) {
    if (!call->signature) return;
    access->refused = true; /* its extent is unknown, so no later pass can say more */
    uint64_t address = access->region.address;
    int rule = judge_memory(call, access);
    /* An unused pointer may hold anything, so only real memory is held to its type. */
    if (!rule && address & (uint64_t)(access->alignment - 1) && access->pointer.kind <= CS_PINNED)
        rule = CS_MISALIGNED;
    if (!rule) rule = judge_description(call, access);
    if (!rule || is_end_pointer(call, access) || call->fault_count == CS_MAX_FAULTS) return;
    cs_query(address, call->stream, &access->pointer);
    cs_fault *fault = cs_add_fault(call, rule, -1);
    fault->certainty = CS_PROBABLE;
    fault->access = *access;
    memcpy(fault->declared, declared_of(call, access)->spelling, sizeof fault->declared);
}
