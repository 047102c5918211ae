/* Folds records into a history. */
#include "log/read/parts.h"

#include "log/common/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* One table finds everything. Each kind of key starts from its own seed. */
enum key_kind { KEY_PROCESS = 1, KEY_KERNEL, KEY_LAUNCH, KEY_GAP, KEY_REMARK, KEY_TRAFFIC };

/* A process numbers its launches in sequence, so neighbours share an entry of the table. */
enum { LAUNCHES_PER_ENTRY = 8 };

static void *find(const struct merge *merge, uint64_t key)
{
    return table_get(&merge->index, key);
}

static void *put(struct merge *merge, uint64_t key, void *value)
{
    table_put(&merge->index, &merge->arena, key, value);
    return value;
}

bool merge_is_new(struct merge *merge, uint64_t key)
{
    return !find(merge, key) && put(merge, key, merge);
}

#define KEEPING(merge) (&(struct decoder){&(merge)->arena, .borrows = false})

/* Whether a remark is new, and there is room for it. */
static bool admits_remark(struct merge *merge, uint64_t key, size_t held, size_t most)
{
    if (!merge_is_new(merge, key))
        return false;
    merge->history.remarks_past_limit += held == most;
    return held < most;
}

void merge_problem(struct merge *merge, const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);
    if (admits_remark(merge, hash_text(KEY_REMARK, text), merge->history.problems.count, HISTORY_MOST_REMARKS))
        *LIST_PUSH(&merge->arena, merge->history.problems) = arena_text(&merge->arena, text);
}

void merge_begin_log(struct merge *merge, const char *name)
{
    merge->log_number++;
    merge->log_name = name;
    merge->current = NULL;
}

static uint64_t process_key(const struct merge *merge, int64_t pid)
{
    return hash_number(hash_number(KEY_PROCESS, merge->log_number), (uint64_t)pid);
}

static uint64_t launch_key(const struct process *process, uint64_t id)
{
    return hash_number(hash_number(KEY_LAUNCH, (uintptr_t)process), id / LAUNCHES_PER_ENTRY);
}

/* NULL if there was no such launch record, or its kernel is past the limit. */
static struct shape *find_launch(const struct merge *merge, const struct process *process, uint64_t id)
{
    struct shape **neighbours = find(merge, launch_key(process, id));
    return neighbours ? neighbours[id % LAUNCHES_PER_ENTRY] : NULL;
}

static void put_launch(struct merge *merge, const struct process *process, uint64_t id, struct shape *shape)
{
    struct shape **neighbours = find(merge, launch_key(process, id));
    if (!neighbours)
        neighbours = put(merge, launch_key(process, id), ARENA_NEW(&merge->arena, struct shape *, LAUNCHES_PER_ENTRY));
    neighbours[id % LAUNCHES_PER_ENTRY] = shape;
}

static struct process *add_process(struct merge *merge, int64_t pid)
{
    struct process *process = put(merge, process_key(merge, pid), ARENA_NEW(&merge->arena, struct process, 1));
    process->pid = pid;
    *LIST_PUSH(&merge->arena, merge->history.processes) = process;
    return merge->current = process;
}

static struct process *process_of(struct merge *merge, const struct json *record)
{
    int64_t pid = json_integer(json_member(record, "pid"));
    if (merge->current && (!pid || pid == merge->current->pid))
        return merge->current;
    struct process *process = find(merge, process_key(merge, pid));
    if (process)
        return process;
    merge_problem(merge, "%s: the start of the log is missing; reading what is there", merge->log_name);
    return add_process(merge, pid);
}

static void on_run(struct merge *merge, const struct json *record)
{
    struct process *process = add_process(merge, json_integer(json_member(record, "pid")));
    process->command = decode_texts(KEEPING(merge), json_member(record, "command"), &process->word_count);
    process->started = decode_text(KEEPING(merge), record, "started");
    process->flight_path = decode_text(KEEPING(merge), record, "flight");
    merge->history.strict |= json_flag(json_member(record, "strict"));
    uint64_t format = json_count(json_member(record, "format"));
    if (format > LOG_FORMAT)
        merge_problem(merge,
                      "%s: the log has format %" PRIu64 ", newer than this release's %d; showing what can be "
                      "read of it. Upgrade asynccheck to see it all",
                      merge->log_name, format, LOG_FORMAT);
}

