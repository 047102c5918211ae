#include "engine/front/image/fatbin.h"

#include <lz4.h>
#include <zstd.h>

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entries_bytes;
};

struct entry_header {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes; /* with padding */
    uint32_t compressed_bytes, options_offset, format_version, arch, name_offset, name_bytes;
    uint64_t flags, unused, plain_bytes;
};

enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_ARCH_SPECIFIC = 0x100000, LZ4_BEST_RATIO = 256 };

bool fatbin_extent(struct span *bytes, struct reason *why)
{
    struct fatbin_header header;
    if (!span_read(*bytes, 0, &header, sizeof header) || header.magic != FATBIN_MAGIC ||
        header.header_bytes < sizeof header)
        return reason_set(why, "the fatbin's header is cut short or corrupt");
    if (!span_holds(*bytes, header.header_bytes, header.entries_bytes))
        return reason_set(why, "the fatbin is cut short: it has %zu bytes, but its header promises %llu of entries",
                          bytes->size_bytes, (unsigned long long)header.entries_bytes);
    bytes->size_bytes = header.header_bytes + header.entries_bytes;
    return true;
}

static struct entry entry_of(const struct entry_header *header, const uint8_t *payload)
{
    struct entry entry = {.kind = header->kind,
                          .arch = header->arch,
                          .arch_specific = header->flags & FLAG_ARCH_SPECIFIC,
                          .stored = {payload, header->payload_bytes}};
    if (header->flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        entry.compression = header->flags & FLAG_ZSTD ? COMPRESSED_ZSTD : COMPRESSED_LZ4;
        entry.stored.size_bytes = header->compressed_bytes;
        entry.plain_bytes = header->plain_bytes;
    }
    return entry;
}

/* The device linker names an entry after all its units, with a space after each. */
static bool names_units(struct span bytes, size_t offset, const struct entry_header *header)
{
    char last;
    return header->name_bytes && span_read(bytes, offset + header->name_offset + header->name_bytes - 1, &last, 1) &&
           last == ' ';
}

bool fatbin_read(struct span bytes, struct arena *arena, struct fatbin *fatbin, struct reason *why)
{
    if (!fatbin_extent(&bytes, why))
        return false;
    struct fatbin_header outer;
    span_read(bytes, 0, &outer, sizeof outer);
    for (size_t offset = outer.header_bytes; offset < bytes.size_bytes;) {
        struct entry_header header;
        if (!span_read(bytes, offset, &header, sizeof header) || header.header_bytes < sizeof header ||
            !span_holds(bytes, offset + header.header_bytes, header.payload_bytes) ||
            header.compressed_bytes > header.payload_bytes)
            return reason_set(why, "the fatbin's entry at byte %zu is corrupt", offset);
        fatbin->is_linked |= names_units(bytes, offset, &header);
        offset += header.header_bytes;
        if ((header.kind == ENTRY_PTX || header.kind == ENTRY_CUBIN) && header.arch)
            *LIST_PUSH(arena, fatbin->entries) = entry_of(&header, bytes.at + offset);
        offset += header.payload_bytes;
    }
    return true;
}

/* PTX runs on any later device, a cubin on later ones of its major version, and `a` code only on its own. */
static bool runs_on(const struct entry *entry, unsigned device_arch)
{
    if (entry->arch_specific)
        return entry->arch == device_arch;
    return entry->arch <= device_arch && (entry->kind == ENTRY_PTX || entry->arch / 10 == device_arch / 10);
}

const struct entry *fatbin_choose(const struct fatbin *fatbin, enum entry_kind kind, unsigned device_arch)
{
    const struct entry *best = NULL;
    for (size_t i = 0; i < fatbin->entries.count; i++) {
        const struct entry *entry = &fatbin->entries.at[i];
        if (entry->kind != kind || !runs_on(entry, device_arch))
            continue;
        if (!best || entry->arch > best->arch || (entry->arch_specific && !best->arch_specific))
            best = entry;
    }
    return best;
}

/* So that a corrupt size is refused before memory is spent on it. */
static bool is_plausible(const struct entry *entry)
{
    if (entry->compression == COMPRESSED_LZ4)
        return entry->plain_bytes <= entry->stored.size_bytes * LZ4_BEST_RATIO;
    unsigned long long stated = ZSTD_getFrameContentSize(entry->stored.at, entry->stored.size_bytes);
    return stated == ZSTD_CONTENTSIZE_UNKNOWN || stated <= entry->plain_bytes;
}

bool entry_unpack(const struct entry *entry, struct arena *arena, struct span *plain, struct reason *why)
{
    *plain = entry->stored;
    if (entry->compression == NOT_COMPRESSED)
        return true;
    if (entry->plain_bytes > FATBIN_MAX_ENTRY_BYTES || entry->stored.size_bytes > FATBIN_MAX_ENTRY_BYTES)
        return reason_set(why, "the fatbin's entry for sm_%u is larger than the limit of %d MB", entry->arch,
                          FATBIN_MAX_ENTRY_BYTES >> 20);
    size_t size_bytes = SIZE_MAX;
    if (is_plausible(entry)) {
        char *out = arena_array(arena, entry->plain_bytes, 1);
        const char *in = (const char *)entry->stored.at;
        size_bytes = entry->compression == COMPRESSED_ZSTD
                         ? ZSTD_decompress(out, entry->plain_bytes, in, entry->stored.size_bytes)
                         : (size_t)LZ4_decompress_safe(in, out, (int)entry->stored.size_bytes, (int)entry->plain_bytes);
        *plain = (struct span){(const uint8_t *)out, size_bytes};
    }
    /* Both libraries' error codes are negative numbers. */
    return size_bytes <= entry->plain_bytes ||
           reason_set(why, "the fatbin's entry for sm_%u is corrupt: it does not decompress", entry->arch);
}
