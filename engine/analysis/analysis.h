/*
 * What is worked out from the interpreter's events: who is ordered after whom, who has touched which bytes, and where
 * bad reads go. Rules read these records, and change nothing in them.
 */
#ifndef ENGINE_ANALYSIS_ANALYSIS_H
#define ENGINE_ANALYSIS_ANALYSIS_H

#include "engine/analysis/exemptions.h"
#include "engine/analysis/replay/replay.h"
#include "engine/analysis/suspects.h"

enum pass { PASS_DETECT, PASS_TAINT, PASS_TAINT_WITH_DATA };
enum { MAX_GROUP_DEPTH = 64, MAX_CLUSTER_WARPS = 16 * 32 };

struct cluster_record;

/* Of a group's clusters, through all its passes: see global/global.h. */
struct contests {
    struct arena arena;
    struct table by_cluster;
    bool is_known; /* a pass has looked for them */
    bool overflowed;
    bool has_narrow_scopes; /* a cluster of several blocks makes strong accesses of block scope */
};

/* Of one pass over a group. */
struct analysis {
    struct launch_state *state;
    const struct program *program;
    enum pass pass;
    uint32_t pass_number;
    bool pedantic;
    bool is_repeat;            /* the same events have been counted before */
    uint32_t extra_agents;     /* room in each block's clocks */
    bool *in_conflict;         /* for its shadows; a worker keeps it, so that later blocks need no second detect pass */
    struct arena *arena;       /* lasts for this pass */
    struct arena *notes;       /* for all passes over the group */
    struct arena *lasting;     /* for footprints, and all that they point to */
    struct block_class *class; /* that the group's one cluster leads, or NULL */
    struct contests *contests; /* NULL if they are of no interest */
    const struct survey *survey; /* or NULL */
    struct meter *meter;         /* or NULL */
    bool lacks_writers;          /* its clusters may wait for others that are left out */
    struct watches *watched;     /* set if the pass looks into overlaps between blocks */

    /* A bad read was used; or, in a detect pass, bytes are refilled through the async proxy with no fence after their
     * use. */
    void (*on_misuse)(struct cluster_record *cluster, const struct cause *cause);
    void (*on_unfenced_reuse)(struct cluster_record *cluster, struct stamp refill, struct stamp use, uint32_t address);
    struct findings *findings; /* the rules' */

    struct table suspicions; /* by cluster, in `notes` */
    struct suspects suspects;
    struct table chains, conflicts;
    uint32_t chain_count;
    struct table stored, left_moved; /* see global/unwritten.c */
    uint64_t clusters_left;

    uint32_t releases; /* made so far between blocks */

    /* What it came to. */
    uint64_t signature;  /* of the pairs of sites that conflict */
    bool found_conflict; /* the detect pass must be made again: see shadow/shadow.h */
    bool read_unwritten; /* global bytes */
    bool order_unsure;   /* it made more releases than are followed */
    bool needs_agents;
    bool saw_unordered_writes; /* whether or not they were excused */
    bool needs_whole_grid;     /* these three are of global/epochs.c */
    uint32_t epoch_count;
    uint64_t grid_counter;

    struct footprint *footprints;
};

enum { GLOBAL_RANK = 255 };

/* Memory that has a shadow. */
struct address_space {
    struct cluster_record *cluster;
    uint32_t rank; /* of the block that owns it, or GLOBAL_RANK */
    struct shadow shadow;
};

/* The last groups that each lane committed, as the count of operations issued by then. */
struct commit_ring {
    uint32_t count[WARP_LANES];
    uint32_t marks[MAX_GROUP_DEPTH][WARP_LANES];
};

/* A thread's bulk stores. */
struct bulk_queue {
    uint32_t agent, issued, finished; /* `finished` have read their source */
    uint32_t writing_agent, written;
    struct stamp newest;
    LIST(uint32_t) segments; /* of the footprint, for each store, plus 1 */
};

struct proxy_fence {
    struct clock *known;
    uint32_t first_thread, lanes, time;
};

/* A warp's latest releasing fences of device scope. */
enum { KEPT_FENCES = 4 };

struct device_fences {
    uint32_t count;
    uint32_t times[KEPT_FENCES];
    uint32_t
        *passed[KEPT_FENCES]; /* for each warp: its writes up to this time have passed that fence or an earlier one */
};

/* Accesses by lanes that have left others of their warp waiting: see global/runs.c. */
struct head_start {
    const struct step *step;
    uint32_t lanes, segment; /* the latter from 1 */
};

/* A copy that may still be reading global memory. It is over once an agent from `agent` on is known at `time`. */
struct open_read {
    uint32_t segment; /* from 1 */
    uint32_t agent, lanes, time;
};

struct wgmma_wait {
    uint32_t time, finished;
};

