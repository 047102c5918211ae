/* Turns parsed records back into data. A member that is missing or of the wrong kind counts as absent. */
#include "log/read/parts.h"

#include <stdlib.h>

static const char *keep(const struct decoder *decoder, const char *text)
{
    return text && !decoder->borrows ? arena_text(decoder->arena, text) : text;
}

const char *decode_text(const struct decoder *decoder, const struct json *object, const char *key)
{
    return keep(decoder, json_text(json_member(object, key)));
}

static const char *text_or(const struct decoder *decoder, const struct json *object, const char *key,
                           const char *otherwise)
{
    const char *text = decode_text(decoder, object, key);
    return text ? text : otherwise;
}

static uint64_t count_of(const struct json *object, const char *key)
{
    return json_count(json_member(object, key));
}

/* Room for what each element decodes to. */
static void *room_for(const struct decoder *decoder, const struct json *array, size_t size_bytes)
{
    return arena_array(decoder->arena, json_length(array), size_bytes);
}

const char *const *decode_texts(const struct decoder *decoder, const struct json *array, size_t *count)
{
    const char **texts = room_for(decoder, array, sizeof *texts);
    *count = 0;
    for (const struct json *element = json_first(array); element; element = json_next(array, element))
        texts[(*count)++] = json_text(element) ? keep(decoder, element->text) : "";
    return texts;
}

static void decode_dimensions(const struct json *object, const char *key, uint32_t out[3], uint32_t otherwise)
{
    const struct json *array = json_member(object, key), *element = json_first(array);
    for (int axis = 0; axis < 3; axis++, element = json_next(array, element))
        out[axis] = element ? (uint32_t)json_count(element) : otherwise;
}

/* A verdict that this release does not know is not taken for clean. */
static enum verdict decode_verdict(const struct json *record)
{
    const char *name = json_text(json_member(record, "verdict"));
    enum verdict verdict = VERDICT_CLEAN;
    while (verdict < VERDICT_UNCHECKED && !(name && strcmp(name, outcome_name(verdict)) == 0))
        verdict++;
    return verdict;
}

struct launch_record decode_launch_shape(const struct json *record)
{
    const struct decoder borrowing = {.borrows = true};
    struct launch_record launch = {.id = count_of(record, "id"),
                                   .kernel = text_or(&borrowing, record, "kernel", "?"),
                                   .device = decode_text(&borrowing, record, "device"),
                                   .cooperative = json_flag(json_member(record, "cooperative")),
                                   .dynamic_shared_bytes = count_of(json_member(record, "shared"), "dynamic"),
                                   .verdict = decode_verdict(record),
                                   .reason = decode_text(&borrowing, record, "reason"),
                                   .excluded = json_flag(json_member(record, "excluded")),
                                   .rejected = json_flag(json_member(record, "rejected")),
                                   .blocks_rehearsed = count_of(record, "blocks_rehearsed")};
    /* Where a record does not say, only the blocks that were rehearsed are covered. */
    launch.blocks_covered =
        json_member(record, "blocks_covered") ? count_of(record, "blocks_covered") : launch.blocks_rehearsed;
    decode_dimensions(record, "grid", launch.grid, 1);
    decode_dimensions(record, "block", launch.block, 1);
    decode_dimensions(record, "cluster", launch.cluster, 1);
    return launch;
}

static void decode_variables(const struct decoder *decoder, const struct json *array, struct launch_record *launch)
{
    struct logged_variable *variables = room_for(decoder, array, sizeof *variables);
    for (const struct json *element = json_first(array); element; element = json_next(array, element))
        variables[launch->variable_count++] =
            (struct logged_variable){text_or(decoder, element, "name", "?"), count_of(element, "offset"),
                                     count_of(element, "size"), count_of(element, "align")};
    launch->variables = variables;
}

static void decode_parameters(const struct decoder *decoder, const struct json *array, struct launch_record *launch)
{
    struct logged_parameter *parameters = room_for(decoder, array, sizeof *parameters);
    for (const struct json *pair = json_first(array); pair; pair = json_next(array, pair))
        parameters[launch->parameter_count++] =
            (struct logged_parameter){json_count(json_first(pair)), json_count(json_next(pair, json_first(pair)))};
    launch->parameters = parameters;
}

