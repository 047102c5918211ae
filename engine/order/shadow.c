#include "engine/order/cell.h"

void shadow_init(struct shadow *shadow, uint32_t size_bytes)
{
    shadow->group_count = size_bytes / GROUP_BYTES + 1;
    shadow->groups = ARENA_NEW(shadow->arena, struct shadow_group, shadow->group_count);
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

static bool is_fenced(const struct shadow *shadow, const struct actor *actor, uint32_t agent, uint32_t time)
{
    const struct clocks *clocks = shadow->clocks;
    uint32_t thread = actor->stamp.thread;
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
        if (i & ((1U << more) - 1))
            group->cells[i].users = users_copy(shadow, group->cells[i].users);
    }
    group->splits = (uint8_t)splits;
}

/* An access to one cell, while its conflicts are worked out. */
struct visit {
    struct shadow *shadow;
    const struct actor *actor;
    struct cell *cell;
    struct conflict conflict;
};

static uint32_t announce(struct visit *visit, enum conflict_kind kind, struct stamp earlier)
{
    visit->conflict.kind = kind;
    visit->conflict.earlier = earlier;
    return visit->shadow->on_conflict(visit->shadow->context, visit->actor, &visit->conflict);
}

static struct stamp stamp_of(const struct shadow *shadow, const struct shadow_user *user, unsigned lane)
{
    uint16_t agent = user->first_agent + lane;
    return (struct stamp){user->time, user->time, user->site, agent, agent % shadow->clocks->threads};
}

static bool sees_agreeing_write(const struct visit *visit)
{
    const struct shadow_user *users = visit->shadow->users.at;
    for (uint32_t at = visit->cell->roles & 1 << ROLE_WRITE ? visit->cell->users : 0; at; at = users[at].next)
        FOR_LANES (lane, users[at].role == ROLE_WRITE ? users[at].lanes : 0)
            if (actor_sees(visit->actor, users[at].first_agent + lane, users[at].time))
                return true;
    return false;
}

/* Checks the access against the cell's users in `roles`. Returns a clash, if it is a write that makes one. */
static uint32_t check_users(struct visit *visit, unsigned roles)
{
    const struct actor *actor = visit->actor;
    uint32_t clash = WRITES_AGREE;
    for (uint32_t at = visit->cell->roles & roles ? visit->cell->users : 0; at; at = visit->shadow->users.at[at].next) {
        const struct shadow_user *user = &visit->shadow->users.at[at];
        bool wrote = user->role >= ROLE_ATOMIC;
        visit->conflict.earlier_role = user->role;
        bool needs_fence = actor->async_proxy && (visit->conflict.role == ROLE_WRITE ? visit->shadow->pedantic : wrote);
        FOR_LANES (lane, roles & 1 << user->role ? user->lanes : 0) {
            uint32_t agent = user->first_agent + lane;
            if (!actor_sees(actor, agent, user->time)) {
                uint32_t said = announce(visit, wrote ? CONFLICT_AFTER_WRITE : CONFLICT_AFTER_READ,
                                         stamp_of(visit->shadow, user, lane));
                clash = wrote && said ? said : clash;
            } else if (needs_fence && !is_fenced(visit->shadow, actor, agent, user->time)) {
                announce(visit, wrote ? CONFLICT_UNFENCED_WRITE : CONFLICT_UNFENCED_READ,
                         stamp_of(visit->shadow, user, lane));
            }
        }
    }
    return clash;
}

static void check_read(struct visit *visit)
{
    const struct cell *cell = visit->cell;
    const struct actor *actor = visit->actor;
    enum role role = visit->conflict.role;
    visit->conflict.had_value = cell->prior_time && actor_sees(actor, cell->prior_agent, cell->prior_time);
    visit->conflict.clash = cell->clash;
    if (!cell->write.time)
        announce(visit, CONFLICT_UNWRITTEN, cell->write);
    else if (cell->clash)
        announce(visit, CONFLICT_CLASHED, cell->write);
    else if (!actor_sees(actor, cell->write.agent, cell->write.time) && !sees_agreeing_write(visit))
        announce(visit, CONFLICT_AFTER_WRITE, cell->write);
    else if (actor->async_proxy && !is_fenced(visit->shadow, actor, cell->write.agent, cell->write.time))
        announce(visit, CONFLICT_UNFENCED_WRITE, cell->write);
    check_users(visit, role == ROLE_READ ? 1 << ROLE_ATOMIC : role == ROLE_ATOMIC ? 1 << ROLE_READ : 0);
}

