/*
 * The driver knows every pointer that it gave to the program. A GPU also reaches memory that the driver does not
 * report: the device heap, the workspace of grid.sync(), the windows of shared and local memory, the slack round
 * allocations. Under unified addressing all of that lies in addresses which the driver has reserved in the process. So
 * an address is out of reach only if the process has nothing there, or has plain memory of its own that the GPU cannot
 * page in.
 */
#include "preload/check/view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A GPU's addresses may be wider than the host's, so the process's mappings say nothing of those between. */
#define HOST_ADDRESS_END (UINT64_C(1) << 47)
#define GPU_ADDRESS_END (UINT64_C(1) << 57)

/* Less than the gap that the virtual device leaves between an allocation and the host's own memory. */
enum { VIRTUAL_SLACK_BYTES = 32 << 10 };
enum { HEXADECIMAL = 16 };

/* From the rest of a line of proc_pid_maps(5): " rw-p 00000000 00:00 0 [heap]". */
static bool is_pageable(const char *fields)
{
    return strncmp(fields, " r", strlen(" r")) == 0 && strchr(fields + 1, ' ')[-1] == 'p' && !strstr(fields, " /dev/");
}

static struct host_mapping look_up(uint64_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    struct host_mapping found = {0, HOST_ADDRESS_END, HOST_NOTHING};
    char *line = NULL, *rest;
    size_t capacity = 0;
    bool is_placed = false;
    while (maps && !is_placed && getline(&line, &capacity, maps) > 0) {
        uint64_t base = strtoull(line, &rest, HEXADECIMAL), end = strtoull(rest + 1, &rest, HEXADECIMAL);
        is_placed = address < end;
        if (!is_placed)
            found.base = end;
        else if (address < base)
            found.end = base;
        else
            found = (struct host_mapping){base, end, is_pageable(rest) ? HOST_PAGEABLE : HOST_UNKNOWN};
    }
    if (!is_placed && !(maps && feof(maps) && found.base))
        found = (struct host_mapping){0, HOST_ADDRESS_END, HOST_UNKNOWN};
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

static bool is_unknown_to_driver(uint64_t address)
{
    unsigned type;
    return driver()->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CUDA_ERROR_INVALID_VALUE;
}

/* Registering some bytes maps the whole of their pages. */
static bool shares_a_page(uint64_t address)
{
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE), page = address & -page_bytes;
    return allocations_any_within(page, page + page_bytes) || !is_unknown_to_driver(page) ||
           !is_unknown_to_driver(page + page_bytes - 1);
}

/* The virtual device has no hidden memory. Like a GPU, though, it lets an overrun or a use after free pass. */
static bool virtual_device_may_survive(uint64_t address)
{
    struct range freed;
    return allocations_find(address, &freed) == FREED ||
           allocations_any_within(address - VIRTUAL_SLACK_BYTES, address + VIRTUAL_SLACK_BYTES);
}

bool unmapped_is_certain(const struct device *device, uint64_t address, struct host_mapping *last)
{
    if (!is_unknown_to_driver(address))
        return false;
    if (driver()->virtual_read)
        return !virtual_device_may_survive(address);
    if (address >= HOST_ADDRESS_END)
        return address >= GPU_ADDRESS_END;
    if (address - last->base >= last->end - last->base)
        *last = look_up(address);
    return last->holds == HOST_NOTHING ||
           (last->holds == HOST_PAGEABLE && !device->reaches_pageable_memory && !shares_a_page(address));
}
