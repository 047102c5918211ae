/* An image's life. Bare cubins and PTX texts are held as fatbins of one entry. */
#include "engine/front/image/image.h"

#include <pthread.h>
#include <stdlib.h>

#include "engine/front/image/selection.h"

enum { MAX_WORK_BYTES = INT32_MAX };

/* What is known of the image for one kind of device. */
struct view {
    struct view *next;
    unsigned device_arch;
    bool sought_ptx, sought_cubin, has_cubin;
    enum image_state state;
    struct reason why;
    struct ptx_module *module;
    struct elf cubin;
};

struct image {
    pthread_mutex_t lock; /* guards the arena and the views */
    struct arena arena;
    struct fatbin main;
    LIST(struct fatbin) prelinked;
    struct view *views;
};

static bool starts_with(struct span bytes, uint32_t magic)
{
    /* No byte of a magic number is NUL, so this stops at the end of a short text of unknown size. */
    return span_holds(bytes, 0, sizeof magic) && !strncmp((const char *)bytes.at, (const char *)&magic, sizeof magic);
}

static struct span unbounded(const void *bytes)
{
    return (struct span){bytes, IMAGE_SIZE_UNKNOWN};
}

static bool read_wrapper(struct image *image, const void *bytes, struct reason *why)
{
    struct fatbin_wrapper wrapper;
    memcpy(&wrapper, bytes, sizeof wrapper);
    if (!wrapper.fatbin)
        return reason_set(why, "the fatbin wrapper points to nothing");
    for (size_t i = 0; wrapper.version == FATBIN_WRAPPER_LINKED && wrapper.prelinked && wrapper.prelinked[i]; i++)
        if (!fatbin_read(unbounded(wrapper.prelinked[i]), &image->arena, LIST_PUSH(&image->arena, image->prelinked),
                         why))
            return false;
    return fatbin_read(unbounded(wrapper.fatbin), &image->arena, &image->main, why);
}

static bool read_cubin(struct image *image, struct span bytes, struct reason *why)
{
    struct elf cubin;
    if (!cubin_open(bytes, &cubin, why))
        return false;
    *LIST_PUSH(&image->arena, image->main.entries) =
        (struct entry){.kind = ENTRY_CUBIN, .arch = cubin_arch(&cubin), .stored = cubin.file};
    return true;
}

static bool read_text(struct image *image, struct span bytes, struct reason *why)
{
    if (span_holds(bytes, 0, 2) && (bytes.at[0] == 0xff || bytes.at[0] == 0xfe) && (bytes.at[0] ^ bytes.at[1]) == 1)
        return reason_set(why, "the text is saved as UTF-16, but PTX must be ASCII");
    size_t length = strnlen((const char *)bytes.at,
                            bytes.size_bytes > PTX_MAX_TEXT_BYTES ? PTX_MAX_TEXT_BYTES + 1 : bytes.size_bytes);
    if (!memmem(bytes.at, length, ".version", strlen(".version")))
        return reason_set(why, "the image is not a fatbin, a cubin or PTX text");
    *LIST_PUSH(&image->arena, image->main.entries) = (struct entry){.kind = ENTRY_PTX, .stored = {bytes.at, length}};
    return true;
}

static bool read_bytes(struct image *image, struct span bytes, struct reason *why)
{
    if (!bytes.at || !bytes.size_bytes)
        return reason_set(why, "the image is empty");
    if (bytes.size_bytes == IMAGE_SIZE_UNKNOWN && starts_with(bytes, FATBIN_WRAPPER_MAGIC))
        return read_wrapper(image, bytes.at, why);
    if (starts_with(bytes, FATBIN_MAGIC))
        return fatbin_read(bytes, &image->arena, &image->main, why);
    return is_elf(bytes) ? read_cubin(image, bytes, why) : read_text(image, bytes, why);
}

/* Whether a compressed cubin holds PTX cannot be seen without the work of decompressing it, so it is kept. */
static void keep_entries(struct arena *arena, struct fatbin *fatbin)
{
    for (size_t i = 0; i < fatbin->entries.count; i++) {
        struct entry *entry = &fatbin->entries.at[i];
        struct elf cubin;
        struct reason ignored; /* a corrupt cubin is reported if a device asks for it */
        if (entry->kind == ENTRY_CUBIN && entry->compression == NOT_COMPRESSED &&
            cubin_open(entry->stored, &cubin, &ignored) && !cubin_next_ptx(&cubin, 0)) {
            entry->ptx_arch = cubin_ptx_arch(&cubin);
            entry->stored = (struct span){0};
        } else {
            entry->stored.at = arena_copy(arena, entry->stored.at, entry->stored.size_bytes);
        }
    }
}

static bool fill_image(struct image *image, struct span bytes, bool borrow, struct reason *why)
{
    jmp_buf escape;
    image->arena.escape = &escape;
    if (setjmp(escape))
        return reason_set(why, "out of memory");
    if (!read_bytes(image, bytes, why))
        return false;
    for (size_t i = 0; !borrow && i <= image->prelinked.count; i++)
        keep_entries(&image->arena, i ? &image->prelinked.at[i - 1] : &image->main);
    return true;
}

