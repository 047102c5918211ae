/* What one request of a warp costs: wavefronts in shared memory, and 32-byte sectors in global memory. */
#ifndef ENGINE_ANALYSIS_TRAFFIC_COST_H
#define ENGINE_ANALYSIS_TRAFFIC_COST_H

#include <stdbool.h>
#include <stdint.h>

#include "base/reason.h"

enum { REQUEST_LANES = 32, SHARED_BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32 };

struct memory_request {
    uint64_t addresses[REQUEST_LANES];
    uint32_t lanes, size_bytes;
    bool is_shared;
    bool may_pair; /* a plain load, whose neighbouring lanes can share a wide word */
};

struct request_cost {
    uint32_t transactions, ideal;
};

/* The traffic of one source line, space and direction, over the whole grid. */
struct traffic {
    const char *file; /* NULL without line information; the line is then of the PTX */
    uint32_t line;
    bool is_store;
    uint64_t requests, transactions, ideal_transactions;
    struct memory_request worst;
    const char *remedy; /* for its conflicts, or NULL */
};

static inline bool traffic_has_excess(const struct traffic *traffic)
{
    return traffic->transactions > traffic->ideal_transactions;
}

struct request_cost request_cost(const struct memory_request *request);
/* A padding or a swizzle under which a shared request would have no conflict. `base` is that of its variable. */
bool request_remedy(const struct memory_request *request, uint64_t base, struct reason *remedy);

#endif
