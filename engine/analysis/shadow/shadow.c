#include <assert.h>

#include "engine/analysis/shadow/cell.h"

void shadow_init(struct shadow *shadow, uint32_t size_bytes)
{
    shadow->group_count = shadow_group_count(size_bytes);
    shadow->groups = ARENA_NEW(shadow->arena, struct shadow_group, shadow->group_count);
    shadow->tiles.commons = ARENA_NEW(shadow->arena, uint16_t, shadow->group_count + PAGE_GROUPS);
    for (size_t i = 0; i < shadow->group_count; i++)
        shadow->groups[i].has_conflict = shadow->in_conflict[i];
    *LIST_PUSH(shadow->arena, shadow->users) = (struct shadow_user){0};
}

uint32_t actor_knowledge(const struct actor *actor, uint32_t agent)
{
    const struct clocks *clocks = actor->clocks;
    uint32_t thread = actor->stamp.thread, own = 0;
    if (agent == thread)
        return UINT32_MAX;
    if (agent == thread + clocks->threads && agent < clocks->first_extra)
        own = actor->warp->landed[thread % WARP_LANES];
    return own > actor->known[agent] ? own : actor->known[agent];
}

VECTOR_CLONES uint32_t actor_misses(const struct actor *actor, uint32_t first_agent, uint32_t lanes, uint32_t time)
{
    const uint32_t *known = actor->known + first_agent;
    uint32_t missed = 0, own = actor->stamp.thread % WARP_LANES;
    for (uint32_t lane = 0; lane < WARP_LANES; lane++)
        missed |= (uint32_t)(known[lane] < time) << lane;
    missed &= lanes;
    /* What a thread knows of itself and its copies is not in its clock. */
    return missed >> own & 1 && actor_sees(actor, first_agent + own, time) ? missed & ~(1U << own) : missed;
}

static bool is_fenced(const struct shadow *shadow, const struct actor *actor, uint32_t agent, uint32_t time)
{
    const struct clocks *clocks = shadow->clocks;
    uint32_t thread = actor->stamp.thread;
    if (shadow->is_global)
        return false;
    if (agent >= (shadow->pedantic ? clocks->first_extra : clocks->threads) ||
        actor->known[clocks->agents + agent] >= time)
        return true;
    const uint32_t *own = agent < clocks->threads ? actor->warp->fenced : actor->warp->fenced_copies;
    return agent % clocks->threads == thread && own[thread % WARP_LANES] >= time;
}

void shadow_split(struct shadow *shadow, struct shadow_group *group, unsigned splits)
{
    const struct cell *old = group->cells;
    if (!old || splits > group->most_splits) {
        group->cells = ARENA_NEW(shadow->arena, struct cell, (size_t)1 << splits);
        group->most_splits = (uint8_t)splits;
    }
    unsigned more = splits - group->splits;
    for (unsigned i = 1U << splits; old && i--;) {
        group->cells[i] = old[i >> more];
        if (i & ((1U << more) - 1)) {
            group->cells[i].users = users_copy(shadow, group->cells[i].users);
            group->cells[i].history = history_copy(shadow, group->cells[i].history);
        }
    }
    group->splits = (uint8_t)splits;
}

static bool has_conflict(const struct visit *visit)
{
    return visit->shadow->groups[visit->conflict.address >> GROUP_SHIFT].has_conflict;
}

static void mark_conflict(const struct visit *visit)
{
    visit->shadow->in_conflict[visit->conflict.address >> GROUP_SHIFT] = visit->shadow->is_incomplete = true;
}

void visit_check_fence(struct visit *visit, struct stamp write)
{
    if (visit->actor->async_proxy && !is_fenced(visit->shadow, visit->actor, write.agent, write.time))
        visit_announce(visit, CONFLICT_UNFENCED_WRITE, write);
}

static struct stamp stamp_of(const struct shadow *shadow, const struct shadow_user *user, unsigned lane)
{
    uint16_t agent = user->first_agent + lane;
    return (struct stamp){user->time, user->time, user->site, agent, agent % shadow->clocks->threads};
}

static void check_user_fences(struct visit *visit, const struct shadow_user *user, uint32_t lanes)
{
    bool wrote = user->role == ROLE_ATOMIC;
    if (!visit->actor->async_proxy || !(visit->conflict.role == ROLE_WRITE ? visit->shadow->pedantic : wrote))
        return;
    FOR_LANES (lane, lanes)
        if (!is_fenced(visit->shadow, visit->actor, user->first_agent + lane, user->time))
            visit_announce(visit, wrote ? CONFLICT_UNFENCED_WRITE : CONFLICT_UNFENCED_READ,
                           stamp_of(visit->shadow, user, lane));
}

