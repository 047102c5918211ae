/*
 * Splits a stream into lines and parses them, on several threads if it is long.
 * Each thread reads the next batch of lines, parses it while others do the same, and waits its turn to hand it over.
 */
#include "log/read/parts.h"

#include "base/threads.h"
#include "log/common/text.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Taking the lines is about a quarter of the work, and is done in turns, so more threads would only wait. */
enum { MOST_THREADS = 4 };

/* The line that the last read left unfinished, and one more read. Pages that no batch reaches cost nothing. */
struct batch {
    struct json_parser *parser;
    size_t number, line_count;
    struct line lines[JSON_MOST_FURTHER_BYTES + 1];
    char bytes[JSON_MOST_LINE_BYTES + JSON_MOST_FURTHER_BYTES];
};

struct stream {
    line_taker *take;
    void *context;
    struct batch *batches[MOST_THREADS]; /* one for each thread */
    atomic_bool ended;

    pthread_mutex_t reading; /* guards this group */
    FILE *file;
    int error;
    size_t batches_read;
    const char *unfinished; /* in the batch that was read last */
    size_t unfinished_bytes;
    bool skipping; /* the rest of a line that is too long */

    pthread_mutex_t taking; /* guards this group */
    pthread_cond_t next_turn;
    size_t batches_taken;
    bool stopped;
};

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static void add_line(struct batch *batch, const char *start, const char *end, enum line_end how)
{
    assert(batch->line_count < sizeof batch->lines / sizeof *batch->lines);
    if (end - start > JSON_MOST_LINE_BYTES)
        how = LINE_TOO_LONG;
    if (end - start >= 3 && memcmp(start, BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    batch->lines[batch->line_count++] = (struct line){start, (size_t)(end - start), .end = how};
}

static void read_batch(struct stream *stream, struct batch *batch)
{
    assert(stream->unfinished_bytes <= JSON_MOST_LINE_BYTES);
    char *start = batch->bytes, *fresh = start + stream->unfinished_bytes;
    memmove(start, stream->unfinished, stream->unfinished_bytes);
    char *end = fresh + fread(fresh, 1, JSON_MOST_FURTHER_BYTES, stream->file);
    if (ferror(stream->file))
        stream->error = errno;
    batch->number = stream->batches_read++;
    batch->line_count = 0;
    for (char *newline; (newline = memchr(fresh, '\n', (size_t)(end - fresh))); start = fresh = newline + 1) {
        if (!stream->skipping)
            add_line(batch, start, newline, LINE_WHOLE);
        stream->skipping = false;
    }
    bool last = feof(stream->file) || stream->error;
    if (!stream->skipping && (last || end - start > JSON_MOST_LINE_BYTES)) {
        add_line(batch, start, end, LINE_UNENDED);
        stream->skipping = true;
    }
    stream->unfinished = start;
    stream->unfinished_bytes = stream->skipping ? 0 : (size_t)(end - start);
    if (last)
        stream->ended = true;
}

static void parse_batch(struct batch *batch)
{
    json_parser_forget(batch->parser);
    for (struct line *line = batch->lines; line < batch->lines + batch->line_count; line++)
        if (line->end != LINE_TOO_LONG)
            line->object = json_parse_line(batch->parser, line->text, line->length);
}

static void hand_over(struct stream *stream, const struct batch *batch)
{
    pthread_mutex_lock(&stream->taking);
    while (stream->batches_taken != batch->number)
        pthread_cond_wait(&stream->next_turn, &stream->taking);
    if (!stream->stopped && !stream->take(stream->context, batch->lines, batch->line_count))
        stream->ended = stream->stopped = true;
    stream->batches_taken++;
    pthread_cond_broadcast(&stream->next_turn);
    pthread_mutex_unlock(&stream->taking);
}

/* False if there was none left. */
static bool do_next_batch(struct stream *stream, struct batch *batch)
{
    pthread_mutex_lock(&stream->reading);
    bool more = !stream->ended;
    if (more)
        read_batch(stream, batch);
    pthread_mutex_unlock(&stream->reading);
    if (more) {
        parse_batch(batch);
        hand_over(stream, batch);
    }
    return more;
}

static struct batch *batch_create(void)
{
    struct batch *batch = malloc(sizeof *batch);
    if (batch && (batch->parser = json_parser_create()))
        return batch;
    free(batch);
    return NULL;
}

static void work(void *context, unsigned index)
{
    struct stream *stream = context;
    if (!stream->batches[index])
        stream->batches[index] = batch_create();
    for (bool more = stream->batches[index]; more;)
        more = do_next_batch(stream, stream->batches[index]);
}

int lines_read(FILE *file, line_taker *take, void *context)
{
    struct stream stream = {.take = take,
                            .context = context,
                            .batches = {batch_create()},
                            .reading = PTHREAD_MUTEX_INITIALIZER,
                            .file = file,
                            .unfinished = "",
                            .taking = PTHREAD_MUTEX_INITIALIZER,
                            .next_turn = PTHREAD_COND_INITIALIZER};
    if (!stream.batches[0])
        return ENOMEM;
    do_next_batch(&stream, stream.batches[0]);
    if (!stream.ended) {
        long cores = sysconf(_SC_NPROCESSORS_ONLN);
        threads_run(cores > 0 && cores < MOST_THREADS ? (unsigned)cores : MOST_THREADS, work, &stream);
    }
    for (size_t i = 0; i < MOST_THREADS; i++) {
        if (stream.batches[i])
            free(stream.batches[i]->parser);
        free(stream.batches[i]);
    }
    return stream.error;
}
