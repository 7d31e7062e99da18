/* Vector clocks for streams, events and the host. All GPUs are treated as sharing one default stream and one
 * device-wide wait. That can hide a race, but never invents one. */
#include <string.h>

#include "arrays.h"
#include "core/locks.h"
#include "order.h"

/* A clock's entry UNSEEN holds the time of the latest earlier wait whose target we could not see. */
enum { UNSEEN = 0, DEFAULT_LANE = CS_FIRST_LANE, CLOSED = 0 };

static struct lane {
    uint64_t host_version, clock[CS_LANES];
} lanes[CS_LANES];
static uint64_t streams[CS_LANES] = {[DEFAULT_LANE] = (uintptr_t)CU_STREAM_LEGACY};
static uint64_t blocking, waiting_unseen; /* sets of lanes */
static uint64_t host[CS_LANES], host_version, now, settled_at;
static int lane_count = DEFAULT_LANE + 1;
static atomic_bool two_streams;
static bool displaced;

typedef struct {
    cs_node node;
    bool shared;
    int lane_count;
    uint64_t clock[];
} event;

static cs_table events;

atomic_bool cs_work_was_missed;

bool cs_has_seen_two_streams(void) { return two_streams; }
bool cs_any_order_unseen(void) { return waiting_unseen; }

static uint64_t bit(int lane) { return (uint64_t)1 << lane; }
static uint64_t latest(int lane) { return lanes[lane].clock[lane]; }
static bool follows_unseen_wait(const uint64_t *clock) { return clock[UNSEEN] > settled_at; }

static void join(uint64_t *clock, const uint64_t *other, int count) {
    for (int lane = 0; lane < count; lane++)
        if (other[lane] > clock[lane]) clock[lane] = other[lane];
}

void cs_host_follows_all(void) {
    for (int lane = CS_FIRST_LANE; lane < lane_count; lane++) host[lane] = now;
    host_version++;
}

static void host_follows(const uint64_t *clock, int count) {
    if (count && follows_unseen_wait(clock)) cs_host_follows_all();
    else join(host, clock, count), host_version++;
}

static void end_unseen_waits(uint64_t ended) {
    if (!(waiting_unseen &= ~ended)) settled_at = now;
}

void cs_host_follows(const cs_moment *moment) {
    host_follows(moment->clock, lane_count);
    end_unseen_waits(bit(moment->lane));
}

void cs_host_follows_work_before(int lane, uint64_t time) {
    uint64_t clock[CS_LANES];
    memcpy(clock, lanes[lane].clock, sizeof clock);
    clock[lane] = time - 1;
    host_follows(clock, lane_count);
}

void cs_all_has_finished(void) {
    cs_host_follows_all();
    end_unseen_waits(UINT64_MAX);
}

bool cs_follows_unseen_order(const cs_moment *moment) { return follows_unseen_wait(moment->clock); }

void cs_order_unseen(const cs_moment *moment) {
    host_follows(moment->clock, lane_count);
    lanes[moment->lane].clock[UNSEEN] = moment->time;
    waiting_unseen |= bit(moment->lane);
}

void cs_all_orders_unseen(void) {
    host[UNSEEN] = ++now;
    cs_host_follows_all();
    waiting_unseen |= bit(UNSEEN); /* no stream has that lane */
}

/* Real handles are aligned, so a thread's own stream can have an odd number. */
static uint64_t identity(uint64_t stream) {
    static _Thread_local uint64_t own;
    static _Atomic uint64_t last = 1;
    if (CS_STREAM(stream) != CU_STREAM_PER_THREAD) return stream ? stream : streams[DEFAULT_LANE];
    return own ? own : (own = last += 2);
}

static int lane_of(uint64_t stream) {
    for (int lane = CS_FIRST_LANE; lane < lane_count; lane++)
        if (streams[lane] == stream) return lane;
    return 0;
}

static bool is_over(int lane) { return latest(lane) <= host[lane]; }

static int lane_to_reuse(void) {
    int best = DEFAULT_LANE + 1;
    for (int lane = best; lane < lane_count; lane++) {
        if (streams[lane] == CLOSED && is_over(lane)) return lane;
        if (is_over(lane) == is_over(best) ? latest(lane) < latest(best) : is_over(lane)) best = lane;
    }
    return lane_count < CS_LANES ? lane_count++ : best;
}

static int open_lane(uint64_t stream, bool blocks) {
    int lane = lane_to_reuse();
    if (!is_over(lane)) displaced = true, host_follows(lanes[lane].clock, lane_count);
    lanes[lane] = (struct lane){0};
    streams[lane] = stream;
    blocking = blocks ? blocking | bit(lane) : blocking & ~bit(lane);
    return lane;
}

