#include "preload/state/memory/pools.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/table.h"

/* The nodes tile the segments. */
struct node {
    struct block block;
    struct node *prev, *next; /* among the fresh; `prev` is NULL in any other */
};

_Atomic bool pools_exist, pools_have_fresh;

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static void *tree;
static struct node *fresh;
/* By the start of their blocks, where nearly every search begins. The tree is seldom in the processor's cache. */
static struct node *recent[2048];
static _Atomic bool has_given_up, needs_followed_threads;
static _Thread_local bool is_followed;

static void give_up(void)
{
    has_given_up = true;
    pools_exist = pools_have_fresh = false;
}

/* It fails in a signal handler that has interrupted a change, and is now freeing tensors on its way out. */
static bool enter(void)
{
    if (!has_given_up && pthread_mutex_lock(&lock) == 0)
        return true;
    give_up();
    return false;
}

static void leave(void)
{
    atomic_store_explicit(&pools_have_fresh, fresh && !has_given_up, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
}

/* Blocks that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    return a->end <= b->base ? -1 : b->end <= a->base;
}

static struct node **recent_at(uint64_t base)
{
    return &recent[hash_mix(0, base) % COUNT_OF(recent)];
}

static struct node *overlapping(uint64_t base, uint64_t end)
{
    struct node **guess = recent_at(base);
    if (*guess && (*guess)->block.base == base)
        return *guess;
    struct node **found = (struct node **)tfind(&(struct block){.base = base, .end = end}, &tree, compare);
    if (found && (*found)->block.base == base)
        *guess = *found;
    return found ? *found : NULL;
}

static struct node *insert(struct block block)
{
    struct node *node = malloc(sizeof *node);
    if (node)
        *node = (struct node){.block = block};
    if (node && tsearch(node, &tree, compare))
        return *recent_at(block.base) = node;
    free(node);
    give_up();
    return NULL;
}

static void make_stale(struct node *node)
{
    if (node->prev)
        DL_DELETE(fresh, node);
    node->prev = NULL;
}

/* A live block that is in the way was freed unseen. */
static void cut(uint64_t base, uint64_t end)
{
    uint64_t left = base;
    for (struct node *node; left < end && (node = overlapping(left, end));) {
        left = node->block.base <= left ? node->block.end : left;
        make_stale(node);
        *recent_at(node->block.base) = NULL;
        node->block.state = node->block.state == BLOCK_LIVE ? BLOCK_FREED : node->block.state;
        struct block above = node->block;
        const bool keeps_below = above.base < base;
        above.base = end;
        if (keeps_below) {
            node->block.end = base;
            if (above.end > end)
                insert(above);
        } else if (above.end > end) {
            node->block = above;
            *recent_at(end) = node;
        } else {
            tdelete(node, &tree, compare);
            free(node);
        }
    }
}

void pools_add_segment(uint64_t base, uint64_t size_bytes)
{
    if (!size_bytes || !enter())
        return;
    cut(base, base + size_bytes);
    insert((struct block){.base = base, .end = base + size_bytes});
    pools_exist = !has_given_up;
    leave();
}

bool pools_add_block(uint64_t base, uint64_t size_bytes)
{
    const struct block block = {base, base + size_bytes, BLOCK_LIVE, .size_bytes = size_bytes};
    if (!size_bytes || !enter())
        return true;
    struct node *node = overlapping(base, base + 1);
    const bool is_in_segment = node != NULL;
    if (node && node->block.base == base && node->block.end <= block.end) {
        cut(node->block.end, block.end);
        make_stale(node);
        node->block = block;
    } else if (node) {
        cut(base, block.end);
        node = insert(block);
    }
    if (node)
        DL_APPEND(fresh, node);
    leave();
    return is_in_segment;
}

void pools_free_block(uint64_t base)
{
    if (!enter())
        return;
    struct node *node = overlapping(base, base + 1);
    if (node && node->block.base == base && node->block.state == BLOCK_LIVE) {
        make_stale(node);
        node->block.state = BLOCK_FREED;
    }
    leave();
}

void pools_set_origin(uint64_t base, const char *origin)
{
    if (!enter())
        return;
    struct node *node = overlapping(base, base + 1);
    if (node && node->block.base == base)
        node->block.origin = origin;
    leave();
}

void pools_forget(uint64_t base, uint64_t end)
{
    if (!pools_exist || base >= end || !enter())
        return;
    cut(base, end);
    leave();
}

void pools_follow_this_thread(void)
{
    is_followed = true;
}

void pools_need_followed_threads(void)
{
    needs_followed_threads = true;
}

bool pools_miss_this_thread(void)
{
    if (!needs_followed_threads || is_followed || !pools_exist)
        return false;
    give_up();
    return true;
}

bool pools_find(uint64_t address, struct block *found)
{
    if (!pools_exist || !enter())
        return false;
    const struct node *node = overlapping(address, address + 1);
    if (node)
        *found = node->block;
    leave();
    return node != NULL;
}

/* Also leaves. */
static bool take(struct node *node, struct block *taken)
{
    if (node) {
        make_stale(node);
        *taken = node->block;
    }
    leave();
    return node != NULL;
}

bool pools_take_fresh(struct block *taken)
{
    return pools_have_fresh && enter() && take(fresh, taken);
}

/* Few blocks are fresh as a rule, and those were touched a moment ago. */
static struct node *fresh_at(uint64_t address)
{
    enum { MOST_SCANNED = 16 };
    struct node *node = fresh;
    for (unsigned i = 0; node && i < MOST_SCANNED; i++, node = node->next)
        if (node->block.base <= address && address < node->block.end)
            return node;
    node = node ? overlapping(address, address + 1) : NULL;
    return node && node->prev ? node : NULL;
}

size_t pools_use_fresh(const uint64_t *addresses, size_t count, const struct first_use *use, struct block *taken)
{
    if (!pools_have_fresh || !enter())
        return 0;
    struct node *node = NULL;
    size_t passed = 0;
    for (; !node && passed < count; passed++)
        node = may_be_address(addresses[passed]) ? fresh_at(addresses[passed]) : NULL;
    /* A pointer into its middle may be a stale one, in bytes of a structure that the kernel does not use. */
    if (node && node->block.base == addresses[passed - 1])
        node->block.first_use = *use;
    return take(node, taken) ? passed : 0;
}

/* A child cannot use its parent's device memory, and the lock may be held by a thread that it does not have. */
void pools_after_fork(void)
{
    if (pools_exist)
        give_up();
}
