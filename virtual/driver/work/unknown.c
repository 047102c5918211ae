/* A skipped kernel is taken to write all that it can reach from its arguments and its module's variables. */
#include "virtual/driver/memory/regions.h"
#include "virtual/driver/work/work.h"
#include "virtual/protocol.h"

enum {
    /* Tables of pointers are taken to be no larger. Reading bigger regions would cost what --check-only saves. */
    LARGEST_TABLE_BYTES = 1 << 20,
    DEEPEST_CHAIN = 1000,
};

virtual_read_function asynccheck_virtual_read;

static unsigned long long launches_skipped;

static uint64_t end_of(const struct region *region)
{
    return region->base + region->size_bytes;
}

bool unknown_within(uint64_t address, uint64_t size_bytes)
{
    uint64_t end = address + size_bytes;
    for (struct region *region; address < end && (region = region_at(address)); address = end_of(region)) {
        uint64_t stop = end < end_of(region) ? end : end_of(region);
        if (region->unknown && (address < region->known_start || stop > region->known_end))
            return true;
    }
    return false;
}

static void forget_contents(struct region *region)
{
    region->unknown = true;
    region->known_start = region->known_end = 0;
}

void unknown_note_write(uint64_t address, uint64_t size_bytes, bool known)
{
    uint64_t end = address + size_bytes;
    for (struct region *region; address < end && (region = region_at(address)); address = end_of(region)) {
        if (!known) {
            forget_contents(region);
            continue;
        }
        bool joins = address <= region->known_end && end >= region->known_start;
        region->known_start = joins && region->known_start < address ? region->known_start : address;
        region->known_end = joins && region->known_end > end ? region->known_end : end;
    }
}

static void reach_from(const uint8_t *bytes, size_t size_bytes, unsigned depth);

static void reach(struct region *region, unsigned depth)
{
    if (!region || region->last_skipped_launch == launches_skipped)
        return;
    region->last_skipped_launch = launches_skipped;
    forget_contents(region);
    if (depth == DEEPEST_CHAIN)
        return;
    if (region->kind == REGION_MAPPED)
        reach(region_at(end_of(region)), depth + 1);
    else if (region->size_bytes <= LARGEST_TABLE_BYTES)
        reach_from((const uint8_t *)region->base, region->size_bytes, depth + 1);
}

static void reach_from(const uint8_t *bytes, size_t size_bytes, unsigned depth)
{
    for (uint64_t at = 0, word; at + sizeof word <= size_bytes; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (word)
            reach(region_at(word), depth);
    }
}

void unknown_note_skipped(const struct function *function, const uint8_t *arguments)
{
    const struct module *module = function->module;
    launches_skipped++;
    reach_from(arguments, function->body->param_bytes, 0);
    for (const struct variable *variable = module->variables; variable; variable = variable->hh.next) {
        struct region *region = variable->region;
        if (variable->declaration->space == PTX_CONST)
            reach_from((const uint8_t *)region->base, region->size_bytes, 0);
        else
            reach(region, 0);
    }
}

bool asynccheck_virtual_read(uint64_t address, void *out, size_t size_bytes)
{
    LOCKED;
    if (!regions_hold(address, size_bytes) || unknown_within(address, size_bytes))
        return false;
    memcpy(out, (const void *)address, size_bytes);
    return true;
}

bool asynccheck_virtual_skips(uint64_t output)
{
    LOCKED;
    if (settings.check_only)
        unknown_note_write(output, 1, false);
    return settings.check_only;
}
