#include "engine/front/image/selection.h"

/* A fatbin that the driver is to link has several entries for one target. */
static enum image_state add_entries(struct selection *selection, const struct fatbin *fatbin, unsigned arch,
                                    bool arch_specific)
{
    enum image_state state = IMAGE_NO_PTX;
    for (size_t i = 0; i < fatbin->entries.count; i++) {
        const struct entry *entry = &fatbin->entries.at[i];
        struct span text;
        if (entry->kind != ENTRY_PTX || entry->arch != arch || entry->arch_specific != arch_specific)
            continue;
        if (!entry_unpack(entry, selection->scratch, &text, selection->why))
            return IMAGE_CORRUPT;
        *LIST_PUSH(selection->scratch, selection->sources) =
            (struct ptx_source){.text = (const char *)text.at, .length = text.size_bytes};
        state = IMAGE_HAS_PTX;
    }
    return state;
}

/* A cubin may be made from the PTX of an older target, which is then never one of `a` code. */
static enum image_state add_source_of(struct selection *selection, const struct fatbin *fatbin,
                                      const struct entry *cubin, unsigned ptx_arch)
{
    unsigned arch = ptx_arch ? ptx_arch : cubin->arch;
    return add_entries(selection, fatbin, arch, cubin->arch_specific && arch == cubin->arch);
}

static enum image_state add_from_cubin(struct selection *selection, const struct fatbin *fatbin,
                                       const struct entry *entry)
{
    struct span bytes;
    struct elf cubin;
    if (!entry->stored.at) /* image_open saw no PTX in it, and kept only the target that it was made from */
        return add_source_of(selection, fatbin, entry, entry->ptx_arch);
    if (!entry_unpack(entry, selection->scratch, &bytes, selection->why) || !cubin_open(bytes, &cubin, selection->why))
        return IMAGE_CORRUPT;
    enum image_state state = add_source_of(selection, fatbin, entry, cubin_ptx_arch(&cubin));
    if (state != IMAGE_NO_PTX || !cubin_next_ptx(&cubin, 0))
        return state;
    select_embedded(selection, &cubin);
    return IMAGE_HAS_PTX;
}

enum image_state select_ptx(struct selection *selection, const struct fatbin *fatbin)
{
    unsigned device_arch = selection->device_arch;
    const struct entry *cubin = fatbin_choose(fatbin, ENTRY_CUBIN, device_arch);
    const struct entry *chosen = cubin ? cubin : fatbin_choose(fatbin, ENTRY_PTX, device_arch);
    if (!chosen) {
        reason_set(selection->why, "the module has no code for sm_%u; build with -arch=sm_%u", device_arch,
                   device_arch);
        return IMAGE_NO_CODE;
    }
    enum image_state state = cubin ? add_from_cubin(selection, fatbin, cubin)
                                   : add_entries(selection, fatbin, chosen->arch, chosen->arch_specific);
    const char *suffix = chosen->arch_specific ? "a" : "";
    if (state == IMAGE_NO_PTX)
        reason_set(selection->why,
                   "no PTX for its sm_%u%s code; build it again with -lineinfo, as `asynccheck build -- COMMAND` does",
                   chosen->arch, suffix);
    return state;
}
