/* shared-uninitialized: shared bytes that nothing wrote reach a result, an address or a branch. */
#include "engine/rules/report/rule.h"

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_SHARED_UNINITIALIZED);
    if (!finding)
        return;
    const struct shared_variable *variable = launch_variable_at(cluster->state, cause->address);
    struct stamp before = cause->address
                              ? shadow_last_write(&cluster->ctas[cause->rank].shared.shadow, cause->address - 1)
                              : (struct stamp){0};
    const struct insn *filler = before.time && launch_variable_at(cluster->state, cause->address - 1) == variable
                                    ? insn_of(cluster->state, before.site)
                                    : NULL;
    finding_site(finding, cause->read, "read");
    if (cause->use.site != cause->read.site)
        finding_site(finding, cause->use, "used");
    if (filler)
        finding_site(finding, before, "filled up to the byte before");
    finding_message(finding, "%s is read where nothing has written it, and the value is used",
                    words_variable(finding, variable));
    if (filler && filler->promised_bytes)
        finding_help(finding,
                     "`cg::memcpy_async` was promised whole units of %u bytes, and drops any rest: pass a plain size, "
                     "and the same arguments in every thread",
                     filler->promised_bytes);
    else
        finding_help(finding,
                     "write or zero-fill these bytes first, or drop the value with a select: multiplying by zero "
                     "does not clear a stale NaN");
    conflict_finish(finding, cluster, cause);
}

const struct rule shared_uninitialized = {.on_misuse = on_misuse};
