/* Finds the PTX of the code that a device would run. PTX for another target is another program, and is never used. */
#ifndef ENGINE_FRONT_IMAGE_SELECTION_H
#define ENGINE_FRONT_IMAGE_SELECTION_H

#include "engine/front/image/cubin.h"
#include "engine/front/image/fatbin.h"

struct selection {
    unsigned device_arch;
    struct arena *kept, *scratch; /* for locations, and for all else; both have an escape */
    struct reason *why;
    LIST(struct ptx_source) sources;
};

/* Adds to the selection's sources, or says why it has not. */
enum image_state select_ptx(struct selection *selection, const struct fatbin *fatbin);
/* Adds a source for each unit whose PTX lies inside the cubin. */
void select_embedded(struct selection *selection, const struct elf *cubin);

#endif
