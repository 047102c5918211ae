/* The source lines round a finding's sites. One thread at a time. */
#include "log/write/parts.h"

#include "log/common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_CALLERS = 8,
    LINES_AROUND = 2,
    MOST_LINE_BYTES = 400,
    MOST_SOURCE_BYTES = 64 << 20,
    MOST_REMEMBERED_BYTES = 8 << 20
};

struct remembered_source {
    char *path, *text;
    struct remembered_source *older;
};

void sources_remember(struct sources *sources, const char *path, const char *text)
{
    struct arena *arena = &sources->arena;
    arena->cap_bytes = MOST_REMEMBERED_BYTES;
    struct remembered_source source = {arena_text(arena, path), arena_text(arena, text), sources->newest};
    struct remembered_source *kept = source.path && source.text ? arena_copy(arena, &source, sizeof source) : NULL;
    if (kept)
        sources->newest = kept;
}

/* Programs often share a name, and a line of the wrong one would mislead: such a name finds nothing. */
static char *remembered_text(const struct sources *sources, const char *path)
{
    char *text = NULL;
    for (const struct remembered_source *source = sources->newest; source; source = source->older) {
        if (strcmp(basename(source->path), basename(path)) != 0)
            continue;
        if (text && strcmp(text, source->text) != 0)
            return NULL;
        text = source->text;
    }
    return text;
}

static FILE *open_source(const struct sources *sources, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode) && status.st_size <= MOST_SOURCE_BYTES ? fopen(path, "re") : NULL;
    char *text = remembered_text(sources, path);
    return text ? fmemopen(text, strlen(text), "r") : NULL;
}

static struct excerpt read_excerpt(const struct sources *sources, const struct frame *frame, struct arena *arena)
{
    const char **lines = ARENA_NEW(arena, const char *, 2 * LINES_AROUND + 1);
    struct excerpt excerpt = {.first_line = frame->line > LINES_AROUND ? frame->line - LINES_AROUND : 1, lines};
    FILE *file = lines ? open_source(sources, frame->file) : NULL;
    if (!file)
        return excerpt;
    char *line = NULL, shortened[MOST_LINE_BYTES];
    size_t capacity = 0;
    for (uint64_t number = 1; number <= (uint64_t)frame->line + LINES_AROUND; number++) {
        if (getline(&line, &capacity, file) < 0)
            break;
        if (number < excerpt.first_line)
            continue;
        line[strcspn(line, "\r\n")] = '\0';
        copy_shortened(shortened, sizeof shortened, line);
        if (!(lines[excerpt.line_count] = arena_text(arena, shortened)))
            break;
        excerpt.line_count++;
    }
    free(line);
    fclose(file);
    return excerpt;
}

const char *sources_line(const struct sources *sources, const char *path, uint32_t line, struct arena *arena)
{
    const struct excerpt excerpt =
        path ? read_excerpt(sources, &(struct frame){path, line, .column = 0}, arena) : (struct excerpt){0};
    return line - excerpt.first_line < excerpt.line_count ? excerpt.lines[line - excerpt.first_line] : NULL;
}

static void add_callers(const struct sources *sources, struct finding *finding, struct arena *arena)
{
    struct site *sites =
        finding->site_count ? arena_copy(arena, finding->sites, finding->site_count * sizeof *sites) : NULL;
    for (struct site *site = sites; site && site < sites + finding->site_count; site++) {
        struct frame *frames =
            site->frame_count > 1 ? arena_copy(arena, site->frames, site->frame_count * sizeof *frames) : NULL;
        for (size_t i = 1; frames && i < site->frame_count && i <= MOST_CALLERS; i++)
            frames[i].code = sources_line(sources, frames[i].file, frames[i].line, arena);
        site->frames = frames ? frames : site->frames;
    }
    finding->sites = sites ? sites : finding->sites;
}

void sources_add_excerpts(const struct sources *sources, struct diagnostic *diagnostic, struct arena *arena)
{
    const struct finding *finding = &diagnostic->finding;
    struct excerpt *excerpts = ARENA_NEW(arena, struct excerpt, finding->site_count + 1);
    for (size_t i = 0; excerpts && i < finding->site_count; i++)
        if (finding->sites[i].frame_count)
            excerpts[i] = read_excerpt(sources, &finding->sites[i].frames[0], arena);
    diagnostic->excerpts = excerpts;
    add_callers(sources, &diagnostic->finding, arena);
}