/* A warp's tcgen05.ld, or its st. */
struct tmem_queue {
    uint32_t agent, issued;
    uint32_t awaited, finished; /* a load is also over once a register of it has been used */
};

/* A thread's tcgen05.mma, cp and shift. */
struct pipeline {
    uint32_t thread, agent;
    bool is_open;          /* it has issued one since its last commit */
    LIST(uint32_t) issues; /* for each of its own times, from 1: that of the thread at the last issue */
    struct clock *known;   /* by its last */
};

/* Something that a warp did, for explanations. */
struct moment {
    uint32_t site, time, copies;
};

/* A wait on an mbarrier, and the first copy that was issued after it. */
struct phase_wait {
    struct stamp stamp, herald;
    struct phase_wait *next; /* of its warp that has no herald yet */
    bool is_listed;
};

struct warp_record {
    struct cluster_record *cluster;
    struct block_record *cta;
    uint32_t index;           /* within the cluster */
    struct warp_order *order; /* NULL if the kernel has nothing that could need order */
    struct commit_ring *copy_groups, *bulk_groups, *wgmma_groups;
    struct bulk_queue *bulk;
    struct device_fences *fences;
    struct phase_wait *unheralded;
    uint32_t wgmma_issued, wgmma_finished;
    struct tmem_queue tmem_loads, tmem_stores;
    uint32_t fence_time;          /* its writes up to this time have passed a device-wide fence */
    uint32_t proxy_time;          /* and a proxy fence for global memory */
    uint32_t segments[PATHS];     /* its latest in the cluster's footprint, from 1 */
    struct chain_mark last_store; /* that released */
    LIST(struct wgmma_wait) wgmma_waits;
    LIST(struct head_start) head_starts;
    LIST(struct open_read) open_reads;

    uint32_t exit_site;
    LIST(struct moment) history; /* in a taint pass */
};

struct warpgroup {
    uint32_t agent, rows_agent; /* for what all its warps read, and for the rows of each */
    struct clock *clock;
    struct common_clock {
        struct clock *clock;                /* what all four warps of the wgmma in hand know */
        uint64_t versions[WARPGROUP_WARPS]; /* of the clocks that it was made from */
    } common[2];                            /* without what they know of threads, and with it */
};

struct block_record {
    struct warp_record *warps;
    struct address_space shared; /* and tensor memory after it */
    struct clock *barriers[BLOCK_BARRIERS];
    struct warpgroup *warpgroups;
    struct clock *departed;         /* all that its exited threads knew and did */
    struct stamp *visits;           /* by thread of the cluster: the last access to this block from another */
    const struct horizon *glimpsed; /* through relaxed loads: the next fence acquires it */
    const struct horizon *proxied;  /* known at a proxy fence for global memory */
    struct table glimpsed_by_flag;  /* an acquiring load of the same word does too */
};

struct mbarrier_record {
    const struct mbarrier *object;
    uint32_t agent;
    struct stamp init, last_promise, last_delivery;
    struct stamp *pushes;     /* by rank: the last copy out of that block's shared memory that it counts */
    struct phase_wait *waits; /* by warp of its block: the last wait for the phase before this one */
    struct clock *gathered, *released;
};

/* How far a block is through a call of grid.sync(). It is quiet from a barrier to its next global access. */
enum epoch_stage { EPOCH_BUSY, EPOCH_QUIET, EPOCH_ARRIVED, EPOCH_ACQUIRED };

struct epochs {
    enum epoch_stage stage;
    uint64_t counter; /* the address of the word that it arrives at */
};

struct cluster_record {
    struct cluster *running; /* for the questions of events.h */
    struct analysis *group;
    const struct launch_state *state;
    const struct program *program;
    struct arena *arena;
    uint64_t id;
    struct block_record *ctas;
    struct warp_record *warps;
    uint32_t warp_count;

    struct clocks clocks;
    struct clock *cluster_gathered, *cluster_released;

    LIST(struct mbarrier_record) mbarriers;
    LIST(struct pipeline) pipelines;
    struct table flags; /* see signals.c */
    bool has_narrow_flags, has_fenced;

    uint32_t write_serial;
    struct footprint footprint;
    struct epochs epochs;
    struct owners *owners;
    struct contest *contest; /* NULL unless `global` has a shadow */
    struct address_space global;
    LIST(struct proxy_fence) global_proxy_fences;
    struct traffic_sums *traffic;
    uint32_t grid_agent; /* in a survey of a part: known to the threads that come after its griddepcontrol */

    struct taint_pass *taint_pass; /* NULL in a detect pass */
    struct suspicion *suspicion;
    struct replay *replay; /* NULL unless it leads a class */
    void **rule_state;     /* the rules' */
};

/* What `lane` does at `site`, now. */
static inline struct stamp stamp_now(const struct warp_record *warp, uint32_t site, unsigned lane)
{
    uint32_t now = warp->order ? warp->order->now : 1;
    uint16_t thread = warp->index * WARP_LANES + lane;
    return (struct stamp){now, now, site, thread, thread};
}

