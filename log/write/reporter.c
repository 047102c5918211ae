#include "log/write/reporter.h"

#include "log/common/shield.h"
#include "log/common/text.h"
#include "log/records/encode.h"
#include "log/settings/suppressions.h"
#include "log/terminal/terminal.h"
#include "log/write/host_stack.h"
#include "log/write/ledger.h"
#include "log/write/process_files.h"
#include "log/write/progress.h"
#include "log/write/sources.h"

#include <errno.h>
#include <pthread.h>
#include <regex.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LABEL_BYTES = 1024, LAUNCHES_SHOWN_AT_A_FAULT = 8 };

/* What a forked child does not inherit. */
struct process_state {
    _Atomic bool begun;
    bool ended, under_wrapper;
    struct tally *tally;
    struct flight *flight;
    _Atomic uint64_t counts[COUNT_KINDS];
    _Atomic uint64_t error_repeats; /* every erring launch, where counts has only those that were said */
    struct ledger ledger;
    struct progress progress;
};

/* The memory that serves when there is no wrapper, or no file for the ring. Its pages cost nothing until used. */
struct private_memory {
    struct tally tally;
    struct flight flight;
};

struct reporter {
    struct options options;
    regex_t kernel, kernel_exclude;
    struct suppressions suppressions;
    struct private_memory *memory;
    pthread_mutex_t lock; /* over all below */
    char label[LABEL_BYTES];
    struct sources sources;
    struct process_files files;
    struct process_state state;
};

/* What the caller must find unchanged. */
struct caller {
    int error;
};

static struct caller enter(struct reporter *reporter)
{
    struct caller caller = {errno};
    shield_raise();
    pthread_mutex_lock(&reporter->lock);
    return caller;
}

static void leave(struct reporter *reporter, struct caller caller)
{
    pthread_mutex_unlock(&reporter->lock);
    shield_lower();
    errno = caller.error;
}

static void count(struct reporter *reporter, enum tally_count kind)
{
    reporter->state.counts[kind]++;
    reporter->state.tally->counts[kind]++;
}

static struct caller enter_begun(struct reporter *reporter)
{
    struct caller caller = enter(reporter);
    struct process_state *state = &reporter->state;
    if (state->begun)
        return caller;
    process_files_open(&reporter->files, &reporter->options);
    state->flight = reporter->files.flight ? reporter->files.flight : &reporter->memory->flight;
    state->tally = tally_join();
    state->under_wrapper = state->tally != NULL;
    if (!state->tally)
        state->tally = &reporter->memory->tally;
    count(reporter, COUNT_PROCESSES);
    state->begun = true;
    return caller;
}

/* The options were valid, so only a lack of memory can fail here: the filter is then dropped. */
static void compile_filter(regex_t *regex, const char **pattern)
{
    if (*pattern && regcomp(regex, *pattern, REG_EXTENDED | REG_NOSUB) != 0)
        *pattern = NULL;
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
    *options = options_default();
    options_read_environment(options);
    compile_filter(&reporter->kernel, &options->kernel);
    compile_filter(&reporter->kernel_exclude, &options->kernel_exclude);
    if (options->label)
        copy_shortened(reporter->label, sizeof reporter->label, options->label);
    if (options->suppressions)
        suppressions_load(&reporter->suppressions, options->suppressions);
    errno = error;
    return reporter;
}

const struct options *reporter_options(const struct reporter *reporter)
{
    return &reporter->options;
}

void reporter_begin(struct reporter *reporter)
{
    if (!reporter->state.begun)
        leave(reporter, enter_begun(reporter));
}

static struct totals own_totals(const struct reporter *reporter)
{
    struct totals totals;
    flight_count(reporter->state.flight, totals.outcomes);
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        totals.counts[kind] = reporter->state.counts[kind];
    return totals;
}

/* If true, write to the terminal, and then call draft_print. */
static bool open_terminal(struct reporter *reporter, struct draft *draft, struct terminal *terminal)
{
    progress_clear(&reporter->state.progress);
    if (!draft_open(draft))
        return false;
    *terminal = (struct terminal){draft->stream, output_wants_colour(STDERR_FILENO)};
    return true;
}