struct launch_record decode_launch(const struct decoder *decoder, const struct json *record)
{
    struct launch_record launch = decode_launch_shape(record);
    const struct json *shared = json_member(record, "shared"), *occupancy = json_member(record, "occupancy");
    launch.kernel = keep(decoder, launch.kernel);
    launch.device = keep(decoder, launch.device);
    launch.reason = keep(decoder, launch.reason);
    launch.registers = count_of(record, "registers");
    launch.static_shared_bytes = count_of(shared, "static");
    decode_variables(decoder, json_member(shared, "variables"), &launch);
    decode_parameters(decoder, json_member(record, "parameters"), &launch);
    launch.blocks_per_sm = count_of(occupancy, "blocks_per_sm");
    launch.resident_blocks = count_of(occupancy, "resident_blocks");
    launch.limiter = decode_text(decoder, occupancy, "limiter");
    launch.recalled = json_flag(json_member(record, "recalled"));
    launch.rehearsal_ms = json_decimal(json_member(record, "rehearsal_ms"));
    return launch;
}

/* False if the object names no file. */
static bool decode_frame(const struct decoder *decoder, const struct json *object, struct frame *frame)
{
    *frame = (struct frame){decode_text(decoder, object, "file"), count_of(object, "line"), count_of(object, "column"),
                            decode_text(decoder, object, "code")};
    return frame->file != NULL;
}

static struct site decode_site(const struct decoder *decoder, const struct json *object, struct excerpt *excerpt)
{
    const struct json *callers = json_member(object, "inlined_at"), *source = json_member(object, "source");
    struct frame *frames = ARENA_NEW(decoder->arena, struct frame, 1 + json_length(callers));
    struct site site = {.label = decode_text(decoder, object, "label"),
                        .frames = frames,
                        .frame_count = decode_frame(decoder, object, frames),
                        .ptx = decode_text(decoder, object, "ptx"),
                        .ptx_line = count_of(object, "ptx_line")};
    for (const struct json *caller = json_first(callers); caller; caller = json_next(callers, caller))
        site.frame_count += decode_frame(decoder, caller, &frames[site.frame_count]);
    decode_dimensions(object, "block", site.block, 0);
    decode_dimensions(object, "thread", site.thread, 0);
    excerpt->first_line = count_of(source, "first_line");
    excerpt->lines = decode_texts(decoder, json_member(source, "lines"), &excerpt->line_count);
    return site;
}

static void decode_sites(const struct decoder *decoder, const struct json *array, struct diagnostic *diagnostic)
{
    struct site *sites = room_for(decoder, array, sizeof *sites);
    struct excerpt *excerpts = room_for(decoder, array, sizeof *excerpts);
    diagnostic->finding.sites = sites;
    diagnostic->excerpts = excerpts;
    for (const struct json *element = json_first(array); element; element = json_next(array, element)) {
        *sites++ = decode_site(decoder, element, excerpts++);
        diagnostic->finding.site_count++;
    }
}

static void decode_pictures(const struct decoder *decoder, const struct json *record, struct finding *finding)
{
    const struct json *memory = json_member(record, "memory"), *residency = json_member(record, "residency");
    const struct json *timeline = json_member(record, "timeline");
    if (memory && memory->kind == JSON_OBJECT) {
        struct memory_picture picture = {decode_text(decoder, memory, "variable"),
                                         json_integer(json_member(memory, "address")), count_of(memory, "size"),
                                         count_of(memory, "align")};
        finding->memory = arena_copy(decoder->arena, &picture, sizeof picture);
    }
    if (residency && residency->kind == JSON_OBJECT) {
        struct residency_picture picture = {count_of(residency, "blocks_asked"), count_of(residency, "blocks_resident"),
                                            count_of(residency, "sm_count"), count_of(residency, "blocks_per_sm")};
        finding->residency = arena_copy(decoder->arena, &picture, sizeof picture);
    }
    struct timeline_event *events = room_for(decoder, timeline, sizeof *events);
    for (const struct json *event = json_first(timeline); event; event = json_next(timeline, event))
        events[finding->timeline_count++] = (struct timeline_event){
            text_or(decoder, event, "actor", ""), text_or(decoder, event, "kind", ""),
            text_or(decoder, event, "text", ""), count_of(event, "line"), json_flag(json_member(event, "blamed"))};
    finding->timeline = events;
}

