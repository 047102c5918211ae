/* The recorder's dealings with a made-up CUPTI. It stops for good, so each test runs it in a child process. */
#include "cupti/library.h"
#include "log/records/flight.h"
#include "preload/process/loader.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static CUpti_BuffersCallbackCompleteFunc complete;
static size_t dropped;

static CUptiResult register_callbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc done)
{
    (void)request;
    if (complete)
        fputs("attach again;", stderr);
    complete = done;
    return CUPTI_SUCCESS;
}

static CUptiResult switch_activity(CUpti_ActivityKind kind)
{
    (void)kind;
    return CUPTI_SUCCESS;
}

static CUptiResult flush(uint32_t flags)
{
    (void)flags;
    fputs("flush;", stderr);
    return CUPTI_SUCCESS;
}

static CUptiResult get_dropped(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}

static CUptiResult finalize(void)
{
    fputs("finalize;", stderr);
    return CUPTI_SUCCESS;
}

bool cupti_load(struct cupti *cupti, symbol_finder *find_symbol)
{
    (void)find_symbol;
    *cupti = (struct cupti){.cuptiActivityRegisterCallbacks = register_callbacks,
                            .cuptiActivityEnable = switch_activity,
                            .cuptiActivityDisable = switch_activity,
                            .cuptiActivityFlushAll = flush,
                            .cuptiActivityGetNumDroppedRecords = get_dropped,
                            .cuptiFinalize = finalize};
    return true;
}

static void record(unsigned launches)
{
    static const struct launch_shape shape;
    static struct reporter *reporter;
    reporter = reporter ? reporter : reporter_create();
    while (launches--)
        if (recorder_begin(reporter, NULL, &(struct expected_kernel){1, "kernel", &shape}))
            recorder_end();
}

static const char *stderr_of(void (*scenario)(void))
{
    static char text[1024];
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    if (fork() == 0) {
        dup2(ends[1], STDERR_FILENO);
        scenario();
        exit(0);
    }
    close(ends[1]);
    FILE *from_child = fdopen(ends[0], "r");
    text[fread(text, 1, sizeof text - 1, from_child)] = '\0';
    fclose(from_child);
    wait(&status);
    assert_int_equal(status, 0);
    return text;
}

static void drop_records(void)
{
    record((1 << 15) + 100);
    dropped = 20;
    complete(NULL, 0, NULL, 0, 0);
    dropped = 3;
}

static void dropped_records_are_counted(void **state)
{
    (void)state;
    assert_non_null(strstr(stderr_of(drop_records), " 123 CUPTI records were dropped"));
}

static bool device_is_idle;

static bool await_work(void)
{
    fputs("await;", stderr);
    return device_is_idle;
}

/* No loaded object holds the null address, so it stands for another copy. */
static void yield_to_another_copy(void)
{
    record(1);
    recorder_yield(NULL, loader_object_at, await_work);
}

static void yield_to_the_same_copy(void)
{
    record(1);
    recorder_yield(finalize, loader_object_at, await_work);
}

static void cupti_is_finalized_only_on_an_idle_device(void **state)
{
    (void)state;
    device_is_idle = true;
    assert_string_equal(stderr_of(yield_to_another_copy), "await;flush;finalize;");
    assert_string_equal(stderr_of(yield_to_the_same_copy), "flush;");
    device_is_idle = false;
    const char *said = stderr_of(yield_to_another_copy);
    assert_true(strstr(said, "stays attached") && !strstr(said, "finalize;"));
}

static void yield_after_a_graph(void)
{
    recorder_note_graph();
    yield_to_another_copy();
}

static void cupti_that_has_seen_a_graph_is_not_finalized(void **state)
{
    (void)state;
    device_is_idle = true;
    const char *said = stderr_of(yield_after_a_graph);
    assert_true(strstr(said, "stays attached") && !strstr(said, "finalize;"));
}

static void wait_after(uint64_t launches)
{
    flight_clock += launches;
    recorder_rest(await_work);
    fputs("|", stderr);
}

static void rest_and_record_again(void)
{
    record(1);
    wait_after(30000);
    record(1);
    wait_after(30000);
    wait_after(3000);
    wait_after(1000000);
    record(1);
    wait_after(33000);
    wait_after(33000);
}

static void cupti_rests_while_nothing_is_new(void **state)
{
    (void)state;
    device_is_idle = true;
    assert_string_equal(stderr_of(rest_and_record_again),
                        "||await;flush;finalize;||attach again;|await;flush;finalize;|");
    device_is_idle = false;
    assert_string_equal(stderr_of(rest_and_record_again), "||await;|await;|||flush;");
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static const char *thread_name;

static void start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
    pthread_setname_np(thread, thread_name);
}

static void (*before_recording)(void), (*after_recording)(void);

static void rest_once(void)
{
    if (before_recording)
        before_recording();
    record(1);
    if (after_recording)
        after_recording();
    wait_after(1000000);
}

static bool rests(void (*before)(void), void (*after)(void))
{
    before_recording = before;
    after_recording = after;
    return strstr(stderr_of(rest_once), "finalize;") != NULL;
}

static void cupti_rests_only_with_one_thread_and_no_graph(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        bool is_drivers;
    } threads[] = {{"worker", false}, {"cuda-worker", false}, {"cuda-EvtHandlr", true}, {"cuda00001400006", true}};
    device_is_idle = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_name = threads[i].name;
        assert_int_equal(rests(start_thread, NULL), threads[i].is_drivers);
        assert_int_equal(rests(NULL, start_thread), threads[i].is_drivers);
    }
    assert_false(rests(NULL, recorder_note_graph));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropped_records_are_counted),
        cmocka_unit_test(cupti_is_finalized_only_on_an_idle_device),
        cmocka_unit_test(cupti_that_has_seen_a_graph_is_not_finalized),
        cmocka_unit_test(cupti_rests_while_nothing_is_new),
        cmocka_unit_test(cupti_rests_only_with_one_thread_and_no_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
