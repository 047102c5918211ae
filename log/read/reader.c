#include "log/read/reader.h"

#include "log/common/text.h"
#include "log/read/parts.h"
#include "log/settings/places.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

#define RECORD_START "{\"type\":"

struct source {
    FILE *file; /* NULL if it could not be opened */
    const char *name;
};

/* How one log's lines turned out. */
struct line_counts {
    size_t lines, filled, records, damaged, first_damaged, type_errors, first_type_error;
    bool cut, utf16, bare_returns;
};

struct reader {
    struct merge merge;
    bool out_of_memory;
    struct line_counts counts; /* of the log being read */
    struct flight *ring;       /* the one being read */
};

struct reader *reader_create(const struct history_filter *filter)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (reader && filter)
        reader->merge.filter = *filter;
    return reader;
}

/* The one place that catches the arenas' escape. Calls may nest, on the same thread or another. */
static void guarded(struct reader *reader, void (*work)(struct reader *, const void *), const void *subject)
{
    struct merge *merge = &reader->merge;
    jmp_buf escape, *outer = merge->arena.escape;
    if (reader->out_of_memory)
        return;
    merge->arena.escape = merge->scratch.escape = &escape;
    if (setjmp(escape))
        reader->out_of_memory = true;
    else
        work(reader, subject);
    merge->arena.escape = merge->scratch.escape = outer;
}

static void read_line(struct reader *reader, const void *subject)
{
    const struct line *line = subject;
    struct line_counts *counts = &reader->counts;
    if (!counts->lines++ && line->length >= 2)
        counts->utf16 = memcmp(line->text, "\xff\xfe", 2) == 0 || memcmp(line->text, "\xfe\xff", 2) == 0;
    if (!line->length)
        return;
    if (line->object) {
        counts->filled++;
        counts->records += merge_record(&reader->merge, line->object);
        if (json_take_type_error() && !counts->type_errors++)
            counts->first_type_error = counts->lines;
    } else if (line->end == LINE_UNENDED && *line->text == '{') {
        counts->bare_returns = !counts->records && memmem(line->text, line->length, "}\r{", 3);
        counts->cut = !counts->bare_returns;
    } else {
        counts->filled++;
        if (!counts->damaged++)
            counts->first_damaged = counts->lines;
    }
}

static bool take_lines(void *context, const struct line *lines, size_t count)
{
    struct reader *reader = context;
    for (const struct line *line = lines; line < lines + count; line++) {
        guarded(reader, read_line, line);
        if (line->end == LINE_TOO_LONG && !reader->counts.records)
            return false; /* No log starts so, and a device such as /dev/zero would never end. */
    }
    return !reader->out_of_memory;
}

static void give_up_on(struct reader *reader, const char *name, const char *why)
{
    merge_problem(&reader->merge, "%s: %s", name, why);
    reader->merge.history.unreadable = true;
}

static void read_stream(struct reader *reader, const void *subject)
{
    const struct source *source = subject;
    const char *name = source->name;
    struct merge *merge = &reader->merge;
    merge_begin_log(merge, name);
    reader->counts = (struct line_counts){0};
    int error = lines_read(source->file, take_lines, reader);
    struct line_counts counts = reader->counts;
    if (reader->out_of_memory)
        return;
    if (error)
        give_up_on(reader, name, strerror(error));
    else if (counts.utf16)
        give_up_on(reader, name, "the file is UTF-16; a log is UTF-8, so convert it back");
    else if (counts.bare_returns)
        give_up_on(reader, name, "its lines end with a bare carriage return; a log's end with a line feed");
    else if (!counts.records && counts.filled)
        give_up_on(reader, name, "this is not an asynccheck log: no line of it is one of its JSON records");
    else if (!counts.records && !counts.cut)
        merge_problem(merge, "%s: the log is empty", name);
    else if (counts.damaged)
        merge_problem(merge, "%s: skipped %s, the first at line %zu (a line must be one JSON object, of at most %d MB)",
                      name, counted(counts.damaged, "damaged line", "damaged lines").text, counts.first_damaged,
                      JSON_MOST_LINE_BYTES >> 20);
    if (counts.type_errors)
        merge_problem(merge,
                      "%s: in %s, the first at line %zu, a number or flag is not one, and was read as 0 or false", name,
                      counted(counts.type_errors, "record", "records").text, counts.first_type_error);
    if (counts.cut)
        merge_problem(merge,
                      "%s: the last line is cut short, as when a process is killed or a disk is full; "
                      "all before it was read",
                      name);
}

