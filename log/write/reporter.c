#include "log/write/reporter.h"

#include "base/table.h"
#include "log/common/shield.h"
#include "log/common/text.h"
#include "log/records/encode.h"
#include "log/settings/suppressions.h"
#include "log/terminal/terminal.h"
#include "log/write/dedup.h"
#include "log/write/parts.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LABEL_BYTES = 1024, LAUNCHES_SHOWN_AT_A_FAULT = 8, TRAFFIC_LINES_SHOWN = 3 };

/* What a forked child does not inherit. */
struct process_state {
    _Atomic bool begun;
    bool ended, under_wrapper;
    struct tally *tally;
    struct flight *flight;
    _Atomic uint64_t counts[COUNT_KINDS];
    _Atomic uint64_t error_repeats; /* every erring launch, where counts has only those that were said */
    struct dedup dedup;
    struct progress progress;
};

/* The memory that serves when there is no wrapper, or no file for the ring. Its pages cost nothing until used. */
struct private_memory {
    struct tally tally;
    struct flight flight;
};

struct reporter {
    struct options options;
    struct kernel_filter filter;
    struct suppressions suppressions;
    struct private_memory *memory;
    pthread_mutex_t lock; /* over all below */
    char label[LABEL_BYTES];
    struct sources sources;
    struct process_files files;
    struct process_state state;
};

static annotator *annotate_finding;

struct guard {
    struct reporter *reporter;
    int saved_errno;
};

static struct guard enter(struct reporter *reporter)
{
    struct guard guard = {reporter, errno};
    shield_raise();
    pthread_mutex_lock(&reporter->lock);
    return guard;
}

static void leave(const struct guard *guard)
{
    pthread_mutex_unlock(&guard->reporter->lock);
    shield_lower();
    errno = guard->saved_errno;
}

/* Each holds the lock until the enclosing block ends, and then puts errno back. */
#define LOCKED(reporter) const struct guard guard __attribute__((cleanup(leave), unused)) = enter(reporter)
#define LOCKED_AND_BEGUN(reporter) \
    LOCKED(reporter);              \
    begin(reporter)

static void count(struct reporter *reporter, enum tally_count kind)
{
    reporter->state.counts[kind]++;
    reporter->state.tally->counts[kind]++;
}

static void begin(struct reporter *reporter)
{
    struct process_state *state = &reporter->state;
    if (state->begun)
        return;
    process_files_open(&reporter->files, &reporter->options);
    state->flight = reporter->files.flight ? reporter->files.flight : &reporter->memory->flight;
    state->tally = tally_join();
    state->under_wrapper = state->tally != NULL;
    if (!state->tally)
        state->tally = &reporter->memory->tally;
    count(reporter, COUNT_PROCESSES);
    state->begun = true;
}

