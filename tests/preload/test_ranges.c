/* The range set against a plain array, and the table of allocations on top of it. */
#include "preload/state/memory/allocations.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SPACE = 6000, ROUNDS = 6000, CHECK_EVERY = 200 };

/* For each address, the `kind` of the range that holds it, or 0. Every range that is added has a kind of its own. */
static unsigned plain[SPACE];

static void plain_remove_overlapping(uint64_t base, uint64_t end)
{
    for (uint64_t below = base; plain[base] && below && plain[below - 1] == plain[base]; below--)
        plain[below - 1] = 0;
    for (uint64_t above = end; plain[end - 1] && above < SPACE && plain[above] == plain[end - 1]; above++)
        plain[above] = 0;
}

static void compare(const struct range_set *set)
{
    unsigned next = 0;
    for (uint64_t address = SPACE; address--;) {
        const struct range *found = ranges_find(set, address), *after = ranges_next(set, address);
        next = plain[address] ? plain[address] : next;
        assert_int_equal(found ? found->kind : 0, plain[address]);
        assert_int_equal(after ? after->kind : 0, next);
    }
}

static void agrees_with_a_plain_array(void **state)
{
    (void)state;
    static struct range_set set;
    unsigned seed = 1;
    process_lock();
    for (unsigned round = 1; round <= ROUNDS; round++) {
        uint64_t size = 1 + (uint64_t)rand_r(&seed) % (round % 500 ? 5 : SPACE / 2);
        uint64_t base = (uint64_t)rand_r(&seed) % (SPACE - size), end = base + size;
        struct range added = {.base = base, .end = end, .kind = rand_r(&seed) % 4 ? round : 0};
        if (!added.kind && round % 2) {
            ranges_cut(&set, base, end);
        } else {
            ranges_replace(&set, base, end, &added, added.kind != 0);
            plain_remove_overlapping(base, end);
        }
        for (uint64_t address = base; address < end; address++)
            plain[address] = added.kind;
        if (round % CHECK_EVERY == 0)
            compare(&set);
    }
    ranges_replace(&set, 0, SPACE, NULL, 0);
    process_unlock();
    assert_null(ranges_next(&set, 0));
}

static void expect(uint64_t address, enum presence presence, uint64_t base, uint64_t end)
{
    struct range found = {0};
    assert_int_equal(allocations_find(address, &found), presence);
    assert_int_equal(found.base, base);
    assert_int_equal(found.end, end);
}

static void freed_memory_is_remembered_until_it_is_used_again(void **state)
{
    (void)state;
    allocations_add((struct range){.base = 100, .end = 200});
    assert_int_equal(allocations_free(150).end, 0);
    struct range freed = allocations_free(100);
    expect(150, FREED, 100, 200);
    allocations_restore(freed);
    expect(150, LIVE, 100, 200);
    allocations_free(100);
    allocations_add((struct range){.base = 100, .end = 120});
    expect(150, ABSENT, 0, 0);
}

static void only_the_latest_frees_are_remembered(void **state)
{
    (void)state;
    enum { FIRST = 1 << 20, MANY = 10000 };
    for (uint64_t base = FIRST; base < FIRST + MANY; base++) {
        allocations_add((struct range){.base = base, .end = base + 1});
        allocations_free(base);
    }
    expect(FIRST, ABSENT, 0, 0);
    expect(FIRST + MANY - 1000, FREED, FIRST + MANY - 1000, FIRST + MANY - 999);
}

static void an_owner_takes_only_its_own_along(void **state)
{
    allocations_add((struct range){.base = 300, .end = 310, .owner = state});
    allocations_add((struct range){.base = 310, .end = 320, .kind = MEMORY_POOL});
    allocations_add((struct range){.base = 320, .end = 330, .owner = state, .kind = MEMORY_REGISTERED});
    allocations_free_owned(state);
    expect(300, FREED, 300, 310);
    expect(310, LIVE, 310, 320);
    expect(320, ABSENT, 0, 0);
}

static void mappings_that_touch_in_a_reservation_are_one_allocation(void **state)
{
    (void)state;
    allocations_reserve(1000, 1100);
    allocations_reserve(1100, 1200);
    allocations_reserve(1300, 1400);
    allocations_map(1010, 1020);
    allocations_map(1150, 1160);
    allocations_map(1300, 1310);
    expect(1100, ABSENT, 0, 0);
    assert_int_equal(allocations_reservation(1155), 1000);
    allocations_map(1020, 1150);
    expect(1015, LIVE, 1010, 1160);
    allocations_unmap(1020, 1150);
    expect(1015, LIVE, 1010, 1020);
    expect(1100, FREED, 1020, 1150);
    expect(1155, LIVE, 1150, 1160);
    allocations_unmap(1150, 1160);
    expect(1155, FREED, 1150, 1160);
    expect(1305, LIVE, 1300, 1310);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_array),
        cmocka_unit_test(freed_memory_is_remembered_until_it_is_used_again),
        cmocka_unit_test(only_the_latest_frees_are_remembered),
        cmocka_unit_test(an_owner_takes_only_its_own_along),
        cmocka_unit_test(mappings_that_touch_in_a_reservation_are_one_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