/* NULL past the limit, which kernels that the filters hide have to themselves. */
static struct kernel_history *kernel_of(struct merge *merge, const char *name, const struct json *record)
{
    uint64_t key = hash_text(KEY_KERNEL, name);
    struct kernel_history *kernel = find(merge, key);
    if (kernel)
        return kernel;
    bool selected = kernel_filter_selects(&merge->filter.kernels, name);
    if ((selected ? merge->history.kernels.count : merge->unselected_kernel_count) == HISTORY_MOST_KERNELS) {
        merge->history.launches_past_limit += selected;
        return NULL;
    }
    kernel = put(merge, key, ARENA_NEW(&merge->arena, struct kernel_history, 1));
    kernel->others = (struct shape){.launch = decode_launch(KEEPING(merge), record), .kernel = kernel};
    kernel->name = kernel->others.launch.kernel;
    kernel->selected = selected;
    if (selected)
        *LIST_PUSH(&merge->arena, merge->history.kernels) = kernel;
    else
        merge->unselected_kernel_count++;
    return kernel;
}

/* Two programs, or two builds of one, may give one kernel name different layouts. */
static uint64_t hash_layout(uint64_t hash, const struct json *shared)
{
    for (uint32_t i = 0; shared && i < shared->span; i++)
        hash = shared[i].kind == JSON_COUNT ? hash_number(hash, shared[i].count) : hash_text(hash, shared[i].text);
    return hash;
}

static struct shape *shape_of(struct merge *merge, struct kernel_history *kernel, const struct launch_record *launch,
                              const struct json *record)
{
    uint64_t key = hash_text(hash_text((uintptr_t)kernel, launch->reason), launch->device);
    for (int axis = 0; axis < 3; axis++)
        key =
            hash_number(hash_number(hash_number(key, launch->grid[axis]), launch->block[axis]), launch->cluster[axis]);
    key = hash_number(hash_layout(key, json_member(record, "shared")),
                      outcome_of(launch) << 2 | launch->cooperative << 1 | launch->rejected);
    struct shape *shape = find(merge, key);
    if (shape)
        return shape;
    uint64_t *kept = &kernel->shape_counts[outcome_of(launch)];
    if (*kept == HISTORY_MOST_SHAPES || (*kept && merge->shape_count >= HISTORY_MOST_SHAPES_IN_ALL))
        return &kernel->others;
    ++*kept;
    merge->shape_count++;
    shape = put(merge, key, ARENA_NEW(&merge->arena, struct shape, 1));
    *shape = (struct shape){.launch = decode_launch(KEEPING(merge), record), .kernel = kernel};
    return *LIST_PUSH(&merge->arena, kernel->shapes) = shape;
}

static void add_name(struct merge *merge, struct name_list *names, const char *name)
{
    if (!merge_is_new(merge, hash_text((uintptr_t)names, name)))
        return;
    if (names->count < HISTORY_MOST_NAMES)
        names->at[names->count] = arena_text(&merge->arena, name);
    names->count++;
}

static const char *reason_of(const struct launch_record *launch)
{
    return launch->reason ? launch->reason : "no reason was logged";
}

static void note_gap(struct merge *merge, const struct launch_record *launch)
{
    const char *reason = reason_of(launch);
    uint64_t key = hash_text(KEY_GAP, reason);
    struct history_gap *gap = find(merge, key);
    if (!gap && admits_remark(merge, hash_number(KEY_REMARK, key), merge->history.gaps.count, HISTORY_MOST_GAPS)) {
        gap = put(merge, key, ARENA_NEW(&merge->arena, struct history_gap, 1));
        *gap = (struct history_gap){arena_text(&merge->arena, reason), .excluded = launch->excluded};
        *LIST_PUSH(&merge->arena, merge->history.gaps) = gap;
    }
    if (gap)
        add_name(merge, &gap->kernels, launch->kernel);
}

static void on_launch(struct merge *merge, struct process *process, const struct json *record)
{
    struct launch_record launch = decode_launch_shape(record);
    uint64_t *counts = merge->history.totals.counts;
    process->outcomes[outcome_of(&launch)] += !process->counted_whole;
    counts[COUNT_REHEARSED_SHAPES] += launch.blocks_rehearsed > 0;
    if (launch_is_partly_covered(&launch)) {
        counts[COUNT_PARTLY_COVERED_SHAPES]++;
        counts[COUNT_THEIR_BLOCKS] += launch_blocks(&launch);
        counts[COUNT_THEIR_COVERED_BLOCKS] += launch.blocks_covered;
    }
    struct kernel_history *kernel = kernel_of(merge, launch.kernel, record);
    if (!kernel)
        return;
    struct shape *shape = kernel->selected ? shape_of(merge, kernel, &launch, record) : &kernel->others;
    shape->record_count++;
    kernel->record_counts[outcome_of(&launch)]++;
    put_launch(merge, process, launch.id, shape);
    if (!kernel->selected || (!launch.reason && launch.verdict < VERDICT_PARTIAL))
        return;
    if (!kernel->reason)
        kernel->reason = arena_text(&merge->arena, reason_of(&launch));
    note_gap(merge, &launch);
}

