/* The one device, and its attributes. */
#include <stdio.h>
#include <strings.h>

#include "virtual/driver/core/driver.h"

#define PCI_BUS_ID "0000:00:00.0"
#define A(name) CU_DEVICE_ATTRIBUTE_##name

enum { KHZ_PER_MHZ = 1000, MIB = 1 << 20 };

static const int common_attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
#define ATTRIBUTE(name, value) [A(name)] = (value),
#include "virtual/driver/core/attributes.def"
#undef ATTRIBUTE
};

CUresult device_check(CUdevice device)
{
    LOCKED;
    return driver_check() ?: device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

size_t device_memory_bytes(void)
{
    return (size_t)settings.model->memory_mib * MIB;
}

int device_attribute(CUdevice_attribute attribute)
{
    const struct device_model *model = settings.model;
    const struct architecture *architecture = model->architecture;
    switch (attribute) {
    case A(COMPUTE_CAPABILITY_MAJOR):
        return architecture->number / 10;
    case A(COMPUTE_CAPABILITY_MINOR):
        return architecture->number % 10;
    case A(MULTIPROCESSOR_COUNT):
        return model->sm_count;
    case A(MAX_THREADS_PER_MULTIPROCESSOR):
        return architecture->threads_per_sm;
    case A(MAX_BLOCKS_PER_MULTIPROCESSOR):
        return architecture->blocks_per_sm;
    case A(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR):
        return architecture->shared_per_sm_bytes;
    case A(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN):
        return architecture->shared_per_sm_bytes - architecture->reserved_shared_bytes;
    case A(RESERVED_SHARED_MEMORY_PER_BLOCK):
        return architecture->reserved_shared_bytes;
    case A(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO):
        return architecture->double_precision_ratio;
    case A(CLOCK_RATE):
        return model->clock_mhz * KHZ_PER_MHZ;
    case A(MEMORY_CLOCK_RATE):
        return model->memory_clock_mhz * KHZ_PER_MHZ;
    case A(GLOBAL_MEMORY_BUS_WIDTH):
        return model->bus_bits;
    case A(L2_CACHE_SIZE):
        return model->l2_mib * MIB;
    case A(MAX_PERSISTING_L2_CACHE_SIZE):
        return architecture->number >= 80 ? model->l2_mib * MIB / 8 * 5 : 0;
    case A(MAX_ACCESS_POLICY_WINDOW_SIZE):
        return architecture->number >= 80 ? common_attributes[attribute] : 0;
    case A(ECC_ENABLED):
        return model->has_ecc;
    case A(GENERIC_COMPRESSION_SUPPORTED):
        return architecture->number >= 80;
    case A(CLUSTER_LAUNCH):
    case A(HANDLE_TYPE_FABRIC_SUPPORTED):
    case A(TENSOR_MAP_ACCESS_SUPPORTED):
    case A(UNIFIED_FUNCTION_POINTERS):
        return architecture->number >= 90;
    case A(MEM_SYNC_DOMAIN_COUNT):
        return architecture->number >= 90 ? 4 : 1;
    default:
        return common_attributes[attribute];
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    return device_check(device)
               ?: require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX)
               ?: ANSWER(value, device_attribute(attribute));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    return device_check(ordinal) ?: ANSWER(device, ordinal);
}

CUresult cuDeviceGetCount(int *count)
{
    return device_check(0) ?: ANSWER(count, 1);
}

static CUresult answer_text(char *out, int size_bytes, const char *text)
{
    return require(out && size_bytes > 0) ?: (snprintf(out, size_bytes, "%s", text), CUDA_SUCCESS);
}

CUresult cuDeviceGetName(char *name, int size_bytes, CUdevice device)
{
    return device_check(device) ?: answer_text(name, size_bytes, settings.model->product);
}

CUresult cuDeviceGetPCIBusId(char *id, int size_bytes, CUdevice device)
{
    return device_check(device) ?: answer_text(id, size_bytes, PCI_BUS_ID);
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *id)
{
    return require(id) ?: cuDeviceGet(device, strcasecmp(id, PCI_BUS_ID) != 0);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    return device_check(device) ?: ANSWER(uuid, (CUuuid){"asynccheck"});
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    return device_check(device) ?: ANSWER(bytes, device_memory_bytes());
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
    return cuDeviceGetAttribute(major, A(COMPUTE_CAPABILITY_MAJOR), device)
               ?: cuDeviceGetAttribute(minor, A(COMPUTE_CAPABILITY_MINOR), device);
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    return device_check(device) ?: device_check(peer) ?: ANSWER(can, 0);
}