static bool is_blocking(uint64_t stream) {
    unsigned flags = 0;
    if (CS_STREAM(stream) != CU_STREAM_PER_THREAD && cs_have_driver())
        cs_cu.cuStreamGetFlags(CS_STREAM(stream), &flags);
    return !(flags & CU_STREAM_NON_BLOCKING);
}

static void follow_lane(int lane, int leader) {
    bool is_ahead = latest(leader) > lanes[lane].clock[leader];
    join(lanes[lane].clock, lanes[leader].clock, is_ahead ? lane_count : UNSEEN + 1);
}

/* The default stream and every blocking stream wait for each other's earlier work. */
static void follow_implicitly(int lane) {
    if (lanes[lane].host_version != host_version) join(lanes[lane].clock, host, lane_count);
    lanes[lane].host_version = host_version;
    if (blocking & bit(lane)) follow_lane(lane, DEFAULT_LANE);
    for (uint64_t rest = lane == DEFAULT_LANE ? blocking : 0; rest; rest &= rest - 1)
        follow_lane(lane, __builtin_ctzll(rest));
}

static int kind_of(int lane) {
    return lane == DEFAULT_LANE   ? CS_DEFAULT_STREAM
           : streams[lane] % 2    ? CS_PER_THREAD_STREAM
           : blocking & bit(lane) ? CS_BLOCKING_STREAM
                                  : CS_NON_BLOCKING_STREAM;
}

bool cs_take_displacement(void) {
    bool was = displaced;
    displaced = false;
    return was;
}

static void follow_missed_work(void) {
    if (cs_work_was_missed && atomic_exchange(&cs_work_was_missed, false)) cs_host_follows_all();
}

cs_moment cs_lock_at_host(void) {
    cs_lock(CS_ORDER_LOCK);
    follow_missed_work();
    return (cs_moment){.lane_count = lane_count,
                       .time = now,
                       .generation = cs_last_generation(),
                       .clock = host,
                       .host_clock = host};
}

cs_moment cs_lock_and_queue(uint64_t stream) {
    static int first_used;
    uint64_t key = identity(stream);
    cs_lock(CS_ORDER_LOCK);
    int lane = lane_of(key);
    if (!lane) {
        cs_unlock(CS_ORDER_LOCK);
        bool blocks = is_blocking(stream);
        cs_lock(CS_ORDER_LOCK);
        if (!(lane = lane_of(key))) lane = open_lane(key, blocks);
    }
    if (!first_used) first_used = lane;
    if (lane != first_used && !two_streams) two_streams = true;
    follow_missed_work();
    follow_implicitly(lane);
    uint64_t *clock = lanes[lane].clock;
    clock[lane] = ++now;
    return (cs_moment){lane, lane_count, kind_of(lane), stream, now, cs_last_generation(), clock, host};
}

/* A destroyed stream's work goes on, so its lane is kept until that work has finished. */
void cs_close_stream(uint64_t stream) {
    int lane = CS_STREAM(stream) > CU_STREAM_PER_THREAD ? lane_of(stream) : 0;
    if (lane) streams[lane] = CLOSED;
}

void cs_close_all_streams(void) {
    for (int lane = DEFAULT_LANE + 1; lane < lane_count; lane++) streams[lane] = CLOSED;
}

void cs_event_made(uint64_t handle, bool shared) {
    event *made = cs_table_put(&events, handle, sizeof *made);
    if (made) made->shared = shared;
}

void cs_event_destroyed(uint64_t handle) { cs_table_drop(&events, handle); }

void cs_event_recorded(uint64_t handle, const cs_moment *moment) {
    event *it = cs_table_find(&events, handle);
    size_t bytes = (size_t)lane_count * sizeof *it->clock;
    if (it && it->shared) return host_follows(moment->clock, lane_count);
    if (!it || it->lane_count != lane_count) it = cs_table_put(&events, handle, sizeof *it + bytes);
    if (!it) return;
    it->lane_count = lane_count;
    memcpy(it->clock, moment->clock, bytes);
}

/* Null for an event that may stand for anything, such as one from another process. */
static const event *known_event(uint64_t handle) {
    const event *it = cs_table_find(&events, handle);
    return it && !it->shared ? it : NULL;
}

void cs_event_awaited(uint64_t handle, const cs_moment *moment) {
    const event *it = known_event(handle);
    if (it) join(lanes[moment->lane].clock, it->clock, it->lane_count);
    else cs_order_unseen(moment);
}

void cs_event_finished(uint64_t handle) {
    const event *it = known_event(handle);
    if (it) host_follows(it->clock, it->lane_count);
    else cs_host_follows_all();
}
