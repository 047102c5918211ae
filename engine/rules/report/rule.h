/*
 * Rules listen to the interpreter's events, read the analyses, and make findings. They print nothing.
 * A new rule is a row in engine/rules/rules.def, and a file beside it that defines the row's struct rule.
 */
#ifndef ENGINE_RULES_REPORT_RULE_H
#define ENGINE_RULES_REPORT_RULE_H

#include "engine/analysis/watch.h"
#include "engine/ir/source.h"
#include "engine/rules/report/finding.h"

#define ON(kind) (1U << EVENT_##kind)

struct rule {
    uint32_t events; /* ON() each kind that it wants */
    void (*on_event)(struct cluster_record *cluster, const struct event *event);
    bool hears_taint_passes; /* and not only detect passes */
    /* May be NULL. A value from a bad read was used. */
    void (*on_misuse)(struct cluster_record *cluster, const struct cause *cause);
    /* May be NULL. It hears an instruction's events only if this is true. */
    bool (*heeds)(const struct code *code, const struct insn *insn);
};

/* See rules.def. */
enum { AS_RAISED = -1 };
enum rule_trait { TWO_SITES = 1, BY_SUBJECT = 2, BY_SPAN = 4, NEEDS_LAYOUT = 8, ORDERING = 16 };

struct rule_row {
    const char *id, *fault;
    enum severity severity;
    int refusal;
    uint32_t traits, explains;
};

extern const struct rule_row rule_rows[RULE_COUNT];

/* For a rehearsal's struct group and struct analysis. */
extern const struct observer all_rules;
void rules_on_misuse(struct cluster_record *cluster, const struct cause *cause);
void rules_on_unfenced_reuse(struct cluster_record *cluster, struct stamp refill, struct stamp use, uint32_t address);

/* A finding in the making. It is complete once it has its help. */
struct pending_finding {
    struct finding data;
    uint64_t subject;         /* findings of one rule have one cause if they share this and a line */
    uint64_t bad_address;     /* or they share this, which is 0 unless an access is out of bounds */
    unsigned weight;          /* of those, the heaviest is shown */
    const char *kind, *kinds; /* of instruction, if the finding is to list those that its cause breaks */
    bool is_silenced;
    LIST(struct site) sites;
    LIST(struct site) blamed; /* by it and by the findings folded into it */
    LIST(const char *) notes;
    LIST(struct timeline_event) timeline;
    struct arena *arena;
    const struct launch_state *state;
    uint64_t cluster, sequence;
    struct pending_finding *older;
};

/* A worker's findings. */
struct findings {
    uint32_t disabled_rules;
    uint32_t listeners[EVENT_KINDS]; /* a bit for each rule */
    uint32_t *heeders;               /* likewise, by site; 0 until it has had an event */
    struct arena *arena;
    struct table by_key;
    struct pending_finding *newest;
    const struct pending_finding *looked_at; /* by examine_note_errors, with all older ones */
    bool has_fault;
};

struct findings findings_new(uint32_t disabled_rules, struct arena *arena);

/* A new finding, or NULL if the rule is off or has a finding of this subject and detail, which is then counted again.
 */
struct pending_finding *finding_begin(struct cluster_record *cluster, enum rule_id rule, uint64_t subject,
                                      uint64_t detail, uint64_t count);
struct pending_finding *finding_begin_in(const struct launch_state *state, struct findings *findings, uint64_t cluster,
                                         enum rule_id rule, uint64_t subject, uint64_t detail, uint64_t count);
/* As finding_begin, for what may be an effect of cut iterations: if there were any, it gives NULL and the detect pass
 * is made again.
 */
struct pending_finding *finding_uncut(struct cluster_record *cluster, enum rule_id rule, uint64_t subject,
                                      uint64_t detail, uint64_t count);
/* For an event, with its site. */
struct pending_finding *finding_event(struct cluster_record *cluster, const struct event *event, enum rule_id rule,
                                      uint64_t subject, const char *label);

#define FORMATTED __attribute__((format(printf, 2, 3)))
FORMATTED void finding_message(struct pending_finding *finding, const char *format, ...);
FORMATTED void finding_note(struct pending_finding *finding, const char *format, ...);
FORMATTED void finding_help(struct pending_finding *finding, const char *format, ...);
/* A site in the finding's own cluster, or in `cluster`. */
void finding_site(struct pending_finding *finding, struct stamp stamp, const char *label);
void finding_site_in(struct pending_finding *finding, uint64_t cluster, struct stamp stamp, const char *label);
/* The site where a lane is now, with the calls that led there. */
void finding_site_now(struct pending_finding *finding, const struct warp_record *warp, uint32_t site, unsigned lane,
                      const char *label);
void finding_picture(struct pending_finding *finding, const struct shared_variable *variable, int64_t address,
                     uint32_t size_bytes, uint32_t align);

/* ---- Words (words.c) ---- */

/* "line 41", or "PTX line 207". */
const char *words_line(struct pending_finding *finding, uint32_t site);
/* "`tile`", or "shared memory". */
const char *words_variable(struct pending_finding *finding, const struct shared_variable *variable);
/* "offset 128 of `tile`". */
const char *words_shared_place(struct pending_finding *finding, uint32_t address);
/* "the pointer in argument 2". */
const char *words_provenance(struct pending_finding *finding, const struct provenance *provenance);
/* "the allocation behind the pointer in argument 2". */
const char *words_buffer(struct pending_finding *finding, const struct region *region);
/* The barrier that would order two threads: "__syncthreads()". */
const char *words_barrier(const struct cluster_record *cluster, struct stamp a, struct stamp b);
/* "thread (1,0,0)". */
const char *words_thread(struct pending_finding *finding, uint32_t thread);
/* "a load", "an ldmatrix". */
const char *words_instruction(struct pending_finding *finding, const struct insn *insn);
/* What the first lane of a memory event derives its address from, and that address. */
const struct provenance *event_provenance(const struct cluster_record *cluster, const struct event *event);
uint64_t event_address(const struct event *event);

/* Per-cluster state of a rule, zeroed at first. */
void *rule_state(struct cluster_record *cluster, enum rule_id rule, size_t size_bytes);

/* ---- Findings about two accesses (conflict.c) ---- */

/* As finding_begin, under the rule that the cause belongs to. */
struct pending_finding *conflict_begin_any(struct cluster_record *cluster, const struct cause *cause);
/* The same if that is this rule, and the cause is not in tensor memory. */
struct pending_finding *conflict_begin(struct cluster_record *cluster, const struct cause *cause, enum rule_id rule);
/* Adds the use, the place and the timeline, after the rule's own sites. */
void conflict_finish(struct pending_finding *finding, const struct cluster_record *cluster, const struct cause *cause);
/* The index in its warp's history of the moment that a stamp stands for, or the history's length. */
size_t conflict_moment(const struct cluster_record *cluster, struct stamp stamp);

/* ---- Races between blocks are found after the run (global_race.c) ---- */

struct block_race {
    struct launch_state *state;
    struct findings *findings;
    const struct watches *watches;
    const struct overlap *overlap;
};

/* Reports the races of one overlap. Returns whether nothing of it is left in doubt. */
bool global_race_judge(const struct block_race *race);

#endif
