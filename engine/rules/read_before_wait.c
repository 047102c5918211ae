/* read-before-wait. The help comes from what the copying warp did between its copy and the read. */
#include "engine/rules/report/rule.h"

#include <string.h>

/* Between a cp.async and the read. Sites are NONE if there was no such instruction. */
struct interval {
    uint16_t thread;
    uint32_t commits;
    uint32_t wait, commits_before_wait;
    uint32_t mbarrier_wait;
    bool covered, tracked_by_mbarrier;
};

static size_t barriers_before(const struct cluster_record *cluster, const struct warp_record *warp, size_t end)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++) {
        enum op op = insn_of(cluster->state, warp->history.at[i].site)->op;
        count += op == OP_BARRIER || op == OP_MBAR_WAIT;
    }
    return count;
}

/* In another warp, the read's place is taken by the same instruction after as many barriers. */
static size_t end_of_interval(const struct cluster_record *cluster, const struct cause *cause, size_t copy)
{
    const struct warp_record *writer = &cluster->warps[cause->write.thread / WARP_LANES],
                             *reader = &cluster->warps[cause->read.thread / WARP_LANES];
    size_t read = conflict_moment(cluster, cause->read), wanted = barriers_before(cluster, reader, read),
           passed = barriers_before(cluster, writer, copy);
    if (writer == reader)
        return read;
    for (size_t i = copy; i < writer->history.count; i++) {
        enum op op = insn_of(cluster->state, writer->history.at[i].site)->op;
        passed += op == OP_BARRIER || op == OP_MBAR_WAIT;
        if (passed > wanted || (passed == wanted && writer->history.at[i].site == cause->read.site))
            return i;
    }
    return writer->history.count;
}

static struct interval study(const struct cluster_record *cluster, const struct cause *cause)
{
    const struct warp_record *writer = &cluster->warps[cause->write.thread / WARP_LANES];
    struct interval interval = {.thread = cause->write.thread, .wait = NONE, .mbarrier_wait = NONE};
    size_t copy = conflict_moment(cluster, cause->write);
    for (size_t i = copy, end = end_of_interval(cluster, cause, copy); i < end && !interval.covered; i++) {
        uint32_t site = writer->history.at[i].site;
        const struct insn *insn = insn_of(cluster->state, site);
        interval.commits += insn->op == OP_COPY_COMMIT;
        interval.tracked_by_mbarrier |= insn->op == OP_MBAR_UPDATE && insn->memory.mbarrier.after_copies;
        interval.mbarrier_wait = insn->op == OP_MBAR_WAIT ? site : interval.mbarrier_wait;
        if (insn->op != OP_COPY_WAIT)
            continue;
        interval.wait = site;
        interval.commits_before_wait = interval.commits;
        interval.covered = interval.commits > insn->number;
    }
    return interval;
}

static void advise_on_wait(struct pending_finding *finding, const struct interval *interval)
{
    const char *line = words_line(finding, interval->wait);
    uint32_t left = insn_of(finding->state, interval->wait)->number, newer = interval->commits_before_wait - 1;
    finding_site(finding, (struct stamp){.site = interval->wait, .thread = interval->thread}, "waited");
    if (interval->covered)
        finding_help(
            finding,
            "the copy has landed for the thread that issued it only: add `__syncthreads()` after the wait on %s", line);
    else if (!interval->commits_before_wait)
        finding_help(
            finding,
            "the wait on %s covers committed groups only, and this copy is in none yet: commit before the wait", line);
    else if (!newer)
        finding_help(finding, "the wait on %s leaves %u %s in flight and this copy is in the newest: wait for 0", line,
                     left, left == 1 ? "group" : "groups");
    else
        finding_help(
            finding,
            "the wait on %s leaves %u groups in flight and this copy has only %u after its own: wait for %u, or "
            "commit once in every iteration before the wait",
            line, left, newer, newer);
}

static void advise_on_copy(struct pending_finding *finding, const struct cluster_record *cluster,
                           const struct cause *cause)
{
    struct interval interval = study(cluster, cause);
    const char *api = source_api_name(insn_of(cluster->state, cause->write.site));

    bool is_collective = strcmp(api, "cg::memcpy_async") == 0;
    if (interval.mbarrier_wait != NONE && !interval.tracked_by_mbarrier && interval.wait == NONE) {
        finding_site(finding, (struct stamp){.site = interval.mbarrier_wait, .thread = cause->write.thread},
                     "waited on a barrier that knows nothing of the copy");
        finding_help(
            finding, "the barrier on %s does not track %s: wait with `%s`, or hand the barrier to `cuda::memcpy_async`",
            words_line(finding, interval.mbarrier_wait), api, is_collective ? "cg::wait(group)" : "cp.async.wait_all");
    } else if (interval.wait != NONE) {
        advise_on_wait(finding, &interval);
    } else if (is_collective) {
        finding_help(finding, "call `cg::wait(group)` before the read; `sync()` alone does not wait for copies");
    } else if (interval.tracked_by_mbarrier) {
        finding_help(finding, "wait on the barrier or pipeline stage that tracks this copy before reading");
    } else {
        finding_help(finding,
                     "commit the copy and wait for its group before the read, then synchronise if other threads "
                     "read it; `__syncthreads()` alone does not wait for copies");
    }
}

static void explain_store(struct pending_finding *finding, const struct cause *cause)
{
    finding_site(finding, cause->read, "read");
    finding_site(finding, cause->write, "store issued");
    finding_message(finding,
                    "global memory is read before the bulk store that fills it is complete and visible to this thread");
    finding_help(finding, "have the issuing thread commit and run `cp.async.bulk.wait_group 0`, and then synchronise: "
                          "with `.read` it waits only until the source has been read");
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_READ_BEFORE_WAIT);
    if (!finding)
        return;
    if (cause->region) {
        explain_store(finding, cause);
        conflict_finish(finding, cluster, cause);
        return;
    }
    const struct insn *copy = insn_of(cluster->state, cause->write.site);
    finding->weight = cause->read.thread / WARP_LANES == cause->write.thread / WARP_LANES;
    finding_site(finding, cause->read, "read");
    finding_site(finding, cause->write, "copy issued");
    finding_message(finding, "%s is read before the %s that fills it is complete and visible to this thread",
                    words_variable(finding, launch_variable_at(cluster->state, cause->address)), source_api_name(copy));
    if (copy->op == OP_COPY)
        advise_on_copy(finding, cluster, cause);
    else
        finding_help(finding,
                     "wait on the copy's mbarrier, with the parity of its phase (the barrier's number %u), and make "
                     "`expect_tx` count this copy's bytes",
                     cause->write.time - 1);
    conflict_finish(finding, cluster, cause);
}

const struct rule read_before_wait = {.on_misuse = on_misuse};
