/* missing-proxy-fence. Production compilers leave it out after cp.async and after reads, so those are for --pedantic.
 */
#include "engine/rules/cluster/checks.h"

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_MISSING_PROXY_FENCE);
    if (!finding)
        return;
    const struct insn *writer = insn_of(cluster->state, cause->write.site);
    if (stamp_is_async(cause->write))
        finding->data.severity = SEVERITY_WARNING;
    finding_site(finding, cause->read, "read through the async proxy");
    finding_site(finding, cause->write, "written");
    finding_message(finding, "%s reads %s, and no `fence.proxy.async` follows the %s that wrote it",
                    words_instruction(finding, insn_of(cluster->state, cause->read.site)),
                    cause->region ? "global memory"
                                  : words_variable(finding, launch_variable_at(cluster->state, cause->address)),
                    source_api_name(writer));
    finding_help(finding,
                 "have each writing thread execute `fence.proxy.async.%s` after its last write and before the barrier, "
                 "on every path",
                 cause->region ? "global" : "shared::cta");
    conflict_finish(finding, cluster, cause);
}

void rules_on_unfenced_reuse(struct cluster_record *cluster, struct stamp refill, struct stamp use, uint32_t address)
{
    struct pending_finding *finding = finding_uncut(cluster, RULE_MISSING_PROXY_FENCE, 0, refill.site, 1);
    if (!finding)
        return;
    finding_site(finding, refill, "refilled");
    finding->data.severity = SEVERITY_WARNING;
    finding_site(finding, use, "used");
    finding_message(finding,
                    "%s is refilled through the async proxy, and no `fence.proxy.async` follows its ordinary use",
                    words_variable(finding, launch_variable_at(finding->state, address)));
    finding_help(finding, "execute `fence.proxy.async.shared::cta` before freeing the stage");
}

static bool heeds(const struct code *code, const struct insn *insn)
{
    (void)insn;
    return code->uses[OP_MAP_REPLACE] || code->uses[OP_MAP_COPY];
}

const struct rule missing_proxy_fence = {TENSOR_MAP_EVENTS, tensor_maps_event, .on_misuse = on_misuse, .heeds = heeds};
