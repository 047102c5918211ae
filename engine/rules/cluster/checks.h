/* Checks that belong to a rule of the folder above, and keep a state of their own. */
#ifndef ENGINE_RULES_CLUSTER_CHECKS_H
#define ENGINE_RULES_CLUSTER_CHECKS_H

#include "engine/rules/report/rule.h"

/* For shared-race and global-race: a store that only a relaxed arrival orders before its reader. */
#define RELAXED_EVENTS                                                                                     \
    (ON(INSTRUCTION) | ON(SHARED_ACCESS) | ON(GLOBAL_ACCESS) | ON(MBARRIER_ARRIVED) | ON(BARRIER_ARRIVE) | \
     ON(FLAG_ACCESS))
void relaxed_arrivals_event(struct cluster_record *cluster, const struct event *event);

/* For overwrite-in-flight, on EVENT_SHARED_ACCESS: a store over operands that another warp's wgmma may still read. */
void warpgroup_check_store(struct cluster_record *cluster, const struct event *event);

/* For missing-proxy-fence: a tensor map that is changed, and used with no fences between. */
#define TENSOR_MAP_EVENTS (ON(INSTRUCTION) | ON(GLOBAL_ACCESS))
void tensor_maps_event(struct cluster_record *cluster, const struct event *event);

#endif
