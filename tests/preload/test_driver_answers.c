/* What we make of answers that only a GPU's driver gives. The driver here is a table of made-up ones. */
#include "preload/check/view.h"
#include "preload/hooks/hooks.h"
#include "preload/state/green.h"
#include "preload/state/streams.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { PAGE = 4096, DEVICE_SMS = 132, GREEN_SMS = 16, BLOCKS_PER_SM = 8 };

#define PRIMARY ((CUcontext)0x10)
#define GREEN ((CUcontext)0x20)
#define GREEN_STREAM ((CUstream)0x30)
#define PLAIN_STREAM ((CUstream)0x40)

static CUcontext current;
static struct range vouched; /* the one allocation that the driver knows */
static CUresult unknown_pointer;
static struct device device;
static struct function function = {.context = PRIMARY, .device = &device};
static const struct check check = {.function = &function};

static CUresult nothing(void)
{
    return CUDA_SUCCESS;
}

static CUresult get_current(CUcontext *context)
{
    *context = current;
    return CUDA_SUCCESS;
}

static CUresult get_range(CUdeviceptr *base, size_t *size_bytes, CUdeviceptr address)
{
    *base = vouched.base;
    *size_bytes = vouched.end - vouched.base;
    return address - *base < *size_bytes ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult get_pointer_attribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
        *(uintptr_t *)out = vouched.kind == MEMORY_POOL;
    return address - vouched.base < vouched.end - vouched.base ? CUDA_SUCCESS : unknown_pointer;
}

static CUresult get_mapped_pointer(CUdeviceptr *base, size_t *size_bytes, CUgraphicsResource resource)
{
    (void)resource;
    return get_range(base, size_bytes, vouched.base);
}

static CUresult from_green(CUcontext *context, CUgreenCtx handle)
{
    *context = (CUcontext)handle;
    return CUDA_SUCCESS;
}

static CUresult retain_primary(CUcontext *context, CUdevice ordinal)
{
    (void)ordinal;
    *context = PRIMARY;
    return CUDA_SUCCESS;
}

static CUresult get_resource(CUgreenCtx handle, CUdevResource *resource, CUdevResourceType type)
{
    (void)handle, (void)type;
    resource->sm.smCount = GREEN_SMS;
    return CUDA_SUCCESS;
}

static CUresult get_stream_context(CUstream stream, CUcontext *context)
{
    *context = stream == GREEN_STREAM ? GREEN : PRIMARY;
    return CUDA_SUCCESS;
}

static bool primary_is_active;

static CUresult get_state(CUdevice ordinal, unsigned *flags, int *active)
{
    (void)ordinal;
    *flags = 0;
    *active = primary_is_active;
    return CUDA_SUCCESS;
}

static const struct driver made_up = {
    .cuCtxGetCurrent = get_current,
    .cuCtxPushCurrent_v2 = (void *)nothing,
    .cuCtxPopCurrent_v2 = (void *)nothing,
    .cuThreadExchangeStreamCaptureMode = (void *)nothing,
    .cuMemGetAddressRange_v2 = get_range,
    .cuPointerGetAttribute = get_pointer_attribute,
    .cuGraphicsResourceGetMappedPointer_v2 = get_mapped_pointer,
    .cuCtxFromGreenCtx = from_green,
    .cuDevicePrimaryCtxRetain = retain_primary,
    .cuDevicePrimaryCtxRelease_v2 = (void *)nothing,
    .cuDevicePrimaryCtxGetState = get_state,
    .cuGreenCtxGetDevResource = get_resource,
    .cuStreamGetCtx = get_stream_context,
};

static int start(void **state)
{
    (void)state;
    driver_found = &made_up;
    current = PRIMARY;
    vouched = (struct range){0};
    unknown_pointer = CUDA_ERROR_INVALID_VALUE;
    device = (struct device){0};
    allocations_forget(0, UINT64_MAX);
    return 0;
}

static bool is_unmapped(uint64_t address)
{
    struct view view;
    view_open(&view, &check);
    bool answer = view.device.unmapped(view.device.context, address);
    assert_int_equal(view.answers.said_unmapped, answer);
    view_close(&view);
    return answer;
}

