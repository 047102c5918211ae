/* The copy engine caches tensor maps. A change reaches it after a release fence, and then an acquire fence. */
#include "engine/rules/cluster/checks.h"

struct changed_map {
    uint64_t address;
    struct stamp change;
    bool is_released, is_acquired;
};

struct changed_maps {
    LIST(struct changed_map) list;
};

static void check_use(struct cluster_record *cluster, const struct event *event, const struct changed_map *map)
{
    struct pending_finding *finding =
        map->is_acquired ? NULL : finding_event(cluster, event, RULE_MISSING_PROXY_FENCE, 1, "used");
    if (!finding)
        return;
    finding_site(finding, map->change, "changed");
    finding_message(
        finding,
        "a tensor copy uses a map that the kernel has changed, with no `fence.proxy.tensormap::generic.%s` since",
        map->is_released ? "acquire" : "release");
    finding_note(finding, "the copy may go by the old map");
    finding_help(finding, "after the change execute `fence.proxy.tensormap::generic.release.gpu`, and in the copying "
                          "thread `fence.proxy.tensormap::generic.acquire.gpu [map], 128`");
}

void tensor_maps_event(struct cluster_record *cluster, const struct event *event)
{
    const struct insn *insn = event->step->insn;
    const struct access *access = event->kind == EVENT_GLOBAL_ACCESS ? event->memory.access : NULL;
    const bool changes =
        access && (insn->op == OP_MAP_REPLACE || insn->op == OP_MAP_COPY) && access->role == ROLE_WRITE;
    const bool uses = access && insn->op == OP_TENSOR_COPY && access->performer == BY_THREAD;
    if (!changes && !uses && insn->op != OP_PROXY_FENCE)
        return;
    struct changed_maps *maps = rule_state(cluster, RULE_MISSING_PROXY_FENCE, sizeof *maps);
    struct changed_map *named = NULL;
    for (size_t i = 0; i < maps->list.count; i++) {
        struct changed_map *map = &maps->list.at[i];
        named = access && map->address == event_address(event) ? map : named;
        map->is_acquired |= !access && insn->variant & PROXY_MAP_ACQUIRE && map->is_released;
        map->is_released |= !access && insn->variant & PROXY_MAP_RELEASE;
    }
    if (changes)
        *(named ? named : LIST_PUSH(cluster->arena, maps->list)) = (struct changed_map){
            event_address(event), event_stamp(cluster, event), .is_released = insn->op == OP_MAP_COPY};
    else if (uses && named)
        check_use(cluster, event, named);
}
