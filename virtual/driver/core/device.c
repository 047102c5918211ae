/* The one device, and its attributes. */
#include <stdio.h>
#include <strings.h>

#include "virtual/driver/core/driver.h"

#define PCI_BUS_ID "0000:00:00.0"
#define A(name) CU_DEVICE_ATTRIBUTE_##name

enum { KHZ_PER_MHZ = 1000, MIB = 1 << 20 };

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
#define ATTRIBUTE(name, value) \
    if (attribute == A(name))  \
        return (value);
#include "virtual/driver/core/attributes.def"
#undef ATTRIBUTE
    return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    return device_check(device)
               ?: require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX)
               ?: ANSWER(value, device_attribute(attribute));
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

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
    return cuDeviceGetAttribute(major, A(COMPUTE_CAPABILITY_MAJOR), device)
               ?: cuDeviceGetAttribute(minor, A(COMPUTE_CAPABILITY_MINOR), device);
}
