/* Bad reads of tensor memory fall under the rules for shared memory, and are explained in the terms of tcgen05. */
#include "engine/rules/tcgen05/checks.h"

const char *tensor_remedy(const struct insn *insn)
{
    return insn->op == OP_TMEM_LOAD ? "have the loading warp execute `tcgen05.wait::ld`"
           : insn->op == OP_TMEM_STORE
               ? "have the storing warp execute `tcgen05.wait::st`"
               : "have the issuing thread execute `tcgen05.commit`, and wait for that phase of its mbarrier";
}

static void explain_unwritten(struct pending_finding *finding, const struct cause *cause, const struct insn *reader)
{
    finding_site(finding, cause->read, "read");
    if (cause->use.site != cause->read.site)
        finding_site(finding, cause->use, "used");
    finding_message(finding, "%s reads tensor memory that nothing has written, and the value is used",
                    words_instruction(finding, reader));
    finding_help(
        finding,
        reader->op == OP_TMEM_MMA
            ? "make `enable-input-d` false in the first product of each accumulator, and write its other operands first"
            : "load only the lanes and columns that a product or a store has written");
}

static void explain_overwrite(struct pending_finding *finding, const struct cause *cause)
{
    const bool clash = cause->kind == CAUSE_CLASH;
    const struct stamp earlier = clash ? cause->earlier_write : cause->read;
    const struct insn *user = insn_of(finding->state, earlier.site);
    finding_site(finding, cause->write, "overwritten");
    finding_site(finding, earlier, clash ? "still being written" : "still being read");
    finding_message(finding, "tensor memory is overwritten by %s while %s may still be %s it",
                    words_instruction(finding, insn_of(finding->state, cause->write.site)),
                    words_instruction(finding, user), clash ? "writing" : "reading");
    finding_help(finding, "%s, and only then release the columns to the thread that overwrites them",
                 tensor_remedy(user));
}

void tensor_conflict(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding =
        cause_is_in_tensor_memory(cluster, cause) ? conflict_begin_any(cluster, cause) : NULL;
    if (!finding)
        return;
    const struct insn *reader = insn_of(cluster->state, cause->read.site),
                      *writer = insn_of(cluster->state, cause->write.site);
    if (cause->kind == CAUSE_UNWRITTEN) {
        explain_unwritten(finding, cause, reader);
    } else if (finding->data.rule == RULE_READ_BEFORE_WAIT) {
        finding_site(finding, cause->read, "read");
        finding_site(finding, cause->write, "issued");
        finding_message(finding, "tensor memory is read before the %s that writes it is known to be complete",
                        source_api_name(writer));
        finding_help(finding, "%s before the read", tensor_remedy(writer));
    } else {
        explain_overwrite(finding, cause);
    }
    conflict_finish(finding, cluster, cause);
}
