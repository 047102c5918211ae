/* The findings that blame the host's own loads and stores. */
#include "preload/check/between/between.h"

#include <inttypes.h>

static const char HELP[] = "wait for it first, with `cudaStreamSynchronize` or with `cudaEventSynchronize` on an event "
                           "recorded after it; or use another buffer";

static void report(const struct operation *operation, const char *message, bool is_write,
                   const struct host_calls *calls)
{
    struct reason note;
    const char *kernel = operation->effects ? reporter_kernel_of(process_reporter(), operation->effects->record) : NULL;
    const struct phrase name = operation_name(operation), origin = host_calls_describe(operation->calls, kernel);
    reason_set(&note, "%s was issued by %s", name.text, origin.text);
    const struct timeline_event timeline[] = {{"the stream", "copy", name.text, 0, true},
                                              {"the host", is_write ? "write" : "read", "the same bytes", 0, true}};
    const struct finding finding = {RULE_HOST_RACE,
                                    SEVERITY_ERROR,
                                    .message = message,
                                    .notes = (const char *[]){note.text},
                                    .note_count = *origin.text != '\0',
                                    .help = HELP,
                                    .count = 1,
                                    .timeline = timeline,
                                    .timeline_count = 2};
    if (!reporter_silences(process_reporter(), kernel, &finding))
        reporter_finding_from(process_reporter(), calls, kernel ? operation->effects->record : 0, kernel, &finding,
                              false);
}

void host_race_report_refill(const struct operation *copy)
{
    struct reason message;
    struct host_state host;
    host_state_save(&host);
    reason_set(&message,
               "the host has changed the pinned source of a copy of %" PRIu64
               " bytes that may still have been reading it",
               copy->transfer.width_bytes * copy->transfer.height * copy->transfer.depth);
    if (!process_is_paused())
        report(copy, message.text, true, NULL);
    host_state_restore(&host);
}

void host_race_report_access(const struct operation *operation, uint64_t address, bool is_write,
                             const struct host_calls *calls)
{
    struct reason message;
    struct range allocation = {0};
    const struct phrase place = host_calls_describe(calls, NULL);
    const char *who = *place.text ? place.text : "the host", *verb = is_write ? "writes" : "reads";
    allocations_find(address, &allocation);
    if (operation) {
        reason_set(&message, "%s %s %s memory that %s may still be %s", who, verb,
                   allocation_is_managed(&allocation) ? "managed" : "pinned", operation_name(operation).text,
                   is_write ? "using" : "writing");
        report(operation, message.text, is_write, calls);
        return;
    }
    reason_set(&message, "%s %s a device allocation of %" PRIu64 " bytes, which the host cannot reach on a GPU", who,
               verb, allocation.end - allocation.base);
    const struct finding finding = {RULE_GLOBAL_OUT_OF_BOUNDS, SEVERITY_ERROR, .message = message.text, .count = 1,
                                    .help =
                                        "move the bytes with `cudaMemcpy`, or allocate them with `cudaMallocManaged`"};
    if (!reporter_silences(process_reporter(), NULL, &finding))
        reporter_finding_from(process_reporter(), calls, 0, NULL, &finding, false);
}
