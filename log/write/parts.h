/* The parts of the reporter, which only reporter.c puts together. */
#ifndef LOG_WRITE_PARTS_H
#define LOG_WRITE_PARTS_H

#include "base/arena.h"
#include "log/settings/options.h"
#include "log/write/log.h"
#include "log/write/reporter.h"

/* process_files.c */
struct process_files {
    char run_folder[PATH_MAX];  /* empty if there is none */
    char flight_path[PATH_MAX]; /* empty if the ring has no file */
    struct log log;
    struct flight *flight; /* or NULL */
};

/* Keeps a run folder that is already set, as a forked child's is. */
void process_files_open(struct process_files *files, const struct options *options);

/* sources.c */
/* The text of programs compiled at run time, which has no file. Zero-initialise. */
struct sources {
    struct arena arena;
    struct remembered_source *newest;
};

/* Copies the text, while the copies together are under a limit. */
void sources_remember(struct sources *sources, const char *path, const char *text);
/* NULL if it cannot be found. */
const char *sources_line(const struct sources *sources, const char *path, uint32_t line, struct arena *arena);
/* With the lines of inlined calls. Leaves out what it cannot find. */
void sources_add_excerpts(const struct sources *sources, struct diagnostic *diagnostic, struct arena *arena);

/* host_stack.c */
/* These frames, or if NULL this thread's, without the library's own. It takes the loader's lock. */
void host_stack_describe(const struct host_calls *stack, struct diagnostic *diagnostic, struct arena *arena);

/* progress.c */
/* Zero-initialise. */
struct progress {
    uint64_t due_ms; /* 0 while no rehearsal is being followed */
    bool shown;
};

void progress_update(struct progress *progress, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned);
/* Call it before writing anything else to stderr. */
void progress_clear(struct progress *progress);

#endif
