#include "preload/attributes.h"

#include "base/table.h"
#include "preload/driver.h"

_Atomic uint64_t attribute_generations[ATTRIBUTE_SLOTS];

/* The driver may already show these, though they are not counted yet. */
static _Atomic unsigned changes_under_way;

uint32_t attributes_slot(const char *symbol)
{
    uint64_t hash = 0;
    for (; *symbol; symbol++)
        hash = hash_mix(hash, (uint8_t)*symbol);
    return hash % ATTRIBUTE_SLOTS;
}

/* Of all kernels, if `symbol` is NULL. */
static void count_change(const char *symbol)
{
    if (symbol)
        attribute_generations[attributes_slot(symbol)]++;
    for (size_t slot = 0; !symbol && slot < ATTRIBUTE_SLOTS; slot++)
        attribute_generations[slot]++;
}

CUresult attributes_function_changed(CUresult result, CUfunction function)
{
    const char *symbol;
    if (result == CUDA_SUCCESS)
        count_change(function && driver()->cuFuncGetName(&symbol, function) == CUDA_SUCCESS ? symbol : NULL);
    return result;
}

CUresult attributes_kernel_changed(CUresult result, CUkernel kernel)
{
    const char *symbol;
    if (result == CUDA_SUCCESS)
        count_change(kernel && driver()->cuKernelGetName(&symbol, kernel) == CUDA_SUCCESS ? symbol : NULL);
    return result;
}

/* Libraries set the same value before every launch, which must not slow that launch. */
CUresult attributes_set_function(__typeof__(cuFuncSetAttribute) *real, CUfunction function,
                                 CUfunction_attribute attribute, int value)
{
    int old;
    if (driver()->cuFuncGetAttribute(&old, attribute, function) == CUDA_SUCCESS && old == value && !changes_under_way)
        return real(function, attribute, value);
    changes_under_way++;
    CUresult result = attributes_function_changed(real(function, attribute, value), function);
    changes_under_way--;
    return result;
}

CUresult attributes_set_kernel(__typeof__(cuKernelSetAttribute) *real, CUkernel kernel, CUdevice device,
                               CUfunction_attribute attribute, int value)
{
    int old;
    if (driver()->cuKernelGetAttribute(&old, attribute, kernel, device) == CUDA_SUCCESS && old == value &&
        !changes_under_way)
        return real(attribute, value, kernel, device);
    changes_under_way++;
    CUresult result = attributes_kernel_changed(real(attribute, value, kernel, device), kernel);
    changes_under_way--;
    return result;
}
