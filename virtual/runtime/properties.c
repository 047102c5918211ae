/* cudaDeviceProp. CUDA 13 dropped some fields, so they are laid out here from one list, as a compiler would. */
#include <string.h>

#include "base/arena.h"
#include "virtual/runtime/runtime.h"

static const struct field {
    CUdevice_attribute attribute;
    size_t size_bytes;
    bool before_13;
} fields[] = {
#define INT(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(int), false},
#define SIZE(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(size_t), false},
#define INT_BEFORE_13(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(int), true},
#include "virtual/runtime/properties.def"
};

CUresult properties_fill(struct cudaDeviceProp *properties, CUdevice device, int major_version)
{
    if (!properties)
        return CUDA_ERROR_INVALID_VALUE;
    /* It is no smaller in CUDA 12, and the same up to totalGlobalMem. */
    memset(properties, 0, sizeof *properties);
    CUresult status = cuDeviceGetName(properties->name, sizeof properties->name, device)
                          ?: cuDeviceGetUuid(&properties->uuid, device)
                          ?: cuDeviceTotalMem(&properties->totalGlobalMem, device);
    size_t offset = offsetof(struct cudaDeviceProp, sharedMemPerBlock);
    for (const struct field *field = fields; !status && field < fields + COUNT_OF(fields); field++) {
        if (field->before_13 && major_version >= 13)
            continue;
        offset += offset % field->size_bytes;
        /* The hosts that CUDA supports are little-endian, so this also sets a size_t. */
        status = cuDeviceGetAttribute((int *)((char *)properties + offset), field->attribute, device);
        offset += field->size_bytes;
    }
    return status;
}