static void decode_stack(const struct decoder *decoder, const struct json *array, struct diagnostic *diagnostic)
{
    struct host_frame *stack = room_for(decoder, array, sizeof *stack);
    for (const struct json *frame = json_first(array); frame; frame = json_next(array, frame))
        stack[diagnostic->stack_depth++] =
            (struct host_frame){decode_text(decoder, frame, "function"), decode_text(decoder, frame, "object"),
                                decode_text(decoder, frame, "file"), count_of(frame, "line")};
    diagnostic->stack = stack;
}

struct diagnostic decode_finding(const struct decoder *decoder, const struct json *record)
{
    struct diagnostic diagnostic = {.rule = text_or(decoder, record, "rule", "?"),
                                    .launch = count_of(record, "launch"),
                                    .kernel = decode_text(decoder, record, "kernel"),
                                    .label = decode_text(decoder, record, "test"),
                                    .rejected = json_flag(json_member(record, "rejected"))};
    struct finding *finding = &diagnostic.finding;
    const char *severity = json_text(json_member(record, "severity"));
    finding->rule = rule_named(diagnostic.rule);
    finding->severity = severity && strcmp(severity, "warning") == 0 ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding->message = text_or(decoder, record, "message", "");
    finding->notes = decode_texts(decoder, json_member(record, "notes"), &finding->note_count);
    finding->help = decode_text(decoder, record, "help");
    finding->count = count_of(record, "count");
    decode_sites(decoder, json_member(record, "sites"), &diagnostic);
    if (!decoder->borrows) {
        decode_pictures(decoder, record, finding);
        decode_stack(decoder, json_member(record, "stack"), &diagnostic);
    }
    return diagnostic;
}

struct traffic_record decode_traffic(const struct decoder *decoder, const struct json *record)
{
    const struct json *lanes = json_member(record, "lanes");
    struct traffic traffic = {decode_text(decoder, record, "file"),
                              count_of(record, "line"),
                              strcmp(text_or(decoder, record, "access", ""), "store") == 0,
                              count_of(record, "requests"),
                              count_of(record, "transactions"),
                              count_of(record, "ideal_transactions"),
                              {.size_bytes = count_of(record, "size"),
                               .is_shared = strcmp(text_or(decoder, record, "space", ""), "shared") == 0},
                              decode_text(decoder, record, "remedy")};
    unsigned lane = 0;
    for (const struct json *at = json_first(lanes); at && lane < REQUEST_LANES; at = json_next(lanes, at), lane++) {
        traffic.worst.lanes |= (uint32_t)(json_integer(at) >= 0) << lane;
        traffic.worst.addresses[lane] = (uint64_t)json_integer(at);
    }
    return (struct traffic_record){count_of(record, "launch"), decode_text(decoder, record, "kernel"),
                                   decode_text(decoder, record, "code"), traffic};
}

struct flight_entry decode_flight(const struct decoder *decoder, const struct json *record)
{
    const char *stream = json_text(json_member(record, "stream")), *hex = json_text(json_member(record, "arguments"));
    size_t size_bytes = hex ? strnlen(hex, 2 * FLIGHT_ARGUMENT_BYTES) / 2 : 0;
    struct flight_entry entry = {.launch = {.launch = count_of(record, "launch"),
                                            .stream = stream ? strtoull(stream, NULL, 16) : 0,
                                            .dynamic_shared_bytes = count_of(record, "dynamic_shared"),
                                            .argument_bytes = size_bytes,
                                            .outcome = decode_verdict(record),
                                            .rejected = json_flag(json_member(record, "rejected"))},
                                 .finished = json_flag(json_member(record, "finished"))};
    decode_dimensions(record, "grid", entry.launch.grid, 1);
    decode_dimensions(record, "block", entry.launch.block, 1);
    uint8_t *bytes = hex ? ARENA_NEW(decoder->arena, uint8_t, size_bytes + 1) : NULL;
    for (size_t i = 0; i < size_bytes; i++)
        bytes[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    entry.arguments = bytes;
    return entry;
}

void decode_outcomes(const struct json *record, uint64_t outcomes[OUTCOME_COUNT])
{
    for (unsigned verdict = 0; verdict <= VERDICT_UNCHECKED; verdict++)
        outcomes[verdict] = count_of(record, outcome_name(verdict));
    uint64_t excluded = count_of(record, "excluded");
    outcomes[OUTCOME_EXCLUDED] = excluded < outcomes[VERDICT_UNCHECKED] ? excluded : outcomes[VERDICT_UNCHECKED];
    outcomes[VERDICT_UNCHECKED] -= outcomes[OUTCOME_EXCLUDED];
}
