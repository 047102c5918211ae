/* Suppression files. Each line is `RULE [kernel=PATTERN] [file=PATTERN] [line=N]`: see docs/options.md. */
#ifndef LOG_SETTINGS_SUPPRESSIONS_H
#define LOG_SETTINGS_SUPPRESSIONS_H

#include "base/arena.h"
#include "engine/engine.h"

#include <stdio.h>

enum { SUPPRESSIONS_MOST_BYTES = 4 << 20 };

struct suppression {
    enum rule_id rule;         /* RULE_COUNT: any */
    const char *kernel, *file; /* NULL: any */
    uint32_t line;             /* 0: any */
    struct suppression *next;
};

/* Zero-initialise. Free with arena_release. */
struct suppressions {
    struct arena arena;
    struct suppression *first;
};

/* Keeps the good lines. Each bad one is named on stderr, and makes the result false. */
bool suppressions_load(struct suppressions *suppressions, const char *path);
bool suppressions_match(const struct suppressions *suppressions, const char *kernel, const struct finding *finding);

struct diagnostic;
/* The line that would silence this finding. It holds printable characters only. */
void suppression_write(FILE *out, const struct diagnostic *diagnostic);

#endif