static void write_summary(struct reporter *reporter, struct totals *totals)
{
    struct log *log = &reporter->files.log;
    totals->outcomes[VERDICT_PARTIAL] += log_cut_rehearsals(log, reporter->state.flight);
    if (log_start(log, "summary")) {
        encode_totals(&log->json, totals);
        log_commit(log);
    }
    if (reporter->files.flight)
        unlink(reporter->files.flight_path);
    struct draft draft;
    struct terminal terminal;
    if (!reporter->state.under_wrapper && open_terminal(reporter, &draft, &terminal)) {
        tally_count_cut_rehearsals(reporter->state.tally);
        terminal_summary(&terminal, reporter->state.tally, reporter->options.strict, log->is_open ? log->path : NULL);
        draft_print(&draft);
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
    struct caller caller = enter(reporter);
    struct totals totals = own_totals(reporter);
    if (!reporter->state.ended)
        write_summary(reporter, &totals);
    reporter->state.ended = true;
    leave(reporter, caller);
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
    return (!reporter->options.kernel || regexec(&reporter->kernel, kernel, 0, NULL, 0) == 0) &&
           (!reporter->options.kernel_exclude || regexec(&reporter->kernel_exclude, kernel, 0, NULL, 0) != 0);
}

bool reporter_suppresses(struct reporter *reporter, const char *kernel, const struct finding *finding)
{
    struct caller caller = enter_begun(reporter);
    bool suppressed = suppressions_match(&reporter->suppressions, kernel, finding);
    leave(reporter, caller);
    return suppressed;
}

bool reporter_silences(struct reporter *reporter, const char *kernel, const struct finding *finding)
{
    if (reporter->options.disabled_rules >> finding->rule & 1)
        return true;
    struct caller caller = enter_begun(reporter);
    bool suppressed = suppressions_match(&reporter->suppressions, kernel, finding);
    struct diagnostic diagnostic = {.finding = *finding, .rule = rule_name(finding->rule), .kernel = kernel};
    if (suppressed && ledger_note_once(&reporter->state.ledger, diagnostic_cause(&diagnostic)))
        count(reporter, COUNT_SUPPRESSED);
    leave(reporter, caller);
    return suppressed;
}

void reporter_launch(struct reporter *reporter, const struct launch_record *launch)
{
    struct caller caller = enter_begun(reporter);
    log_launch(&reporter->files.log, launch);
    ledger_note_launch(&reporter->state.ledger, launch);
    if (launch->blocks_rehearsed)
        count(reporter, COUNT_REHEARSED_SHAPES);
    if (launch_was_sampled(launch))
        count(reporter, COUNT_SAMPLED_SHAPES);
    if (launch->reason && !launch->excluded)
        tally_add_gap(reporter->state.tally, launch->reason, launch->kernel);
    leave(reporter, caller);
}

static void write_finding(struct reporter *reporter, const struct diagnostic *diagnostic, enum novelty novelty)
{
    if (log_start(&reporter->files.log, "finding")) {
        encode_finding(&reporter->files.log.json, diagnostic);
        log_commit(&reporter->files.log);
    }
    struct draft draft;
    struct terminal terminal;
    if (!open_terminal(reporter, &draft, &terminal))
        return;
    if (novelty == NOVELTY_CAUSE)
        terminal_diagnostic(&terminal, diagnostic);
    else
        terminal_repeat(&terminal, diagnostic);
    fputc('\n', draft.stream);
    draft_print(&draft);
}

void reporter_finding(struct reporter *reporter, uint64_t launch, const char *kernel, const struct finding *finding,
                      bool rejected)
{
    char label[LABEL_BYTES];
    struct caller caller = enter_begun(reporter);
    memcpy(label, reporter->label, sizeof label);
    struct diagnostic diagnostic = {*finding, rule_name(finding->rule), launch,
                                    kernel,   *label ? label : NULL,    .rejected = rejected};
    bool is_error = finding->severity == SEVERITY_ERROR;
    reporter->state.error_repeats += is_error || reporter->options.strict;
    enum novelty novelty = ledger_note_finding(&reporter->state.ledger, &diagnostic);
    if (novelty != NOVELTY_NONE) {
        struct arena arena = {0};
        /* Walking the stack takes the loader's lock, whose holder may be waiting for ours. */
        pthread_mutex_unlock(&reporter->lock);
        host_stack_capture(&diagnostic, &arena);
        pthread_mutex_lock(&reporter->lock);
        sources_add_excerpts(&reporter->sources, &diagnostic, &arena);
        count(reporter, is_error ? COUNT_ERRORS : COUNT_WARNINGS);
        write_finding(reporter, &diagnostic, novelty);
        arena_release(&arena);
    }
    leave(reporter, caller);
}

void reporter_source(struct reporter *reporter, const char *path, const char *text)
{
    struct caller caller = enter(reporter);
    sources_remember(&reporter->sources, path, text);
    leave(reporter, caller);
}

void reporter_cupti(struct reporter *reporter, const struct cupti_record *cupti)
{
    struct caller caller = enter_begun(reporter);
    if (log_start(&reporter->files.log, "cupti")) {
        encode_cupti(&reporter->files.log.json, cupti);
        log_commit(&reporter->files.log);
    }
    leave(reporter, caller);
}

void reporter_note(struct reporter *reporter, const char *format, ...)
{
    struct caller caller = enter(reporter);
    char text[LABEL_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (log_start(&reporter->files.log, "note")) {
        json_put_text(&reporter->files.log.json, "message", text);
        log_commit(&reporter->files.log);
    }
    progress_clear(&reporter->state.progress);
    say("%s", text);
    leave(reporter, caller);
}

static void put_suspects(FILE *out, const struct ledger *ledger, const struct flight_entry *suspects, size_t count)
{
    size_t hidden = count > LAUNCHES_SHOWN_AT_A_FAULT ? count - LAUNCHES_SHOWN_AT_A_FAULT : 0;
    fputs(count ? "; launches since the last good synchronisation, oldest first:\n"
                : ", with no launch since the last good synchronisation\n",
          out);
    if (hidden)
        fprintf(out, "  ... %zu earlier\n", hidden);
    for (size_t i = hidden; i < count; i++) {
        fputs("  ", out);
        put_flight_entry(out, &suspects[i], ledger_kernel_of(ledger, suspects[i].launch.launch));
        fputc('\n', out);
    }
}

void reporter_fault(struct reporter *reporter, const char *call, const char *error, const struct flight_entry *suspects,
                    size_t suspect_count)
{
    struct caller caller = enter_begun(reporter);
    count(reporter, COUNT_FAULTS);
    if (log_start(&reporter->files.log, "fault")) {
        json_put_text(&reporter->files.log.json, "call", call);
        json_put_text(&reporter->files.log.json, "error", error);
        log_commit(&reporter->files.log);
        log_flight(&reporter->files.log, suspects, suspect_count);
    }
    struct draft draft;
    struct terminal terminal;
    if (open_terminal(reporter, &draft, &terminal)) {
        terminal_put(&terminal, STYLE_ERROR, "asynccheck: GPU fault");
        fprintf(draft.stream, ": %s returned %s", call, error);
        put_suspects(draft.stream, &reporter->state.ledger, suspects, suspect_count);
        draft_print(&draft);
    }
    leave(reporter, caller);
}

const char *reporter_kernel_of(struct reporter *reporter, uint64_t launch)
{
    struct caller caller = enter(reporter);
    const struct launch_record *record = ledger_kernel_of(&reporter->state.ledger, launch);
    leave(reporter, caller);
    return record ? record->kernel : NULL;
}

void reporter_progress(struct reporter *reporter, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned)
{
    struct caller caller = enter(reporter);
    progress_update(&reporter->state.progress, kernel, blocks_done, blocks_planned);
    leave(reporter, caller);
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
    struct caller caller = enter(reporter);
    copy_shortened(reporter->label, sizeof reporter->label, label ? label : "");
    leave(reporter, caller);
}

uint64_t reporter_error_count(const struct reporter *reporter)
{
    if (!reporter->state.begun || !reporter->options.strict)
        return reporter->state.error_repeats;
    struct totals totals = own_totals(reporter);
    totals.counts[COUNT_WARNINGS] = 0; /* They are among the repeats. */
    return reporter->state.error_repeats + totals_strict_errors(&totals);
}
