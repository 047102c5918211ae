/* The parts of a rehearsal. Private to engine/plan. */
#ifndef ENGINE_PLAN_REHEARSAL_H
#define ENGINE_PLAN_REHEARSAL_H

#include "base/threads.h"
#include "engine/interp/run.h"
#include "engine/plan/kernel.h"
#include "engine/rules/report/rule.h"

/* What one host thread keeps through an attempt. */
struct examiner {
    struct worker *worker;
    struct findings findings;
    bool *in_conflict;
};

/* One pass over a group: how it ran, and what was worked out from it. */
struct examination {
    struct group run;
    struct analysis analysis; /* Of all passes so far. */
    uint64_t steps;
    bool has_gap;
};

/* How much of the device's data a rehearsal may read. */
enum data_use { ANY_DATA, LITTLE_DATA, WORST_CASE };

/* What one attempt hands to the next. */
struct lessons {
    uint32_t extra_agents; /* room in each block's clocks */
    bool may_probe;
    bool may_have_epochs;
    bool has_global_signals; /* a library's kernel often has a semaphore that only some launches use */
    enum data_use data_use;
    struct store_set worst_stores; /* a worst case needs fewer than the kernel has learnt of */
};

/* One try at a launch. It is thrown away if it finds that the slice, or what is tracked, must grow. */
struct attempt {
    struct kernel *kernel;
    struct launch_state *state;
    const struct rehearsal_options *options;
    uint64_t stated_budget;
    const struct program *program;
    jmp_buf escape;
    struct arena arena, scratch; /* of the calling thread */
    unsigned jobs;
    struct lessons lessons;
    struct examiner examiners[MAX_JOBS];

    pthread_mutex_t lock; /* over the rest */
    uint64_t steps, clusters_run, costliest_cluster;
    uint64_t cancel_stride;                   /* for the groups in hand: see struct group */
    bool is_contrary;                         /* likewise */
    uint64_t clusters_done, clusters_planned; /* for the user's progress */

    struct arena shared_arena;
    struct table followed_signatures;

    atomic_bool has_error; /* one that the user will see */
    struct store_set wanted;
    atomic_uint_fast64_t taint_steps;
    atomic_uint_fast64_t unfollowed_steps; /* of blocks whose conflicts had been followed before */
    atomic_uint_fast64_t clusters_covered; /* that were checked to their ends, or whose leader was */
    atomic_bool out_of_steps;
    atomic_bool needs_all_loads;  /* there is something to follow or to report, which no probe or worst case can */
    atomic_bool needs_whole_grid; /* it cannot be covered epoch by epoch, or has something to report */
    uint32_t epoch_count;         /* of each block so far, or 0 */
    uint64_t grid_counter;
    bool read_unwritten, needs_agents, stalled, order_unsure, cut_iterations;
    struct reason gap;
    uint64_t gap_cluster;
    struct footprint *footprints;
};

static inline bool attempt_has_budget(const struct attempt *attempt)
{
    return attempt->options->blocks != REHEARSE_ALL;
}

/* Whether the launch must be rehearsed with another use of data. */
static inline bool attempt_is_given_up(const struct attempt *attempt)
{
    return (attempt->program->is_worst_case && attempt->needs_all_loads) || attempt->state->is_at_data_limit;
}

/* Makes examiner `index` if it is new. NULL if memory ran out. */
struct examiner *attempt_examiner(struct attempt *attempt, unsigned index);
/* Keeps the gap of the lowest cluster, so that the reason does not depend on the threads. */
void attempt_gap(struct attempt *attempt, uint64_t cluster, const char *text);
/* Whether what has been seen so far calls for another attempt. */
bool attempt_is_void(struct attempt *attempt);

#define MAX_GROUP_BYTES (UINT64_C(2) << 30)
/* What cannot be shared out among threads gets this fraction of the budget, so that it takes no longer. */
enum { SERIAL_SHARE = 4 };

/* The budget for following what a detect pass of that many steps has run. */
uint64_t examine_taint_steps(const struct attempt *attempt, uint64_t detect_steps);
/* Runs one pass. `group` carries the notes over from the last. */
void examine_pass(struct attempt *attempt, struct examiner *examiner, struct roster roster, struct examination *group,
                  enum pass pass);
/* The taint passes of one group. */
struct following {
    struct attempt *attempt;
    struct examiner *examiner;
    struct roster roster;
    struct examination *group;

    void (*run)(struct following *following, enum pass pass);
    bool is_cut_short; /* some pass did not follow all clusters to their ends */
};

/* Follows all suspects, or after that those which were left in doubt. Returns whether none is now. */
bool suspects_follow(struct following *following, enum pass pass);
/* Whether the launch has failed already, and has had its share of taint passes for further faults. */
bool examine_has_seen_enough(struct attempt *attempt);
/* Notes whether it has found an error that will be shown. */
void examine_note_errors(struct attempt *attempt, struct examiner *examiner);
/* Runs the detect pass over clusters as one group, and follows them if the detect pass suspects anything. */
void examine_together(struct attempt *attempt, struct examiner *examiner, struct roster roster);
struct examined {
    uint64_t steps; /* of all passes */
    bool is_whole;  /* nothing was left unchecked */
};

/* As examine_together, for the leader of a class, which may be NULL. Its clusters are not counted as covered. */
struct examined examine_class(struct attempt *attempt, struct examiner *examiner, struct roster roster,
                              struct block_class *class);
/* How many threads so many tasks are worth. */
unsigned examine_jobs(const struct attempt *attempt, uint64_t tasks, uint64_t steps_each);
/* As examine_together on the calling thread, but forgets a run that needs more steps, and then returns false. */
bool examine_briefly(struct attempt *attempt, struct roster roster);
/* Examines each cluster of the roster alone, on several threads, with `roster.budget_steps` for each. */
void examine_apart(struct attempt *attempt, struct roster roster, const uint64_t *skipped, size_t skipped_count);

/* Follows the clusters again to see what they do where they overlap, and reports the races. */
void conflicts_between_blocks(struct attempt *attempt, struct roster coupled, const struct overlaps *overlaps);

/* Covers as much of a grid of blocks that cannot signal to each other as the budget allows. */
void coverage_by_classes(struct attempt *attempt);

enum { MAX_SAMPLE = 24 };

/* Clusters that stand for the grid, the first of them 0: its corners, their neighbours, and one of each class. */
size_t sample_choose(const struct launch_state *state, const struct program *program, struct arena *arena,
                     uint64_t clusters[MAX_SAMPLE]);

/* Looks for races between blocks among the footprints. In a sample, it also works out which other blocks to run. */
void races_search(struct attempt *attempt, struct roster coupled);

/* Whether each epoch's footprints are shown to hold no race. */
bool races_are_ruled_out_by_epoch(struct attempt *attempt);

/* Notes a gap unless what the launch's textures view is safe to fetch. */
void textures_check(struct attempt *attempt);

/* What all workers did with a named provenance. */
struct provenance_use attempt_use_of(const struct attempt *attempt, uint32_t provenance);
void touched_describe(struct attempt *attempt, struct arena *arena, struct rehearsal *result);
/* Finds a member of a class that touches the byte which a survey seeks. */
bool touched_by(const struct attempt *attempt, const struct survey *survey, uint64_t *cluster);
void grounds_describe(struct attempt *attempt, struct arena *arena, struct rehearsal *result);

bool finding_is_silenced(const struct attempt *attempt, const struct pending_finding *finding);
/* Ranks the findings of all workers, and folds each cause into one finding, in `arena`. */
void findings_merge(struct attempt *attempt, struct arena *arena, struct rehearsal *result);

#endif
