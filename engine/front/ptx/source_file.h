/* The source files that line information names, and whose each one is. That is settled once, when its path is read. */
#ifndef ENGINE_FRONT_PTX_SOURCE_FILE_H
#define ENGINE_FRONT_PTX_SOURCE_FILE_H

#include <stdbool.h>

#include "base/arena.h"

struct source_file {
    const char *path;
    bool is_library; /* a header of the toolkit, CUTLASS or Triton */
};

/* Borrows the path. The arena must have an escape. */
struct source_file *source_file_new(struct arena *arena, const char *path);

#endif
