/* Fatbins: lists of PTX texts and cubins, each for one architecture. The format is undocumented. */
#ifndef ENGINE_FRONT_IMAGE_FATBIN_H
#define ENGINE_FRONT_IMAGE_FATBIN_H

#include "base/arena.h"
#include "engine/front/image/elf.h"

#define FATBIN_MAGIC UINT32_C(0xba55ed50)
#define FATBIN_WRAPPER_MAGIC UINT32_C(0x466243b1)
enum { FATBIN_WRAPPER_LINKED = 2, FATBIN_MAX_ENTRY_BYTES = 1 << 30 };

/* The toolkit's __fatBinC_Wrapper_t. */
struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *prelinked; /* under FATBIN_WRAPPER_LINKED: each unit's own fatbin, then NULL */
};

enum entry_kind { ENTRY_PTX = 1, ENTRY_CUBIN = 2 };
enum compression { NOT_COMPRESSED, COMPRESSED_LZ4, COMPRESSED_ZSTD };

struct entry {
    enum entry_kind kind;
    unsigned arch; /* 0 for bare PTX text, which says it only when parsed */
    bool arch_specific;
    unsigned ptx_arch; /* of a cubin whose bytes were not kept */
    enum compression compression;
    struct span stored;
    size_t plain_bytes;
};

struct fatbin {
    LIST(struct entry) entries;
    bool is_linked; /* made by the device linker */
};

/* Cuts `bytes` down to the fatbin at its start. */
bool fatbin_extent(struct span *bytes, struct reason *why);
/* The entries point into `bytes`. The arena must have an escape. */
bool fatbin_read(struct span bytes, struct arena *arena, struct fatbin *fatbin, struct reason *why);
/* The entry of that kind that the driver would choose, or NULL. */
const struct entry *fatbin_choose(const struct fatbin *fatbin, enum entry_kind kind, unsigned device_arch);
/* The entry's own bytes, or a decompressed copy in the arena, which must have an escape. */
bool entry_unpack(const struct entry *entry, struct arena *arena, struct span *plain, struct reason *why);

#endif
