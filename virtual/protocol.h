/* What the stand-in driver agrees on with the command, the checker and cuBLAS. Private to one release. */
#ifndef VIRTUAL_PROTOCOL_H
#define VIRTUAL_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set by the command. The driver also obeys the options --jobs and --check-only, through their variables. */
#define VIRTUAL_MODEL_VARIABLE "ASYNCCHECK_DEVICE"
#define VIRTUAL_FAILURES_VARIABLE "ASYNCCHECK_INTERNAL_FAILURES"

/*
 * Only the stand-in libcuda.so.1 has this symbol, so it also tells the checker that the device is virtual.
 * It copies bytes of one live allocation, with no need for a context or a wait: earlier work is always done.
 * False if there is no such allocation, or if a kernel skipped under --check-only may have written the bytes.
 */
#define VIRTUAL_READ_SYMBOL "asynccheck_virtual_read"
typedef bool virtual_read_function(uint64_t address, void *out, size_t size_bytes);

/* So many bytes on either side of an allocation's pages are mapped, and never used. They cost addresses only. */
enum { VIRTUAL_GAP_BYTES = 64 << 10 };

/* Every CUDA runtime defines it. */
#define STATIC_RUNTIME_SYMBOL "__cudaRegisterFatBinary"
/* In a stand-in library, this section holds the functions that only refuse. */
#define REFUSALS_SECTION "refusals"

/* For the cuBLAS stand-in: whether to skip a computation, as under --check-only. If so, `output` becomes unknown. */
bool asynccheck_virtual_skips(uint64_t output);
/* For the runtime stand-in: whether a kernel is running, so that any call of the driver would wait for it. */
bool asynccheck_virtual_is_busy(void);
/* The checker's. False unless it has protected some of these bytes; then it reports the host's access, and lets it in.
 */
bool asynccheck_api_touch_guarded(uint64_t address, size_t size_bytes, bool is_write);

#endif
