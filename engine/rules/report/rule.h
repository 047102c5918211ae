/*
 * Rules listen to the interpreter's events, read the analyses, and draft findings. They print nothing.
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
    void (*on_event)(struct unit_record *unit, const struct event *event);
    bool hears_traces; /* and not only scans */
    /* May be NULL. A value from a bad read was used. */
    void (*on_misuse)(struct unit_record *unit, const struct cause *cause);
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
void rules_on_misuse(struct unit_record *unit, const struct cause *cause);
void rules_on_unfenced_reuse(struct unit_record *unit, struct stamp refill, struct stamp use, uint32_t address);

/* A finding in the making. It is complete once it has its help. */
struct draft {
    struct finding finding;
    uint64_t subject;         /* drafts of one rule have one cause if they share this and a line */
    uint64_t bad_address;     /* or they share this, which is 0 unless an access is out of bounds */
    unsigned weight;          /* of those, the heaviest is shown */
    const char *kind, *kinds; /* of instruction, if the finding is to list those that its cause breaks */
    bool is_silenced;
    LIST(struct site) sites;
    LIST(struct site) blamed; /* by it and by the drafts folded into it */
    LIST(const char *) notes;
    LIST(struct timeline_event) timeline;
    struct arena *arena;
    const struct world *world;
    uint64_t unit, sequence;
    struct draft *older;
};

/* A worker's drafts. */
struct notebook {
    uint32_t disabled_rules;
    uint32_t listeners[EVENT_KINDS]; /* a bit for each rule */
    struct arena *arena;
    struct table by_key;
    struct draft *newest;
    const struct draft *looked_at; /* by examine_note_errors, with all older ones */
    bool has_fault;
};

struct notebook notebook_new(uint32_t disabled_rules, struct arena *arena);

/* A new finding, or NULL if the rule is off or has a draft of this subject and detail, which is then counted again. */
struct draft *draft_begin(struct unit_record *unit, enum rule_id rule, uint64_t subject, uint64_t detail,
                          uint64_t count);
struct draft *draft_begin_in(const struct world *world, struct notebook *notebook, uint64_t unit, enum rule_id rule,
                             uint64_t subject, uint64_t detail, uint64_t count);
/* As draft_begin, for what may be an effect of cut laps: if there were any, it gives NULL and the scan is made again.
 */
struct draft *draft_uncut(struct unit_record *unit, enum rule_id rule, uint64_t subject, uint64_t detail,
                          uint64_t count);
/* For an event, with its site. */
struct draft *draft_event(struct unit_record *unit, const struct event *event, enum rule_id rule, uint64_t subject,
                          const char *label);

#define FORMATTED __attribute__((format(printf, 2, 3)))
FORMATTED void draft_message(struct draft *draft, const char *format, ...);
FORMATTED void draft_note(struct draft *draft, const char *format, ...);
FORMATTED void draft_help(struct draft *draft, const char *format, ...);
/* A site in the draft's own unit, or in `unit`. */
void draft_site(struct draft *draft, struct stamp stamp, const char *label);
void draft_site_in(struct draft *draft, uint64_t unit, struct stamp stamp, const char *label);
/* The site where a lane is now, with the calls that led there. */
void draft_site_now(struct draft *draft, const struct warp_record *warp, uint32_t site, unsigned lane,
                    const char *label);
void draft_picture(struct draft *draft, const struct shared_variable *variable, int64_t address, uint32_t size_bytes,
                   uint32_t align);

/* ---- Words (words.c) ---- */

/* "line 41", or "PTX line 207". */
const char *words_line(struct draft *draft, uint32_t site);
/* "`tile`", or "shared memory". */
const char *words_variable(struct draft *draft, const struct shared_variable *variable);
/* "offset 128 of `tile`". */
const char *words_shared_place(struct draft *draft, uint32_t address);
/* "the pointer in argument 2". */
const char *words_origin(struct draft *draft, const struct origin *origin);
/* "thread (1,0,0)". */
const char *words_thread(struct draft *draft, uint32_t thread);
/* "a load", "an ldmatrix". */
const char *words_instruction(struct draft *draft, const struct insn *insn);
/* What the first lane of a memory event derives its address from, and that address. */
const struct origin *event_origin(const struct unit_record *unit, const struct event *event);
uint64_t event_address(const struct event *event);

/* Per-unit state of a rule, zeroed at first. */
void *rule_state(struct unit_record *unit, enum rule_id rule, size_t size_bytes);

/* ---- Findings about two accesses (conflict.c) ---- */

/* As draft_begin, if the cause is this rule's. */
struct draft *conflict_begin(struct unit_record *unit, const struct cause *cause, enum rule_id rule);
/* Adds the use, the place and the timeline, after the rule's own sites. */
void conflict_finish(struct draft *draft, const struct unit_record *unit, const struct cause *cause);
/* The index in its warp's history of the moment that a stamp stands for, or the history's length. */
size_t conflict_moment(const struct unit_record *unit, struct stamp stamp);

/* ---- Races between blocks are found after the run (global_race.c) ---- */

struct block_race {
    struct world *world;
    struct notebook *notebook;
    const struct watches *watches;
    const struct overlap *overlap;
};

/* Drafts the races of one overlap. Returns whether nothing of it is left in doubt. */
bool global_race_judge(const struct block_race *race);

#endif
