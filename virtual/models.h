/* The GPUs that the virtual device can stand in for. */
#ifndef VIRTUAL_MODELS_H
#define VIRTUAL_MODELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MODEL_MAX_GPCS = 11 };

/* What a compute capability fixes. */
struct architecture {
    unsigned number; /* 90 for sm_90 */
    uint32_t threads_per_sm, blocks_per_sm;
    uint32_t shared_per_sm_bytes, reserved_shared_bytes; /* the system keeps the latter in each block */
    uint32_t double_precision_ratio;
};

struct device_model {
    const char *name;    /* for --device: "h100" */
    const char *product; /* "NVIDIA H100 80GB HBM3" */
    const struct architecture *architecture;
    uint32_t sm_count;
    uint32_t memory_mib, l2_mib, bus_bits;
    uint32_t clock_mhz, memory_clock_mhz;
    bool has_ecc;
    uint8_t gpc_sms[MODEL_MAX_GPCS]; /* the SMs of each GPC that clusters of more than two blocks can use */
};

/* In the order in which `--device auto` tries them. NULL past the last. */
const struct device_model *model_at(size_t index);
/* Ignores letter case, spaces and hyphens: "RTX 4090" is "rtx4090". NULL if there is none. */
const struct device_model *model_named(const char *name);

#endif
