/* shared-race. Lanes of one warp at different instructions usually do run in order, so that is only a warning. */
#include "engine/rules/report/rule.h"

static const char *barrier_between(const struct unit_record *unit, struct stamp a, struct stamp b)
{
    uint32_t first = a.thread / WARP_LANES, second = b.thread / WARP_LANES;
    return first == second                                     ? "__syncwarp()"
           : unit->warps[first].cta == unit->warps[second].cta ? "__syncthreads()"
                                                               : "cluster.sync()";
}

static void explain_writes(struct draft *draft, const struct unit_record *unit, const struct cause *cause,
                           const char *variable)
{
    const struct insn *insn = insn_of(unit->world, cause->write.site);
    draft_site(draft, cause->write, "written");
    draft_site(draft, cause->earlier_write, "also written");
    if (stamp_is_async(cause->write)) {
        draft_message(draft, "%s and %s aim %s at the same bytes of %s, from different sources",
                      words_thread(draft, cause->earlier_write.thread), words_thread(draft, cause->write.thread),
                      source_api_name(insn), variable);
        draft_help(
            draft,
            "each thread's copy is its own: give every thread its own slot, in a buffer large enough for all of them");
        return;
    }
    draft_message(draft, "two threads write different values to the same bytes of %s, with nothing ordering them",
                  variable);
    if (cause->write.site == cause->earlier_write.site && cause->write.issued == cause->earlier_write.issued)
        draft_help(draft,
                   "give each thread its own element or a local variable, let one thread write, or use an atomic");
    else
        draft_help(draft, "call `%s` between the two writes",
                   barrier_between(unit, cause->write, cause->earlier_write));
}

static void on_misuse(struct unit_record *unit, const struct cause *cause)
{
    struct draft *draft = conflict_begin(unit, cause, RULE_SHARED_RACE);
    if (!draft)
        return;
    const char *variable = words_variable(draft, world_variable_at(unit->world, cause->address));
    struct stamp other = cause->kind == CAUSE_CLASH ? cause->earlier_write : cause->read;
    draft->weight = other.thread / WARP_LANES != cause->write.thread / WARP_LANES;
    if (cause->in_step)
        draft->finding.severity = SEVERITY_WARNING;
    if (cause->kind == CAUSE_CLASH) {
        explain_writes(draft, unit, cause, variable);
    } else {
        draft_site(draft, cause->read, "read");
        draft_site(draft, cause->write, "written");
        draft_message(draft, "%s is read with nothing ordering it %s another thread's write", variable,
                      cause->had_value ? "before or after" : "after");
        draft_help(draft, "call `%s` between the write and the read%s", barrier_between(unit, other, cause->write),
                   cause->had_value ? ", and between the read and the next write" : "");
    }
    if (cause->in_step)
        draft_note(
            draft,
            "both threads are in one warp, whose lanes need not run in step; shuffles and votes order no memory");
    conflict_finish(draft, unit, cause);
}

const struct rule shared_race = {.on_misuse = on_misuse};
