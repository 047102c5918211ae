/* The report as one JSON document. Findings and launches have the members of their log records, and a few more. */
#include "log/records/encode.h"
#include "log/render/escape.h"
#include "log/render/render.h"
#include "log/render/wording.h"
#include "log/settings/suppressions.h"

#define PUT_EACH(json, key, list, put)        \
    json_open_array(json, key);               \
    for (size_t i = 0; i < (list).count; i++) \
        put(json, (list).at[i]);              \
    json_close_array(json)

static void put_cause_object(json_writer *json, const struct cause *cause)
{
    struct memstream buffer;
    json_open_object(json, NULL);
    encode_finding(json, &cause->diagnostic);
    json_put_count(json, "times_reported", cause->record_count);
    json_put_texts(json, "tests", cause->tests.at, name_list_held(&cause->tests));
    json_put_count(json, "test_count", cause->tests.count);
    suppression_write(escape_begin(&buffer), &cause->diagnostic);
    escape_as_json(&buffer, json, "suppression");
    json_close_object(json);
}

static void put_kernel(json_writer *json, const struct kernel_history *kernel)
{
    json_open_object(json, NULL);
    json_put_text(json, "name", kernel->name);
    json_put_text(json, "verdict", outcome_name(kernel_outcome(kernel)));
    json_open_array(json, "launches");
    for (size_t i = 0; i < kernel->shapes.count; i++) {
        const struct shape *shape = kernel->shapes.at[i];
        json_open_object(json, NULL);
        encode_launch(json, &shape->launch);
        json_put_count(json, "records", shape->record_count);
        json_put_count(json, "timed", shape->timed_count);
        if (shape->timed_count)
            json_put_count(json, "mean_duration_ns", shape->total_ns / shape->timed_count);
        json_close_object(json);
    }
    json_close_array(json);
    json_put_count(json, "launches_omitted", kernel->others.record_count);
    json_close_object(json);
}

static void put_traffic(json_writer *json, const struct traffic_record *record)
{
    json_open_object(json, NULL);
    encode_traffic(json, record);
    json_close_object(json);
}

static void put_gap(json_writer *json, const struct history_gap *gap)
{
    json_open_object(json, NULL);
    json_put_text(json, "reason", gap->reason);
    json_put_texts(json, "kernels", gap->kernels.at, name_list_held(&gap->kernels));
    json_put_count(json, "kernel_count", gap->kernels.count);
    json_close_object(json);
}

static void put_process(json_writer *json, const struct process *process)
{
    json_open_object(json, NULL);
    json_put_integer(json, "pid", process->pid);
    json_put_texts(json, "command", process->command, process->word_count);
    json_put_text(json, "started", process->started);
    json_put_text(json, "state",
                  process->end == END_SUMMARY   ? "finished"
                  : process->end == END_NOT_YET ? "running"
                                                : "unfinished");
    if (process->signal_number)
        json_put_integer(json, "signal", process->signal_number);
    json_put_text_if_any(json, "fault", process->fault_error);
    json_open_array(json, "last_launches");
    for (size_t i = 0; i < process->last_launches.count; i++) {
        const struct last_launch *last = &process->last_launches.at[i];
        json_open_object(json, NULL);
        json_put_text(json, "kernel", last->launch ? last->launch->kernel : NULL);
        encode_flight(json, &last->entry);
        json_close_object(json);
    }
    json_close_array(json);
    json_put_count(json, "last_launches_omitted", process->last_launches_past_limit);
    json_close_object(json);
}

static void put_summary(json_writer *json, const struct history *history)
{
    json_open_object(json, "summary");
    encode_totals(json, &history->totals);
    json_put_count(json, "findings_filtered", history->findings_filtered);
    json_put_count(json, "findings_omitted", history->findings_past_limit);
    json_put_count(json, "launches_omitted", history->launches_past_limit);
    json_put_count(json, "remarks_omitted", history->remarks_past_limit);
    json_close_object(json);
}

void render_json(FILE *out, const struct history *history)
{
    json_writer *json = &(json_writer){out, .indented = true};
    json_open_object(json, NULL);
    json_put_count(json, "format", LOG_FORMAT);
    json_put_text(json, "version", ASYNCCHECK_VERSION);
    put_summary(json, history);
    PUT_EACH(json, "findings", history->causes, put_cause_object);
    PUT_EACH(json, "kernels", history->kernels, put_kernel);
    PUT_EACH(json, "traffic", history->traffic, put_traffic);
    PUT_EACH(json, "not_checked", history->gaps, put_gap);
    PUT_EACH(json, "processes", history->processes, put_process);
    json_put_texts(json, "notes", history->notes.at, history->notes.count);
    json_put_texts(json, "problems", history->problems.at, history->problems.count);
    json_close_object(json);
}