struct reporter *reporter_create(void)
{
    int error = errno;
    struct reporter *reporter = calloc(1, sizeof *reporter);
    void *memory =
        reporter ? mmap(NULL, sizeof *reporter->memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                 : MAP_FAILED;
    if (memory == MAP_FAILED) {
        free(reporter);
        errno = error;
        return NULL;
    }
    reporter->memory = memory;
    pthread_mutex_init(&reporter->lock, NULL);
    struct options *options = &reporter->options;
    options_from_environment(options, true);
    kernel_filter_compile(&reporter->filter, options->kernel, options->kernel_exclude);
    if (options->label)
        copy_shortened(reporter->label, sizeof reporter->label, options->label);
    if (options->suppressions)
        suppressions_load(&reporter->suppressions, options->suppressions);
    errno = error;
    return reporter;
}

void reporter_set_annotator(annotator *annotate)
{
    annotate_finding = annotate;
}

const struct options *reporter_options(const struct reporter *reporter)
{
    return &reporter->options;
}

void reporter_begin(struct reporter *reporter)
{
    if (reporter->state.begun)
        return;
    LOCKED_AND_BEGUN(reporter);
}

static struct totals own_totals(const struct reporter *reporter)
{
    struct totals totals;
    flight_count(reporter->state.flight, totals.outcomes);
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        totals.counts[kind] = reporter->state.counts[kind];
    return totals;
}

/* If true, write to the terminal, and then call memstream_print. */
static bool open_terminal(struct reporter *reporter, struct memstream *buffer, struct terminal *terminal)
{
    progress_clear(&reporter->state.progress);
    if (!memstream_open(buffer))
        return false;
    *terminal = (struct terminal){buffer->stream, output_wants_colour(STDERR_FILENO)};
    return true;
}

static void write_summary(struct reporter *reporter, struct totals *totals)
{
    struct log *log = &reporter->files.log;
    totals->outcomes[VERDICT_PARTIAL] += log_cut_rehearsals(log, reporter->state.flight);
    LOG_RECORD(log, "summary", encode_totals, totals);
    if (reporter->files.flight)
        unlink(reporter->files.flight_path);
    struct memstream buffer;
    struct terminal terminal;
    if (!reporter->state.under_wrapper && open_terminal(reporter, &buffer, &terminal)) {
        tally_count_cut_rehearsals(reporter->state.tally);
        terminal_summary(&terminal, reporter->state.tally, reporter->options.strict, log->is_open ? log->path : NULL);
        memstream_print(&buffer);
    }
}

static int status_for(const struct reporter *reporter, const struct totals *totals)
{
    /* Whether a whole tree made a launch is for its wrapper to judge. */
    bool strict = reporter->options.strict && (!reporter->state.under_wrapper || totals_strict_errors(totals));
    return totals_fail(totals, strict) ? (int)reporter->options.error_exitcode : 0;
}

int reporter_end(struct reporter *reporter)
{
    if (!reporter->state.begun)
        return 0;
    LOCKED(reporter);
    struct totals totals = own_totals(reporter);
    if (!reporter->state.ended)
        write_summary(reporter, &totals);
    reporter->state.ended = true;
    return status_for(reporter, &totals);
}

int reporter_end_at_once(struct reporter *reporter)
{
    if (!reporter->state.begun)
        return 0;
    reporter->state.flight->exited = true;
    struct totals totals = own_totals(reporter);
    return status_for(reporter, &totals);
}

void reporter_before_fork(struct reporter *reporter)
{
    pthread_mutex_lock(&reporter->lock);
}

void reporter_after_fork(struct reporter *reporter, bool in_child)
{
    if (in_child && reporter->state.begun) {
        int error = errno;
        log_close(&reporter->files.log);
        reporter->files.flight = NULL;
        if (reporter->state.under_wrapper)
            tally_leave(reporter->state.tally);
        madvise(reporter->memory, sizeof *reporter->memory, MADV_DONTNEED); /* It reads as zeros again. */
        reporter->state = (struct process_state){0};
        errno = error;
    }
    pthread_mutex_unlock(&reporter->lock);
}

bool reporter_selects(const struct reporter *reporter, const char *kernel)
{
    return kernel_filter_selects(&reporter->filter, kernel);
}

bool reporter_suppresses(struct reporter *reporter, const char *kernel, const struct finding *finding)
{
    LOCKED_AND_BEGUN(reporter);
    return suppressions_match(&reporter->suppressions, kernel, finding);
}

bool reporter_silences(struct reporter *reporter, const char *kernel, const struct finding *finding)
{
    if (reporter->options.disabled_rules >> finding->rule & 1)
        return true;
    LOCKED_AND_BEGUN(reporter);
    bool suppressed = suppressions_match(&reporter->suppressions, kernel, finding);
    struct diagnostic diagnostic = {.finding = *finding, .rule = rule_name(finding->rule), .kernel = kernel};
    if (suppressed && dedup_note_once(&reporter->state.dedup, diagnostic_cause(&diagnostic)))
        count(reporter, COUNT_SUPPRESSED);
    return suppressed;
}

void reporter_launch(struct reporter *reporter, const struct launch_record *launch)
{
    LOCKED_AND_BEGUN(reporter);
    log_launch(&reporter->files.log, launch);
    dedup_note_launch(&reporter->state.dedup, launch);
    if (launch->blocks_rehearsed)
        count(reporter, COUNT_REHEARSED_SHAPES);
    if (launch_is_partly_covered(launch)) {
        count(reporter, COUNT_PARTLY_COVERED_SHAPES);
        reporter->state.tally->counts[COUNT_THEIR_BLOCKS] += launch_blocks(launch);
        reporter->state.tally->counts[COUNT_THEIR_COVERED_BLOCKS] += launch->blocks_covered;
    }
    if (launch->reason && !launch->excluded)
        tally_add_gap(reporter->state.tally, launch->reason, launch->kernel);
}

static void write_finding(struct reporter *reporter, const struct diagnostic *diagnostic, enum novelty novelty)
{
    LOG_RECORD(&reporter->files.log, "finding", encode_finding, diagnostic);
    struct memstream buffer;
    struct terminal terminal;
    if (!open_terminal(reporter, &buffer, &terminal))
        return;
    if (novelty == NOVELTY_CAUSE)
        terminal_diagnostic(&terminal, diagnostic);
    else
        terminal_repeat(&terminal, diagnostic);
    fputc('\n', buffer.stream);
    memstream_print(&buffer);
}

void reporter_finding(struct reporter *reporter, uint64_t launch, const char *kernel, const struct finding *finding,
                      bool rejected)
{
    reporter_finding_from(reporter, NULL, launch, kernel, finding, rejected);
}

uint64_t reporter_label_serial(struct reporter *reporter)
{
    LOCKED_AND_BEGUN(reporter);
    return hash_text(0, reporter->label);
}

void reporter_finding_from(struct reporter *reporter, const struct host_calls *calls, uint64_t launch,
                           const char *kernel, const struct finding *finding, bool rejected)
{
    char label[LABEL_BYTES];
    LOCKED_AND_BEGUN(reporter);
    memcpy(label, reporter->label, sizeof label);
    struct diagnostic diagnostic = {*finding, rule_name(finding->rule), launch,
                                    kernel,   *label ? label : NULL,    .rejected = rejected};
    bool is_error = finding->severity == SEVERITY_ERROR;
    reporter->state.error_repeats += is_error || reporter->options.strict;
    enum novelty novelty = dedup_note_finding(&reporter->state.dedup, &diagnostic);
    if (novelty != NOVELTY_NONE) {
        struct arena arena = {0};
        /* Walking the stack takes the loader's lock, whose holder may be waiting for ours. */
        pthread_mutex_unlock(&reporter->lock);
        host_stack_describe(calls, &diagnostic, &arena);
        if (annotate_finding && !calls)
            annotate_finding(&diagnostic, &arena);
        pthread_mutex_lock(&reporter->lock);
        sources_add_excerpts(&reporter->sources, &diagnostic, &arena);
        count(reporter, is_error ? COUNT_ERRORS : COUNT_WARNINGS);
        write_finding(reporter, &diagnostic, novelty);
        arena_release(&arena);
    }
}

void reporter_source(struct reporter *reporter, const char *path, const char *text)
{
    LOCKED(reporter);
    sources_remember(&reporter->sources, path, text);
}

void reporter_traffic(struct reporter *reporter, uint64_t launch, const char *kernel,
                      const struct traffic_report *report)
{
    LOCKED_AND_BEGUN(reporter);
    struct arena arena = {0};
    for (size_t i = 0; i < report->count; i++) {
        const struct traffic *line = &report->lines[i];
        const struct traffic_record record = {launch, kernel,
                                              sources_line(&reporter->sources, line->file, line->line, &arena), *line};
        struct memstream buffer;
        struct terminal terminal;
        LOG_RECORD(&reporter->files.log, "traffic", encode_traffic, &record);
        if (i < TRAFFIC_LINES_SHOWN && traffic_has_excess(line) &&
            dedup_note_once(&reporter->state.dedup,
                            hash_mix(hash_text(line->line, kernel), line->is_store << 1 | line->worst.is_shared)) &&
            open_terminal(reporter, &buffer, &terminal)) {
            terminal_traffic(&terminal, &record);
            memstream_print(&buffer);
        }
    }
    arena_release(&arena);
}

void reporter_cupti(struct reporter *reporter, const struct cupti_record *cupti)
{
    LOCKED_AND_BEGUN(reporter);
    LOG_RECORD(&reporter->files.log, "cupti", encode_cupti, cupti);
}

void reporter_note(struct reporter *reporter, const char *format, ...)
{
    LOCKED(reporter);
    char text[LABEL_BYTES];
    FORMAT_ARGUMENTS(text, format);
    if (log_start(&reporter->files.log, "note")) {
        json_put_text(&reporter->files.log.json, "message", text);
        log_commit(&reporter->files.log);
    }
    progress_clear(&reporter->state.progress);
    say("%s", text);
}

static void put_suspects(FILE *out, const struct dedup *dedup, const struct flight_entry *suspects, size_t count)
{
    size_t hidden = count > LAUNCHES_SHOWN_AT_A_FAULT ? count - LAUNCHES_SHOWN_AT_A_FAULT : 0;
    fputs(count ? "; launches since the last good synchronisation, oldest first:\n"
                : ", with no launch since the last good synchronisation\n",
          out);
    if (hidden)
        fprintf(out, "  ... %zu earlier\n", hidden);
    for (size_t i = hidden; i < count; i++) {
        fputs("  ", out);
        put_flight_entry(out, &suspects[i], dedup_kernel_of(dedup, suspects[i].launch.launch));
        fputc('\n', out);
    }
}

void reporter_fault(struct reporter *reporter, const char *call, const char *error, const struct flight_entry *suspects,
                    size_t suspect_count)
{
    LOCKED_AND_BEGUN(reporter);
    count(reporter, COUNT_FAULTS);
    if (log_start(&reporter->files.log, "fault")) {
        json_put_text(&reporter->files.log.json, "call", call);
        json_put_text(&reporter->files.log.json, "error", error);
        log_commit(&reporter->files.log);
        log_flight(&reporter->files.log, suspects, suspect_count);
    }
    struct memstream buffer;
    struct terminal terminal;
    if (open_terminal(reporter, &buffer, &terminal)) {
        terminal_put(&terminal, STYLE_ERROR, "asynccheck: GPU fault");
        fprintf(buffer.stream, ": %s returned %s", call, error);
        put_suspects(buffer.stream, &reporter->state.dedup, suspects, suspect_count);
        memstream_print(&buffer);
    }
}

const char *reporter_kernel_of(struct reporter *reporter, uint64_t launch)
{
    LOCKED(reporter);
    const struct launch_record *record = dedup_kernel_of(&reporter->state.dedup, launch);
    return record ? record->kernel : NULL;
}

void reporter_progress(struct reporter *reporter, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned)
{
    LOCKED(reporter);
    progress_update(&reporter->state.progress, kernel, blocks_done, blocks_planned);
}

struct flight_writer reporter_flight_writer(struct reporter *reporter)
{
    reporter_begin(reporter);
    struct flight *flight = reporter->state.flight;
    return (struct flight_writer){&flight->lanes[flight->lanes_taken++ % FLIGHT_LANES],
                                  tally_take_lane(reporter->state.tally)};
}

const struct flight *reporter_flight(struct reporter *reporter)
{
    reporter_begin(reporter);
    return reporter->state.flight;
}

void reporter_set_label(struct reporter *reporter, const char *label)
{
    LOCKED(reporter);
    copy_shortened(reporter->label, sizeof reporter->label, label ? label : "");
}

uint64_t reporter_error_count(const struct reporter *reporter)
{
    if (!reporter->state.begun || !reporter->options.strict)
        return reporter->state.error_repeats;
    struct totals totals = own_totals(reporter);
    totals.counts[COUNT_WARNINGS] = 0; /* They are among the repeats. */
    return reporter->state.error_repeats + totals_strict_errors(&totals);
}
