/* NCCL queues nothing while a group is open. When the group ends, its work waits for all of its streams, and
 * they all wait for its work. A group with several communicators counts as one, which can hide a race between
 * them. Its calls are not compared with one another for overlap. */
#include <string.h>

#include "ordering.h"

typedef struct {
    cs_origin by;
    unsigned count;
    cs_use uses[2];
} member;

static _Thread_local struct {
    int depth;
    size_t count, room;
    member *members;
} group;

bool cs_joins_group(cs_call *call) {
    if (!call->get->ranks || !group.depth || !call->access_count) return false;
    if (group.count == group.room) {
        member *more = realloc(group.members, (2 * group.room + 4) * sizeof *more);
        if (!more) return cs_miss_work(), true;
        group.members = more, group.room = 2 * group.room + 4;
    }
    cs_work work;
    cs_list_uses(call, &work);
    member *it = &group.members[group.count++];
    it->by = work.by, it->count = work.count < CS_LENGTH(it->uses) ? work.count : CS_LENGTH(it->uses);
    memcpy(it->uses, work.uses, it->count * sizeof *it->uses);
    return true;
}

/* The group's own address serves as an event, which each stream waits for and then records. */
static void pass_event(cs_call *call, const member *it, int effect) {
    call->stream = it->by.stream;
    if (!cs_is_captured(call)) cs_note_event(effect, (uintptr_t)&group, call->stream);
}

static void queue_members(cs_call *call) {
    const member *end = group.members + group.count;
    call->made = true; /* NCCL has taken the calls already */
    for (const member *it = group.members; it < end; it++) {
        if (it > group.members) pass_event(call, it, CS_AWAITS_EVENT);
        pass_event(call, it, CS_RECORDS_EVENT);
    }
    for (const member *it = group.members; it < end; it++) {
        cs_work work = {.by = it->by, .count = it->count};
        memcpy(work.uses, it->uses, it->count * sizeof *it->uses);
        pass_event(call, it, CS_AWAITS_EVENT);
        cs_order_work(call, &work);
        pass_event(call, it, CS_RECORDS_EVENT);
    }
    for (const member *it = group.members; it < end; it++) pass_event(call, it, CS_AWAITS_EVENT);
    cs_note_event(CS_DESTROYS_EVENT, (uintptr_t)&group, 0);
}

void cs_collectives_before(cs_call *call) {
    int kind = call->routine->effect.kind;
    if (kind == CS_BEGINS_GROUP) group.depth++;
    if ((kind != CS_ENDS_GROUP && kind != CS_DROPS_GROUP) || !group.depth || --group.depth) return;
    if (!call->scope.id) cs_miss_work();
    else if (kind == CS_ENDS_GROUP && group.count) queue_members(call);
    free(group.members);
    group.members = NULL, group.count = group.room = 0;
}
