#include "engine/front/image/host.h"

#include "engine/front/image/fatbin.h"

struct search {
    image_visitor *visit;
    void *context;
    struct reason *why;
    struct arena arena;
    LIST(const void *) units; /* the fatbins that -rdc left, then NULL */
};

static bool visit_image(struct search *search, const void *bytes, size_t size_bytes)
{
    struct image *image = image_open(bytes, size_bytes, true, search->why);
    if (!image)
        return false;
    search->visit(search->context, image);
    image_close(image);
    return true;
}

/* Fatbins stand one after another in their sections, with zeros between. */
static bool has_more(struct span *rest)
{
    while (rest->size_bytes && !*rest->at)
        *rest = (struct span){rest->at + 1, rest->size_bytes - 1};
    return rest->size_bytes;
}

static bool take_fatbin(struct span *rest, struct span *fatbin, struct reason *why)
{
    *fatbin = *rest;
    if (!fatbin_extent(fatbin, why))
        return false;
    *rest = (struct span){rest->at + fatbin->size_bytes, rest->size_bytes - fatbin->size_bytes};
    return true;
}

static bool is_linked(struct search *search, struct span bytes)
{
    struct fatbin fatbin = {0};
    struct reason ignored; /* reported when it is opened */
    return fatbin_read(bytes, &search->arena, &fatbin, &ignored) && fatbin.is_linked;
}

static bool search_sections(struct search *search, const struct elf *host)
{
    if (setjmp(*search->arena.escape))
        return reason_set(search->why, "out of memory");
    struct span fatbin, rest = elf_section_named(host, "__nv_relfatbin", "").data;
    while (has_more(&rest)) {
        if (!take_fatbin(&rest, &fatbin, search->why))
            return false;
        *LIST_PUSH(&search->arena, search->units) = fatbin.at;
    }
    size_t unclaimed = search->units.count;
    *LIST_PUSH(&search->arena, search->units) = NULL;

    for (rest = elf_section_named(host, ".nv_fatbin", "").data; has_more(&rest);) {
        if (!take_fatbin(&rest, &fatbin, search->why))
            return false;
        struct fatbin_wrapper wrapper = {FATBIN_WRAPPER_MAGIC, FATBIN_WRAPPER_LINKED, fatbin.at, NULL};
        if (unclaimed && is_linked(search, fatbin)) {
            wrapper.prelinked = search->units.at;
            unclaimed = 0;
        }
        if (!visit_image(search, &wrapper, IMAGE_SIZE_UNKNOWN))
            return false;
    }
    for (size_t i = 0; i < unclaimed; i++)
        if (!visit_image(search, search->units.at[i], IMAGE_SIZE_UNKNOWN))
            return false;
    return true;
}

bool host_each_image(const void *bytes, size_t size_bytes, image_visitor *visit, void *context, struct reason *why)
{
    jmp_buf escape;
    struct search search = {.visit = visit, .context = context, .why = why, .arena.escape = &escape};
    struct span file = {bytes, size_bytes};
    struct elf host;
    if (!is_elf(file))
        return visit_image(&search, bytes, size_bytes);
    if (!elf_open(file, &host, why))
        return false;
    if (host.header.e_machine == EM_CUDA)
        return visit_image(&search, bytes, size_bytes);
    bool searched = search_sections(&search, &host);
    arena_release(&search.arena);
    return searched;
}