static uint64_t map_pages(size_t count, int protection, int sharing)
{
    void *pages = mmap(NULL, count * PAGE, protection, sharing | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    return (uintptr_t)pages;
}

static void an_address_where_the_process_has_nothing_is_unmapped(void **state)
{
    (void)state;
    uint64_t pages = map_pages(3, PROT_READ, MAP_PRIVATE);
    device.reaches_pageable_memory = true;
    assert_false(is_unmapped(pages + PAGE));
    munmap((void *)(pages + PAGE), PAGE);
    assert_true(is_unmapped(pages + PAGE));
    assert_false(is_unmapped(pages + PAGE - 1) || is_unmapped(pages + 2 * PAGE));
    assert_true(is_unmapped(UINT64_C(0xdeadbeefdeadbeef)));
    assert_false(is_unmapped(UINT64_C(1) << 48));
    unknown_pointer = CUDA_ERROR_INVALID_CONTEXT;
    assert_false(is_unmapped(pages + PAGE));
}

static void host_memory_is_unmapped_unless_a_page_of_it_is_registered(void **state)
{
    (void)state;
    uint64_t pages = map_pages(3, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    assert_true(is_unmapped(pages));
    allocations_add((struct range){.base = pages + 64, .end = pages + 128, .kind = MEMORY_REGISTERED});
    assert_false(is_unmapped(pages));
    vouched = (struct range){.base = pages + PAGE, .end = pages + PAGE + 64};
    assert_false(is_unmapped(pages + PAGE) || is_unmapped(pages + PAGE + 128));
    assert_true(is_unmapped(pages + 2 * PAGE));
}

/* The device heap and the like lie in such mappings. */
static void what_the_driver_may_have_reserved_is_not_unmapped(void **state)
{
    (void)state;
    assert_false(is_unmapped(map_pages(1, PROT_NONE, MAP_PRIVATE)));
    assert_false(is_unmapped(map_pages(1, PROT_READ | PROT_WRITE, MAP_SHARED)));
}

static bool is_live(uint64_t address)
{
    return allocations_find(address, &(struct range){0}) == LIVE;
}

static void graphics_memory_leaves_the_table_when_it_is_unmapped(void **state)
{
    (void)state;
    vouched = (struct range){.base = 1 << 24, .end = 2 << 24};
    memory_imported(&(CUdeviceptr){vouched.base});
    assert_true(is_live(vouched.base));
    memory_forget_graphics(&(CUgraphicsResource){NULL}, 1);
    assert_false(is_live(vouched.base));
}

static void a_pool_does_not_vouch_for_a_free_that_we_forgot(void **state)
{
    (void)state;
    enum { BASE = 1 << 24, FREES = 5000 };
    for (CUdeviceptr address = BASE; address < BASE + FREES * PAGE; address += PAGE) {
        memory_allocated(&address, PAGE, MEMORY_POOL);
        allocations_free(address);
    }
    vouched = (struct range){.base = BASE, .end = BASE + PAGE, .kind = MEMORY_POOL};
    struct view view;
    view_open(&view, &check);
    assert_false(view.device.find(&view, BASE, &(struct allocation){0}));
    assert_non_null(strstr(view.answers.limit, "4,096 frees"));
    vouched.kind = MEMORY_FOREIGN;
    assert_true(view.device.find(&view, BASE, &(struct allocation){0}));
    view_close(&view);
}

static void a_green_context_has_its_own_sms_and_its_primarys_memory(void **state)
{
    (void)state;
    const CUdeviceptr address = 1 << 24;
    for (int is_last_user = 0; is_last_user < 2; is_last_user++) {
        contexts_green_created((CUgreenCtx)GREEN, 0);
        assert_int_equal(green_find(GREEN).sm_count, GREEN_SMS);
        assert_ptr_equal(stream_context(GREEN_STREAM, PRIMARY), GREEN);
        assert_ptr_equal(stream_context(PLAIN_STREAM, GREEN), PRIMARY);
        assert_ptr_equal(stream_context(CU_STREAM_LEGACY, GREEN), GREEN);

        current = GREEN;
        memory_allocated(&address, PAGE, MEMORY_DEVICE);
        struct view view;
        struct allocation found;
        view_open(&view, &check);
        assert_true(view.device.find(&view, address, &found) && !found.outside_writers);
        view_close(&view);

        primary_is_active = !is_last_user;
        contexts_destroy_green((void *)nothing, (CUgreenCtx)GREEN);
        assert_null(green_find(GREEN).context);
        assert_int_equal(is_live(address), !is_last_user);
    }
}

static void occupancy_counts_the_contexts_sms(void **state)
{
    (void)state;
    device = (struct device){.arch = 90,
                             .limits = {.max_threads = 1024,
                                        .sm_count = DEVICE_SMS,
                                        .registers_per_block = 65536,
                                        .shared_default_bytes = 49152,
                                        .shared_opt_in_bytes = 232448},
                             .threads_per_sm = 2048,
                             .registers_per_sm = 65536,
                             .shared_per_sm_bytes = 233472};
    struct launch_facts facts = {
        .shape.block = {256, 1, 1}, .device = device.limits, .kernel = {.registers = 16, .max_threads = 1024}};
    facts.device.sm_count = GREEN_SMS;
    devices_occupancy(&device, NULL, &facts);
    assert_int_equal(facts.occupancy.resident_blocks, GREEN_SMS * BLOCKS_PER_SM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_address_where_the_process_has_nothing_is_unmapped, start),
        cmocka_unit_test_setup(host_memory_is_unmapped_unless_a_page_of_it_is_registered, start),
        cmocka_unit_test_setup(what_the_driver_may_have_reserved_is_not_unmapped, start),
        cmocka_unit_test_setup(graphics_memory_leaves_the_table_when_it_is_unmapped, start),
        cmocka_unit_test_setup(a_pool_does_not_vouch_for_a_free_that_we_forgot, start),
        cmocka_unit_test_setup(a_green_context_has_its_own_sms_and_its_primarys_memory, start),
        cmocka_unit_test_setup(occupancy_counts_the_contexts_sms, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
