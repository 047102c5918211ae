/* `asynccheck inspect`: each kernel in a file, whether it can be rehearsed, and on request its decoded program. */
#include "base/demangle.h"
#include "engine/engine.h"
#include "log/common/files.h"
#include "log/common/output.h"
#include "log/common/text.h"
#include "tools/run/run.h"

/* The exit statuses, from best to worst. */
enum { LISTED, FAILED, BAD_INPUT };
enum { NEWEST_MODELLED_ARCH = 120 };

struct listing {
    const char *path;
    bool dump;
    int status;
    uint64_t whole, partly, not_at_all, without_lines;
    /* The image being listed. */
    struct image *image;
    unsigned arch;
};

static bool has_lines(const struct ptx_body *body)
{
    for (uint32_t i = 0; i < body->insn_count; i++)
        if (body->insns[i].location)
            return true;
    return false;
}

static void put_refusal(struct listing *listing, const char *why)
{
    listing->not_at_all++;
    put_within(stdout, "cannot be rehearsed: ", why, "");
}

/* Returns the kernel, open, or NULL if it cannot be rehearsed. */
static struct kernel *put_readiness(struct listing *listing, const char *name)
{
    struct reason why;
    struct ptx_module *module = image_ptx(listing->image, listing->arch, &why);
    const struct ptx_function *function = module ? ptx_find_function(module, name) : NULL;
    if (!function) {
        put_refusal(listing, module ? "its unit has no PTX; build that with -lineinfo" : why.text);
        return NULL;
    }
    struct kernel *kernel = kernel_open(module, name, listing->arch, &why);
    if (!kernel) {
        put_refusal(listing, why.text);
        if (!ptx_body(module, function, &why))
            listing->status = FAILED;
        return NULL;
    }
    const char *unmodelled = kernel_unmodelled(kernel);
    if (unmodelled) {
        listing->partly++;
        put_within(stdout, "can be rehearsed in part: `", unmodelled, "` is not modelled");
    } else {
        listing->whole++;
        fputs("can be rehearsed", stdout);
    }
    if (!has_lines(kernel_body(kernel))) {
        listing->without_lines++;
        fputs("; no source lines", stdout);
    }
    return kernel;
}

static void put_other_architectures(const struct listing *listing)
{
    for (unsigned arch = 0; (arch = image_next_arch(listing->image, arch));)
        if (arch != listing->arch && image_state(listing->image, arch) != IMAGE_HAS_PTX)
            printf("  sm_%u: cannot be rehearsed: no PTX for this architecture's code\n", arch);
}

/* The text comes from the file, so it may hold anything. PTX is often spaced with tabs, which need no escape. */
static void put_dump_line(void *context, const char *text)
{
    (void)context;
    put_code(stdout, text, 0);
    putchar('\n');
}

static void put_kernel(void *context, const char *name)
{
    struct listing *listing = context;
    struct arena arena = {0};
    const char *plain = demangle(&arena, name);
    put_visible(stdout, plain ? plain : name);
    arena_release(&arena);

    printf("\n  sm_%u: ", listing->arch);
    struct kernel *kernel = put_readiness(listing, name);
    struct kernel_resources used;
    if (image_resources(listing->image, listing->arch, name, &used))
        printf(" (%u registers, %u bytes of static shared memory)", used.registers, used.static_shared_bytes);
    putchar('\n');
    if (image_state(listing->image, listing->arch) == IMAGE_HAS_PTX)
        put_other_architectures(listing);
    if (!kernel)
        return;
    if (listing->dump && !kernel_dump(kernel, put_dump_line, NULL)) {
        fflush(stdout);
        say("%s: ran out of memory while dumping a kernel", listing->path);
        listing->status = FAILED;
    }
    kernel_close(kernel);
}

/* The newest modelled architecture that has PTX, or the nearest thing to it. 0 if the image has no code. */
static unsigned choose_arch(struct listing *listing)
{
    unsigned best = 0;
    bool best_has_ptx = false;
    for (unsigned arch = 0; (arch = image_next_arch(listing->image, arch));) {
        bool has_ptx = image_state(listing->image, arch) == IMAGE_HAS_PTX;
        if (!best || has_ptx > best_has_ptx || (has_ptx == best_has_ptx && arch <= NEWEST_MODELLED_ARCH)) {
            best = arch;
            best_has_ptx = has_ptx;
        }
    }
    return best;
}

