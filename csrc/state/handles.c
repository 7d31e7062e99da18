/* The handles that we saw created, and what became of them. A destroyed one is known as such until
 * its address is given to a new one. */
#include <stdlib.h>
#include <sys/queue.h>

#include "core/locks.h"
#include "state.h"
#include "table.h"

enum { HISTORIES_KEPT = 256 };

typedef struct history {
    TAILQ_ENTRY(history) among_live;
    LIST_ENTRY(history) among_changed;
    bool has_changed; /* since the mark, when it had this mode: */
    int marked_mode;
    cs_handle_facts facts;
    cs_fft_plan plan;
    uint64_t changes, last_stack_ns;
} history;

typedef struct {
    cs_node node;
    cs_handle handle;
    history *history; /* large, so of the destroyed handles only the latest keep theirs */
} entry;

static cs_table entries[CS_LIBRARY_COUNT];
static entry *lately_destroyed[HISTORIES_KEPT];
static TAILQ_HEAD(histories, history) live = TAILQ_HEAD_INITIALIZER(live); /* the oldest first */
static LIST_HEAD(, history) changed;
static history *last_found;
static uint64_t last_serial, marked_serial, destroyed_count;

static void lock(void) { cs_lock(CS_HANDLE_LOCK); }
static void unlock(void) { cs_unlock(CS_HANDLE_LOCK); }

static entry *find(const cs_library *library, uint64_t address) {
    return cs_table_find(&entries[library->number], address);
}

static void forget_change(history *h) {
    if (h->has_changed) LIST_REMOVE(h, among_changed);
    h->has_changed = false;
}

static void retire(entry *e) {
    if (!e->handle.destroyed) {
        if (last_found == e->history) last_found = NULL;
        forget_change(e->history);
        TAILQ_REMOVE(&live, e->history, among_live);
    }
    e->handle.destroyed = true;
    cs_generation++;
}

void cs_handle_created(const cs_handle *handle, int routine, uint64_t caller, bool with_stack) {
    history *made = calloc(1, sizeof *made);
    if (made) {
        made->facts.created_by = routine;
        cs_name_site(caller, &made->facts.created);
        if (with_stack) cs_python_stack(made->facts.created.stack, sizeof made->facts.created.stack);
    }
    lock();
    entry *e = find(handle->library, handle->address);
    if (e) {
        retire(e);
        free(e->history);
        e->history = NULL;
        e->handle.known = false;
    }
    if (made && (e || (e = cs_table_put(&entries[handle->library->number], handle->address, sizeof *e)))) {
        e->handle = *handle;
        e->handle.known = true;
        made->facts.serial = ++last_serial;
        e->history = made;
        TAILQ_INSERT_TAIL(&live, made, among_live);
        made = NULL;
        cs_generation++;
    }
    unlock();
    free(made);
}

static void note_change(history *h, uint64_t caller, bool with_stack) {
    cs_site *site = &h->facts.changed;
    site->address = caller; /* named later, if anyone asks */
    site->stack[0] = 0;
    if (!with_stack || !cs_stack_is_due(h->changes++, h->last_stack_ns)) return;
    h->last_stack_ns = cs_now_ns();
    cs_python_stack(site->stack, sizeof site->stack);
}

static entry *live_entry(const cs_library *library, uint64_t address) {
    entry *e = find(library, address);
    return e && !e->handle.destroyed ? e : NULL;
}

/* Once the library has freed a handle, another thread may get the same address before we are called. So only
 * a handle whose serial number is from before the call is marked as destroyed. */
void cs_handle_destroyed(const cs_library *library, uint64_t address, uint64_t serial, uint64_t caller,
                         bool with_stack) {
    lock();
    entry *e = live_entry(library, address);
    if (e && e->history->facts.serial <= serial) {
        retire(e);
        note_change(e->history, caller, with_stack);
        entry **slot = &lately_destroyed[destroyed_count++ % HISTORIES_KEPT], *oldest = *slot;
        if (oldest && oldest != e && oldest->handle.destroyed) {
            free(oldest->history);
            oldest->history = NULL;
        }
        *slot = e;
    }
    unlock();
}

