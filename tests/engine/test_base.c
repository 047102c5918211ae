/* Arenas, lists and tables. */
#include <string.h>

#include "base/table.h"
#include "tests/engine/support.h"

static bool is_filled(const uint8_t *bytes, size_t size_bytes, uint8_t value)
{
    return !size_bytes || (bytes[0] == value && memcmp(bytes, bytes + 1, size_bytes - 1) == 0);
}

static void pieces_are_zeroed_aligned_and_apart_even_after_a_reset(void **state)
{
    enum { PIECES = 200, LARGEST_SHIFT = 17 };
    struct arena arena = {0};
    (void)state;
    FOR_SEEDS (seed, 20) {
        uint8_t *pieces[PIECES];
        size_t sizes[PIECES];
        for (unsigned i = 0; i < PIECES; i++) {
            sizes[i] = random_below(1U << random_below(LARGEST_SHIFT));
            sizes[i] &= one_in(2) ? -64 : -1;
            pieces[i] = arena_array(&arena, sizes[i], 1);
            assert_non_null(pieces[i]);
            assert_int_equal((uintptr_t)pieces[i] % (sizes[i] % 64 ? 16 : 64), 0);
            assert_true(is_filled(pieces[i], sizes[i], 0));
            memset(pieces[i], (int)i + 1, sizes[i]);
        }
        for (unsigned i = 0; i < PIECES; i++)
            assert_true(is_filled(pieces[i], sizes[i], i + 1));
        arena_reset(&arena);
    }
    arena_release(&arena);
}

static void a_full_arena_refuses_and_stays_usable(void **state)
{
    enum { CAP_BYTES = 100000, PIECE_BYTES = 1000 };
    struct arena arena = {.cap_bytes = CAP_BYTES};
    size_t given = 0;
    (void)state;
    assert_null(arena_array(&arena, SIZE_MAX / 2, 4));
    assert_null(arena_array(&arena, CAP_BYTES, 1));
    while (arena_array(&arena, PIECE_BYTES, 1))
        given += PIECE_BYTES;
    assert_in_range(given, CAP_BYTES / 3, CAP_BYTES);
    arena_reset(&arena);
    assert_string_equal(arena_format(&arena, "%s %d", arena_string(&arena, "warps", 4), 3), "warp 3");
    arena_release(&arena);
}

static void a_refusal_takes_the_escape(void **state)
{
    jmp_buf full;
    struct arena arena = {.cap_bytes = 1, .escape = &full};
    (void)state;
    if (!setjmp(full)) {
        arena_array(&arena, 1, 1);
        fail();
    }
}

static void a_list_keeps_its_elements_as_it_grows(void **state)
{
    enum { COUNT = 1000 };
    struct arena arena = {0};
    LIST(uint32_t) list = {0};
    (void)state;
    for (uint32_t i = 0; i < COUNT; i++)
        *LIST_PUSH(&arena, list) += i;
    assert_int_equal(list.count, COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        assert_int_equal(list.at[i], i);
    arena_release(&arena);
}

static void a_table_agrees_with_an_array(void **state)
{
    enum { KEYS = 512, CHANGES = 1000, LARGEST_SHIFT = 55 };
    static char values[CHANGES];
    (void)state;
    FOR_SEEDS (seed, 30) {
        struct arena arena = {0};
        struct table table = {0};
        char *expected[KEYS] = {0};
        unsigned shift = random_below(LARGEST_SHIFT + 1);
        size_t count = 0;
        for (unsigned i = 0; i < CHANGES; i++) {
            uint64_t key = random_below(KEYS);
            assert_ptr_equal(table_get(&table, key << shift), expected[key]);
            count += !expected[key];
            table_put(&table, &arena, key << shift, expected[key] = &values[i]);
        }
        assert_int_equal(table.count, count);
        arena_release(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_zeroed_aligned_and_apart_even_after_a_reset),
        cmocka_unit_test(a_full_arena_refuses_and_stays_usable), cmocka_unit_test(a_refusal_takes_the_escape),
        cmocka_unit_test(a_list_keeps_its_elements_as_it_grows), cmocka_unit_test(a_table_agrees_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
