/* What a note says of its array's elements. */
#include "arithmetic.h"
#include "core.h"

int64_t cs_elements_in(const cs_note *note) {
    int64_t count = note->axes < 0 ? (int64_t)(note->high - note->low) / note->itemsize : 1;
    for (int axis = 0; axis < note->axes; axis++) count = cs_multiply(count, note->shape[axis]);
    return count;
}

int64_t cs_bytes_in(const cs_note *note) { return cs_multiply(cs_elements_in(note), note->itemsize); }

bool cs_is_dense(const cs_note *note) {
    return note->axes >= 0 && (uint64_t)cs_bytes_in(note) == note->high - note->low;
}

/* A complex number counts as two real ones, and a sign does not count. */
static int sort_of(int kind, int *size) {
    if (kind == CS_COMPLEX) *size /= 2;
    return kind == CS_COMPLEX ? CS_FLOAT : kind == CS_UNSIGNED ? CS_SIGNED : kind;
}

/* Any data may be moved as words, and floats may be compared or hashed as integers. Bytes, records
 * and packed small types are storage. So only a type that is computed with can be wrong. */
int cs_misreads(const cs_note *note, int type) {
    int has_size = note->itemsize, wanted_size = cs_itemsize(type);
    int has = sort_of(note->kind, &has_size), wanted = sort_of(cs_kind_of_element(type), &wanted_size);
    bool has_floats = has == CS_FLOAT || has == CS_BFLOAT;
    if ((!has_floats && has != CS_SIGNED) || has_size < 2 || wanted_size < 2) return false;
    switch (wanted) {
    case CS_FLOAT:
    case CS_BFLOAT: return has_floats ? has != wanted || has_size != wanted_size : has_size + wanted_size > 4;
    /* One ctypes number is no data to hash, and ctypes pads it with zeros to either width. */
    case CS_SIGNED:
        return note->is_number ? has_floats : !has_floats && has_size > 2 && has_size != wanted_size;
    case CS_ADDRESS: return has_floats || has_size != wanted_size;
    default: return false;
    }
}

/* A workspace is flat, and is sized in bytes. An output's length is among the call's sizes, or is the
 * product of two of them. */
int cs_may_be_workspace(const cs_note *note, const int64_t *numbers, int count) {
    int64_t length = cs_elements_in(note);
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            if (numbers[i] == length || cs_multiply(numbers[i], numbers[j]) == length) return false;
    return note->axes == 1 && length > 1;
}
