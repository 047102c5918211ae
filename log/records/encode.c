#include "log/records/encode.h"

#include <inttypes.h>

static void encode_shared(json_writer *json, const struct launch_record *launch)
{
    json_open_object(json, "shared");
    json_put_count(json, "static", launch->static_shared_bytes);
    json_put_count(json, "dynamic", launch->dynamic_shared_bytes);
    json_open_array(json, "variables");
    for (size_t i = 0; i < launch->variable_count; i++) {
        const struct logged_variable *variable = &launch->variables[i];
        json_open_object(json, NULL);
        json_put_text(json, "name", variable->name);
        json_put_count(json, "offset", variable->offset);
        json_put_count(json, "size", variable->size_bytes);
        json_put_count(json, "align", variable->align);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void encode_parameters(json_writer *json, const struct launch_record *launch)
{
    json_open_array(json, "parameters");
    for (size_t i = 0; i < launch->parameter_count; i++) {
        json_open_array(json, NULL);
        json_put_count(json, NULL, launch->parameters[i].offset);
        json_put_count(json, NULL, launch->parameters[i].size_bytes);
        json_close_array(json);
    }
    json_close_array(json);
}

void encode_launch(json_writer *json, const struct launch_record *launch)
{
    json_put_count(json, "id", launch->id);
    json_put_text(json, "kernel", launch->kernel);
    json_put_text_if_any(json, "device", launch->device);
    json_put_dimensions(json, "grid", launch->grid);
    json_put_dimensions(json, "block", launch->block);
    json_put_dimensions(json, "cluster", launch->cluster);
    json_put_flag(json, "cooperative", launch->cooperative);
    json_put_count(json, "registers", launch->registers);
    encode_parameters(json, launch);
    encode_shared(json, launch);
    json_open_object(json, "occupancy");
    json_put_count(json, "blocks_per_sm", launch->blocks_per_sm);
    json_put_count(json, "resident_blocks", launch->resident_blocks);
    json_put_text(json, "limiter", launch->limiter);
    json_close_object(json);
    json_put_text(json, "verdict", outcome_name(launch->verdict));
    json_put_text(json, "reason", launch->reason);
    if (launch->excluded)
        json_put_flag(json, "excluded", true);
    json_put_flag(json, "rejected", launch->rejected);
    json_put_count(json, "blocks_rehearsed", launch->blocks_rehearsed);
    json_put_count(json, "blocks_covered", launch->blocks_covered);
    if (launch->recalled)
        json_put_flag(json, "recalled", true);
    json_put_decimal(json, "rehearsal_ms", launch->rehearsal_ms);
}

static void encode_frame(json_writer *json, const struct frame *frame)
{
    json_put_text(json, "file", frame->file);
    json_put_count(json, "line", frame->line);
    if (frame->column)
        json_put_count(json, "column", frame->column);
    json_put_text_if_any(json, "code", frame->code);
}

static void encode_site(json_writer *json, const struct site *site, const struct excerpt *excerpt)
{
    json_open_object(json, NULL);
    if (site->frame_count)
        encode_frame(json, &site->frames[0]);
    json_open_array(json, "inlined_at");
    for (size_t i = 1; i < site->frame_count; i++) {
        json_open_object(json, NULL);
        encode_frame(json, &site->frames[i]);
        json_close_object(json);
    }
    json_close_array(json);
    json_put_text_if_any(json, "label", site->label);
    json_put_text(json, "ptx", site->ptx);
    json_put_count(json, "ptx_line", site->ptx_line);
    json_put_dimensions(json, "block", site->block);
    json_put_dimensions(json, "thread", site->thread);
    if (excerpt && excerpt->line_count) {
        json_open_object(json, "source");
        json_put_count(json, "first_line", excerpt->first_line);
        json_put_texts(json, "lines", excerpt->lines, excerpt->line_count);
        json_close_object(json);
    }
    json_close_object(json);
}

static void encode_memory(json_writer *json, const struct memory_picture *memory)
{
    json_open_object(json, "memory");
    json_put_text(json, "variable", memory->variable);
    json_put_integer(json, "address", memory->address);
    json_put_count(json, "size", memory->size_bytes);
    json_put_count(json, "align", memory->align);
    json_close_object(json);
}

static void encode_timeline(json_writer *json, const struct finding *finding)
{
    json_open_array(json, "timeline");
    for (size_t i = 0; i < finding->timeline_count; i++) {
        const struct timeline_event *event = &finding->timeline[i];
        json_open_object(json, NULL);
        json_put_text(json, "actor", event->actor);
        json_put_text(json, "kind", event->kind);
        json_put_text(json, "text", event->text);
        json_put_count(json, "line", event->line);
        json_put_flag(json, "blamed", event->blamed);
        json_close_object(json);
    }
    json_close_array(json);
}

static void encode_residency(json_writer *json, const struct residency_picture *residency)
{
    json_open_object(json, "residency");
    json_put_count(json, "blocks_asked", residency->blocks_asked);
    json_put_count(json, "blocks_resident", residency->blocks_resident);
    json_put_count(json, "sm_count", residency->sm_count);
    json_put_count(json, "blocks_per_sm", residency->blocks_per_sm);
    json_close_object(json);
}

static void encode_stack(json_writer *json, const struct diagnostic *diagnostic)
{
    json_open_array(json, "stack");
    for (size_t i = 0; i < diagnostic->stack_depth; i++) {
        const struct host_frame *frame = &diagnostic->stack[i];
        json_open_object(json, NULL);
        json_put_text_if_any(json, "function", frame->function);
        json_put_text_if_any(json, "object", frame->object);
        if (frame->file)
            encode_frame(json, &(struct frame){.file = frame->file, .line = frame->line});
        json_close_object(json);
    }
    json_close_array(json);
}

void encode_finding(json_writer *json, const struct diagnostic *diagnostic)
{
    const struct finding *finding = &diagnostic->finding;
    json_put_count(json, "launch", diagnostic->launch);
    json_put_text(json, "kernel", diagnostic->kernel);
    json_put_text(json, "rule", diagnostic->rule);
    json_put_text(json, "severity", severity_name(finding->severity));
    json_put_text(json, "message", finding->message);
    json_put_texts(json, "notes", finding->notes, finding->note_count);
    json_put_text(json, "help", finding->help);
    json_put_count(json, "count", finding->count);
    json_put_flag(json, "rejected", diagnostic->rejected);
    json_put_text_if_any(json, "test", diagnostic->label);
    json_open_array(json, "sites");
    for (size_t i = 0; i < finding->site_count; i++)
        encode_site(json, &finding->sites[i], diagnostic->excerpts ? &diagnostic->excerpts[i] : NULL);
    json_close_array(json);
    if (finding->memory)
        encode_memory(json, finding->memory);
    if (finding->timeline_count)
        encode_timeline(json, finding);
    if (finding->residency)
        encode_residency(json, finding->residency);
    encode_stack(json, diagnostic);
}

void encode_cupti(json_writer *json, const struct cupti_record *record)
{
    json_put_count(json, "launch", record->launch);
    json_put_dimensions(json, "grid", record->grid);
    json_put_dimensions(json, "block", record->block);
    json_put_count(json, "registers", record->registers);
    json_put_count(json, "static_shared", record->static_shared_bytes);
    json_put_count(json, "dynamic_shared", record->dynamic_shared_bytes);
    json_put_count(json, "duration_ns", record->duration_ns);
}

void encode_traffic(json_writer *json, const struct traffic_record *record)
{
    const struct traffic *traffic = &record->traffic;
    json_put_count(json, "launch", record->launch);
    json_put_text(json, "kernel", record->kernel);
    encode_frame(json, &(struct frame){traffic->file, traffic->line, .code = record->code});
    json_put_text(json, "space", traffic->worst.is_shared ? "shared" : "global");
    json_put_text(json, "access", traffic->is_store ? "store" : "load");
    json_put_count(json, "requests", traffic->requests);
    json_put_count(json, "transactions", traffic->transactions);
    json_put_count(json, "ideal_transactions", traffic->ideal_transactions);
    json_put_text_if_any(json, "remedy", traffic->remedy);
    if (!traffic->worst.is_shared || !traffic_has_excess(traffic))
        return;
    json_put_count(json, "size", traffic->worst.size_bytes);
    json_open_array(json, "lanes");
    for (unsigned lane = 0; lane < REQUEST_LANES; lane++)
        json_put_integer(json, NULL, traffic->worst.lanes >> lane & 1 ? (int64_t)traffic->worst.addresses[lane] : -1);
    json_close_array(json);
}

void encode_flight(json_writer *json, const struct flight_entry *entry)
{
    const struct flight_launch *launch = &entry->launch;
    char hex[2 * FLIGHT_ARGUMENT_BYTES + 1];
    json_put_count(json, "launch", launch->launch);
    snprintf(hex, sizeof hex, "0x%" PRIx64, launch->stream);
    json_put_text(json, "stream", hex);
    json_put_dimensions(json, "grid", launch->grid);
    json_put_dimensions(json, "block", launch->block);
    json_put_count(json, "dynamic_shared", launch->dynamic_shared_bytes);
    json_put_text(json, "verdict", outcome_name(launch->outcome));
    json_put_flag(json, "rejected", launch->rejected);
    json_put_flag(json, "finished", entry->finished);
    hex[0] = '\0';
    for (size_t i = 0; entry->arguments && i < flight_kept_bytes(launch); i++)
        snprintf(hex + 2 * i, sizeof "ff", "%02x", entry->arguments[i]);
    json_put_text(json, "arguments", entry->arguments ? hex : NULL);
}

void encode_outcomes(json_writer *json, const struct totals *totals)
{
    const uint64_t *outcomes = totals->outcomes;
    json_put_count(json, "launches", totals_launches(totals));
    json_put_count(json, "clean", outcomes[VERDICT_CLEAN]);
    json_put_count(json, "hazard", outcomes[VERDICT_HAZARD]);
    json_put_count(json, "partial", outcomes[VERDICT_PARTIAL]);
    json_put_count(json, "unchecked", outcomes[VERDICT_UNCHECKED] + outcomes[OUTCOME_EXCLUDED]);
    json_put_count(json, "excluded", outcomes[OUTCOME_EXCLUDED]);
}

void encode_totals(json_writer *json, const struct totals *totals)
{
    encode_outcomes(json, totals);
    json_put_count(json, "errors", totals->counts[COUNT_ERRORS]);
    json_put_count(json, "warnings", totals->counts[COUNT_WARNINGS]);
    json_put_count(json, "suppressed", totals->counts[COUNT_SUPPRESSED]);
}
