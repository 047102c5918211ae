/*
 * Shadow memory for one address space, in two tiers.
 *
 * A cell holds the last write of its bytes, and who has used them since. That is exact for as long as the accesses are
 * in order, and quick, but it names no race: it only marks the 16-byte group as *conflicted*. The run must then be made
 * again. From its start, a conflicted group keeps every access that could still race with a later one (history.c), so
 * that no race hides another.
 */
#ifndef ENGINE_ANALYSIS_SHADOW_SHADOW_H
#define ENGINE_ANALYSIS_SHADOW_SHADOW_H

#include "engine/analysis/order/clock.h"
#include "engine/interp/events.h"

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

/* One more role in a cell's list: an atomic whose result has been replaced. */
#define ROLE_OVERWRITTEN ((enum role)(ROLE_WRITE + 1))

enum { GROUP_SHIFT = 4, GROUP_BYTES = 1 << GROUP_SHIFT, PAGE_GROUPS = CHUNK_PAGE_BYTES / GROUP_BYTES };

/* What a write puts in one group. */
struct contents {
    uint64_t source; /* equal sources mean equal values; 0 if there is none */
    uint8_t bytes[GROUP_BYTES];
    uint16_t known; /* a bit for each byte */
};

enum likeness { DIFFERENT, SAME, NOT_KNOWN };

/* An access about to be made, and what its thread knows. */
struct actor {
    struct stamp stamp;
    const struct clocks *clocks;
    const struct warp_order *warp;
    const uint32_t *known; /* the row of its clock */
    bool async_proxy;
    /* Of a write. */
    uint64_t source;              /* as in struct contents */
    const uint64_t *lane_sources; /* if set, shadow_access_lanes takes `source` from here */
    const uint8_t *lane_bytes;    /* and `bytes` from here: see struct access */
    const uint8_t *bytes;         /* from the access's address on; NULL if they are not followed */
    uint32_t unknown;             /* a bit for each of them */
};

/* The latest time of `agent` that the actor knows of. */
uint32_t actor_knowledge(const struct actor *actor, uint32_t agent);

/* Of the agents `first_agent + lane`, those whose `time` the actor does not know. */
uint32_t actor_misses(const struct actor *actor, uint32_t first_agent, uint32_t lanes, uint32_t time);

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
    uint32_t address, size_bytes;
    struct stamp earlier; /* of a read or an atomic, `issued` and `thread` hold only for threads' own */
    struct stamp rival;   /* CONFLICT_CLASHED: the other write. CONFLICT_AFTER_WRITE: the one that is seen, if any */
    bool had_value;       /* a read could have been meant for an older write, which it does see */
    bool in_doubt;        /* the two values may be equal */
    bool concurrent; /* a write in hand is not ordered after all earlier ones; for a read, `earlier` and `rival` are
                        unordered */
    const struct contents *contents; /* of a write in hand */
};

/* See tiles.c. */
struct shadow_tiles {
    LIST(struct common_cell) cells; /* entry 0 is not used */
    size_t collect_at;
    uint16_t free, written; /* the latter by the access in hand */
    uint64_t access;        /* counts them */
    struct stamp stamp;
    enum role role;
    uint16_t *commons; /* by group: if not 0, the cell that stands for it in place of its own */
    struct {
        uint64_t access, chunks;
        uint16_t before[PAGE_GROUPS], after[PAGE_GROUPS];
    } last_page; /* of those whose groups were all given successors */
};

struct shadow {
    const struct clocks *clocks;
    struct arena *arena;
    void (*on_conflict)(void *context, const struct actor *actor, const struct conflict *conflict);
    void *context;
    bool is_global;     /* its bytes start with a value, and the handler says whether a write is fenced */
    bool checks_scopes; /* atomics conflict with each other and with polls, for the handler to excuse */
    bool pedantic;      /* also ask for proxy fences after cp.async, and after reads */
    bool with_data;     /* values may come from the device's data, and so be equal by luck */
    bool *in_conflict;  /* by group. Read at the start, and added to */
    struct shadow_group *groups;
    size_t group_count;
    struct shadow_tiles tiles;
    LIST(struct shadow_user) users;
    uint32_t free_users;
    LIST(struct past_write) writes;
    uint32_t free_writes;
    bool is_incomplete;                              /* a group became conflicted, so conflicts may have been missed */
    bool saw_unordered_writes, saw_unordered_copies; /* the latter are among the former */
    uint64_t effort;                                 /* records of history visited */
};

static inline size_t shadow_group_count(uint32_t size_bytes)
{
    return size_bytes / GROUP_BYTES + 1;
}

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
void shadow_read_chunks(struct shadow *shadow, const struct actor *actor, const struct chunk_page *pages, size_t count);
/* The same, up to the first page that may conflict or that a thread has written to. Returns how many pages it read. */
size_t shadow_read_tiles(struct shadow *shadow, const struct actor *actor, const struct chunk_page *pages,
                         size_t count);
/* Makes whole groups as they were at the start. */
void shadow_forget(struct shadow *shadow, uint32_t address, uint32_t size_bytes);
struct stamp shadow_last_write(const struct shadow *shadow, uint32_t address);
/* Of the last write; 0 unless its group is conflicted. */
uint64_t shadow_last_source(const struct shadow *shadow, uint32_t address);
/*
 * Whether two writes leave the same in the given bytes of a group. If `by_design`, they are the same only if the code
 * makes them so: what is not known, or is equal in this launch's data, differs.
 */
enum likeness contents_compare(const struct shadow *shadow, const struct contents *a, const struct contents *b,
                               uint32_t address, uint32_t size_bytes, bool by_design);
/* The latest read by an agent since the last write. Its time is 0 if there was none. */
struct stamp shadow_last_read_by(const struct shadow *shadow, uint32_t address, uint32_t agent);
bool shadow_was_read(const struct shadow *shadow, uint32_t address);

#endif
