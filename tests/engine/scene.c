#include "tests/engine/scene.h"

#include <stdio.h>
#include <string.h>

enum { DEVICE_ARCH = 90, ALLOCATION_ALIGN = 256, RANGE_SPACING_SHIFT = 40 };

static const char kernel_text[] =
    ".version 8.7\n.target sm_90a\n.address_size 64\n%s\n"
    ".visible .entry k(.param .u64 a, .param .u64 b, .param .u32 n, .param .u32 m)\n{\n"
    ".reg .b64 %%a, %%b, %%rd<16>; .reg .b32 %%n, %%m, %%t, %%c, %%i, %%threads, %%r<16>; .reg .pred %%p<16>;\n"
    "ld.param.u64 %%a, [a]; ld.param.u64 %%b, [b]; ld.param.u32 %%n, [n]; ld.param.u32 %%m, [m];\n"
    "mov.u32 %%t, %%tid.x; mov.u32 %%c, %%ctaid.x; mov.u32 %%threads, %%ntid.x;\n"
    "mad.lo.u32 %%i, %%c, %%threads, %%t;\n%s\nret;\n}\n";

static struct scene current;

struct scene *scene_open(const char *top_level, const char *body, uint32_t blocks, uint32_t threads)
{
    struct reason why;
    kernel_close(current.kernel);
    ptx_close(current.module);
    arena_release(&current.arena);
    current = (struct scene){.launch = {.grid = {blocks, 1, 1},
                                        .block = {threads, 1, 1},
                                        .cluster = {1, 1, 1},
                                        .arguments = (const uint8_t *)&current.arguments,
                                        .sm_count = RESIDENT_BLOCKS,
                                        .resident_blocks = RESIDENT_BLOCKS},
                             .options = {.budget_steps = DEFAULT_BUDGET_STEPS, .jobs = 1}};
    current.text = arena_format(&current.arena, kernel_text, top_level, body);
    current.module = ptx_open(current.text, strlen(current.text), &why);
    current.kernel = current.module ? kernel_open(current.module, "k", DEVICE_ARCH, &why) : NULL;
    if (!current.kernel) {
        scene_show(&current, NULL);
        fail_msg("%s", why.text);
    }
    return &current;
}

struct buffer *scene_range(struct scene *scene, uint64_t words)
{
    assert_true(scene->buffer_count < MAX_BUFFERS);
    struct buffer *buffer = &scene->buffers[scene->buffer_count++];
    buffer->allocation.base = (uint64_t)scene->buffer_count << RANGE_SPACING_SHIFT;
    buffer->allocation.size_bytes = words * sizeof(uint32_t);
    return buffer;
}

struct buffer *scene_buffer(struct scene *scene, size_t words)
{
    struct buffer *buffer = scene_range(scene, words);
    char *bytes = arena_array(&scene->arena, buffer->allocation.size_bytes + 2 * ALLOCATION_ALIGN, 1);
    buffer->words = (uint32_t *)(bytes + -(uintptr_t)bytes % ALLOCATION_ALIGN);
    buffer->allocation.base = (uintptr_t)buffer->words;
    return buffer;
}

static const struct buffer *buffer_at(const struct scene *scene, uint64_t address)
{
    for (size_t i = 0; i < scene->buffer_count; i++)
        if (address - scene->buffers[i].allocation.base < scene->buffers[i].allocation.size_bytes)
            return &scene->buffers[i];
    return NULL;
}

static bool find_allocation(void *scene, uint64_t address, struct allocation *found)
{
    const struct buffer *buffer = buffer_at(scene, address);
    if (buffer)
        *found = buffer->allocation;
    return buffer != NULL;
}

static bool read_bytes(void *context, uint64_t address, void *out, size_t size_bytes)
{
    struct scene *scene = context;
    const struct buffer *buffer = buffer_at(scene, address);
    scene->device_reads++;
    if (!buffer || !buffer->words || buffer != buffer_at(scene, address + size_bytes - 1))
        return false;
    memcpy(out, (const char *)buffer->words + (address - buffer->allocation.base), size_bytes);
    return true;
}

