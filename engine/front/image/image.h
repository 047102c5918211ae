/* Images: whatever a program hands to the driver as a module. A fatbin or its wrapper, a cubin, or PTX text. */
#ifndef ENGINE_FRONT_IMAGE_IMAGE_H
#define ENGINE_FRONT_IMAGE_IMAGE_H

#include "engine/front/ptx/ptx.h"

/* For an image that comes as a bare pointer: its own headers say where it ends. Only such a one can be a wrapper. */
#define IMAGE_SIZE_UNKNOWN SIZE_MAX

struct image;

/*
 * Copies what will be needed later and no more, since the caller may free its bytes, and frameworks load
 * hundreds of megabytes that hold no PTX. With `borrow` nothing is copied: the bytes must outlive the image.
 * Decompresses and parses nothing. NULL if the image is cut, corrupt or of no known kind.
 */
struct image *image_open(const void *bytes, size_t size_bytes, bool borrow, struct reason *why);
void image_close(struct image *image);

/*
 * The PTX of the code that a device of `device_arch` (90 for sm_90) would run, with its source lines. The image
 * owns it. If there is none, `why` says which flag to add. Safe from many threads.
 */
struct ptx_module *image_ptx(struct image *image, unsigned device_arch, struct reason *why);

enum image_state {
    IMAGE_HAS_PTX,
    IMAGE_NO_PTX,  /* it has machine code for the device, but not the PTX of that code */
    IMAGE_NO_CODE, /* nothing in it would run on the device */
    IMAGE_CORRUPT, /* it does not decompress, or its PTX does not parse */
};

/* Why image_ptx gives what it gives. */
enum image_state image_state(struct image *image, unsigned device_arch);

/* The lowest architecture above `arch` that the image has code for, or 0. Bare PTX text is parsed for this. */
unsigned image_next_arch(struct image *image, unsigned arch);

/* What the assembler made of a kernel. */
struct kernel_resources {
    uint32_t registers, static_shared_bytes, local_bytes, barriers;
    unsigned arch;
};

/* False if no cubin in the image would run on that device. Needs a borrowed image. */
bool image_resources(struct image *image, unsigned device_arch, const char *kernel, struct kernel_resources *out);

/* Calls `visit` for each kernel of the cubin that would run on that device. Needs a borrowed image. */
void image_each_cubin_kernel(struct image *image, unsigned device_arch, void (*visit)(void *context, const char *name),
                             void *context);

#endif