static bool passes(const struct history_filter *filter, const struct diagnostic *diagnostic)
{
    const struct finding *finding = &diagnostic->finding;
    return (!filter->rules || (finding->rule < RULE_COUNT && filter->rules >> finding->rule & 1)) &&
           !(finding->severity == SEVERITY_ERROR ? filter->hide_errors : filter->hide_warnings) &&
           kernel_filter_selects(&filter->kernels, diagnostic->kernel ? diagnostic->kernel : "");
}

static struct diagnostic diagnostic_of(const struct decoder *decoder, const struct json *record,
                                       const struct shape *shape)
{
    struct diagnostic diagnostic = decode_finding(decoder, record);
    if (shape && !diagnostic.kernel) {
        diagnostic.kernel = shape->launch.kernel;
        diagnostic.rejected |= shape != &shape->kernel->others && shape->launch.rejected;
    }
    return diagnostic;
}

/* NULL past the limit. */
static struct cause *cause_of(struct merge *merge, const struct diagnostic *seen, const struct json *record,
                              const struct shape *shape)
{
    uint64_t hash = diagnostic_cause(seen);
    size_t *kept = seen->finding.severity == SEVERITY_ERROR ? &merge->error_cause_count : &merge->warning_cause_count;
    struct cause *cause = find(merge, hash);
    if (cause || *kept == HISTORY_MOST_CAUSES)
        return cause;
    ++*kept;
    cause = put(merge, hash, ARENA_NEW(&merge->arena, struct cause, 1));
    *cause =
        (struct cause){diagnostic_of(KEEPING(merge), record, shape), shape, .position = merge->history.causes.count};
    cause->diagnostic.finding.count = 0;
    return *LIST_PUSH(&merge->arena, merge->history.causes) = cause;
}

static void on_finding(struct merge *merge, struct process *process, const struct json *record)
{
    arena_reset(&merge->scratch);
    const struct shape *shape = find_launch(merge, process, json_count(json_member(record, "launch")));
    struct diagnostic seen = diagnostic_of(&(struct decoder){&merge->scratch, true}, record, shape);
    if (!passes(&merge->filter, &seen)) {
        merge->history.findings_filtered++;
        return;
    }
    merge->history.totals.counts[seen.finding.severity == SEVERITY_ERROR ? COUNT_ERRORS : COUNT_WARNINGS]++;
    struct cause *cause = cause_of(merge, &seen, record, shape);
    if (!cause) {
        merge->history.findings_past_limit++;
        return;
    }
    if (!cause->record_count++)
        cause->process = process;
    cause->diagnostic.finding.count += seen.finding.count ? seen.finding.count : 1;
    cause->diagnostic.rejected |= seen.rejected;
    if (seen.label)
        add_name(merge, &cause->tests, seen.label);
}

static void on_cupti(struct merge *merge, struct process *process, const struct json *record)
{
    struct shape *shape = find_launch(merge, process, json_count(json_member(record, "launch")));
    uint64_t duration_ns = json_count(json_member(record, "duration_ns"));
    if (!shape)
        return;
    shape->timed_count += duration_ns > 0;
    shape->total_ns += duration_ns;
    if (!shape->launch.registers)
        shape->launch.registers = json_count(json_member(record, "registers"));
}

static void on_traffic(struct merge *merge, struct process *process, const struct json *record)
{
    const struct shape *shape = find_launch(merge, process, json_count(json_member(record, "launch")));
    const struct traffic_record seen = decode_traffic(&(struct decoder){&merge->scratch, true}, record);
    const struct traffic *part = &seen.traffic;
    const uint64_t place =
        hash_text(hash_text(KEY_TRAFFIC, seen.kernel ? seen.kernel : ""), part->file ? part->file : "");
    const uint64_t key = hash_mix(place, (uint64_t)part->line << 2 | part->worst.is_shared << 1 | part->is_store);
    struct traffic_record *sum = table_get(&merge->index, key);
    if (shape && !shape->kernel->selected)
        return;
    if (sum) {
        sum->traffic.requests += part->requests;
        sum->traffic.transactions += part->transactions;
        sum->traffic.ideal_transactions += part->ideal_transactions;
    } else if (merge->history.traffic.count < HISTORY_MOST_TRAFFIC * (traffic_has_excess(part) ? 2U : 1U)) {
        sum = *LIST_PUSH(&merge->arena, merge->history.traffic) = ARENA_NEW(&merge->arena, struct traffic_record, 1);
        *sum = decode_traffic(&(struct decoder){&merge->arena, false}, record);
        table_put(&merge->index, &merge->arena, key, sum);
    } else {
        merge->history.remarks_past_limit++;
    }
}

