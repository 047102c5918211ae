/* The images inside a file: an executable, a shared library or an object file, or a file that is itself an image. */
#ifndef ENGINE_FRONT_IMAGE_HOST_H
#define ENGINE_FRONT_IMAGE_HOST_H

#include "engine/front/image/image.h"

/* The image borrows the file's bytes, and is closed when this returns. */
typedef void image_visitor(void *context, struct image *image);

/* False if the file is corrupt or of no known kind; images before the fault have been visited by then. */
bool host_each_image(const void *bytes, size_t size_bytes, image_visitor *visit, void *context, struct reason *why);

#endif
