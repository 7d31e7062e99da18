/* Greenlets take turns on one thread and on one stack, so what we keep for a thread is swapped. */
#ifndef CS_GREENLETS_H
#define CS_GREENLETS_H

/* It needs the GIL, and does nothing unless the program has imported greenlet. */
void cs_follow_greenlets(void);

#endif
