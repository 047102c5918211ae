/*
 * The driver's memory calls, as changes to the table of allocations. Those named in the past tense are given the
 * driver's result, and return it. The others make the call: memory leaves the table before the driver frees it,
 * because from then on another thread may be given the same addresses.
 */
#ifndef PRELOAD_MEMORY_H
#define PRELOAD_MEMORY_H

#include "preload/allocations.h"
#include "preload/cuda_api.h"

/* `address` points to a CUdeviceptr or to a host pointer. */
CUresult memory_allocated(CUresult result, const void *address, size_t size_bytes, enum memory_kind kind);
CUresult memory_allocated_rows(CUresult result, const CUdeviceptr *address, const size_t *pitch_bytes, size_t rows);
CUresult memory_allocated_async(CUresult result, const CUdeviceptr *address, size_t size_bytes, CUstream stream);
CUresult memory_imported(CUresult result, const CUdeviceptr *address);
CUresult memory_exported(CUresult result, CUdeviceptr address);
CUresult memory_reserved(CUresult result, const CUdeviceptr *address, size_t size_bytes);
CUresult memory_mapped(CUresult result, CUdeviceptr address, size_t size_bytes);
/* A module has gone, with its variables. */
CUresult memory_unloaded(CUresult result);

/* Call before the resources are unmapped. */
void memory_forget_graphics(const CUgraphicsResource *resources, unsigned count);
CUresult memory_free(__typeof__(cuMemFree_v2) *real, const char *call, CUdeviceptr address);
CUresult memory_free_host(__typeof__(cuMemFreeHost) *real, void *address);
/* `stream` is as the program gave it, and `meant` is never 0. */
CUresult memory_free_async(__typeof__(cuMemFreeAsync) *real, CUdeviceptr address, CUstream stream, CUstream meant);
CUresult memory_unreserve(__typeof__(cuMemAddressFree) *real, CUdeviceptr address, size_t size_bytes);
CUresult memory_unmap(__typeof__(cuMemUnmap) *real, CUdeviceptr address, size_t size_bytes);

#endif
