/* overwrite-in-flight: bytes are written while an async operation, or a thread, may still be using them. */
#include "engine/rules/report/rule.h"

static const char *remedy_for(const struct insn *user)
{
    switch (user->op) {
    case OP_WGMMA:
        return "wait for the wgmma that reads the stage (`wgmma.wait_group`) before freeing or refilling it";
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

static void on_misuse(struct unit_record *unit, const struct cause *cause)
{
    struct draft *draft = conflict_begin(unit, cause, RULE_OVERWRITE_IN_FLIGHT);
    if (!draft)
        return;
    struct stamp write = cause->write, user = cause->kind == CAUSE_CLASH ? cause->earlier_write : cause->read;
    if (cause->kind == CAUSE_CLASH && !stamp_is_async(user)) {
        write = user;
        user = cause->write;
    }
    const struct insn *using = insn_of(unit->world, user.site);
    draft_site(draft, write, "overwritten");
    draft_site(draft, user, cause->kind == CAUSE_CLASH ? "still being filled" : "still being read");
    draft_message(draft, "%s is overwritten by %s while %s may still be %s it",
                  words_variable(draft, world_variable_at(unit->world, cause->address)),
                  words_instruction(draft, insn_of(unit->world, write.site)), words_instruction(draft, using),
                  cause->kind == CAUSE_CLASH ? "filling" : "reading");
    draft_help(draft, "%s", remedy_for(using));
    conflict_finish(draft, unit, cause);
}

const struct rule overwrite_in_flight = {.on_misuse = on_misuse};