/* Checks the access against the cell's users in `roles`. Returns an atomic that it is not ordered after, if any. */
static struct stamp check_users(struct visit *visit, unsigned roles)
{
    struct shadow *shadow = visit->shadow;
    struct stamp atomic = {0};
    bool writes = visit->conflict.role >= ROLE_ATOMIC;
    for (uint32_t at = visit->cell->roles & roles ? visit->cell->users : 0; at; at = shadow->users.at[at].next) {
        struct shadow_user *user = &shadow->users.at[at];
        if (!(roles & 1 << user->role))
            continue;
        uint32_t missed = actor_misses(visit->actor, user->first_agent, user->lanes, user->time);
        visit->conflict.earlier_role = user->role == ROLE_OVERWRITTEN ? ROLE_ATOMIC : user->role;
        shadow->effort++;
        if (missed && !has_conflict(visit)) {
            mark_conflict(visit);
            break;
        }
        FOR_LANES (lane, missed)
            visit_announce(visit, writes ? CONFLICT_AFTER_READ : CONFLICT_AFTER_WRITE, stamp_of(shadow, user, lane));
        check_user_fences(visit, user, user->lanes & ~missed);
        if (missed && user->role >= ROLE_ATOMIC)
            atomic = stamp_of(shadow, user, __builtin_ctz(missed));
        if (!missed && user->role == ROLE_ATOMIC && visit->conflict.role == ROLE_WRITE) {
            user->role = ROLE_OVERWRITTEN;
            visit->cell->roles |= 1 << ROLE_OVERWRITTEN;
        }
    }
    return atomic;
}

static void check_read(struct visit *visit)
{
    const struct stamp write = visit->cell->write;
    enum role role = visit->conflict.role;
    if (!write.time && !visit->shadow->is_global)
        visit_announce(visit, CONFLICT_UNWRITTEN, write);
    else if (has_conflict(visit))
        history_read(visit);
    else if (!actor_sees(visit->actor, write.agent, write.time))
        mark_conflict(visit);
    else if (write.time)
        visit_check_fence(visit, write);
    visit->conflict.had_value =
        (write.time || visit->shadow->is_global) && actor_sees(visit->actor, write.agent, write.time);
    const unsigned updates = 1 << ROLE_ATOMIC | 1 << ROLE_OVERWRITTEN;
    if (visit->shadow->checks_scopes)
        check_users(visit, role == ROLE_ATOMIC ? ~0U : updates);
    else
        check_users(visit, role == ROLE_READ ? updates : role == ROLE_ATOMIC ? 1 << ROLE_READ : 0);
    cell_add_user(visit->shadow, visit->cell, &visit->actor->stamp, role);
}

static void check_write(struct visit *visit)
{
    struct cell *cell = visit->cell;
    bool in_conflict = has_conflict(visit);
    visit->conflict.concurrent =
        in_conflict ? history_is_concurrent(visit) : !actor_sees(visit->actor, cell->write.agent, cell->write.time);

    visit->shadow->saw_unordered_writes |= visit->conflict.concurrent;
    visit->shadow->saw_unordered_copies |= visit->conflict.concurrent && stamp_is_async(visit->actor->stamp);
    if (visit->conflict.concurrent && !in_conflict)
        mark_conflict(visit);
    struct stamp lost = check_users(visit, ~0U);
    if (in_conflict)
        history_write(visit, lost);
    else
        cell_clear_users(visit->shadow, cell);
    cell->write = visit->actor->stamp;
}

/* What a write that starts at `start` puts in the group of `address`, up to `end`. */
static struct contents contents_of(const struct actor *actor, uint32_t start, uint32_t address, uint32_t end)
{
    struct contents contents = {.source = actor->source};
    for (uint32_t at = address; actor->bytes && at < end && at >> GROUP_SHIFT == address >> GROUP_SHIFT; at++) {
        contents.bytes[at % GROUP_BYTES] = actor->bytes[at - start];
        contents.known |= (~actor->unknown >> (at - start) & 1) << at % GROUP_BYTES;
    }
    return contents;
}

