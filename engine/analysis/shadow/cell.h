/* A shadow's cells, and their lists of users. Private to the shadow. */
#ifndef ENGINE_ANALYSIS_SHADOW_CELL_H
#define ENGINE_ANALYSIS_SHADOW_CELL_H

#include "engine/analysis/shadow/shadow.h"

enum { FIRST_PRUNING = 24 };

/* Agents of one aligned run of 32 that used a cell in the same role at the same time. Entry 0 is not used. */
struct shadow_user {
    uint32_t next, time, lanes, site;
    uint16_t first_agent;
    uint8_t role;
};

struct cell {
    struct stamp write;
    uint32_t users;   /* newest first: since that write, or in a conflicted group since the start */
    uint32_t history; /* in a conflicted group: its writes, newest first */
    uint16_t user_count, prune_at;
    uint8_t roles; /* a bit for each role among its users */
};

/* Agents of one aligned run of 32 that wrote the same to a cell, at one site and time. Entry 0 is not used. */
struct past_write {
    uint32_t next;
    uint32_t lanes, live; /* the latter have no later write ordered after them */
    struct stamp stamp;
    struct stamp lost; /* an atomic whose update this may have undone */
    bool met_rival;    /* it was made while an unordered write of another value was live */
    struct contents contents;
};

struct shadow_group {
    struct cell *cells;
    bool has_conflict;

    uint8_t splits, most_splits; /* it has 1 << splits cells, and room for 1 << most_splits */
};

void cell_clear_users(struct shadow *shadow, struct cell *cell);
/* An agent's later use stands for its earlier ones in the same role. */
void cell_prune(struct shadow *shadow, struct cell *cell);
uint32_t users_copy(struct shadow *shadow, uint32_t from);

static inline __attribute__((always_inline)) uint32_t user_create(struct shadow *shadow, struct shadow_user user)
{
    uint32_t index = shadow->free_users;
    if (index) {
        shadow->free_users = shadow->users.at[index].next;
        shadow->users.at[index] = user;
        return index;
    }
    *LIST_PUSH(shadow->arena, shadow->users) = user;
    return (uint32_t)shadow->users.count - 1;
}

/* `lanes` are those of the run of 32 that holds the stamp's agent. */
static inline __attribute__((always_inline)) void
cell_add_users(struct shadow *shadow, struct cell *cell, const struct stamp *stamp, enum role role, uint32_t lanes)
{
    uint16_t first_agent = stamp->agent & -WARP_LANES;
    struct shadow_user *head = &shadow->users.at[cell->users];
    if (cell->users && head->first_agent == first_agent && head->role == role) {
        if (head->time == stamp->time && (head->site == stamp->site || role == ROLE_READ)) {
            head->lanes |= lanes;
            return;
        }
        if (head->lanes == lanes && head->time <= stamp->time) {
            head->time = stamp->time;
            head->site = stamp->site;
            return;
        }
    }
    cell->users =
        user_create(shadow, (struct shadow_user){cell->users, stamp->time, lanes, stamp->site, first_agent, role});
    cell->roles |= 1 << role;
    if (++cell->user_count > cell->prune_at + FIRST_PRUNING)
        cell_prune(shadow, cell);
}

static inline __attribute__((always_inline)) void cell_add_user(struct shadow *shadow, struct cell *cell,
                                                                const struct stamp *stamp, enum role role)
{
    cell_add_users(shadow, cell, stamp, role, UINT32_C(1) << stamp->agent % WARP_LANES);
}

static inline bool cell_users_are_seen(const struct shadow *shadow, const struct cell *cell, const struct actor *actor)
{
    for (uint32_t at = cell->users; at; at = shadow->users.at[at].next) {
        const struct shadow_user *user = &shadow->users.at[at];
        FOR_LANES (lane, user->lanes)
            if (!actor_sees(actor, user->first_agent + lane, user->time))
                return false;
    }
    return true;
}

/* Whether an atomic has changed what its last write left. */
static inline bool cell_is_updated(const struct shadow *shadow, const struct cell *cell)
{
    for (uint32_t at = cell->roles & 1 << ROLE_ATOMIC ? cell->users : 0; at; at = shadow->users.at[at].next)
        if (shadow->users.at[at].role == ROLE_ATOMIC)
            return true;
    return false;
}

/* An access to one cell, while its conflicts are worked out. */
struct visit {
    struct shadow *shadow;
    const struct actor *actor;
    struct cell *cell;
    struct conflict conflict;
};

static inline void visit_announce(struct visit *visit, enum conflict_kind kind, struct stamp earlier)
{
    visit->conflict.kind = kind;
    visit->conflict.earlier = earlier;
    visit->shadow->on_conflict(visit->shadow->context, visit->actor, &visit->conflict);
}

/* Announces a write that the actor sees, if it reads through the async proxy and no fence has passed that write. */
void visit_check_fence(struct visit *visit, struct stamp write);

/* ---- The writes of conflicted groups (history.c) ---- */

void history_read(struct visit *visit);
/* Whether a write that is still in force is not ordered before the visit. */
bool history_is_concurrent(const struct visit *visit);
/* `lost` is an atomic that the write is not ordered after, or has time 0. */
void history_write(struct visit *visit, struct stamp lost);
uint32_t history_copy(struct shadow *shadow, uint32_t from);

/* Gives the group 1 << splits cells, which is no fewer than it has. */
void shadow_split(struct shadow *shadow, struct shadow_group *group, unsigned splits);

/* ---- Cells that many groups have in common (tiles.c) ---- */

/* Call before the pages of each access. A write must be the async proxy's. */
void tile_begin(struct shadow *shadow, const struct actor *actor, enum role role);
/* Takes the first pages that look like the last, and returns how many. */
size_t tile_follow(struct shadow_tiles *tiles, const struct chunk_page *pages, size_t count);
/* Returns the chunks that it has left alone, since they may conflict or have cells of their own. */
uint64_t tile_access(struct shadow *shadow, const struct actor *actor, struct chunk_page page);
/* These two are for a group that has a common cell. The first gives it one of its own again. */
void tile_leave(struct shadow *shadow, size_t group);
const struct cell *tile_cell(const struct shadow *shadow, size_t group);

/* The group of an address, which has no cell in common with others from now on. */
static inline struct shadow_group *shadow_own_group(struct shadow *shadow, uint32_t address)
{
    if (shadow->tiles.commons[address >> GROUP_SHIFT])
        tile_leave(shadow, address >> GROUP_SHIFT);
    return &shadow->groups[address >> GROUP_SHIFT];
}

#endif
