/* What the passes that follow streams and graphs share. */
#ifndef CS_ORDERING_H
#define CS_ORDERING_H

#include "passes.h"
#include "state/order.h"

/* What one call puts into a stream. */
typedef struct {
    cs_origin by;
    unsigned count;
    cs_use uses[32];
} cs_work;

/* Two uses that conflict. For an escape, the first is the capture itself. */
typedef struct {
    int kind;
    cs_use earlier, later;
} cs_use_pair;

/* uses.c */
extern atomic_bool cs_has_seen_foreign_work;
static inline bool cs_may_race(void) { return cs_has_seen_foreign_work && cs_has_seen_two_streams(); }
cs_origin cs_origin_of(cs_call *call);
bool cs_list_kernel_work(cs_call *call, cs_kernel_work *work); /* false unless it is a framework's launch */
void cs_list_uses(cs_call *call, cs_work *work);

/* graphs.c. Reports the unfinished escapes of a scope, or if that is 0, of the capture on a stream. */
CS_RARE void cs_report_escapes(uint64_t scope, uint64_t stream);
/* The last three need CS_ORDER_LOCK, and say whether they found anything. */
bool cs_is_captured(const cs_call *call);
CS_RARE void cs_capture_work(const cs_call *call, const cs_work *work);
CS_RARE bool cs_find_escape(cs_call *call, const cs_work *work, const cs_moment *moment, cs_use_pair *found);
bool cs_find_freed(const cs_graph *graph, cs_use_pair *found);

/* races.c. It puts the work into the call's stream; false if the call is refused. */
bool cs_order_work(cs_call *call, const cs_work *work);

/* conflicts.c. True if the call is refused. */
CS_RARE bool cs_report_conflict(cs_call *call, const cs_use_pair *pair);

#endif
