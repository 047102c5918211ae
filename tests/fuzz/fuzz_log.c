/* Any bytes as a log, read and then rendered in every format. */
#include "log/common/output.h"
#include "log/read/reader.h"
#include "log/render/render.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void render_all(const struct history *history)
{
    struct memstream buffer;
    if (!memstream_open(&buffer))
        return;
    render_text(&(struct terminal){.out = buffer.stream}, history);
    render_json(buffer.stream, history);
    render_junit(buffer.stream, history);
    render_sarif(buffer.stream, history);
    render_html(buffer.stream, history);
    memstream_close(&buffer);
    free(buffer.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader *reader = reader_create(NULL);
    if (!reader)
        return 0;
    reader_add_memory(reader, data, size);
    const struct history *history = reader_finish(reader);
    if (history)
        render_all(history);
    reader_free(reader);
    return 0;
}
