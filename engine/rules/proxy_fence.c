/* missing-proxy-fence. Production compilers leave it out after cp.async and after reads, so those are for --pedantic.
 */
#include "engine/rules/report/rule.h"

static void on_misuse(struct unit_record *unit, const struct cause *cause)
{
    struct draft *draft = conflict_begin(unit, cause, RULE_MISSING_PROXY_FENCE);
    if (!draft)
        return;
    const struct insn *writer = insn_of(unit->world, cause->write.site);
    if (stamp_is_async(cause->write))
        draft->finding.severity = SEVERITY_WARNING;
    draft_site(draft, cause->read, "read through the async proxy");
    draft_site(draft, cause->write, "written");
    draft_message(draft, "%s reads %s, and no `fence.proxy.async` follows the %s that wrote it",
                  words_instruction(draft, insn_of(unit->world, cause->read.site)),
                  words_variable(draft, world_variable_at(unit->world, cause->address)), source_api_name(writer));
    draft_help(draft, "have each writing thread execute `fence.proxy.async.shared::cta` after its last write and "
                      "before the barrier, on every path");
    conflict_finish(draft, unit, cause);
}

void rules_on_unfenced_reuse(struct unit_record *unit, struct stamp refill, struct stamp use, uint32_t address)
{
    struct draft *draft = draft_uncut(unit, RULE_MISSING_PROXY_FENCE, 0, refill.site, 1);
    if (!draft)
        return;
    draft_site(draft, refill, "refilled");
    draft->finding.severity = SEVERITY_WARNING;
    draft_site(draft, use, "used");
    draft_message(draft, "%s is refilled through the async proxy, and no `fence.proxy.async` follows its ordinary use",
                  words_variable(draft, world_variable_at(draft->world, address)));
    draft_help(draft, "execute `fence.proxy.async.shared::cta` before freeing the stage");
}

const struct rule missing_proxy_fence = {.on_misuse = on_misuse};
