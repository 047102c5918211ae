/* Finds the PTX of the code that a device would run. PTX for another target is another program, and is never used. */
#ifndef ENGINE_FRONT_IMAGE_SELECTION_H
#define ENGINE_FRONT_IMAGE_SELECTION_H

#include "engine/front/image/embedded.h"
#include "engine/front/image/fatbin.h"

struct selection {
    unsigned device_arch;
    struct arena *kept, *scratch; /* as for embedded_ptx */
    struct reason *why;
    struct sources sources;
};

/* Adds to the selection's sources, or says why it has not. */
enum image_state select_ptx(struct selection *selection, const struct fatbin *fatbin);

#endif
