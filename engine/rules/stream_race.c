/* stream-race is found between launches. A survey only supplies the place where a kernel touches the bytes. */
#include "engine/rules/report/rule.h"

static void on_event(struct cluster_record *cluster, const struct event *event)
{
    const struct survey *survey = cluster->group->survey;
    const struct access *access = event->memory.access;
    FOR_LANES (lane, survey && access_touch_kind(access) == survey->touch ? accesses_surveyed(cluster, access) : 0) {
        struct pending_finding *finding =
            survey->address - access->address.at[lane] < access->size_bytes
                ? finding_event(
                      cluster,
                      &(struct event){event->kind, event->warp, 1U << lane, event->step, .memory = event->memory},
                      RULE_STREAM_RACE, 0, touch_writes(survey->touch) ? "written" : "read")
                : NULL;
        if (!finding)
            continue;
        finding_message(finding, "%s", words_buffer(finding, access->region));
        finding_help(finding, "order the two");
    }
}

const struct rule stream_race = {ON(GLOBAL_ACCESS), .on_event = on_event};
