/*
 * For the tests: `probe ARCH FILE...` prints a line of JSON for each image, with what the engine reads from it.
 * It passes each file as a bare pointer and frees it at once, as a host may, unless the file is a host's own.
 */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "engine/front/image/host.h"
#include "engine/front/layout/layout.h"
#include "log/common/json_writer.h"

static void put_insn(json_writer *json, const struct ptx_insn *insn)
{
    json_open_array(json, NULL);
    json_put_text(json, NULL, insn->mnemonic->text);
    for (const struct ptx_location *frame = insn->location; frame; frame = frame->inlined_at) {
        json_open_array(json, NULL);
        json_put_text(json, NULL, basename(frame->file));
        json_put_count(json, NULL, frame->line);
        json_put_text(json, NULL, frame->function);
        json_close_array(json);
    }
    json_close_array(json);
}

static void put_layout(json_writer *json, struct ptx_module *module, const struct ptx_function *kernel, unsigned arch)
{
    struct arena arena = {0};
    struct shared_layout layout;
    struct reason why;
    if (shared_layout_of(module, kernel, arch, &arena, &layout, &why)) {
        json_open_object(json, "layout");
        json_put_count(json, "static", layout.static_bytes);
        json_open_object(json, "offsets");
        for (size_t i = 0; i < layout.count; i++)
            json_put_count(json, layout.variables[i].name, layout.variables[i].offset);
        json_close_object(json);
        json_close_object(json);
    }
    arena_release(&arena);
}

static void put_function(json_writer *json, struct image *image, struct ptx_module *module,
                         const struct ptx_function *function, unsigned arch)
{
    struct reason why;
    const struct ptx_body *body = ptx_body(module, function, &why);
    json_open_object(json, function->name);
    json_open_array(json, "insns");
    for (uint32_t i = 0; body && i < body->insn_count; i++)
        put_insn(json, &body->insns[i]);
    json_close_array(json);
    if (function->is_kernel)
        put_layout(json, module, function, arch);
    struct kernel_resources used;
    if (image_resources(image, arch, function->name, &used)) {
        json_open_object(json, "resources");
        json_put_count(json, "registers", used.registers);
        json_put_count(json, "barriers", used.barriers);
        json_put_count(json, "local", used.local_bytes);
        json_put_count(json, "shared", used.static_shared_bytes);
        json_close_object(json);
    }
    json_close_object(json);
}

static void put_image(void *context, struct image *image)
{
    static const char *const states[] = {
        [IMAGE_HAS_PTX] = "ptx", [IMAGE_NO_PTX] = "no ptx", [IMAGE_NO_CODE] = "no code", [IMAGE_CORRUPT] = "corrupt"};
    unsigned arch = *(const unsigned *)context;
    struct reason why = {""};
    struct ptx_module *module = image_ptx(image, arch, &why);
    struct ptx_target target = module ? ptx_target(module) : (struct ptx_target){0};
    json_writer *json = &(json_writer){.out = stdout};
    json_open_object(json, NULL);
    json_put_text(json, "state", states[image_state(image, arch)]);
    json_put_text(json, "why", why.text);
    json_put_count(json, "arch", target.arch);
    json_put_flag(json, "specific", target.arch_specific);
    json_open_object(json, "functions");
    for (size_t i = 0; module && i < ptx_function_count(module); i++)
        put_function(json, image, module, ptx_function_at(module, i), arch);
    json_close_object(json);
    json_close_object(json);
}

static bool put_file(const char *path, unsigned arch, struct reason *why)
{
    enum { MAX_FILE_BYTES = 16 << 20 };
    FILE *file = fopen(path, "rb");
    if (!file)
        return reason_set(why, "cannot open it");
    Elf64_Ehdr *bytes = calloc(MAX_FILE_BYTES + 1, 1);
    size_t size_bytes = fread(bytes, 1, MAX_FILE_BYTES, file);
    fclose(file);
    bool is_host = !memcmp(bytes->e_ident, ELFMAG, SELFMAG) && bytes->e_machine != EM_CUDA;
    bool listed = is_host && host_each_image(bytes, size_bytes, put_image, &arch, why);
    struct image *image = is_host ? NULL : image_open(bytes, IMAGE_SIZE_UNKNOWN, false, why);
    explicit_bzero(bytes, size_bytes);
    free(bytes);
    if (!image)
        return listed;
    put_image(&arch, image);
    image_close(image);
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        struct reason why;
        if (!put_file(argv[i], (unsigned)strtoul(argv[1], NULL, 10), &why)) {
            fprintf(stderr, "%s: %s\n", argv[i], why.text);
            return 1;
        }
    }
    return 0;
}
