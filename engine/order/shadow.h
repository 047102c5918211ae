/*
 * Shadow memory for one block's shared memory: who last wrote each byte, and who has used it since.
 * A cell stands for an aligned group of 16 bytes until an access tells its parts apart.
 */
#ifndef ENGINE_ORDER_SHADOW_H
#define ENGINE_ORDER_SHADOW_H

#include "engine/order/clock.h"

/* One access. It is over, for a thread, once that thread knows `time` of `agent`. */
struct stamp {
    uint32_t time;   /* 0: there was none */
    uint32_t issued; /* the time of `thread` when it began */
    uint32_t site;
    uint16_t agent, thread;
};

static inline bool stamp_is_async(struct stamp stamp)
{
    return stamp.agent != stamp.thread;
}

enum role {
    ROLE_READ,
    ROLE_POLL, /* a read that may race with atomics */
    ROLE_ATOMIC,
    ROLE_WRITE, /* in a cell's list: an earlier write of the same value */
};

/* An access about to be made, and what its thread knows. */
struct actor {
    struct stamp stamp;
    const struct clocks *clocks;
    const struct warp_order *warp;
    const uint32_t *known;        /* the row of its clock */
    uint32_t source;              /* of a write: equal sources mean equal values; 0 if there is none */
    const uint32_t *lane_sources; /* if set, shadow_access_lanes takes `source` from here */
    bool async_proxy;
};

/* The latest time of `agent` that the actor knows of. */
uint32_t actor_knowledge(const struct actor *actor, uint32_t agent);

static inline bool actor_sees(const struct actor *actor, uint32_t agent, uint32_t time)
{
    return actor->known[agent] >= time || agent == actor->stamp.thread || actor_knowledge(actor, agent) >= time;
}

enum conflict_kind {
    CONFLICT_UNWRITTEN,
    CONFLICT_CLASHED,     /* a read of bytes that two writes left in doubt */
    CONFLICT_AFTER_WRITE, /* with nothing ordering the access after `earlier` */
    CONFLICT_AFTER_READ,
    CONFLICT_UNFENCED_WRITE, /* ordered after `earlier`, but in another proxy */
    CONFLICT_UNFENCED_READ,
};

struct conflict {
    enum conflict_kind kind;
    enum role role, earlier_role;
    bool concurrent; /* a write in hand is not ordered after the cell's last */
    uint32_t address, size_bytes;
    struct stamp earlier; /* if it is not the cell's last write, `issued` and `thread` hold only for threads' own */
    bool had_value;       /* a read could have been meant for an older write, which it does see */
    uint32_t clash;
};

/* What a handler says of two unordered writes; any other value is kept for CONFLICT_CLASHED. */
#define WRITES_AGREE UINT32_C(0)

/* See tiles.c. */
struct shadow_tiles {
    LIST(struct common_cell) cells; /* entry 0 is not used */
    size_t collect_at;
    uint16_t free, written; /* the latter by the access in hand */
    uint64_t access;        /* counts them */
    struct stamp stamp;
    enum role role;
};

struct shadow {
    const struct clocks *clocks;
    struct arena *arena;
    uint32_t (*on_conflict)(void *context, const struct actor *actor, const struct conflict *conflict);
    void *context;
    bool pedantic; /* also ask for proxy fences after cp.async, and after reads */
    struct shadow_group *groups;
    size_t group_count;
    struct shadow_tiles tiles;
    LIST(struct shadow_user) users;
    uint32_t free_users;
    bool saw_unordered_writes;
};

/* The fields above `groups` must be set. */
void shadow_init(struct shadow *shadow, uint32_t size_bytes);
void shadow_access(struct shadow *shadow, const struct actor *actor, enum role role, uint32_t address,
                   uint32_t size_bytes);
/* The same, with no shortcut. */
void shadow_access_plainly(struct shadow *shadow, const struct actor *actor, enum role role, uint32_t address,
                           uint32_t size_bytes);
/* The same access by several lanes of the actor's warp, each at its own address and with its own knowledge. */
void shadow_access_lanes(struct shadow *shadow, struct actor *actor, enum role role, const struct lanes *addresses,
                         uint32_t mask, uint32_t size_bytes);
/* Reads of whole aligned groups of 16 bytes. */
void shadow_read_chunks(struct shadow *shadow, const struct actor *actor, const uint32_t *addresses, size_t count);
struct stamp shadow_last_write(const struct shadow *shadow, uint32_t address);
bool shadow_was_read(const struct shadow *shadow, uint32_t address);

#endif
