/* shared-race. Lanes of one warp at different instructions usually do run in order, so that is only a warning. */
#include "engine/rules/cluster/checks.h"

static void explain_writes(struct pending_finding *finding, const struct cluster_record *cluster,
                           const struct cause *cause, const char *variable)
{
    const struct insn *insn = insn_of(cluster->state, cause->write.site);
    finding_site(finding, cause->write, "written");
    finding_site(finding, cause->earlier_write, "also written");
    if (stamp_is_async(cause->write)) {
        finding_message(finding, "%s and %s aim %s at the same bytes of %s, from different sources",
                        words_thread(finding, cause->earlier_write.thread), words_thread(finding, cause->write.thread),
                        source_api_name(insn), variable);
        finding_help(
            finding,
            "each thread's copy is its own: give every thread its own slot, in a buffer large enough for all of them");
        return;
    }
    finding_message(finding, "two threads write different values to the same bytes of %s, with nothing ordering them",
                    variable);
    if (cause->write.site == cause->earlier_write.site && cause->write.issued == cause->earlier_write.issued)
        finding_help(finding,
                     "give each thread its own element or a local variable, let one thread write, or use an atomic");
    else
        finding_help(finding, "call `%s` between the two writes",
                     words_barrier(cluster, cause->write, cause->earlier_write));
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_SHARED_RACE);
    if (!finding)
        return;
    const char *variable = words_variable(finding, launch_variable_at(cluster->state, cause->address));
    struct stamp other = cause->kind == CAUSE_CLASH ? cause->earlier_write : cause->read;
    finding->weight = other.thread / WARP_LANES != cause->write.thread / WARP_LANES;
    if (cause->in_step)
        finding->data.severity = SEVERITY_WARNING;
    if (cause->kind == CAUSE_CLASH) {
        explain_writes(finding, cluster, cause, variable);
    } else if (insn_of(cluster->state, cause->read.site)->op == OP_ATOMIC &&
               insn_of(cluster->state, cause->write.site)->op == OP_ATOMIC) {
        finding_site(finding, cause->read, "updated");
        finding_site(finding, cause->write, "also updated");
        finding_message(finding, "two blocks update %s, one with an atomic of block scope", variable);
        finding_help(finding, "use atomics whose scope is the cluster or wider, such as `atomicAdd` without `_block`");
    } else {
        finding_site(finding, cause->read, "read");
        finding_site(finding, cause->write, "written");
        finding_message(finding, "%s is read with nothing ordering it %s another thread's write", variable,
                        cause->had_value ? "before or after" : "after");
        finding_help(finding, "call `%s` between the write and the read%s", words_barrier(cluster, other, cause->write),
                     cause->had_value ? ", and between the read and the next write" : "");
    }
    if (cause->in_step)
        finding_note(
            finding,
            "both threads are in one warp, whose lanes need not run in step; shuffles and votes order no memory");
    conflict_finish(finding, cluster, cause);
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    return (code->relaxes_mbarriers || code->relaxes_cluster_barrier) && insn->op != OP_WGMMA &&
           insn->op != OP_MBAR_WAIT;
}

const struct rule shared_race = {RELAXED_EVENTS, relaxed_arrivals_event, .on_misuse = on_misuse, .heeds = heeds};
