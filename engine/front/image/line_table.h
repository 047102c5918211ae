/* A cubin's DWARF line tables, with NVIDIA's rows for inlined calls. */
#ifndef ENGINE_FRONT_IMAGE_LINE_TABLE_H
#define ENGINE_FRONT_IMAGE_LINE_TABLE_H

#include "base/arena.h"
#include "engine/front/image/elf.h"
#include "engine/front/ptx/ptx.h"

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
