#include "preload/check/view.h"

#include "preload/state/green.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/tensor_maps.h"
#include "preload/state/textures.h"

/* After a fault the driver no longer says where variables are, so they get addresses that lie in no allocation. */
#define NOWHERE UINT64_C(0xffe0000000000000)
enum { NOWHERE_SPACING_BITS = 32 };

/* Memory can come by routes that we do not hook: graphics, external memory, the address of a variable. */
static enum presence ask_driver(CUcontext context, uint64_t address, enum presence presence, struct range *range)
{
    CUdeviceptr base;
    size_t size_bytes;
    struct context_guard guard = driver_enter(context);
    bool is_mapped =
        driver()->cuMemGetAddressRange_v2(&base, &size_bytes, address) == CUDA_SUCCESS && address - base < size_bytes;
    unsigned is_managed = 0;
    if (is_mapped && presence != LIVE)
        driver()->cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    driver_leave(guard);
    if (!is_mapped) {
        if (presence == LIVE)
            allocations_forget(range->base, range->end);
        return presence == LIVE ? ABSENT : presence;
    }
    if (presence == LIVE && range->base == base && range->end == base + size_bytes)
        return LIVE;
    /* The driver may round up an allocation that we know exactly. Its slack is no allocation. */
    struct range first;
    if (allocations_find(base, &first) == LIVE && !allocation_was_queried(&first))
        return ABSENT;
    *range = (struct range){.base = base,
                            .end = base + size_bytes,
                            .owner = green_owner(context),
                            .kind = is_managed ? MEMORY_MANAGED_SYMBOL : MEMORY_FOREIGN};
    allocations_add(*range);
    return LIVE;
}

static bool needs_asking(enum presence presence, const struct range *range)
{
    /* A pool keeps freed memory mapped, so the driver would wrongly call it live. */
    return range->kind != MEMORY_BLOCK &&
           (presence == ABSENT || allocation_was_queried(range) || (presence == FREED && range->kind != MEMORY_POOL));
}

static bool may_be_forgotten_free(CUcontext context, uint64_t address)
{
    if (!allocations_forgot_pool_free())
        return false;
    CUmemoryPool pool = NULL;
    struct context_guard guard = driver_enter(context);
    driver()->cuPointerGetAttribute((void *)&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address);
    driver_leave(guard);
    return pool != NULL;
}

struct lent_state {
    struct lent_state *next;
    struct written_bytes *written;
};

static const struct written_bytes *lend_state(struct view *view, uint64_t base)
{
    struct written_bytes *written =
        view->check->request && view->check->request->key.route != ROUTE_CAPTURE ? unwritten_get(base) : NULL;
    struct lent_state *lent = written ? malloc(sizeof *lent) : NULL;
    if (!lent) {
        written_release(written);
        return NULL;
    }
    *lent = (struct lent_state){view->lent, written};
    view->lent = lent;
    return written;
}

/* A survey and a post-mortem are of an earlier launch, whose tensors may have gone. */
static enum pool_view pool_view_of(const struct check *check)
{
    if (!check->request)
        return VIEW_OF_DRIVER;
    return check->request->key.route == ROUTE_CAPTURE ? VIEW_OF_CAPTURE : VIEW_OF_LAUNCH;
}

static bool find(void *context, uint64_t address, struct allocation *found)
{
    struct view *view = context;
    const struct check *check = view->check;
    CUcontext own = check->function->context;
    struct range range = {0};
    enum presence presence = allocations_find_in(address, pool_view_of(check), &range);
    if (presence == ABSENT && may_be_forgotten_free(own, address)) {
        view->answers.limit = "only the last 4,096 frees are remembered";
        return false;
    }
    if (!check->faulted_ticks && needs_asking(presence, &range))
        presence = ask_driver(own, address, presence, &range);
    if (presence == ABSENT)
        return false;
    /* A post-mortem needs the memory as it was at the launch. */
    bool has_changed_since = check->faulted_ticks && range.ticks > check->faulted_ticks;
    if (has_changed_since && presence == LIVE)
        return false;
    bool is_peers =
        (range.kind == MEMORY_DEVICE || range.kind == MEMORY_BLOCK) && range.owner && range.owner != green_owner(own);
    *found = (struct allocation){
        .base = range.base,
        .size_bytes = range.end - range.base,
        .reservation = range.kind == MEMORY_MAPPED ? allocations_reservation(range.base) : 0,
        .written = presence == LIVE ? lend_state(view, range.base) : NULL,
        .freed = presence == FREED && !has_changed_since,
        .outside_writers = is_peers || range.is_exported || allocation_is_hosts(&range) || range.kind == MEMORY_FOREIGN,
    };
    view->answers.said_outside_writers |= found->outside_writers;
    return true;
}

