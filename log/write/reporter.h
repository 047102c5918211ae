/*
 * All that a checked process says: its log, its terminal output, its flight recorder and its exit status.
 * Any thread may call any function. None fails, changes errno, raises a signal, or writes to stdout.
 */
#ifndef LOG_WRITE_REPORTER_H
#define LOG_WRITE_REPORTER_H

#include "log/common/text.h"
#include "log/records/flight.h"
#include "log/records/records.h"
#include "log/settings/options.h"

struct reporter;

enum { MOST_RETURNS = 48 };

/* A thread's call stack, to be described later. */
struct host_calls {
    int count;
    void *returns[MOST_RETURNS];
};

/* Both may take the loader's lock. */
void host_calls_capture(struct host_calls *calls);
/* "main at app.cu:12": the program's innermost frame outside the stub of `kernel`. Empty for NULL, or if it has none.
 */
struct phrase host_calls_describe(const struct host_calls *calls, const char *kernel);

/* Adds to a new finding what only the thread that met it can know. No lock of the reporter's is held. */
typedef void annotator(struct diagnostic *diagnostic, struct arena *arena);

/*
 * Reads the options and the suppression file, and names bad ones on stderr. It leaves no file behind.
 * NULL only if memory has run out. A reporter is never freed: threads may launch while the process exits.
 */
struct reporter *reporter_create(void);
void reporter_set_annotator(annotator *annotate);
const struct options *reporter_options(const struct reporter *reporter);
/* The process uses CUDA: opens its log and ring. Only the first call counts, and writing any record implies it. */
void reporter_begin(struct reporter *reporter);
/*
 * The process is ending: writes the summary, once, if it had begun. Returns the status to exit with in place of 0.
 * Under the wrapper, the terminal's summary is left to the wrapper.
 */
int reporter_end(struct reporter *reporter);
/* The same for _exit, where no lock may be taken: marks the ring, so that the process does not seem to have died. */
int reporter_end_at_once(struct reporter *reporter);
/* For pthread_atfork. The child starts as if just created, and must drop its thread's flight_writer. */
void reporter_before_fork(struct reporter *reporter);
void reporter_after_fork(struct reporter *reporter, bool in_child);

/* --kernel and --kernel-exclude, on a demangled name. */
bool reporter_selects(const struct reporter *reporter, const char *kernel);
/* --disable and --suppressions. Drop such a finding before settling the verdict and whether to refuse. */
bool reporter_silences(struct reporter *reporter, const char *kernel, const struct finding *finding);
/* Whether a suppression matches. It is not counted. */
bool reporter_suppresses(struct reporter *reporter, const char *kernel, const struct finding *finding);

/* Call for a new shape, before its findings. It does not count the launch: flight_record does. */
void reporter_launch(struct reporter *reporter, const struct launch_record *launch);
/*
 * Logs and then prints a finding, with the current label and this thread's call stack. Call it for every launch that
 * has the finding, cached verdicts too: repeats are counted, and are said again only for a new shape or a new label.
 * `launch` is 0 and `kernel` NULL for a finding that belongs to no launch.
 */
void reporter_finding(struct reporter *reporter, uint64_t launch, const char *kernel, const struct finding *finding,
                      bool rejected);
/* The same with another call stack, unless that is NULL. */
void reporter_finding_from(struct reporter *reporter, const struct host_calls *calls, uint64_t launch,
                           const char *kernel, const struct finding *finding, bool rejected);
/* Keeps a copy of a program that was compiled from memory, for excerpts. */
void reporter_source(struct reporter *reporter, const char *path, const char *text);
/* Logs a launch's lines, and prints the worst of them. */
void reporter_traffic(struct reporter *reporter, uint64_t launch, const char *kernel,
                      const struct traffic_report *report);
void reporter_cupti(struct reporter *reporter, const struct cupti_record *record);
/* One line, as "asynccheck: ..." on stderr and as a `note` record if the log has begun. */
void reporter_note(struct reporter *reporter, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* `call` returned the GPU fault `error`: logs and prints it, with the launches since the last good synchronisation. */
void reporter_fault(struct reporter *reporter, const char *call, const char *error, const struct flight_entry *suspects,
                    size_t suspect_count);
/* The kernel of a launch record, or NULL. The text lasts as long as the process. */
const char *reporter_kernel_of(struct reporter *reporter, uint64_t launch);
/* Shows on a terminal how far a long rehearsal has come. Call it with done == planned at the end, to clear the line. */
void reporter_progress(struct reporter *reporter, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned);

/* Call once in each launching thread, and keep the result. */
struct flight_writer reporter_flight_writer(struct reporter *reporter);
/* For flight_read. */
const struct flight *reporter_flight(struct reporter *reporter);

/* Behind include/asynccheck.h. The label is copied; NULL clears it. */
void reporter_set_label(struct reporter *reporter, const char *label);
/* It changes with the label. */
uint64_t reporter_label_serial(struct reporter *reporter);
/* Errors so far in this process, each repeat included, with what --strict counts as errors. Takes no lock. */
uint64_t reporter_error_count(const struct reporter *reporter);

#endif
