/* A finding: one cause, as data. Terminal text, log records and reports are renderings of it. */
#ifndef ENGINE_RULES_REPORT_FINDING_H
#define ENGINE_RULES_REPORT_FINDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/interp/launch.h"

enum rule_id {
#define RULE(name, ...) RULE_##name,
#include "engine/rules/rules.def"
#undef RULE
    RULE_COUNT
};

const char *rule_name(enum rule_id rule); /* "shared-race" */
const char *rule_fault(enum rule_id rule);
/* RULE_COUNT if there is none of that name. */
enum rule_id rule_named(const char *name);

enum severity { SEVERITY_WARNING, SEVERITY_ERROR };

struct frame {
    const char *file;
    uint32_t line, column; /* column 0: not known */
    const char *code;      /* of a caller, once it has been read; or NULL */
};

struct site {
    const char *label; /* "read", "written", "copy issued": what happened here */
    /* The innermost frame outside library headers, then its callers. None without line information. */
    const struct frame *frames;
    size_t frame_count;
    const char *ptx;
    uint32_t ptx_line;
    uint32_t block[3], thread[3];
};

/* For the picture of a bad shared access. */
struct memory_picture {
    const char *variable; /* or NULL */
    int64_t address;      /* in the shared window */
    uint32_t size_bytes, align;
};

/* For the picture of an ordering fault: what the threads involved did round it, each in its program order. */
struct timeline_event {
    const char *actor; /* "warp 3" */
    const char *kind;  /* "copy", "commit", "wait", "barrier", "arrive", "fence", "mma", "read" or "write" */
    const char *text;
    uint32_t line; /* in the source, or 0 */
    bool blamed;
};

/* For the picture of a grid that does not fit. */
struct residency_picture {
    uint64_t blocks_asked, blocks_resident;
    uint32_t sm_count, blocks_per_sm;
};

struct finding {
    enum rule_id rule;
    enum severity severity;
    enum gpu_fault fault; /* other than FAULT_NONE: the finding is fatal */
    const char *message;  /* makes sense alone */
    const char *const *notes;
    size_t note_count;
    const char *help;
    const struct site *sites; /* the one to blame comes first; launch rules have none */
    size_t site_count;
    uint64_t count; /* how often it was seen */
    const struct memory_picture *memory;
    const struct timeline_event *timeline;
    size_t timeline_count;
    const struct residency_picture *residency;
    uint64_t allocated_address; /* in the allocation that it is about, or 0. It is not logged. */
};

/* Whether it is void if shared variables lie elsewhere than the engine thinks. */
bool finding_needs_layout(const struct finding *finding);

enum verdict { VERDICT_CLEAN, VERDICT_HAZARD, VERDICT_PARTIAL, VERDICT_UNCHECKED };

#endif