static bool is_unmapped(void *context, uint64_t address)
{
    struct view *view = context;
    const struct function *function = view->check->function;
    /* After a fault the driver no longer answers. */
    if (view->check->faulted_ticks)
        return false;
    struct context_guard guard = driver_enter(function->context);
    bool is_certain = unmapped_is_certain(function->device, address, &view->last_mapping);
    driver_leave(guard);
    view->answers.was_asked_unmapped = true;
    view->answers.said_unmapped |= is_certain;
    return is_certain;
}

/* The engine asks for whole pages, and only what it read of each was kept. See view_has_recalled_all. */
static bool recall_data(const struct effects *effects, uint64_t address, void *out, size_t size_bytes)
{
    for (const struct data_range *range = effects->data; range < effects->data + effects->data_count; range++)
        if (range->address >= address && range->address + range->size_bytes <= address + size_bytes) {
            memset(out, 0, size_bytes);
            memcpy((uint8_t *)out + (range->address - address), range->bytes, range->size_bytes);
            return true;
        }
    return false;
}

bool view_has_recalled_all(const struct effects *effects, const struct rehearsal *survey)
{
    const struct data_range *const end = effects->data + effects->data_count;
    for (const struct data_range *read = survey->data; read < survey->data + survey->data_count; read++) {
        const struct data_range *kept = effects->data;
        while (kept < end &&
               (read->address < kept->address || read->address + read->size_bytes > kept->address + kept->size_bytes))
            kept++;
        if (kept == end)
            return false;
    }
    return survey->data || !survey->read_device_data || !effects->data_count;
}

static bool read_data(void *context, uint64_t address, void *out, size_t size_bytes)
{
    struct view *view = context;
    if (!view->check->stream)
        return view->check->recalled && recall_data(view->check->recalled, address, out, size_bytes);
    struct graph_writes *writes = view->check->request ? view->check->request->graph_writes : NULL;
    for (size_t i = 0; writes && i < writes->count; i++)
        view->met_graph_write |= address < writes->spans[i].end && writes->spans[i].lowest < address + size_bytes;
    if (view->met_graph_write)
        return false;
    if (writes)
        writes->has_read_beside = true;
    if (driver()->virtual_read)
        return driver()->virtual_read(address, out, size_bytes);
    bool is_read = readback_copy(&view->readback, address, out, size_bytes);
    if (view->readback.gave_up_waiting)
        view->answers.limit = "the stream's earlier work, which makes the device's data, took over a second";
    return is_read;
}

static bool find_variable(void *context, const struct ptx_variable *variable, uint64_t *address)
{
    const struct check *check = ((const struct view *)context)->check;
    if (check->faulted_ticks) {
        *address = NOWHERE + ((uint64_t)variable->order << NOWHERE_SPACING_BITS);
        return true;
    }
    CUmodule module;
    CUdeviceptr base;
    size_t size_bytes;
    struct context_guard guard = driver_enter(check->function->context);
    bool exists = driver()->cuFuncGetModule(&module, check->resolved) == CUDA_SUCCESS &&
                  driver()->cuModuleGetGlobal_v2(&base, &size_bytes, module, variable->name) == CUDA_SUCCESS;
    driver_leave(guard);
    if (!exists)
        return false;
    allocations_add_variable(base, size_bytes, green_owner(check->function->context), variable->is_managed);
    *address = base;
    return true;
}

static bool find_tensor_map(void *context, const uint8_t *opaque, struct tensor_map *map)
{
    struct view *view = context;
    bool is_known = tensor_maps_find(opaque, map);
    if (!is_known && tensor_maps_have_overflowed())
        view->answers.limit = "only the 32,768 tensor maps last used are remembered";
    return is_known;
}

static uint64_t next_viewed(void *context, uint64_t object, uint64_t after, struct strided *bytes)
{
    struct view *view = context;
    view->answers.was_asked_textures = true;
    return textures_next(view->check->function->context, object, after, bytes);
}

void view_open(struct view *view, const struct check *check)
{
    *view = (struct view){
        .device = {.context = view,
                   .find = find,
                   .read = read_data,
                   .variable = find_variable,
                   .tensor_map = find_tensor_map,
                   .viewed = next_viewed,
                   .unmapped = is_unmapped},
        .check = check,
    };
    if (check->stream && (!driver()->virtual_read || check->function->probe))
        readback_open(&view->readback, check->function->context, check->stream);
}

void view_close(struct view *view)
{
    readback_close(&view->readback);
    for (struct lent_state *lent; (lent = view->lent); free(lent)) {
        view->lent = lent->next;
        written_release(lent->written);
    }
}
