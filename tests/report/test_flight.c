/* The flight ring: what it remembers, and what it admits to having lost. */
#include "base/arena.h"
#include "log/records/flight.h"
#include "tests/report/scratch.h"

#include <pthread.h>
#include <stdlib.h>

enum { CONTEXT = 0x1000, THREADS = 4, LAUNCHES_EACH = 5000 };

static struct flight flight;
static struct tally_lane shared_lane;
static struct arena arena;
static struct flight_entry *entries;
static const struct flight_writer writer = {&flight.lanes[0], &shared_lane};

static int reset(void **state)
{
    (void)state;
    arena_release(&arena);
    memset(&flight, 0, sizeof flight);
    flight.lanes_taken = 2;
    return 0;
}

/* Each argument byte is the low byte of the id. */
static void record(const struct flight_writer *lane, uint64_t id, uint64_t stream, uint16_t size_bytes)
{
    uint8_t arguments[2 * FLIGHT_ARGUMENT_BYTES];
    memset(arguments, (int)id, size_bytes);
    flight_record(
        lane, &(struct flight_launch){.launch = id, .stream = stream, .context = CONTEXT, .argument_bytes = size_bytes},
        arguments);
}

static void keeps_the_last_launches_and_never_gives_wrong_arguments(void **state)
{
    (void)state;
    enum { LAUNCHES = 500 };
    for (uint64_t id = 1; id <= LAUNCHES; id++)
        record(&writer, id, 0, id * 997 % (FLIGHT_ARGUMENT_BYTES + 500));
    assert_int_equal(flight_read(&flight, &arena, &entries), FLIGHT_SLOTS);
    assert_null(entries[0].arguments);
    assert_non_null(entries[FLIGHT_SLOTS - 1].arguments);
    for (size_t i = 0; i < FLIGHT_SLOTS; i++) {
        assert_int_equal(entries[i].launch.launch, LAUNCHES - FLIGHT_SLOTS + 1 + i);
        for (size_t at = 0; entries[i].arguments && at < flight_kept_bytes(&entries[i].launch); at++)
            assert_int_equal(entries[i].arguments[at], (uint8_t)entries[i].launch.launch);
    }
}

static void a_synchronisation_covers_only_earlier_launches_of_its_stream_or_context(void **state)
{
    (void)state;
    const struct flight_writer other_thread = {&flight.lanes[1], &shared_lane};
    record(&writer, 1, 7, 0);
    record(&other_thread, 2, 8, 0);
    uint64_t began = flight_ticks();
    record(&writer, 3, 7, 0);
    flight_synchronized(&other_thread, 7, began);
    assert_int_equal(flight_read(&flight, &arena, &entries), 3);
    assert_true(entries[0].finished && !entries[1].finished && !entries[2].finished);
    flight_synchronized(&writer, CONTEXT, flight_ticks());
    flight_read(&flight, &arena, &entries);
    assert_true(entries[1].finished && entries[2].finished);
}

static void a_retracted_launch_is_forgotten(void **state)
{
    (void)state;
    uint64_t outcomes[OUTCOME_COUNT];
    record(&writer, 1, 0, 8);
    record(&writer, 2, 0, 8);
    flight_retract(&writer, VERDICT_CLEAN);
    flight_count(&flight, outcomes);
    assert_int_equal(outcomes[VERDICT_CLEAN], 1);
    assert_int_equal(flight_read(&flight, &arena, &entries), 1);
    assert_int_equal(entries[0].launch.launch, 1);
}

static void *launch_many(void *unused)
{
    for (int i = 0; i < LAUNCHES_EACH; i++)
        record(&writer, 1, 0, 16);
    return unused;
}

static void threads_that_share_a_lane_lose_no_count(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    uint64_t outcomes[OUTCOME_COUNT];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, launch_many, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    flight_count(&flight, outcomes);
    assert_int_equal(outcomes[VERDICT_CLEAN], THREADS * LAUNCHES_EACH);
}

static void a_ring_of_noise_is_read_within_bounds(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof flight; i++)
        ((uint8_t *)&flight)[i] = (uint8_t)rand_r(&seed);
    assert_int_equal(flight_read(&flight, &arena, &entries), FLIGHT_LANES * FLIGHT_SLOTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(keeps_the_last_launches_and_never_gives_wrong_arguments, reset),
        cmocka_unit_test_setup(a_synchronisation_covers_only_earlier_launches_of_its_stream_or_context, reset),
        cmocka_unit_test_setup(a_retracted_launch_is_forgotten, reset),
        cmocka_unit_test_setup(threads_that_share_a_lane_lose_no_count, reset),
        cmocka_unit_test_setup(a_ring_of_noise_is_read_within_bounds, reset)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
