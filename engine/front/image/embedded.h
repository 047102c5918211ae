/* The PTX inside a cubin, with the source lines that its .loc directives held before the assembler blanked them. */
#ifndef ENGINE_FRONT_IMAGE_EMBEDDED_H
#define ENGINE_FRONT_IMAGE_EMBEDDED_H

#include "engine/front/image/cubin.h"

struct sources {
    LIST(struct ptx_source) list;
};

/* Adds one source for each unit. Locations are put in `kept` and all else in `scratch`; both must have an escape. */
void embedded_ptx(const struct elf *cubin, struct sources *sources, struct arena *kept, struct arena *scratch);

#endif
