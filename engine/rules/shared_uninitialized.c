/* shared-uninitialized: shared bytes that nothing wrote reach a result, an address or a branch. */
#include "engine/rules/report/rule.h"

static void on_misuse(struct unit_record *unit, const struct cause *cause)
{
    struct draft *draft = conflict_begin(unit, cause, RULE_SHARED_UNINITIALIZED);
    if (!draft)
        return;
    const struct shared_variable *variable = world_variable_at(unit->world, cause->address);
    struct stamp before = cause->address ? shadow_last_write(&unit->ctas[cause->rank].shared.shadow, cause->address - 1)
                                         : (struct stamp){0};
    const struct insn *filler = before.time && world_variable_at(unit->world, cause->address - 1) == variable
                                    ? insn_of(unit->world, before.site)
                                    : NULL;
    draft_site(draft, cause->read, "read");
    if (cause->use.site != cause->read.site)
        draft_site(draft, cause->use, "used");
    if (filler)
        draft_site(draft, before, "filled up to the byte before");
    draft_message(draft, "%s is read where nothing has written it, and the value is used",
                  words_variable(draft, variable));
    if (filler && filler->promised_bytes)
        draft_help(draft,
                   "`cg::memcpy_async` was promised whole units of %u bytes, and drops any rest: pass a plain size, "
                   "and the same arguments in every thread",
                   filler->promised_bytes);
    else
        draft_help(draft, "write or zero-fill these bytes first, or drop the value with a select: multiplying by zero "
                          "does not clear a stale NaN");
    conflict_finish(draft, unit, cause);
}

const struct rule shared_uninitialized = {.on_misuse = on_misuse};
