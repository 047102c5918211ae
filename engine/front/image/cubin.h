/* Cubins: the PTX and line tables that -lineinfo leaves in them, and what the assembler recorded about each kernel. */
#ifndef ENGINE_FRONT_IMAGE_CUBIN_H
#define ENGINE_FRONT_IMAGE_CUBIN_H

#include "base/arena.h"
#include "engine/front/image/elf.h"
#include "engine/front/image/image.h"

/* Linked cubins have one such section for each unit, with a number after this name. */
#define CUBIN_PTX_SECTION ".nv_debug_ptx_txt"

bool cubin_open(struct span bytes, struct elf *cubin, struct reason *why);
unsigned cubin_arch(const struct elf *cubin);
/* The target of the PTX that it was assembled from. */
unsigned cubin_ptx_arch(const struct elf *cubin);
/* The index of the first section of PTX after section `after`, or 0. */
size_t cubin_next_ptx(const struct elf *cubin, size_t after);
bool cubin_resources(const struct elf *cubin, const char *kernel, struct kernel_resources *out);
void cubin_each_kernel(const struct elf *cubin, void (*visit)(void *context, const char *name), void *context);

struct line_row {
    uint64_t address; /* the index of the code's section in the high half, the offset within it in the low */
    uint32_t number;  /* its place in the table */
    const struct ptx_location *location;
};

struct line_table {
    LIST(struct line_row) rows; /* by address, then number */
};

/* What is corrupt is left out. Locations are put in `kept` and all else in `scratch`; both must have an escape. */
struct line_table line_table_read(const struct elf *cubin, const char *section, struct arena *kept,
                                  struct arena *scratch);

#endif
