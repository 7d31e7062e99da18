/* What is known of the order of queued work, and of the memory that it uses. Work whose order is unknown
 * counts as ordered. All of it needs CS_ORDER_LOCK, unless it says otherwise. */
#ifndef CS_ORDER_H
#define CS_ORDER_H

#include <pthread.h>

#include "state.h"
#include "table.h"

/* clocks.c. A stream that is in use has a lane. Time goes up by one with each operation, and a
 * clock gives for each lane the time up to which its work is known to come first. The host's
 * threads share one clock, since their own locks and queues cannot be seen. */
enum { CS_LANES = 64, CS_FIRST_LANE = 1 };

typedef struct {
    int lane, lane_count, stream_kind;
    uint64_t stream, time, generation; /* the last is the map's */
    const uint64_t *clock, *host_clock;
} cs_moment;

/* Takes the lock, and queues one operation. A stream that is new is first asked for its flags. */
cs_moment cs_lock_and_queue(uint64_t stream);
cs_moment cs_lock_at_host(void); /* for what the host does at once, in no stream */
bool cs_take_displacement(void); /* since the last time, a stream with work under way lost its lane */
void cs_host_follows(const cs_moment *moment);
void cs_host_follows_work_before(int lane, uint64_t time);
void cs_host_follows_all(void);
void cs_all_has_finished(void);
void cs_order_unseen(const cs_moment *moment);         /* it may wait for, or signal, anything */
void cs_all_orders_unseen(void);                       /* so may every stream, until all has finished */
bool cs_follows_unseen_order(const cs_moment *moment); /* it follows such a wait */
bool cs_any_order_unseen(void);
void cs_close_stream(uint64_t stream);
void cs_close_all_streams(void);

/* An event is `shared` if another process, or a graph, may record it. */
void cs_event_made(uint64_t event, bool shared);
void cs_event_recorded(uint64_t event, const cs_moment *moment);
void cs_event_awaited(uint64_t event, const cs_moment *moment);
void cs_event_finished(uint64_t event);
void cs_event_destroyed(uint64_t event);

/* This needs no lock. */
bool cs_has_seen_two_streams(void);

/* Whose work it is. The stack is never freed, and may be null. */
typedef struct {
    const cs_kernel *kernel;
    const char *stack;
    uint64_t caller, stream;
    short routine, stream_kind;
    bool foreign, own, in_graph;
} cs_origin;

/* One piece of memory that queued work reads or writes. */
typedef struct {
    cs_region region;
    cs_origin by;
    uint64_t time, generation; /* the map's, when it was queued */
    uint64_t fresh_after;      /* unless 0, it writes an array of a later generation than this */
    uint32_t elements;         /* how many a framework's kernel works on, or 0 */
    short argument, entry, itemsize, padding;
    bool whole_allocation; /* in a graph: its array is no pool's block */
    bool writes, is_atomic, pinned, frees;
    bool somewhere;     /* it uses some part of the region, and not all */
    bool may_be_unused; /* the kernel's data decides whether it is used at all */
    bool must_live;     /* in a graph: its array is one that the program has to keep */
} cs_use;

/* A graph's uses belong to the stream of each launch. */
static inline void cs_place_use(cs_use *use, const cs_moment *moment) {
    use->by.stream = moment->stream;
    use->by.stream_kind = (short)moment->stream_kind;
    use->time = moment->time;
    use->generation = moment->generation;
}

/* The launch of a framework's kernel. Most work is that, so it is kept in a third of the room of its uses. */
typedef struct {
    uint64_t address;
    uint32_t elements; /* as in a use */
    uint32_t bytes;    /* that it is sure to touch */
    int role;
} cs_kernel_array;

typedef struct {
    cs_origin by;
    uint64_t time, generation, fresh_after;
    int count;
    cs_kernel_array each[CS_MOST_KERNEL_OPERANDS];
} cs_kernel_work;

/* pending.c: the uses that the host has not yet seen end. The first gives a cs_conflict_kind. */
int cs_find_conflict(const cs_moment *moment, const cs_use *use, cs_use *earlier);
/* False if one of the user's earlier uses had to be forgotten. */
bool cs_keep_uses(const cs_moment *moment, const cs_use *uses, unsigned count);
cs_use cs_use_by_kernel(const cs_kernel_work *work, const cs_kernel_array *array);
void cs_keep_kernel_work(const cs_moment *moment, const cs_kernel_work *work);
void cs_note_unread_kernel(const cs_moment *moment); /* one of the user's, which has no PTX */
void cs_forget_uses(int lane, uint64_t time);
bool cs_use_writes(const cs_use *use);
bool cs_share_bytes(const cs_use *a, const cs_use *b);

/* Work that a thread has queued elsewhere during its capture. It may be set-up, if it is waited for in time.
 */
typedef struct {
    cs_use use;
    int lane; /* 0 if there is none */
    uint64_t scope;
    const cs_routine *written_as;
} cs_escape;

/* captures.c. An open capture; then the graph that it made, and each executable of that. */
typedef struct cs_capture {
    struct cs_capture *next;
    cs_origin by;
    pthread_t thread;
    uint64_t generation; /* the map's, when it began */
    bool orders_unseen;
    int count, room;
    cs_use *uses;
    cs_escape escapes[4]; /* for different lanes */
} cs_capture;

typedef struct {
    cs_node node;
    bool executable, orders_unseen;
    int count;
    cs_use uses[]; /* of the arrays that outlived the capture */
} cs_graph;

void cs_capture_opened(const cs_origin *by);
void cs_capture_closed(uint64_t stream, uint64_t graph);
cs_capture *cs_open_captures(void); /* the newest, which leads to the others */
cs_capture *cs_capture_of_thread(void);
cs_capture *cs_capture_holding(uint64_t stream);
void cs_add_to_capture(cs_capture *capture, const cs_use *use);
void cs_graph_instantiated(uint64_t executable, uint64_t graph);
void cs_forget_graph(uint64_t handle); /* 0 for all that are not executables */
const cs_graph *cs_find_graph(uint64_t handle);

/* nodes.c. A kernel that the user's code has put into a graph by hand. Its parameters are packed, and
 * are taken over. A graph that is forgotten for good takes no more nodes. */
typedef struct {
    CUfunction function; /* null once nothing is known of it */
    cs_launch_shape shape;
    cs_caller caller; /* its path may have gone */
    size_t size;
    char *parameters;
} cs_kernel_node;

void cs_add_node(uint64_t graph, uint64_t node, const cs_kernel_node *kernel);
void cs_change_node(uint64_t executable, uint64_t node, const cs_kernel_node *kernel); /* 0 for a graph's */
void cs_forget_nodes(uint64_t graph, bool for_good);
void cs_copy_nodes(uint64_t executable, uint64_t graph);
/* False if it has none, or was last asked about with this count of changes, unless that is 0. */
bool cs_nodes_are_due(uint64_t executable, uint64_t changes);
bool cs_copy_node(uint64_t executable, int index, cs_kernel_node *copy, char parameters[CS_PARAMETER_BYTES]);

#endif