void cs_handle_mode_set(const cs_library *library, uint64_t address, int mode, uint64_t caller,
                        bool with_stack) {
    lock();
    entry *e = live_entry(library, address);
    if (e) {
        history *h = e->history;
        if (!h->has_changed && h->facts.serial <= marked_serial) {
            h->has_changed = true, h->marked_mode = h->facts.mode;
            LIST_INSERT_HEAD(&changed, h, among_changed);
        }
        h->facts.mode = mode;
        note_change(h, caller, with_stack);
    }
    unlock();
}

void cs_handle_stream_set(const cs_library *library, uint64_t address, uint64_t stream) {
    lock();
    entry *e = live_entry(library, address);
    if (e && e->handle.stream != stream) e->handle.stream = stream, cs_generation++;
    unlock();
}

void cs_forget_destroyed_handle(const cs_library *library, uint64_t address) {
    lock();
    entry *e = find(library, address);
    if (e && e->handle.destroyed) e->handle.known = false, cs_generation++;
    unlock();
}

bool cs_find_plan(const cs_library *library, uint64_t address, cs_fft_plan *found) {
    lock();
    const entry *e = live_entry(library, address);
    if (e) *found = e->history->plan;
    unlock();
    return e;
}

void cs_keep_plan(const cs_library *library, uint64_t address, const cs_fft_plan *plan) {
    lock();
    entry *e = live_entry(library, address);
    if (e) e->history->plan = *plan;
    unlock();
}

/* Of a handle that we never saw created, we can only say whether it points at anything: if not,
 * the address that is found is 0. */
void cs_find_handle(const cs_library *library, uint64_t address, cs_handle *found) {
    static _Thread_local struct {
        unsigned long generation;
        cs_handle handle;
    } cached;
    __auto_type last = CS_OF_THREAD(cached);
    if (last->generation == cs_generation && last->handle.address == address &&
        last->handle.library == library) {
        *found = last->handle;
        return;
    }
    lock();
    const entry *e = find(library, address);
    last->generation = cs_generation;
    *found = e && e->handle.known ? e->handle : (cs_handle){address, .library = library, .device = -1};
    unlock();
    if (!found->known && !library->numbered_handles && !cs_readable(address)) found->address = 0;
    last->handle = *found;
}

void cs_handle_history(const cs_library *library, uint64_t address, cs_site *site) {
    lock();
    const entry *e = find(library, address);
    bool is_known = e && e->history && e->history->facts.changed.address;
    if (is_known) *site = e->history->facts.changed;
    unlock();
    if (is_known) cs_name_site(site->address, site);
}

/* Callers ask for the latest few, or go through them in order, so the search is short. */
static history *first_after(uint64_t serial) {
    history *h = last_found && last_found->facts.serial <= serial ? last_found : TAILQ_LAST(&live, histories);
    while (h && h->facts.serial > serial) h = TAILQ_PREV(h, histories, among_live);
    if (!h) h = TAILQ_FIRST(&live);
    while (h && h->facts.serial <= serial) h = TAILQ_NEXT(h, among_live);
    return h;
}

int cs_next_handle(uint64_t serial, cs_handle_facts *facts) {
    lock();
    history *next = serial < last_serial ? first_after(serial) : NULL;
    while (next && !cs_routines[next->facts.created_by].library->handles_can_leak)
        next = TAILQ_NEXT(next, among_live);
    if (next) *facts = next->facts, last_found = next;
    unlock();
    return next != NULL;
}

void cs_mark_modes(void) {
    lock();
    while (!LIST_EMPTY(&changed)) forget_change(LIST_FIRST(&changed));
    marked_serial = last_serial;
    unlock();
}

int cs_take_changed_mode(cs_handle_facts *facts) {
    bool found = false;
    lock();
    for (history *h; !found && (h = LIST_FIRST(&changed)); forget_change(h))
        if ((found = h->facts.mode != h->marked_mode)) *facts = h->facts;
    unlock();
    if (found) cs_name_site(facts->changed.address, &facts->changed);
    return found;
}

uint64_t cs_last_handle_serial(void) {
    lock();
    uint64_t serial = last_serial;
    unlock();
    return serial;
}
