#include "preload/state/modules.h"

#include "preload/process/exit.h"
#include "preload/process/loader.h"
#include "preload/state/functions.h"
#include "preload/state/green.h"
#include "preload/state/hash_table.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

struct module {
    _Atomic unsigned references;
    const void *caller, *bytes; /* the latter can be read only if they are `preserved` */
    /* The program keeps the bytes, so they are not touched before a launch: frameworks load thousands of images. */
    bool preserved;
    struct image *_Atomic image;
    char *failure; /* why there is no image */
    struct handle *handles;
};

/* A library has a handle of its own, and an alias for its CUmodule in each context. */
struct handle {
    const void *value;
    CUcontext context; /* NULL for a library */
    struct module *module;
    bool is_alias;
    struct handle *next; /* of its module */
    UT_hash_handle hh;
};

static struct handle *handles;

void module_release(struct module *module)
{
    if (!module || --module->references)
        return;
    if (module->image)
        image_close(module->image);
    free(module->failure);
    free(module);
}

static struct handle *find_handle(const void *value)
{
    assert(process_is_locked());
    struct handle *handle;
    HASH_FIND_PTR(handles, &value, handle);
    return handle;
}

struct module *modules_find(const void *value)
{
    process_lock();
    const struct handle *handle = find_handle(value);
    struct module *module = handle ? handle->module : NULL;
    if (module)
        module->references++;
    process_unlock();
    return module;
}

static void remove_handle(struct handle *handle)
{
    LL_DELETE(handle->module->handles, handle);
    HASH_DEL(handles, handle);
    module_release(handle->module);
    free(handle);
}

static void add_handle(struct module *module, const void *value, CUcontext context, bool is_alias)
{
    process_lock();
    struct handle *old = find_handle(value), *handle = NULL;
    if (!old || old->module != module)
        handle = malloc(sizeof *handle);
    if (handle) {
        if (old)
            remove_handle(old);
        *handle = (struct handle){value, context, module, is_alias, module->handles, {0}};
        HASH_ADD_PTR(handles, value, handle);
        if (HASH_HOLDS(handle)) {
            module->handles = handle;
            module->references++;
        } else {
            free(handle);
        }
    }
    process_unlock();
}

void modules_forget(const void *value)
{
    process_lock();
    struct handle *handle = find_handle(value);
    struct module *module = handle && !handle->is_alias ? handle->module : NULL;
    if (module)
        module->references++;
    for (struct handle *next = module ? module->handles : NULL; (handle = next);) {
        next = handle->next;
        remove_handle(handle);
    }
    process_unlock();
    if (!module)
        return;
    exit_note_teardown();
    /* Any other reference is that of a kernel that was launched. */
    if (module->references > 1)
        functions_forget(module, NULL);
    module_release(module);
}

void modules_forget_context(CUcontext context)
{
    struct handle *handle, *next;
    process_lock();
    HASH_ITER (hh, handles, handle, next)
        if (handle->context == context)
            remove_handle(handle);
    process_unlock();
}

static struct image *open_file(const char *path, struct reason *why)
{
    struct stat status;
    void *bytes = MAP_FAILED;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0 && fstat(file, &status) == 0)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        reason_set(why, "its module's file cannot be read again: %s", strerror(errno));
    if (file >= 0)
        close(file);
    if (bytes == MAP_FAILED)
        return NULL;
    struct image *image = image_open(bytes, (size_t)status.st_size, false, why);
    munmap(bytes, (size_t)status.st_size);
    return image;
}

static bool is_preserved(const struct load *load)
{
    for (unsigned i = 0; i < load->option_count; i++)
        if (load->options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && load->values && load->values[i])
            return true;
    return false;
}

void modules_add(const void *handle, CUcontext context, const struct load *load)
{
    int saved_errno = errno;
    modules_forget(handle);
    struct module *module = malloc(sizeof *module);
    if (module) {
        *module = (struct module){
            .references = 1, .caller = load->caller, .bytes = load->bytes, .preserved = is_preserved(load)};
        struct reason why;
        if (!module->preserved) {
            module->image =
                load->path ? open_file(load->path, &why) : image_open(load->bytes, IMAGE_SIZE_UNKNOWN, false, &why);
            module->failure = module->image ? NULL : strdup(why.text);
        }
        add_handle(module, handle, context, false);
        module_release(module);
    }
    errno = saved_errno;
}

void modules_note_module(CUmodule handle, CUlibrary library)
{
    struct module *module = modules_find(library);
    if (module)
        add_handle(module, handle, green_owner(driver_current_context()), true);
    module_release(module);
}

/* No driver call leads from a function back to its library, so the link is made while the kernel is at hand. */
void modules_note_function(CUfunction function, CUkernel kernel)
{
    CUlibrary library;
    CUmodule handle;
    if (driver()->cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS &&
        driver()->cuFuncGetModule(&handle, function) == CUDA_SUCCESS)
        modules_note_module(handle, library);
}

static struct image *image_of(struct module *module, struct reason *why)
{
    struct image *known = module->image;
    if (known || !module->preserved) {
        reason_set(why, "%s", module->failure ? module->failure : "out of memory");
        return known;
    }
    struct image *image = image_open(module->bytes, IMAGE_SIZE_UNKNOWN, true, why);
    if (image && !atomic_compare_exchange_strong(&module->image, &known, image))
        image_close(image);
    return module->image;
}

struct ptx_module *module_ptx(struct module *module, unsigned arch, struct reason *why)
{
    struct image *image = image_of(module, why);
    struct ptx_module *ptx = image ? image_ptx(image, arch, why) : NULL;
    if (!ptx && (loader_is_vendor(module->bytes) || loader_is_vendor(module->caller)))
        reason_set(why, "NVIDIA's and the frameworks' own kernels carry no PTX; they get the launch rules only");
    return ptx;
}
