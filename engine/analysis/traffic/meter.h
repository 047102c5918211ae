/* Sums the cost of each request of a launch, by source line. */
#ifndef ENGINE_ANALYSIS_TRAFFIC_METER_H
#define ENGINE_ANALYSIS_TRAFFIC_METER_H

#include "engine/analysis/analysis.h"
#include "engine/analysis/traffic/cost.h"

struct line_traffic {
    uint64_t key;
    struct traffic traffic;
    uint32_t worst_excess;
    uint64_t worst_base, worst_cluster;
};

/* Zero-initialise. */
struct traffic_sums {
    struct table by_key;
    LIST(struct line_traffic *) lines;
};

struct meter {
    pthread_mutex_t lock;
    struct arena arena;
    struct traffic_sums sums;
    struct table counted; /* clusters, of which one may be run again with a wider slice */
    bool out_of_memory;
};

void meter_event(struct cluster_record *cluster, const struct event *event);

#endif