static inline void overwrite(struct shadow *shadow, struct cell *cell, const struct actor *actor, uint32_t clash)
{
    cell_clear_users(shadow, cell);
    cell->prior_time = cell->write.time;
    cell->prior_agent = cell->write.agent;
    cell->write = actor->stamp;
    cell->source = actor->source;
    cell->clash = clash;
}

static void check_write(struct visit *visit)
{
    struct cell *cell = visit->cell;
    const struct actor *actor = visit->actor;
    bool concurrent = visit->conflict.concurrent = !actor_sees(actor, cell->write.agent, cell->write.time);
    bool same_source = actor->source && actor->source == cell->source;
    visit->shadow->saw_unordered_writes |= concurrent;
    uint32_t clash = concurrent && !same_source ? announce(visit, CONFLICT_AFTER_WRITE, cell->write) : WRITES_AGREE;
    if (!(concurrent && same_source)) {
        /* Earlier writes of the old value need no second look if this one has that value too. */
        uint32_t said = check_users(visit, concurrent || same_source ? ~(1U << ROLE_WRITE) : ~0U);
        clash = clash ? clash : said;
    }
    if (!concurrent || clash) {
        overwrite(visit->shadow, cell, actor, clash);
        return;
    }
    cell_add_user(visit->shadow, cell, &cell->write, ROLE_WRITE);
    cell->write = actor->stamp;
}

static __attribute__((noinline)) void check_cell(struct shadow *shadow, const struct actor *actor, enum role role,
                                                 struct cell *cell, uint32_t address, uint32_t size_bytes)
{
    struct visit visit = {
        shadow, actor, cell, {.role = role, .earlier_role = ROLE_WRITE, .address = address, .size_bytes = size_bytes}};
    (role == ROLE_WRITE ? check_write : check_read)(&visit);
}

static inline __attribute__((always_inline)) void access_cell(struct shadow *shadow, const struct actor *actor,
                                                              enum role role, struct cell *cell, uint32_t address,
                                                              uint32_t size_bytes)
{
    bool in_order = actor_sees(actor, cell->write.agent, cell->write.time);
    if (role == ROLE_WRITE) {
        if (in_order && !(actor->async_proxy && shadow->pedantic) && cell_users_are_seen(shadow, cell, actor))
            overwrite(shadow, cell, actor, WRITES_AGREE);
        else
            check_cell(shadow, actor, role, cell, address, size_bytes);
        return;
    }
    bool crosses_proxies = actor->async_proxy && cell->write.agent < shadow->clocks->first_extra;
    if (!in_order || !cell->write.time || cell->clash || crosses_proxies || cell->roles & ~(1 << role))
        check_cell(shadow, actor, role, cell, address, size_bytes);
    cell_add_user(shadow, cell, &actor->stamp, role);
}

/* After a write of the whole group its cells are alike again, unless that write met others. */
static void rejoin(struct shadow_group *group)
{
    for (unsigned i = 0; i < 1U << group->splits; i++)
        if (group->cells[i].users || group->cells[i].clash)
            return;
    group->splits = 0;
}

void shadow_access_plainly(struct shadow *shadow, const struct actor *actor, enum role role, uint32_t address,
                           uint32_t size_bytes)
{
    unsigned splits = GROUP_SHIFT - __builtin_ctz(address | size_bytes | GROUP_BYTES);
    for (uint32_t end = address + size_bytes; address < end;) {
        struct shadow_group *group = &shadow->groups[address >> GROUP_SHIFT];
        if (group->common)
            tile_leave(shadow, group);
        if (!group->cells || group->splits < splits)
            shadow_split(shadow, group, splits);
        unsigned shift = GROUP_SHIFT - group->splits;
        do {
            access_cell(shadow, actor, role, &group->cells[address % GROUP_BYTES >> shift], address, 1U << shift);
            address += 1U << shift;
        } while (address < end && address % GROUP_BYTES);
        if (role == ROLE_WRITE && group->splits > splits && !splits)
            rejoin(group);
    }
}

static const struct cell *cell_at(const struct shadow *shadow, uint32_t address)
{
    static const struct cell untouched;
    const struct shadow_group *group = &shadow->groups[address >> GROUP_SHIFT];
    if (group->common)
        return tile_cell(shadow, group);
    return group->cells ? &group->cells[address % GROUP_BYTES >> (GROUP_SHIFT - group->splits)] : &untouched;
}

struct stamp shadow_last_write(const struct shadow *shadow, uint32_t address)
{
    return cell_at(shadow, address)->write;
}

bool shadow_was_read(const struct shadow *shadow, uint32_t address)
{
    return cell_at(shadow, address)->roles & 1 << ROLE_READ;
}
