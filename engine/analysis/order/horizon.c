#include "engine/analysis/order/horizon.h"

#include <string.h>

/* A trie over the chains' numbers. Horizons share the nodes in which they agree, so a join costs what differs. */
enum { FANOUT_BITS = 3, FANOUT = 1 << FANOUT_BITS };

struct horizon {
    uint32_t level; /* 0 in a leaf */
    union {
        const struct horizon *children[FANOUT];
        uint32_t positions[FANOUT];
    };
};

static unsigned index_at(uint32_t chain, uint32_t level)
{
    return chain >> level * FANOUT_BITS & (FANOUT - 1);
}

static bool has_room_for(uint32_t level, uint32_t chain)
{
    return !((uint64_t)chain >> (level + 1) * FANOUT_BITS);
}

bool horizon_covers(const struct horizon *horizon, struct chain_mark release)
{
    if (horizon && !has_room_for(horizon->level, release.chain))
        return false;
    while (horizon && horizon->level)
        horizon = horizon->children[index_at(release.chain, horizon->level)];
    return horizon && horizon->positions[index_at(release.chain, 0)] >= release.position;
}

const struct horizon *horizon_join(struct arena *arena, const struct horizon *a, const struct horizon *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    if (a->level < b->level)
        return horizon_join(arena, b, a);
    struct horizon joined = *a;
    bool is_a = true, is_b = a->level == b->level;
    for (unsigned i = 0; i < FANOUT && !a->level; i++) {
        joined.positions[i] = a->positions[i] > b->positions[i] ? a->positions[i] : b->positions[i];
        is_a &= joined.positions[i] == a->positions[i];
        is_b &= joined.positions[i] == b->positions[i];
    }
    for (unsigned i = 0; i < FANOUT && a->level; i++) {
        /* A lower trie holds the first chains of a higher one. */
        const struct horizon *other = a->level == b->level ? b->children[i] : i ? NULL : b;
        if (other && !a->children[i] && other->level + 1 < a->level)
            joined.children[i] =
                horizon_join(arena, arena_copy(arena, &(struct horizon){.level = a->level - 1}, sizeof joined), other);
        else
            joined.children[i] = horizon_join(arena, a->children[i], other);
        is_a &= joined.children[i] == a->children[i];
        is_b &= joined.children[i] == other;
    }
    return is_a ? a : is_b ? b : arena_copy(arena, &joined, sizeof joined);
}

/* `node` is NULL, or of this level or a lower one. */
static const struct horizon *with_mark(struct arena *arena, const struct horizon *node, uint32_t level,
                                       struct chain_mark mark)
{
    struct horizon *made = ARENA_NEW(arena, struct horizon, 1);
    unsigned index = index_at(mark.chain, level);
    made->level = level;
    if (node && node->level == level)
        *made = *node;
    else if (node)
        made->children[0] = node->level + 1 == level ? node : with_mark(arena, node, level - 1, (struct chain_mark){0});
    if (level)
        made->children[index] = with_mark(arena, made->children[index], level - 1, mark);
    else if (made->positions[index] < mark.position)
        made->positions[index] = mark.position;
    return made;
}

const struct horizon *horizon_with(struct arena *arena, const struct horizon *horizon, struct chain_mark mark)
{
    uint32_t level = horizon ? horizon->level : 0;
    while (!has_room_for(level, mark.chain))
        level++;
    return horizon_covers(horizon, mark) ? horizon : with_mark(arena, horizon, level, mark);
}
