/* Any bytes as an executable, a fatbin, a cubin or PTX, both borrowed and copied. */
#include "engine/front/image/host.h"
#include "tests/fuzz/fuzz.h"

struct visit {
    struct image *image;
    unsigned arch;
};

static void read_kernel(void *context, const char *name)
{
    const struct visit *visit = context;
    struct kernel_resources resources;
    struct reason why;
    image_resources(visit->image, visit->arch, name, &resources);
    struct ptx_module *module = image_ptx(visit->image, visit->arch, &why);
    const struct ptx_function *function = module ? ptx_find_function(module, name) : NULL;
    if (function)
        ptx_body(module, function, &why);
}

static void read_image(void *context, struct image *image)
{
    (void)context;
    for (struct visit visit = {image, 0}; (visit.arch = image_next_arch(image, visit.arch));) {
        image_state(image, visit.arch);
        image_each_cubin_kernel(image, visit.arch, read_kernel, &visit);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reason why;
    host_each_image(data, size, read_image, NULL, &why);
    struct image *copied = image_open(data, size, false, &why);
    if (copied)
        read_image(NULL, copied);
    image_close(copied);
    return 0;
}