static void read_ring(struct reader *reader, struct process *process)
{
    if (process->end != END_UNKNOWN || !process->flight_path || !(reader->ring = flight_load(process->flight_path)))
        return;
    if (reader->ring->pid == process->pid) {
        merge_flight_ring(&reader->merge, process, reader->ring);
        process->end = reader->ring->exited ? END_SUMMARY : process_is_alive(process->pid) ? END_NOT_YET : END_ABRUPT;
    }
    free(reader->ring);
    reader->ring = NULL;
}

/* The logs of a run's processes may be links to one file. */
static void read_file(struct reader *reader, const void *subject)
{
    const struct source *source = subject;
    struct stat status;
    if (!source->file || fstat(fileno(source->file), &status) != 0) {
        give_up_on(reader, source->name, errno ? strerror(errno) : "there is no log in this folder");
        return;
    }
    if (!merge_is_new(&reader->merge, hash_number(hash_number(0, status.st_dev), status.st_ino)))
        return;
    size_t first = reader->merge.history.processes.count;
    read_stream(reader, source);
    for (size_t i = first; !reader->out_of_memory && i < reader->merge.history.processes.count; i++)
        read_ring(reader, reader->merge.history.processes.at[i]);
}

static void add_file(struct reader *reader, const char *path)
{
    FILE *file = fopen(path, "re");
    guarded(reader, read_file, &(struct source){file, path});
    if (file)
        fclose(file);
}

/* --log can give a log any name. A file that cannot be opened is judged by its name alone. */
static bool looks_like_a_log(const char *path)
{
    if (path_has_suffix(path, LOG_SUFFIX))
        return true;
    char start[sizeof RECORD_START - 1];
    FILE *file = fopen(path, "re");
    bool alike = file && fread(start, sizeof start, 1, file) == 1 && memcmp(start, RECORD_START, sizeof start) == 0;
    if (file)
        fclose(file);
    return alike;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* `error` is 0 for a folder that holds no log. */
static void add_unreadable(struct reader *reader, const char *path, int error)
{
    errno = error;
    guarded(reader, read_file, &(struct source){NULL, path});
}

static void add_folder(struct reader *reader, const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        add_unreadable(reader, path, errno);
        return;
    }
    bool empty = true;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR)
            add_unreadable(reader, entry->fts_path, entry->fts_errno);
        else if ((kind == FTS_F || kind == FTS_SLNONE) && looks_like_a_log(entry->fts_path))
            add_file(reader, entry->fts_path);
        else
            continue;
        empty = false;
    }
    fts_close(walk);
    if (empty)
        add_unreadable(reader, path, 0);
}

void reader_add_path(struct reader *reader, const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        guarded(reader, read_file, &(struct source){stdin, "standard input"});
    else if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        add_folder(reader, path);
    else
        add_file(reader, path);
}

void reader_add_memory(struct reader *reader, const void *bytes, size_t size_bytes)
{
    FILE *file = size_bytes ? fmemopen((void *)bytes, size_bytes, "r") : fmemopen((char[]){'\n'}, 1, "r");
    reader->out_of_memory |= !file;
    guarded(reader, read_stream, &(struct source){file, "the log"});
    if (file)
        fclose(file);
}

const struct history *reader_finish(struct reader *reader)
{
    if (reader->out_of_memory)
        return NULL;
    history_settle(&reader->merge.history);
    return &reader->merge.history;
}

void reader_free(struct reader *reader)
{
    arena_release(&reader->merge.scratch);
    arena_release(&reader->merge.arena);
    free(reader->ring);
    free(reader);
}
