/*
 * The report as JUnit XML: a test case for each cause, for each kernel without a finding, for each process that ended
 * badly, and for each problem with a log. What was not fully checked is skipped, or under --strict fails.
 * It has only the attributes that the schema of Jenkins's xUnit plugin allows.
 */
#include "log/common/text.h"
#include "log/render/escape.h"
#include "log/render/render.h"
#include "log/render/wording.h"

enum result { RESULT_PASSED, RESULT_FAILURE, RESULT_ERROR, RESULT_SKIPPED, RESULT_KINDS };

/* The cases are gone through twice, because their counts come first. `out` is NULL the first time. */
struct suite {
    FILE *out;
    size_t counts[RESULT_KINDS];
};

struct test_case {
    const char *group, *name, *subject; /* the name is "NAME: SUBJECT" if there is a subject */
    const struct frame *place;
    enum result result;
    const char *type, *message;
    const struct cause *cause;
    const struct process *process;
};

static void put_details(FILE *text, const struct test_case *test)
{
    if (test->cause)
        put_cause(&(struct terminal){.out = text}, test->cause);
    if (test->process) {
        put_process_fate(text, test->process);
        fputc('\n', text);
        put_last_launches(text, test->process, FLIGHT_SLOTS);
    }
}

static void put_identity(FILE *out, const struct test_case *test)
{
    fprintf(out, " classname=\"asynccheck.%s\" name=\"", test->group);
    put_markup(out, test->name);
    if (test->subject)
        put_between(out, ": ", test->subject, "");
    if (test->place) {
        put_between(out, " at ", basename(test->place->file), "");
        fprintf(out, ":%u", test->place->line);
    }
    fputc('"', out);
}

static void add_case(struct suite *suite, const struct test_case *test)
{
    static const char *const elements[RESULT_KINDS] = {"system-out", "failure", "error", "skipped"};
    FILE *out = suite->out;
    suite->counts[test->result]++;
    if (!out)
        return;
    fputs("    <testcase", out);
    put_identity(out, test);
    if (test->result == RESULT_PASSED && !test->cause) {
        fputs("/>\n", out);
        return;
    }
    fprintf(out, ">\n      <%s", elements[test->result]);
    if (test->result != RESULT_PASSED)
        put_between(out, " message=\"", test->message, "\"");
    if (test->result == RESULT_FAILURE || test->result == RESULT_ERROR)
        put_between(out, " type=\"", test->type, "\"");
    PUT_BETWEEN(out, ">", "", put_details, test);
    fprintf(out, "</%s>\n    </testcase>\n", elements[test->result]);
}

static void add_cause(struct suite *suite, const struct cause *cause, bool strict)
{
    const struct diagnostic *diagnostic = &cause->diagnostic;
    const struct finding *finding = &diagnostic->finding;
    add_case(suite,
             &(struct test_case){"findings", diagnostic->rule, diagnostic->kernel,
                                 finding->site_count && finding->sites[0].frame_count ? finding->sites[0].frames : NULL,
                                 finding->severity == SEVERITY_ERROR || strict ? RESULT_FAILURE : RESULT_PASSED,
                                 diagnostic->rule, finding->message, .cause = cause});
}

static void add_kernel(struct suite *suite, const struct kernel_history *kernel, bool strict)
{
    unsigned outcome = kernel_outcome(kernel);
    enum result result = outcome == VERDICT_CLEAN                ? RESULT_PASSED
                         : strict && outcome != OUTCOME_EXCLUDED ? RESULT_FAILURE
                                                                 : RESULT_SKIPPED;
    if (outcome != VERDICT_HAZARD)
        add_case(suite, &(struct test_case){"kernels", kernel->name, .result = result, outcome_word(outcome),
                                            kernel->reason ? kernel->reason : ""});
}

static void add_process(struct suite *suite, const struct process *process)
{
    char pid[24];
    snprintf(pid, sizeof pid, "%lld", (long long)process->pid);
    if (process_is_notable(process))
        add_case(suite, &(struct test_case){"processes", process->word_count ? process->command[0] : "process", pid,
                                            .result = RESULT_ERROR, process->fault_error ? "fault" : "unfinished",
                                            process->fault_error ? process->fault_error : "the process did not finish",
                                            .process = process});
}

static void add_cases(struct suite *suite, const struct history *history)
{
    for (size_t i = 0; i < history->causes.count; i++)
        add_cause(suite, history->causes.at[i], history->strict);
    for (size_t i = 0; i < history->kernels.count; i++)
        add_kernel(suite, history->kernels.at[i], history->strict);
    for (size_t i = 0; i < history->processes.count; i++)
        add_process(suite, history->processes.at[i]);
    for (size_t i = 0; i < history->problems.count; i++)
        add_case(suite, &(struct test_case){"logs", history->problems.at[i], .result = RESULT_ERROR, "log",
                                            history->problems.at[i]});
    if (history->launches_past_limit)
        add_case(suite, &(struct test_case){
                            "kernels", "those past the report's limit",
                            .result = history->strict && history_has_gaps(history) ? RESULT_FAILURE : RESULT_SKIPPED,
                            "omitted", "their verdicts are not shown; narrow the report with --kernel"});
    if (!totals_launches(&history->totals))
        add_case(suite,
                 &(struct test_case){"run", "launches", .result = history->strict ? RESULT_FAILURE : RESULT_SKIPPED,
                                     "unchecked", why_nothing_was_rehearsed(&history->totals)});
}

static void begin_tag(FILE *out, const char *start, const size_t counts[RESULT_KINDS])
{
    fprintf(out, "%s name=\"asynccheck\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", start,
            counts[RESULT_PASSED] + counts[RESULT_FAILURE] + counts[RESULT_ERROR] + counts[RESULT_SKIPPED],
            counts[RESULT_FAILURE], counts[RESULT_ERROR]);
}

void render_junit(FILE *out, const struct history *history)
{
    struct suite counted_only = {0};
    add_cases(&counted_only, history);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    begin_tag(out, "<testsuites", counted_only.counts);
    fputs(">\n", out);
    begin_tag(out, "  <testsuite", counted_only.counts);
    fprintf(out, " skipped=\"%zu\">\n", counted_only.counts[RESULT_SKIPPED]);
    add_cases(&(struct suite){.out = out}, history);
    fputs("    <system-out>", out);
    put_omissions(out, history);
    put_totals(out, &history->totals);
    put_partial_coverage(out, "; ", &history->totals, "");
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", out);
}