struct image *image_open(const void *bytes, size_t size_bytes, bool borrow, struct reason *why)
{
    struct image *image = calloc(1, sizeof *image);
    if (!image) {
        reason_set(why, "out of memory");
        return NULL;
    }
    pthread_mutex_init(&image->lock, NULL);
    bool filled = fill_image(image, (struct span){bytes, size_bytes}, borrow, why);
    image->arena.escape = NULL;
    if (filled)
        return image;
    image_close(image);
    return NULL;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    for (struct view *view = image->views; view; view = view->next)
        ptx_close(view->module);
    arena_release(&image->arena);
    pthread_mutex_destroy(&image->lock);
    free(image);
}

/* With -rdc the linked fatbin holds only machine code, and each unit's own fatbin has its PTX. */
static enum image_state select_units(const struct image *image, struct selection *selection)
{
    for (size_t i = 0; i < image->prelinked.count; i++)
        if (select_ptx(selection, &image->prelinked.at[i]) == IMAGE_CORRUPT)
            return IMAGE_CORRUPT;
    return selection->sources.count ? IMAGE_HAS_PTX : select_ptx(selection, &image->main);
}

static void seek_ptx(struct image *image, struct view *view, struct arena *scratch)
{
    if (view->sought_ptx)
        return;
    view->sought_ptx = true;
    view->state = IMAGE_CORRUPT;
    struct selection selection = {
        .device_arch = view->device_arch, .kept = &image->arena, .scratch = scratch, .why = &view->why};
    view->state = select_units(image, &selection);
    if (view->state != IMAGE_HAS_PTX)
        return;
    selection.sources.at[0].relocatable |= image->prelinked.count || selection.sources.count > 1;
    view->module = ptx_link(selection.sources.at, selection.sources.count, &view->why);
    if (!view->module) {
        view->state = IMAGE_CORRUPT;
        return;
    }
    struct ptx_target target = ptx_target(view->module);
    if (target.arch > view->device_arch || (target.arch_specific && target.arch != view->device_arch)) {
        view->state = IMAGE_NO_CODE;
        reason_set(&view->why, "PTX for sm_%u%s does not run on sm_%u", target.arch, target.arch_specific ? "a" : "",
                   view->device_arch);
    }
}

static void seek_cubin(struct image *image, struct view *view, struct arena *scratch)
{
    (void)scratch;
    if (view->sought_cubin)
        return;
    view->sought_cubin = true;
    const struct entry *entry = fatbin_choose(&image->main, ENTRY_CUBIN, view->device_arch);
    struct span bytes;
    struct reason ignored;
    view->has_cubin =
        entry && entry_unpack(entry, &image->arena, &bytes, &ignored) && cubin_open(bytes, &view->cubin, &ignored);
}

typedef void seeker(struct image *image, struct view *view, struct arena *scratch);

static void seek_guarded(struct image *image, struct view *view, seeker *seek, struct arena *scratch)
{
    jmp_buf escape;
    image->arena.escape = scratch->escape = &escape;
    if (!setjmp(escape))
        seek(image, view, scratch);
    else if (!view->module)
        reason_set(&view->why, "the image needs more memory than its limit of 2 GB, or than is free");
    image->arena.escape = scratch->escape = NULL;
}

/* What `seek` fills in never changes again, so it may be read without the lock. NULL if memory ran out. */
static const struct view *view_of(struct image *image, unsigned device_arch, seeker *seek)
{
    pthread_mutex_lock(&image->lock);
    struct view *view = image->views;
    while (view && view->device_arch != device_arch)
        view = view->next;
    if (!view && (view = ARENA_NEW(&image->arena, struct view, 1))) {
        *view = (struct view){.next = image->views, .device_arch = device_arch};
        image->views = view;
    }
    struct arena scratch = {.cap_bytes = MAX_WORK_BYTES};
    if (view)
        seek_guarded(image, view, seek, &scratch);
    arena_release(&scratch);
    pthread_mutex_unlock(&image->lock);
    return view;
}

struct ptx_module *image_ptx(struct image *image, unsigned device_arch, struct reason *why)
{
    const struct view *view = view_of(image, device_arch, seek_ptx);
    if (view && view->state == IMAGE_HAS_PTX)
        return view->module;
    reason_set(why, "%s", view ? view->why.text : "out of memory");
    return NULL;
}

enum image_state image_state(struct image *image, unsigned device_arch)
{
    const struct view *view = view_of(image, device_arch, seek_ptx);
    return view ? view->state : IMAGE_CORRUPT;
}

unsigned image_next_arch(struct image *image, unsigned arch)
{
    unsigned next = 0;
    for (size_t i = 0; i < image->main.entries.count; i++) {
        unsigned candidate = image->main.entries.at[i].arch;
        const struct view *view = candidate ? NULL : view_of(image, 0, seek_ptx);
        if (view && view->module)
            candidate = ptx_target(view->module).arch;
        if (candidate > arch && (!next || candidate < next))
            next = candidate;
    }
    return next;
}

bool image_resources(struct image *image, unsigned device_arch, const char *kernel, struct kernel_resources *out)
{
    const struct view *view = view_of(image, device_arch, seek_cubin);
    return view && view->has_cubin && cubin_resources(&view->cubin, kernel, out);
}

void image_each_cubin_kernel(struct image *image, unsigned device_arch, void (*visit)(void *context, const char *name),
                             void *context)
{
    const struct view *view = view_of(image, device_arch, seek_cubin);
    if (view && view->has_cubin)
        cubin_each_kernel(&view->cubin, visit, context);
}
