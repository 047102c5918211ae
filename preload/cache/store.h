/* Verdicts that outlive the process. A kernel's are read from disk at its first rehearsal. Both need its lock. */
#ifndef PRELOAD_CACHE_STORE_H
#define PRELOAD_CACHE_STORE_H

#include "preload/cache/portable.h"
#include "preload/state/functions.h"

/* True if it has set `rehearsal`, in the arena, to what the engine would answer. */
bool store_recall(struct function *function, const struct question *question, struct arena *arena,
                  struct rehearsal *rehearsal);
void store_keep(struct function *function, const struct question *question, const struct rehearsal *rehearsal,
                struct arena *scratch);

#endif