static bool is_unmapped(void *context, uint64_t address)
{
    const struct scene *scene = context;
    return scene->knows_all_memory && !buffer_at(scene, address);
}

static struct device_view view_of(struct scene *scene)
{
    return (struct device_view){.context = scene, .find = find_allocation, .read = read_bytes, .unmapped = is_unmapped};
}

struct rehearsal scene_rehearse(struct scene *scene)
{
    struct device_view device = view_of(scene);
    return kernel_rehearse(scene->kernel, &scene->launch, &device, &scene->options, &scene->arena);
}

enum gpu_fault scene_execute(struct scene *scene, unsigned jobs)
{
    struct device_view device = view_of(scene);
    struct reason why;
    return kernel_execute(scene->kernel, &scene->launch, &device, jobs, &why);
}

void scene_show(const struct scene *scene, const struct rehearsal *result)
{
    static const char *const verdicts[] = {"clean", "hazard", "partial", "unchecked"};
    fprintf(stderr, "%s%u blocks of %u threads, schedule %u, %u jobs\n", scene->text, scene->launch.grid[0],
            scene->launch.block[0], scene->options.schedule_seed, scene->options.jobs);
    if (!result)
        return;
    fprintf(stderr, "%s: %s\n", verdicts[result->verdict], result->reason ? result->reason : "all was checked");
    for (size_t i = 0; i < result->finding_count; i++) {
        const struct finding *finding = &result->findings[i];
        fprintf(stderr, "%s: %s (line %u)\n", rule_name(finding->rule), finding->message,
                finding->site_count ? finding->sites[0].ptx_line : 0);
    }
}

static struct rehearsal require(const struct scene *scene, struct rehearsal result, bool holds, const char *expected)
{
    if (!holds) {
        scene_show(scene, &result);
        fail_msg("expected: %s", expected);
    }
    return result;
}

struct rehearsal expect_clean(struct scene *scene)
{
    struct rehearsal result = scene_rehearse(scene);
    return require(scene, result, result.verdict == VERDICT_CLEAN && !result.finding_count, "clean");
}

struct rehearsal expect_partial(struct scene *scene, const char *in_reason)
{
    struct rehearsal result = scene_rehearse(scene);
    bool holds = result.verdict == VERDICT_PARTIAL && !result.finding_count && strstr(result.reason, in_reason);
    return require(scene, result, holds, in_reason);
}

struct rehearsal expect_hazard(struct scene *scene, enum rule_id rule)
{
    struct rehearsal result = scene_rehearse(scene);
    bool holds = result.verdict == VERDICT_HAZARD && result.finding_count == 1 && result.findings[0].rule == rule;
    return require(scene, result, holds, rule_name(rule));
}

static bool alike(const struct rehearsal *a, const struct rehearsal *b)
{
    bool same = a->verdict == b->verdict && !a->reason == !b->reason && a->finding_count == b->finding_count &&
                a->pointer_count == b->pointer_count;
    for (size_t i = 0; same && i < a->finding_count; i++)
        same = a->findings[i].rule == b->findings[i].rule &&
               a->findings[i].sites->ptx_line == b->findings[i].sites->ptx_line;
    for (size_t i = 0; same && a->verdict == VERDICT_CLEAN && i < a->pointer_count; i++)
        same = a->pointers[i].lowest == b->pointers[i].lowest && a->pointers[i].end == b->pointers[i].end;
    return same;
}

struct rehearsal expect_same_uncut(struct scene *scene, unsigned seed, bool *was_cut)
{
    const struct rehearsal quick = scene_rehearse(scene);
    scene->options.every_iteration = true;
    const struct rehearsal plain = scene_rehearse(scene);
    if (!alike(&quick, &plain)) {
        scene_show(scene, &quick);
        scene_show(scene, &plain);
        fail_msg("seed %u: the verdicts differ", seed);
    }
    *was_cut = quick.steps < plain.steps;
    return quick;
}
