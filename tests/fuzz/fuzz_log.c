/* Any bytes as a log, read and then rendered in every format. */
#include "log/common/output.h"
#include "log/read/reader.h"
#include "log/render/render.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void render_all(const struct history *history)
{
    struct draft draft;
    if (!draft_open(&draft))
        return;
    render_text(&(struct terminal){.out = draft.stream}, history);
    render_json(draft.stream, history);
    render_junit(draft.stream, history);
    render_sarif(draft.stream, history);
    render_html(draft.stream, history);
    draft_close(&draft);
    free(draft.text);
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
