#include "log/records/records.h"

#include "log/common/text.h"

#include <string.h>

const char *site_file(const struct site *site)
{
    return site->frame_count ? site->frames[0].file : NULL;
}

uint32_t site_line(const struct site *site)
{
    return site->frame_count ? site->frames[0].line : site->ptx_line;
}

bool same_file(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* A message's numbers change with the launch's shape, but for that of an argument, which names it. */
static uint64_t hash_words(uint64_t hash, const char *message)
{
    static const char name_characters[] = "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    static const char argument[] = "argument ";
    for (const char *at = message, *previous = ""; at && *at;) {
        size_t length = strspn(at, name_characters);
        bool is_quantity = *at >= '0' && *at <= '9' && strncmp(previous, argument, strlen(argument)) != 0;
        for (size_t i = 0; i < length && !is_quantity; i++)
            hash = hash_number(hash, (uint8_t)at[i]);
        previous = length ? at : previous;
        at += length ? length : 1;
    }
    return hash;
}

static uint64_t hash_site(uint64_t hash, const struct site *site)
{
    hash = hash_number(hash, site_line(site));
    for (const struct frame *frame = site->frames; frame < site->frames + site->frame_count; frame++)
        hash = hash_number(hash_number(hash_text(hash, frame->file), frame->line), frame->column);
    return hash;
}

uint64_t diagnostic_cause(const struct diagnostic *diagnostic)
{
    const struct finding *finding = &diagnostic->finding;
    uint64_t hash = hash_number(hash_text(0, diagnostic->rule), finding->severity);
    /* The instances of a template share their source, and so their faults. */
    bool has_lines = finding->site_count && finding->sites[0].frame_count;
    hash = hash_text(hash,
                     has_lines && diagnostic->kernel ? kernel_short_name(diagnostic->kernel).text : diagnostic->kernel);
    if (!diagnostic->kernel && !finding->site_count)
        return hash_text(hash, finding->message);
    for (size_t i = 0; i < finding->site_count; i++)
        hash = hash_site(hash, &finding->sites[i]);
    return hash_words(hash, finding->message);
}

uint64_t launch_blocks(const struct launch_record *launch)
{
    uint64_t blocks;
    return __builtin_mul_overflow((uint64_t)launch->grid[0] * launch->grid[1], launch->grid[2], &blocks) ? UINT64_MAX
                                                                                                         : blocks;
}

bool launch_is_partly_covered(const struct launch_record *launch)
{
    return launch->verdict != VERDICT_HAZARD && launch->blocks_covered &&
           launch->blocks_covered < launch_blocks(launch);
}
