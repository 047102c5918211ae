#include "engine/analysis/order/horizon.h"

#include <assert.h>
#include <string.h>

/* A trie over the chains' numbers. Tries share the nodes in which they agree, so a join costs what differs. */
enum { FANOUT_BITS = 3, FANOUT = 1 << FANOUT_BITS };

struct trie {
    uint32_t level; /* 0 in a leaf */
    union {
        const struct trie *children[FANOUT];
        uint32_t positions[FANOUT];
    };
};

static unsigned index_at(uint32_t chain, uint32_t level)
{
    assert(level < 32 / FANOUT_BITS + (32 % FANOUT_BITS != 0));
    return chain >> level * FANOUT_BITS & (FANOUT - 1);
}

static bool has_room_for(uint32_t level, uint32_t chain)
{
    return !((uint64_t)chain >> (level + 1) * FANOUT_BITS);
}

static bool covers(const struct trie *trie, struct chain_mark release)
{
    if (trie && !has_room_for(trie->level, release.chain))
        return false;
    while (trie && trie->level)
        trie = trie->children[index_at(release.chain, trie->level)];
    return trie && trie->positions[index_at(release.chain, 0)] >= release.position;
}

static const struct trie *join(struct arena *arena, const struct trie *a, const struct trie *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    if (a->level < b->level)
        return join(arena, b, a);
    struct trie joined = *a;
    bool is_a = true, is_b = a->level == b->level;
    for (unsigned i = 0; i < FANOUT && !a->level; i++) {
        joined.positions[i] = a->positions[i] > b->positions[i] ? a->positions[i] : b->positions[i];
        is_a &= joined.positions[i] == a->positions[i];
        is_b &= joined.positions[i] == b->positions[i];
    }
    for (unsigned i = 0; i < FANOUT && a->level; i++) {
        /* A lower trie holds the first chains of a higher one. */
        const struct trie *other = a->level == b->level ? b->children[i] : i ? NULL : b;
        if (other && !a->children[i] && other->level + 1 < a->level)
            joined.children[i] =
                join(arena, arena_copy(arena, &(struct trie){.level = a->level - 1}, sizeof joined), other);
        else
            joined.children[i] = join(arena, a->children[i], other);
        is_a &= joined.children[i] == a->children[i];
        is_b &= joined.children[i] == other;
    }
    return is_a ? a : is_b ? b : arena_copy(arena, &joined, sizeof joined);
}

/* `node` is NULL, or of this level or a lower one. */
static const struct trie *with_mark(struct arena *arena, const struct trie *node, uint32_t level,
                                    struct chain_mark mark)
{
    struct trie *made = ARENA_NEW(arena, struct trie, 1);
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

static const struct trie *with(struct arena *arena, const struct trie *trie, struct chain_mark mark)
{
    uint32_t level = trie ? trie->level : 0;
    while (!has_room_for(level, mark.chain))
        level++;
    return covers(trie, mark) ? trie : with_mark(arena, trie, level, mark);
}

struct horizon {
    const struct trie *seen, *acquired; /* mostly the same */
};

static const struct horizon *horizon_of(struct arena *arena, struct horizon wanted, const struct horizon *a,
                                        const struct horizon *b)
{
    return a && a->seen == wanted.seen && a->acquired == wanted.acquired   ? a
           : b && b->seen == wanted.seen && b->acquired == wanted.acquired ? b
                                                                           : arena_copy(arena, &wanted, sizeof wanted);
}

const struct horizon *horizon_join(struct arena *arena, const struct horizon *a, const struct horizon *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    const struct trie *seen = join(arena, a->seen, b->seen);
    const bool are_alike = a->seen == a->acquired && b->seen == b->acquired;
    return horizon_of(arena, (struct horizon){seen, are_alike ? seen : join(arena, a->acquired, b->acquired)}, a, b);
}

const struct horizon *horizon_with(struct arena *arena, const struct horizon *horizon, struct chain_mark mark)
{
    const struct horizon old = horizon ? *horizon : (struct horizon){0};
    const struct trie *seen = with(arena, old.seen, mark);
    return horizon_of(arena, (struct horizon){seen, old.seen == old.acquired ? seen : with(arena, old.acquired, mark)},
                      horizon, NULL);
}

const struct horizon *horizon_unacquired(struct arena *arena, const struct horizon *horizon)
{
    return horizon ? horizon_of(arena, (struct horizon){horizon->seen, NULL}, horizon, NULL) : NULL;
}

bool horizon_covers(const struct horizon *horizon, struct chain_mark release)
{
    return horizon && covers(horizon->seen, release);
}

bool horizon_has_acquired(const struct horizon *horizon, struct chain_mark release)
{
    return horizon && covers(horizon->acquired, release);
}
