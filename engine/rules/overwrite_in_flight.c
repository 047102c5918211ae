/* overwrite-in-flight: bytes are written while an async operation, or a thread, may still be using them. */
#include "engine/rules/cluster/checks.h"

static const char *remedy_for(const struct insn *user)
{
    switch (user->op) {
    case OP_WGMMA:
        return "wait for the wgmma that reads the stage (`wgmma.wait_group`) before freeing or refilling it";
    case OP_TMEM_MMA:
    case OP_TMEM_COPY:
        return "free the stage with a `tcgen05.commit` after the last instruction that reads it, and refill it only "
               "after that arrival";
    case OP_TRY_CANCEL:
        return "wait on the earlier request's mbarrier before its response is written again";
    case OP_BULK_COPY:
    case OP_TENSOR_COPY:
        return user->memory.copy.has_barrier
                   ? "wait on the earlier copy's mbarrier before the buffer is written again"
                   : "have the issuing thread commit and wait for the store (`cp.async.bulk.wait_group.read`), then "
                     "synchronise, before the buffer is reused";
    case OP_COPY:
        return "wait for all earlier copies (`cp.async.wait_group 0`), then `__syncthreads()`, before the buffer is "
               "reused";
    default:
        return "refill a stage only after all its readers are done: put `__syncthreads()`, or the stage's empty "
               "barrier, between their reads and the copy";
    }
}

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_OVERWRITE_IN_FLIGHT);
    if (!finding)
        return;
    struct stamp write = cause->write, user = cause->kind == CAUSE_CLASH ? cause->earlier_write : cause->read;
    if (cause->kind == CAUSE_CLASH && !stamp_is_async(user)) {
        write = user;
        user = cause->write;
    }
    const struct insn *using = insn_of(cluster->state, user.site);
    finding_site(finding, write, "overwritten");
    finding_site(finding, user, cause->kind == CAUSE_CLASH ? "still being filled" : "still being read");
    finding_message(finding, "%s is overwritten by %s while %s may still be %s it",
                    words_variable(finding, launch_variable_at(cluster->state, cause->address)),
                    words_instruction(finding, insn_of(cluster->state, write.site)), words_instruction(finding, using),
                    cause->kind == CAUSE_CLASH ? "filling" : "reading");
    finding_help(finding, "%s", remedy_for(using));
    conflict_finish(finding, cluster, cause);
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    return code->uses[OP_WGMMA] && (insn->op == OP_STORE || insn->op == OP_STMATRIX);
}

const struct rule overwrite_in_flight = {ON(SHARED_ACCESS), warpgroup_check_store, .on_misuse = on_misuse,
                                         .heeds = heeds};