/* Whether an access to a cell with no history can neither conflict nor need a fence. */
static inline bool is_orderly(const struct shadow *shadow, const struct actor *actor, enum role role,
                              const struct cell *cell)
{
    if (!actor_sees(actor, cell->write.agent, cell->write.time))
        return false;
    if (role == ROLE_WRITE)
        return !(actor->async_proxy && shadow->pedantic) && cell_users_are_seen(shadow, cell, actor);
    return cell->write.time && !(cell->roles & ~(1 << role)) && !(shadow->checks_scopes && role == ROLE_ATOMIC) &&
           !(actor->async_proxy && (shadow->is_global || cell->write.agent < shadow->clocks->first_extra));
}

void shadow_access_plainly(struct shadow *shadow, const struct actor *actor, enum role role, uint32_t address,
                           uint32_t size_bytes)
{
    assert((address + size_bytes - 1) >> GROUP_SHIFT < shadow->group_count || !size_bytes);
    unsigned splits = GROUP_SHIFT - __builtin_ctz(address | size_bytes | GROUP_BYTES);
    for (const uint32_t start = address, end = address + size_bytes; address < end;) {
        struct shadow_group *group = shadow_own_group(shadow, address);
        struct contents contents;
        if (!group->cells || group->splits < splits)
            shadow_split(shadow, group, splits);
        if (group->has_conflict)
            contents = contents_of(actor, start, address, end);
        unsigned shift = GROUP_SHIFT - group->splits;
        do {
            struct cell *cell = &group->cells[address % GROUP_BYTES >> shift];
            if (group->has_conflict || !HAS_FAST_PATHS || !is_orderly(shadow, actor, role, cell)) {
                struct visit visit = {shadow,
                                      actor,
                                      cell,
                                      {.role = role,
                                       .earlier_role = ROLE_WRITE,
                                       .address = address,
                                       .size_bytes = 1U << shift,
                                       .contents = group->has_conflict ? &contents : NULL}};
                (role == ROLE_WRITE ? check_write : check_read)(&visit);
            } else if (role == ROLE_WRITE) {
                cell_clear_users(shadow, cell);
                cell->write = actor->stamp;
            } else {
                cell_add_user(shadow, cell, &actor->stamp, role);
            }
            address += 1U << shift;
        } while (address < end && address % GROUP_BYTES);
        /* After a write of the whole group its cells are alike again. */
        if (role == ROLE_WRITE && !splits && !group->has_conflict)
            group->splits = 0;
    }
}

static const struct cell *cell_at(const struct shadow *shadow, uint32_t address)
{
    static const struct cell untouched;
    const struct shadow_group *group = &shadow->groups[address >> GROUP_SHIFT];
    if (shadow->tiles.commons[address >> GROUP_SHIFT])
        return tile_cell(shadow, address >> GROUP_SHIFT);
    return group->cells ? &group->cells[address % GROUP_BYTES >> (GROUP_SHIFT - group->splits)] : &untouched;
}

struct stamp shadow_last_write(const struct shadow *shadow, uint32_t address)
{
    return cell_at(shadow, address)->write;
}

uint64_t shadow_last_source(const struct shadow *shadow, uint32_t address)
{
    uint32_t newest = cell_at(shadow, address)->history;
    return newest && !cell_is_updated(shadow, cell_at(shadow, address)) ? shadow->writes.at[newest].contents.source : 0;
}

bool shadow_was_read(const struct shadow *shadow, uint32_t address)
{
    return cell_at(shadow, address)->roles & 1 << ROLE_READ;
}

struct stamp shadow_last_read_by(const struct shadow *shadow, uint32_t address, uint32_t agent)
{
    struct stamp last = {0};
    for (uint32_t at = cell_at(shadow, address)->users; at; at = shadow->users.at[at].next) {
        const struct shadow_user *user = &shadow->users.at[at];
        if (user->first_agent == (agent & -WARP_LANES) && user->lanes >> agent % WARP_LANES & 1 &&
            user->time > last.time)
            last = stamp_of(shadow, user, agent % WARP_LANES);
    }
    return last;
}

void shadow_forget(struct shadow *shadow, uint32_t address, uint32_t size_bytes)
{
    for (uint32_t i = address >> GROUP_SHIFT; i < (address + size_bytes) >> GROUP_SHIFT; i++) {
        shadow->groups[i] = (struct shadow_group){.has_conflict = shadow->groups[i].has_conflict};
        shadow->tiles.commons[i] = 0;
    }
}
