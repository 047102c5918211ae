/* The reporter, as the library uses it: what reaches the log and stderr, and that it never harms its process. */
#include "log/read/reader.h"
#include "log/settings/places.h"
#include "log/write/dedup.h"
#include "log/write/reporter.h"
#include "tests/report/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ERROR_STATUS = 66, MOST_REPORTERS = 16 };

static const struct site site = {
    "read",   &(struct frame){.file = "k.cu", .line = 2, .column = 3}, 1, "ld.shared.f32 %f1, [%r1];", 9, {1, 2, 3},
    {4, 5, 6}};
static const struct finding race = {RULE_SHARED_RACE, SEVERITY_ERROR,  .message = "a race",
                                    .sites = &site,   .site_count = 1, .count = 1};

/* Reporters are never freed: this keeps them reachable for LeakSanitizer. */
struct reporter *reporters[MOST_REPORTERS];

static struct reporter *create(const char *log)
{
    static size_t count;
    setenv("ASYNCCHECK_LOG", log, 1);
    return reporters[count++] = reporter_create();
}

static void launch(struct reporter *reporter, uint64_t id, enum verdict verdict)
{
    const char *reason = verdict >= VERDICT_PARTIAL ? "it has no PTX" : NULL;
    reporter_launch(reporter, &(struct launch_record){id, "k(int)", .verdict = verdict, .reason = reason,
                                                      .blocks_rehearsed = !reason});
    struct flight_writer writer = reporter_flight_writer(reporter);
    flight_record(&writer, &(struct flight_launch){id, .outcome = verdict}, NULL);
    if (verdict == VERDICT_HAZARD)
        reporter_finding(reporter, id, "k(int)", &race, false);
}

static void a_process_that_never_began_leaves_nothing(void **state)
{
    (void)state;
    setenv("ASYNCCHECK_STRICT", "1", 1);
    struct reporter *reporter = create("log");
    reporter_set_label(reporter, "test");
    assert_int_equal(reporter_end(reporter), 0);
    assert_true(access("log", F_OK) != 0 && access("asynccheck", F_OK) != 0);
    assert_string_equal(scratch_read("stderr"), "");
}

static void a_cause_is_said_once_for_each_test_and_counted_every_time(void **state)
{
    (void)state;
    struct reporter *reporter = create("log");
    launch(reporter, 1, VERDICT_HAZARD);
    reporter_finding(reporter, 1, "k(int)", &race, false);
    reporter_set_label(reporter, "second");
    reporter_finding(reporter, 1, "k(int)", &race, false);
    assert_int_equal(reporter_error_count(reporter), 3);
    assert_int_equal(occurrences(scratch_read("log"), "\"type\":\"finding\""), 2);
    for (uint64_t id = 2; id < 100; id++)
        launch(reporter, id, VERDICT_HAZARD);
    assert_int_equal(occurrences(scratch_read("log"), "\"type\":\"finding\""), 1 + SHAPES_SAID_FOR_A_CAUSE);
    assert_int_equal(occurrences(scratch_read("stderr"), "= suppress:"), 2);
    assert_int_equal(reporter_end(reporter), ERROR_STATUS);
}

static void what_is_written_is_read_back(void **state)
{
    (void)state;
    struct reporter *reporter = create("logs/%q{RANK}-%%.jsonl");
    setenv("RANK", "3", 1);
    reporter_source(reporter, "k.cu", "one\n\tbad \xff\033[2J\r\nthree");
    launch(reporter, 1, VERDICT_HAZARD);
    assert_non_null(strstr(scratch_read("stderr"), " 2 |     bad \\xff\\x1b[2J\n"));

    struct reader *reader = reader_create(NULL);
    reader_add_path(reader, "logs/3-%.jsonl");
    const struct history *history = reader_finish(reader);
    assert_int_equal(history->problems.count, 0);
    assert_int_equal(history->causes.count, 1);
    const struct diagnostic *diagnostic = &history->causes.at[0]->diagnostic;
    assert_memory_equal(diagnostic->finding.sites[0].thread, site.thread, sizeof site.thread);
    assert_int_equal(diagnostic->finding.sites[0].frames[0].column, 3);
    assert_string_equal(diagnostic->excerpts[0].lines[1], "\tbad \\xff\033[2J");
    assert_int_equal(history->processes.at[0]->end, END_NOT_YET);
    assert_int_equal(history->processes.at[0]->last_launches.count, 1);
    reader_free(reader);
}

