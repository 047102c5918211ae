/* The table of a pool's blocks against a plain array. */
#include "preload/state/memory/pools.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SPACE = 2000, ROUNDS = 20000, CHECK_EVERY = 100, LARGEST = 30, ARGUMENTS = 3 };
#define SEGMENT (UINT64_C(1) << 40)

static struct byte {
    enum block_state state;
    unsigned round; /* in which it was last allocated */
    bool is_fresh;
} plain[SPACE];

static void plain_change_block(size_t offset, enum block_state state)
{
    for (size_t i = 0; i < SPACE; i++)
        if (plain[i].round == plain[offset].round)
            plain[i] = (struct byte){state, plain[i].round, false};
}

static void allocate(size_t offset, size_t size_bytes, unsigned round)
{
    assert_true(pools_add_block(SEGMENT + offset, size_bytes));
    for (size_t i = offset; i < offset + size_bytes; i++) {
        if (plain[i].state == BLOCK_LIVE)
            plain_change_block(i, BLOCK_FREED);
        plain[i] = (struct byte){BLOCK_LIVE, round, true};
    }
}

static void release(size_t offset)
{
    pools_free_block(SEGMENT + offset);
    if (plain[offset].state == BLOCK_LIVE && (!offset || plain[offset - 1].round != plain[offset].round))
        plain_change_block(offset, BLOCK_FREED);
}

static void launch(unsigned *seed)
{
    uint64_t addresses[ARGUMENTS];
    size_t first_fresh = 0;
    struct block taken;
    for (size_t i = ARGUMENTS; i--;) {
        addresses[i] = SEGMENT + (size_t)rand_r(seed) % SPACE;
        first_fresh = plain[addresses[i] - SEGMENT].is_fresh ? i + 1 : first_fresh;
    }
    assert_int_equal(pools_use_fresh(addresses, ARGUMENTS, &(struct first_use){0}, &taken), first_fresh);
    if (!first_fresh)
        return;
    assert_in_range(addresses[first_fresh - 1], taken.base, taken.end - 1);
    plain_change_block(addresses[first_fresh - 1] - SEGMENT, BLOCK_LIVE);
}

static void compare(void)
{
    for (size_t i = 0; i < SPACE; i++) {
        struct block found;
        assert_true(pools_find(SEGMENT + i, &found));
        assert_int_equal(found.state, plain[i].state);
        assert_int_equal(found.base == SEGMENT + i, !i || plain[i - 1].round != plain[i].round);
        assert_int_equal(found.end == SEGMENT + i + 1, i + 1 == SPACE || plain[i + 1].round != plain[i].round);
    }
}

static void agrees_with_a_plain_array(void **state)
{
    (void)state;
    unsigned seed = 1;
    pools_add_segment(SEGMENT, SPACE);
    for (unsigned round = 1; round <= ROUNDS; round++) {
        const size_t offset = (size_t)rand_r(&seed) % (SPACE - LARGEST) / 4 * 4;
        allocate(offset, 1 + (size_t)rand_r(&seed) % LARGEST, round);
        release((size_t)rand_r(&seed) % SPACE / 4 * 4);
        for (unsigned i = 0; i < round / CHECK_EVERY % 8; i++)
            launch(&seed);
        if (round % CHECK_EVERY == 0)
            compare();
    }
    pools_forget(0, UINT64_MAX);
    assert_false(pools_find(SEGMENT + SPACE / 2, &(struct block){0}));
    assert_false(pools_have_fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_plain_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
