/* The cache audit, for tests of the checker itself: every hit is checked afresh, and a difference ends the process. */
#include "preload/check/check.h"

#include <inttypes.h>
#include <stdlib.h>

bool audit_is_on(void)
{
    static _Atomic enum { UNREAD, OFF, ON } state;
    if (state == UNREAD) {
        const char *value = getenv("ASYNCCHECK_INTERNAL_AUDIT");
        state = value && strcmp(value, "1") == 0 ? ON : OFF;
    }
    return state == ON;
}

static void list_findings(const char *whose, const struct cached_findings *findings)
{
    for (size_t i = 0; findings && i < findings->count; i++)
        reporter_note(process_reporter(), "%s: %s: %s", whose, rule_name(findings->at[i].rule),
                      findings->at[i].message);
}

void audit_compare(const struct function *function, const struct launch_verdict *cached,
                   const struct launch_verdict *fresh, const char *reason)
{
    if (fresh && fresh->digest == cached->digest && fresh->refusal == cached->refusal)
        return;
    reporter_note(process_reporter(), "cache audit failed: the verdict of launch %" PRIu64 " does not apply to %s",
                  cached->flight.launch, function->name);
    list_findings("cached", cached->findings);
    list_findings("afresh", fresh ? fresh->findings : NULL);
    if (!fresh || reason)
        reporter_note(process_reporter(), "afresh: %s", fresh ? reason : "it breaks a launch rule");
    abort();
}

void audit_compare_recalled(const struct function *function, const struct rehearsal *recalled,
                            const struct rehearsal *fresh)
{
    if (fresh->verdict == recalled->verdict && !fresh->finding_count && !fresh->read_unwritten &&
        fresh->is_whole == recalled->is_whole)
        return;
    reporter_note(process_reporter(), "cache audit failed: a verdict from disk does not apply to %s; afresh: %s",
                  function->name,
                  fresh->finding_count ? fresh->findings->message
                  : fresh->reason      ? fresh->reason
                                       : "it rests on other things");
    abort();
}
