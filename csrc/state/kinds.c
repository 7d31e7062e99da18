/* What kind of object each live handle is. Most bindings hold them all as void pointers. */
#include "core/locks.h"
#include "state.h"
#include "table.h"

typedef struct {
    cs_node node;
    int kind;
} entry;

static cs_table kinds;

void cs_note_kind(uint64_t handle, int kind) {
    cs_lock(CS_HANDLE_LOCK);
    entry *e = kind ? cs_table_put(&kinds, handle, sizeof *e) : NULL;
    if (e) e->kind = kind;
    else cs_table_drop(&kinds, handle);
    cs_unlock(CS_HANDLE_LOCK);
}

int cs_kind_of_handle(uint64_t handle) {
    cs_lock(CS_HANDLE_LOCK);
    const entry *e = cs_table_find(&kinds, handle);
    int kind = e ? e->kind : 0;
    cs_unlock(CS_HANDLE_LOCK);
    return kind;
}

void cs_forget_kinds(void) {
    cs_lock(CS_HANDLE_LOCK);
    for (size_t i = 0; i < CS_LENGTH(kinds.buckets); i++)
        while (kinds.buckets[i]) cs_unlink(&kinds.buckets[i]);
    cs_unlock(CS_HANDLE_LOCK);
}