static void on_summary(struct merge *merge, struct process *process, const struct json *record)
{
    process->end = END_SUMMARY;
    process->counted_whole = true;
    decode_outcomes(record, process->outcomes);
    merge->history.totals.counts[COUNT_SUPPRESSED] += json_count(json_member(record, "suppressed"));
}

static void on_unfinished(struct merge *merge, struct process *process, const struct json *record)
{
    (void)merge;
    process->end = END_ABRUPT;
    process->counted_whole = true;
    process->signal_number = (int)json_integer(json_member(record, "signal"));
    process->last_launches.count = process->last_launches_past_limit = 0;
    decode_outcomes(record, process->outcomes);
}

static void on_fault(struct merge *merge, struct process *process, const struct json *record)
{
    merge->history.totals.counts[COUNT_FAULTS]++;
    if (!process->fault_error) {
        process->fault_call = decode_text(KEEPING(merge), record, "call");
        process->fault_error = decode_text(KEEPING(merge), record, "error");
    }
}

static void add_last_launch(struct merge *merge, struct process *process, struct flight_entry entry)
{
    const struct shape *shape = find_launch(merge, process, entry.launch.launch);
    merge->flight_count++;
    *LIST_PUSH(&merge->arena, process->last_launches) = (struct last_launch){entry, shape ? &shape->launch : NULL};
}

static void on_flight(struct merge *merge, struct process *process, const struct json *record)
{
    if (merge->flight_count < HISTORY_MOST_FLIGHTS)
        add_last_launch(merge, process, decode_flight(KEEPING(merge), record));
    else
        process->last_launches_past_limit++;
}

/* As if the wrapper had been there to log it. */
static void add_cut_rehearsal(struct merge *merge, struct process *process, const struct launch_record *launch)
{
    process->outcomes[launch->verdict]++;
    if (kernel_filter_selects(&merge->filter.kernels, launch->kernel))
        note_gap(merge, launch);
}

void merge_flight_ring(struct merge *merge, struct process *process, const struct flight *flight)
{
    struct flight_entry *entries;
    arena_release(&merge->scratch);
    size_t count = flight_read(flight, &merge->scratch, &entries);
    process->last_launches.count = process->last_launches_past_limit = 0;
    for (size_t i = count > FLIGHT_SLOTS ? count - FLIGHT_SLOTS : 0; i < count; i++) {
        if (entries[i].arguments)
            entries[i].arguments =
                arena_copy(&merge->arena, entries[i].arguments, flight_kept_bytes(&entries[i].launch));
        add_last_launch(merge, process, entries[i]);
    }
    struct cut_rehearsal cuts[FLIGHT_LANES];
    size_t cut_count = flight_cut_rehearsals(flight, cuts);
    flight_count(flight, process->outcomes);
    for (size_t i = 0; i < cut_count; i++)
        add_cut_rehearsal(merge, process, &cuts[i].launch);
    process->counted_whole = true;
}

static void on_note(struct merge *merge, struct process *process, const struct json *record)
{
    (void)process;
    const char *text = json_text(json_member(record, "message"));
    if (text && admits_remark(merge, hash_text(KEY_REMARK, text), merge->history.notes.count, HISTORY_MOST_REMARKS))
        *LIST_PUSH(&merge->arena, merge->history.notes) = arena_text(&merge->arena, text);
}

bool merge_record(struct merge *merge, const struct json *record)
{
    static const struct {
        const char *type;
        void (*handle)(struct merge *merge, struct process *process, const struct json *record);
    } handlers[] = {{"launch", on_launch},   {"cupti", on_cupti},   {"finding", on_finding},
                    {"summary", on_summary}, {"exit", on_summary},  {"unfinished", on_unfinished},
                    {"fault", on_fault},     {"flight", on_flight}, {"note", on_note},
                    {"traffic", on_traffic}};
    const char *type = json_text(json_member(record, "type"));
    for (size_t i = 0; type && i < COUNT_OF(handlers); i++)
        if (strcmp(type, handlers[i].type) == 0) {
            handlers[i].handle(merge, process_of(merge, record), record);
            return true;
        }
    if (!type || strcmp(type, "run") != 0)
        return false;
    on_run(merge, record);
    return true;
}
