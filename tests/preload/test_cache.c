/* The verdict cache's conditions on pointers, and its bounds, with made-up rehearsals. */
#include "preload/cache/search.h"
#include "preload/state/memory/allocations.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { POOL = 1 << 20, POOL_BYTES = 1 << 20, OTHER = 1 << 24, SPAN_BYTES = 1024, ARGUMENT_BYTES = 24 };

/* A kernel of two base pointers and a 64-bit scalar. */
static const struct logged_parameter parameters[] = {{0, 8}, {8, 8}, {16, 8}};
static const union shape_key key = {.shape = {.grid = {4, 1, 1}, .block = {32, 1, 1}}};
static struct function function;
static uint8_t use[ARGUMENT_BYTES];
static struct pointer_use pointers[2];
static const struct rehearsal rehearsal = {.argument_use = use, .pointers = pointers, .pointer_count = 2};

static int start(void **state)
{
    (void)state;
    arena_release(&function.arena);
    function = (struct function){.parameters = parameters, .parameter_count = 3, .argument_bytes = ARGUMENT_BYTES};
    memset(use, ARGUMENT_BASE, 16);
    memset(use + 16, ARGUMENT_VALUE, 8);
    pointers[0] = (struct pointer_use){0, -SPAN_BYTES, .end = SPAN_BYTES};
    pointers[1] = (struct pointer_use){8, 0, .end = SPAN_BYTES};
    allocations_add((struct range){.base = POOL, .end = POOL + POOL_BYTES});
    allocations_add((struct range){.base = OTHER, .end = OTHER + SPAN_BYTES});
    return 0;
}

static void add(uint64_t first, uint64_t second, uint64_t scalar, uint64_t record)
{
    pthread_mutex_lock(&function.lock);
    cache_add(&function, &key, (uint64_t[4]){first, second, scalar}, &(struct conditions){.rehearsal = &rehearsal},
              &(struct launch_verdict){.flight.launch = record});
    pthread_mutex_unlock(&function.lock);
}

static uint64_t find(uint64_t first, uint64_t second, uint64_t scalar)
{
    static struct thread self;
    memcpy(self.arguments, (uint64_t[]){first, second, scalar}, ARGUMENT_BYTES);
    const struct launch_verdict *verdict = cache_find(&function, &key, &self);
    assert_ptr_equal(verdict, cache_search(&function, &key, &self));
    return verdict ? verdict->flight.launch : 0;
}

static void a_base_pointer_counts_by_its_low_bits_and_room(void **state)
{
    (void)state;
    add(POOL + 4096, OTHER, 7, 1);
    assert_int_equal(find(POOL + SPAN_BYTES, OTHER, 7), 1);
    assert_int_equal(find(POOL + SPAN_BYTES - 256, OTHER, 7), 0);
    assert_int_equal(find(POOL + POOL_BYTES - SPAN_BYTES, OTHER, 7), 1);
    assert_int_equal(find(POOL + POOL_BYTES - SPAN_BYTES + 256, OTHER, 7), 0);
    assert_int_equal(find(POOL + 4096 + 16, OTHER, 7), 0);
    assert_int_equal(find(POOL + 4096, OTHER, 8), 0);
    allocations_free(OTHER);
    assert_int_equal(find(POOL + 4096, OTHER, 7), 0);
}

static void spans_stay_apart_or_keep_their_distance(void **state)
{
    (void)state;
    add(POOL + 4096, OTHER, 1, 1);
    assert_int_equal(find(POOL + 4096, POOL + 4096 + SPAN_BYTES, 1), 1);
    assert_int_equal(find(POOL + 4096, POOL + 4096 + SPAN_BYTES - 256, 1), 0);
    add(POOL + 4096, POOL + 4096 + 256, 2, 2);
    assert_int_equal(find(POOL + 8192, POOL + 8192 + 256, 2), 2);
    assert_int_equal(find(POOL + 8192, POOL + 8192 + 512, 2), 0);
    assert_int_equal(find(POOL + 8192, OTHER, 2), 0);
}

/* As after sampling, when a span is its whole allocation. */
static void many_tensors_of_one_pool_all_hit(void **state)
{
    (void)state;
    enum { TENSORS = 500 };
    for (int64_t offset = 256; offset <= TENSORS * 256; offset += 256) {
        pointers[0] = (struct pointer_use){0, -offset, .end = POOL_BYTES - offset};
        add(POOL + offset, OTHER, 0, offset);
    }
    for (uint64_t offset = 256; offset <= TENSORS * 256; offset += 256)
        assert_int_equal(find(POOL + offset, OTHER, 0), offset);
}

static void a_kernel_with_many_patterns_still_hits(void **state)
{
    (void)state;
    for (uint64_t variant = 1; variant < 32; variant++) {
        for (int byte = 1; byte < 8; byte++)
            use[16 + byte] = variant >> (byte - 1) & 1 ? ARGUMENT_VALUE : ARGUMENT_UNUSED;
        add(POOL + 4096, OTHER, variant, variant);
    }
    for (uint64_t variant = 1; variant < 32; variant++)
        assert_int_equal(find(POOL + 4096, OTHER, variant), variant);
}

static void a_full_cache_starts_again(void **state)
{
    (void)state;
    enum { MANY = 100000 };
    for (uint64_t scalar = 1; scalar <= MANY; scalar++)
        add(POOL + 4096, OTHER, scalar, scalar);
    assert_int_equal(find(POOL + 4096, OTHER, 1), 0);
    assert_int_equal(find(POOL + 4096, OTHER, MANY), MANY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_base_pointer_counts_by_its_low_bits_and_room, start),
        cmocka_unit_test_setup(spans_stay_apart_or_keep_their_distance, start),
        cmocka_unit_test_setup(many_tensors_of_one_pool_all_hit, start),
        cmocka_unit_test_setup(a_kernel_with_many_patterns_still_hits, start),
        cmocka_unit_test_setup(a_full_cache_starts_again, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
