/* A search tree of regions, and the pages behind them. */
#include "virtual/driver/memory/regions.h"

#include "virtual/protocol.h"

#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* So many freed regions keep their addresses, for a use after free to be recognised. */
    QUARANTINED = 256,
    HUGE_PAGE_BYTES = 2 << 20,
};

static void *tree;
static struct region *quarantine[QUARANTINED];
static size_t quarantine_next;
static uint64_t device_bytes, shared_count;

/* Overlapping regions are equal, so one byte finds its region. */
static int compare(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    if (a->base < b->base)
        return b->base - a->base < a->size_bytes ? 0 : -1;
    return a->base - b->base < b->size_bytes ? 0 : 1;
}

struct region *region_ever_at(uint64_t address)
{
    struct region **found = tfind(&(struct region){.base = address, .size_bytes = 1}, &tree, compare);
    return found ? *found : NULL;
}

struct region *region_at(uint64_t address)
{
    struct region *region = region_ever_at(address);
    return region && !region->freed ? region : NULL;
}

static bool is_open_mapping(const struct region *region)
{
    return region && region->kind == REGION_MAPPED && region->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

uint64_t region_start(const struct region *region)
{
    while (is_open_mapping(region) && is_open_mapping(region_at(region->base - 1)))
        region = region_at(region->base - 1);
    return region->base;
}

uint64_t region_reach(const struct region *region)
{
    if (region->kind != REGION_MAPPED)
        return region->base + region->size_bytes;
    uint64_t end = region->base;
    for (; is_open_mapping(region); region = region_at(end))
        end += region->size_bytes;
    return end;
}

bool regions_hold(uint64_t address, uint64_t size_bytes)
{
    const struct region *region = region_at(address);
    uint64_t end = region ? region_reach(region) : 0;
    return address < end && size_bytes <= end - address;
}

struct region *region_adopt(enum region_kind kind, uint64_t base, uint64_t size_bytes, CUcontext owner)
{
    static unsigned long long last_id;
    struct region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    *region = (struct region){.base = base, .size_bytes = size_bytes, .kind = kind, .owner = owner, .id = ++last_id};
    region->reserved_base = base;
    region->reserved_bytes = size_bytes;
    struct region **entry = tsearch(region, &tree, compare);
    if (!entry || *entry != region) {
        free(region);
        return NULL;
    }
    shared_count += region_shared_with_host(region);
    return region;
}

/* A stray access must not land in the next allocation. */
static uint64_t obtain(uint64_t size_bytes)
{
    char *pages = mmap(NULL, size_bytes + 2 * VIRTUAL_GAP_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return 0;
    /* Huge pages spare a matrix most of its page faults. A larger allocation may be a pool that is barely touched. */
    enum { MOST_HUGE_PAGES = 32 };
    if (size_bytes > HUGE_PAGE_BYTES && size_bytes / HUGE_PAGE_BYTES <= MOST_HUGE_PAGES)
        madvise(pages, size_bytes + 2 * VIRTUAL_GAP_BYTES, MADV_HUGEPAGE);
    return (uintptr_t)pages + VIRTUAL_GAP_BYTES;
}

static void give_back(enum region_kind kind, uint64_t base, uint64_t size_bytes)
{
    if (kind != REGION_REGISTERED && kind != REGION_MAPPED)
        munmap((char *)base - VIRTUAL_GAP_BYTES, size_bytes + 2 * VIRTUAL_GAP_BYTES);
}

struct region *region_allocate(enum region_kind kind, uint64_t size_bytes, CUcontext owner)
{
    uint64_t room = kind == REGION_DEVICE ? device_memory_bytes() - device_bytes : SIZE_MAX / 2;
    uint64_t base = size_bytes <= room ? obtain(size_bytes) : 0;
    if (!base)
        return NULL;
    struct region *region = region_adopt(kind, base, size_bytes, owner);
    if (!region)
        give_back(kind, base, size_bytes);
    else if (kind == REGION_DEVICE)
        device_bytes += size_bytes;
    return region;
}

bool region_clear(uint64_t address, uint64_t size_bytes)
{
    const uint64_t page = (uint64_t)getpagesize(), end = address + size_bytes;
    const uint64_t first = (address + page - 1) / page * page, last = end / page * page;
    const struct region *region = size_bytes >= HUGE_PAGE_BYTES ? region_at(address) : NULL;
    if (!region || region->kind != REGION_DEVICE || madvise((void *)first, last - first, MADV_DONTNEED) != 0)
        return false;
    memset((void *)address, 0, first - address);
    memset((void *)last, 0, end - last);
    return true;
}

static void forget(struct region *region)
{
    tdelete(region, &tree, compare);
    give_back(region->kind, region->base, region->size_bytes);
    free(region);
}

void region_free(struct region *region)
{
    assert(!region->freed);
    shared_count -= region_shared_with_host(region);
    if (region->kind == REGION_DEVICE)
        device_bytes -= region->size_bytes;
    if (region->kind != REGION_DEVICE && region->kind != REGION_MANAGED && region->kind != REGION_PINNED) {
        forget(region);
        return;
    }
    region->freed = true;
    madvise((void *)region->base, region->size_bytes, MADV_DONTNEED);
    struct region **slot = &quarantine[quarantine_next++ % QUARANTINED];
    if (*slot)
        forget(*slot);
    *slot = region;
}

uint64_t regions_device_bytes(void)
{
    return device_bytes;
}

bool regions_shared_with_host(void)
{
    return shared_count > 0;
}

struct search {
    CUcontext owner;
    struct region **tail;
};

static void collect(const void *entry, VISIT order, void *closure)
{
    struct region *region = *(struct region *const *)entry;
    struct search *search = closure;
    if ((order == postorder || order == leaf) && region->owner == search->owner && !region->freed) {
        *search->tail = region;
        search->tail = &region->next_dropped;
    }
}

void regions_drop(CUcontext owner)
{
    /* The tree cannot be changed while it is walked. */
    struct region *first = NULL;
    twalk_r(tree, collect, &(struct search){owner, &first});
    for (struct region *region = first, *next; region; region = next) {
        next = region->next_dropped;
        region_free(region);
    }
}