/* The first lane of an event, now. */
static inline struct stamp event_stamp(const struct cluster_record *cluster, const struct event *event)
{
    return stamp_now(&cluster->warps[event->warp], event->step->site, first_lane(event->lanes));
}

/* A lane as a thread, with what it knows now. The warp must have an order. */
static inline struct actor lane_actor(const struct warp_record *warp, uint32_t site, unsigned lane)
{
    return (struct actor){stamp_now(warp, site, lane), &warp->cluster->clocks, warp->order,
                          .known = warp->order->clock[lane]->at};
}

static inline struct mbarrier_record *mbarrier_record(const struct cluster_record *cluster,
                                                      const struct mbarrier *barrier)
{
    return &cluster->mbarriers.at[barrier->index];
}

/* How many operations are over once all but the newest `left` groups are. */
uint32_t ring_finished(const struct commit_ring *ring, unsigned lane, uint32_t left);

/* ---- The functions of a struct observer. Its context is a struct analysis. ---- */

void *analysis_start(void *analysis, struct cluster *running, uint64_t id, struct arena *arena);
void analysis_event(struct cluster_record *cluster, const struct event *event);
void analysis_lanes(void *cluster, const struct access *access);
void analysis_chunks(void *cluster, const struct access *access, const struct chunk_page *pages, size_t count);
void analysis_bytes(void *cluster, const struct access *access, uint64_t address, uint32_t size_bytes,
                    struct datum *read, const struct datum *written);
void analysis_guard(void *cluster, uint32_t warp, uint32_t slot, uint32_t lanes);
void analysis_run(void *cluster, uint32_t warp, const struct step *step, uint32_t lanes);
uint64_t analysis_digest(void *cluster, uint32_t warp, const uint32_t *slots, size_t count);
void analysis_step(void *cluster, uint32_t warp, const struct step *step);
void analysis_use(void *cluster, uint32_t thread, const struct step *step, const struct causes *causes, enum use use);

/* ---- Among the analyses ---- */

/* A new agent. If there is no room the cluster halts, and the group asks for more. */
uint32_t analysis_new_agent(struct cluster_record *cluster);
struct warpgroup *warpgroup_of(struct warp_record *warp);
/* Within a cluster. */
bool access_is_strong(const struct access *access);
enum touch access_touch_kind(const struct access *access);
/* Of a lane's address in the global access in hand. */
uint32_t accesses_drift(const struct cluster_record *cluster, const struct access *access, unsigned lane);
/* The lanes of a global access that a survey is about. */
uint32_t accesses_surveyed(const struct cluster_record *cluster, const struct access *access);
/* Shows a shadow one lane's access, or a piece of it that starts at byte `skipped` of the datums, which may be NULL. */
void accesses_visit(struct address_space *space, const struct access *access, unsigned lane, uint32_t address,
                    uint32_t size_bytes, uint32_t skipped, struct datum *read, const struct datum *written);
/* For each warp of the cluster, the latest time that any of these lanes knows. */
void warp_known_times(const struct warp_record *warp, uint32_t lanes, uint32_t *times);
/* A write that a worst case only assumes. It halts the cluster unless the bytes are written already. */
void accesses_note_uncertain(struct cluster_record *cluster, const struct access *access);
void accesses_note_shared(struct cluster_record *cluster, const struct access *access);
void accesses_note_global(struct cluster_record *cluster, const struct event *event);

/* Each ends the copies that no longer read global memory: the warp's own, or those whose end it has learnt of. */
void accesses_note_copy_wait(struct warp_record *warp);
void accesses_note_release(const struct warp_record *releaser);
/* Before any event of a warp that has head starts. */
void accesses_catch_up(struct cluster_record *cluster, const struct event *event);
/* Barriers and mbarriers. The warps must have an order. */
void barriers_event(struct cluster_record *cluster, const struct event *event);
/* Commits, waits and the operations that they cover. */
void groups_event(struct cluster_record *cluster, const struct event *event);
/* tcgen05. A commit adds the work of the lanes' pipelines to a clock. */
void tensor_cores_event(struct cluster_record *cluster, const struct event *event);
void tensor_cores_commit(struct warp_record *warp, uint32_t lanes, struct clock *into);
/* The tcgen05 instruction that a lane has just announced. */
struct actor tensor_cores_actor(const struct warp_record *warp, const struct step *step, unsigned lane);
/* Whether a lane knows of anything that a thread of the block has done. */
bool block_has_started(const struct block_record *cta, const struct warp_record *warp, unsigned lane);
void signal_fence(struct warp_record *warp, uint32_t mask, const struct memory_form *form);
void signal_proxy_fence(struct warp_record *warp, uint32_t mask);
void signal_flag(struct cluster_record *cluster, const struct event *event);

#endif