static uint64_t kernels_listed(const struct listing *listing)
{
    return listing->whole + listing->partly + listing->not_at_all;
}

static void put_image(void *context, struct image *image)
{
    struct listing *listing = context;
    listing->image = image;
    listing->arch = choose_arch(listing);
    struct reason why;
    struct ptx_module *module = image_ptx(image, listing->arch, &why);
    if (image_state(image, listing->arch) == IMAGE_CORRUPT) {
        fflush(stdout);
        say("%s: %s", listing->path, why.text);
        listing->status = FAILED;
    }
    /* Machine code names the kernels that are really there: the linker drops some, and some units have no PTX. */
    uint64_t before = kernels_listed(listing);
    image_each_cubin_kernel(image, listing->arch, put_kernel, listing);
    if (!module || kernels_listed(listing) != before)
        return;
    for (size_t i = 0; i < ptx_function_count(module); i++) {
        const struct ptx_function *function = ptx_function_at(module, i);
        if (function->is_kernel && function->is_defined)
            put_kernel(listing, function->name);
    }
}

static void put_summary(const struct listing *listing)
{
    put_visible(stdout, listing->path);
    if (!kernels_listed(listing)) {
        puts(": no kernels. If it launches some, they are in a library that it loads, or are compiled as it runs");
        return;
    }
    printf(": %s: %llu can be rehearsed", counted(kernels_listed(listing), "kernel", "kernels").text,
           (unsigned long long)listing->whole);
    if (listing->partly)
        printf(", %llu in part", (unsigned long long)listing->partly);
    if (listing->not_at_all)
        printf(", %llu cannot", (unsigned long long)listing->not_at_all);
    putchar('\n');
    if (listing->without_lines)
        puts("help: build with -lineinfo, or through `asynccheck build`, to see findings at source lines");
}

static void put_refused_call(const char *name)
{
    put_within(stdout, "on a virtual device: it calls ", name, ", which fails the run if it is reached\n");
}

static void put_obstacles(const char *path, struct span contents)
{
    struct elf elf;
    char libraries[PATH_MAX];
    jmp_buf escape;
    struct arena arena = {.escape = &escape};
    if (!is_elf(contents) || !elf_open(contents, &elf, &(struct reason){0}) || elf.header.e_machine != EM_X86_64 ||
        elf.header.e_type == ET_REL)
        return;
    if (!setjmp(escape)) {
        const struct preflight_result preflight = preflight_check(path, NULL, &arena);
        for (size_t i = 0; i < preflight.obstacles.count; i++)
            put_within(stdout, "on a virtual device: ", preflight.obstacles.at[i], "\n");
    }
    arena_release(&arena);
    if (installation_folder(libraries, &(struct reason){0}))
        refusals_each(&elf, libraries, put_refused_call);
}

static int list_file(const char *path, bool dump)
{
    struct span contents;
    const char *trouble = file_map(path, &contents);
    if (trouble) {
        say("cannot inspect %s: %s", path, trouble);
        return BAD_INPUT;
    }
    struct listing listing = {.path = path, .dump = dump};
    struct reason why;
    if (!host_each_image(contents.at, contents.size_bytes, put_image, &listing, &why)) {
        fflush(stdout);
        say("%s: %s", path, why.text);
        listing.status = BAD_INPUT;
    } else if (listing.status == LISTED || kernels_listed(&listing)) {
        put_obstacles(path, contents);
        put_summary(&listing);
    }
    file_unmap(contents);
    return listing.status;
}

int inspect_main(int argc, char **argv)
{
    struct inspect_options options = {0};
    int first = usage_parse(COMMAND_INSPECT, argc, argv, &options, NULL);
    if (first == argc)
        usage_fail(COMMAND_INSPECT,
                   "inspect needs a file: an executable, a shared library, an object file, a fatbin, a cubin or PTX");
    int worst = LISTED;
    for (int i = first; i < argc; i++) {
        int status = list_file(argv[i], options.dump);
        worst = status > worst ? status : worst;
    }
    return worst;
}