static void strict_counts_what_was_not_checked(void **state)
{
    (void)state;
    struct reporter *lenient = create("log");
    launch(lenient, 1, VERDICT_UNCHECKED);
    assert_int_equal(reporter_end(lenient), 0);
    assert_non_null(strstr(scratch_read("stderr"), "not fully checked: `k`: it has no PTX"));
    assert_non_null(strstr(scratch_read("stderr"), "no kernel could be rehearsed"));
    setenv("ASYNCCHECK_STRICT", "1", 1);
    setenv("ASYNCCHECK_ERROR_EXITCODE", "9", 1);
    struct reporter *strict = create("log");
    launch(strict, 1, VERDICT_PARTIAL);
    assert_int_equal(reporter_error_count(strict), 1);
    assert_int_equal(reporter_end(strict), 9);
}

static void a_descriptor_that_the_program_took_over_is_left_alone(void **state)
{
    (void)state;
    int next = dup(STDERR_FILENO);
    close(next);
    struct reporter *reporter = create("log");
    launch(reporter, 1, VERDICT_CLEAN);
    assert_int_equal(close(next), 0);
    assert_int_equal(open("theirs", O_WRONLY | O_CREAT, 0600), next);
    errno = EDOM;
    launch(reporter, 2, VERDICT_CLEAN);
    assert_int_equal(errno, EDOM);
    assert_string_equal(scratch_read("theirs"), "");
    assert_int_equal(occurrences(scratch_read("log"), "\"type\":\"launch\""), 2);
}

/* Runs `prepare` and a faulty launch in a forked child, and returns the child's wait status. */
static int status_of_child(struct reporter *reporter, void (*prepare)(void))
{
    reporter_before_fork(reporter);
    pid_t child = fork();
    reporter_after_fork(reporter, child == 0);
    if (child == 0) {
        prepare();
        launch(reporter, 1, VERDICT_HAZARD);
        _exit(reporter_end(reporter));
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
}

static void forbid_files(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0});
}

static void break_stderr(void)
{
    int ends[2];
    if (pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0)
        close(ends[0]);
}

static void a_child_starts_afresh_and_survives_outputs_that_fail(void **state)
{
    (void)state;
    struct reporter *reporter = create("log");
    launch(reporter, 1, VERDICT_CLEAN);
    assert_int_equal(status_of_child(reporter, forbid_files), W_EXITCODE(ERROR_STATUS, 0));
    assert_int_equal(status_of_child(reporter, break_stderr), W_EXITCODE(ERROR_STATUS, 0));
    assert_int_equal(reporter_end(reporter), 0);
    assert_int_equal(occurrences(scratch_read("log"), "\"launches\":1,"), 2);
}

static void old_runs_are_pruned_and_nothing_else(void **state)
{
    (void)state;
    char path[PATH_MAX];
    const char *live = "asynccheck/run-20000101T000000.000000Z-1/1.jsonl", *foreign = "asynccheck/notes/1.jsonl";
    for (int i = 0; i < RUNS_KEPT + 12; i++) {
        path_format(path, "asynccheck/run-20010101T000000.%06dZ-%d/1.jsonl", i, INT_MAX);
        const char *log = i == 0 ? live : i == 1 ? foreign : path;
        path_make_parents(log, S_IRWXU);
        scratch_write(log, "");
    }
    assert_true(run_folder_create(path));
    struct stat status;
    assert_true(stat(path, &status) == 0 && (status.st_mode & ACCESSPERMS) == S_IRWXU);
    assert_true(stat("asynccheck", &status) == 0 && access(live, F_OK) == 0 && access(foreign, F_OK) == 0);
    DIR *listing = opendir("asynccheck");
    size_t runs = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        runs += entry->d_name[0] == 'r';
    if (listing)
        closedir(listing);
    assert_int_equal(runs, RUNS_KEPT + 1);
    assert_true(run_folder_latest(path));
    assert_non_null(strstr(path, ".000061Z"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(a_process_that_never_began_leaves_nothing),
                                       SCRATCH_TEST(a_cause_is_said_once_for_each_test_and_counted_every_time),
                                       SCRATCH_TEST(what_is_written_is_read_back),
                                       SCRATCH_TEST(strict_counts_what_was_not_checked),
                                       SCRATCH_TEST(a_descriptor_that_the_program_took_over_is_left_alone),
                                       SCRATCH_TEST(a_child_starts_afresh_and_survives_outputs_that_fail),
                                       SCRATCH_TEST(old_runs_are_pruned_and_nothing_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
