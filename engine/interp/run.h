/* Runs a group of clusters, as many at a time as the device holds. */
#ifndef ENGINE_INTERP_RUN_H
#define ENGINE_INTERP_RUN_H

#include "engine/interp/events.h"

enum { SCRATCH_REGISTERS = 12, REGION_CACHE = 8 };

/* What one host thread needs to run clusters. */
struct worker {
    jmp_buf escape;
    struct arena arena; /* what outlives a group */
    struct provenance_use {
        uint64_t lowest, end; /* of what was accessed through it */
        uint64_t written_lowest, written_end;
        bool is_read;
        bool by_value; /* it was used as a number */

        bool serves_as_end;  /* of the allocation before its own */
        bool serves_as_bias; /* it reaches the allocation after its own */
    } * provenance_uses;     /* of the named ones */

    /* The interpreter's own. */
    struct reg scratch[SCRATCH_REGISTERS];
    struct taint scratch_taints[SCRATCH_REGISTERS];
    struct cluster *spare_clusters, *all_clusters;
    struct region *recent_regions[REGION_CACHE];
    unsigned next_recent;
    struct {
        const struct region *region;
        uint64_t number;
        struct page *page;
    } recent_page;
    struct table chunk_sets;
    struct chunk_set *newest_chunks;
    uint64_t unmapped_page; /* the last that was found to be, plus 1 */
};

struct worker *worker_create(void);
void worker_destroy(struct worker *worker);

/* Whether a run cuts iterations that repeat. One that has failed tells nothing. */
enum cuts { CUTS_BARRED, CUTS_ALLOWED, CUTS_MADE, CUTS_FAILED };

enum { MOST_HOLDING_CLUSTERS = 16 };

/* The clusters that run together, and see each other's stores. */
struct group {
    struct launch_state *state;
    const struct program *program;
    const struct observer *observer; /* NULL for an execution */
    void *context;                   /* the observer's */
    bool follows_taint;
    bool fetches_all;    /* every load reads device data, and not only those of the slice */
    bool doubts_atomics; /* what a global one returns is unknown, as clusters that are left out may have come first */
    bool shows_global;   /* on_bytes and on_lanes are called for global memory too */
    bool shows_reads;    /* every global read is announced */
    bool shows_steps;    /* on_guard and on_run are called */
    bool is_contrary;    /* resident clusters start from the last, warps run from the last, and tickets go round */
    enum cuts cuts;
    /* The requests of a cluster cancel those at multiples of this distance after it. If it is 0, they all fail. */
    uint64_t cancel_stride;
    struct arena arena;

    /* What it came to. */
    bool stalled; /* its blocks wait for something outside the group */
    bool out_of_steps, out_of_memory;
    struct store_set wanted; /* stores that the slice should have had */
    struct reason gap;       /* the first thing that went unchecked; in an execution, that ended it */
    enum gpu_fault fault;    /* of an execution */
    uint64_t steps_run, clusters_started, clusters_finished;

    /* The interpreter's own. */
    struct table overlay;
    struct table copied;         /* how often the sources of copies have been written since */
    bool unsure;                 /* stores that were not followed may have changed any tracked region */
    uint32_t grid_syncs_over;    /* that it has been let through, without the rest of its grid */
    uint32_t signals_to_hold;    /* see signal_is_held_back */
    uint32_t holding_clusters;   /* that have held one */
    struct table flag_histories; /* these three are of memory/stale.c */
    uint64_t flag_time;
    uint32_t stale_polls;
    uint32_t turns_given; /* see signal_drawn */
    uint64_t vain_polls;  /* likewise */
};

struct roster {
    const uint64_t *clusters; /* NULL: all of the grid's, in order */
    uint64_t count;
    uint64_t budget_steps; /* for all of them */
};

/* More than one worker is for executions only. The group's arena must escape to the first worker. */
void group_run(struct group *group, struct roster roster, struct worker *const workers[], unsigned worker_count);

#endif
