/* Decodes loads, stores, atomics, async copies and address conversions. */
#include "engine/analysis/exemptions.h"
#include "engine/ir/decode/decoder.h"
#include "engine/isa/tensor/tensor_map.h"

#include <string.h>

/* The `nth` state space that the mnemonic names. */
static enum ptx_space nth_space(const struct decoder *decoder, unsigned nth, bool *cluster_wide)
{
    const struct ptx_mnemonic *mnemonic = decoder->ptx->mnemonic;
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++) {
        enum ptx_space space = space_named(mnemonic->modifiers[i], cluster_wide);
        if (space != PTX_GENERIC && nth-- == 0)
            return space;
    }
    *cluster_wide = true;
    return PTX_GENERIC;
}

void add_nth_address(struct decoder *decoder, uint32_t operand, unsigned nth)
{
    bool cluster_wide;
    enum ptx_space space = nth_space(decoder, nth, &cluster_wide);
    add_address(decoder, operand_at(decoder, operand), space, cluster_wide);
}

static enum scope scope_of(const struct decoder *decoder)
{
    static const char *const scopes[] = {"cta", "cluster", "gpu", "sys"};
    int scope = modifier_among(decoder, scopes, COUNT_OF(scopes));
    return scope < 0 ? SCOPE_DEVICE : (enum scope)scope;
}

void classify_store(struct decoder *decoder)
{
    decoder->insn.memory.store_class = decoder->stores++ % STORE_CLASSES;
}

/* `values` is how many registers hold the data. */
static bool decode_shape(struct decoder *decoder, unsigned values)
{
    struct memory_form *form = &decoder->insn.memory;
    enum ptx_type type = decoder->ptx->mnemonic->types[0];
    form->element_bytes = type == PTX_B128 ? 8 : ptx_type_bits(type) / 8;
    form->elements = (uint8_t)values;
    form->is_signed = ptx_type_is_signed(type);
    form->releases = has(decoder, "release") || has(decoder, "acq_rel");
    form->acquires = has(decoder, "acquire") || has(decoder, "acq_rel");
    bool strong = form->releases || form->acquires || has(decoder, "relaxed");
    form->strength = strong ? STRONG : has(decoder, "volatile") ? VOLATILE : WEAK;
    form->scope = strong ? scope_of(decoder) : SCOPE_DEVICE;
    return form->element_bytes && values && values <= MAX_ELEMENTS && !(values & (values - 1)) &&
           values * form->element_bytes <= MAX_ACCESS_BYTES;
}

/* The token of the call parameter that an address names, or NONE. */
static uint32_t token_at(struct decoder *decoder, uint32_t index)
{
    const struct ptx_operand *address = operand_at(decoder, index);
    const struct frame_slot *slot = address->item_count ? frame_slot_of(decoder, address->items[0].variable) : NULL;
    return slot ? slot->token : NONE;
}

/* Sources: address, then a token for a call parameter. */
bool decode_load(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    add_result(decoder, operand_at(decoder, 0));
    add_nth_address(decoder, 1, 0);
    end_control(decoder);
    if (!decode_shape(decoder, insn->result_count))
        return false;
    insn->memory.awaits_fence = has(decoder, "relaxed") || insn->memory.scope < SCOPE_DEVICE;
    insn->memory.noncoherent = has(decoder, "nc") && !exempt(EXEMPT_STREAMING_LOAD, has(decoder, "L1::no_allocate"));
    insn->memory.uncached =
        has(decoder, "cg") || has(decoder, "cv") || has(decoder, "L1::no_allocate") || insn->memory.strength != WEAK;
    bool argument = insn->memory.addresses[0].space == PTX_PARAM;
    insn->op = argument ? OP_ARGUMENT_LOAD : insn->memory.strength == WEAK ? OP_LOAD : OP_POLL;
    if (argument && token_at(decoder, 1) != NONE)
        push_source(decoder, token_at(decoder, 1));
    return true;
}

/* Sources: address, mbarrier; data. */
static bool decode_async_store(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->op = OP_ASYNC_STORE;
    add_nth_address(decoder, 0, 0);
    add_nth_address(decoder, 2, 0);
    end_control(decoder);
    add_source(decoder, operand_at(decoder, 1), decoder->ptx->mnemonic->types[0]);
    classify_store(decoder);
    return decode_shape(decoder, insn->source_count - insn->control_count);
}

/* Sources: address, size. */
static bool decode_bulk_fill(struct decoder *decoder)
{
    decoder->insn.op = OP_BULK_FILL;
    add_nth_address(decoder, 0, 0);
    add_source(decoder, operand_at(decoder, 1), PTX_U64);
    end_control(decoder);
    return decoder->insn.source_count == 2 && !immediate_at(decoder, 2);
}

/* A store of 256 bits may leave elements out. */
static bool has_sink(const struct ptx_operand *operand)
{
    for (uint32_t i = 0; i < operand->item_count; i++)
        if (operand->items[i].kind == PTX_SINK)
            return true;
    return false;
}

/* Sources: address; data. */
bool decode_store(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    if (has(decoder, "bulk"))
        return decode_bulk_fill(decoder);
    if (has_sink(operand_at(decoder, 1)))
        return false;
    if (has(decoder, "async"))
        return decode_async_store(decoder);
    add_nth_address(decoder, 0, 0);
    end_control(decoder);
    add_source(decoder, operand_at(decoder, 1), decoder->ptx->mnemonic->types[0]);
    bool argument = insn->memory.addresses[0].space == PTX_PARAM && token_at(decoder, 0) != NONE;
    insn->op = argument ? OP_ARGUMENT_STORE : OP_STORE;
    if (argument)
        push_result(decoder, token_at(decoder, 0));
    else
        classify_store(decoder);
    return decode_shape(decoder, insn->source_count - insn->control_count);
}

static bool decode_reduction(struct decoder *decoder, enum ptx_type type)
{
    decoder->insn.memory.reduces = true;
    return atomic_decode(decoder->ptx->mnemonic, type, &decoder->insn.memory.atomic);
}

/* Sources: address; data, then the second operand of cas. */
bool decode_atomic(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    enum ptx_type type = decoder->ptx->mnemonic->types[0];
    /* The two halves of a .b128 are exchanged or compared as one. */
    if (!decode_reduction(decoder, type == PTX_B128 ? PTX_B64 : type))
        return false;
    if (has(decoder, "async"))
        return decode_async_store(decoder);
    uint32_t at = 0;
    insn->op = OP_ATOMIC;
    if (decoder->ptx->mnemonic->opcode[0] == 'a')
        add_result(decoder, operand_at(decoder, at++));
    add_nth_address(decoder, at++, 0);
    end_control(decoder);
    add_source(decoder, operand_at(decoder, at++), type);
    unsigned values = insn->source_count - insn->control_count;
    if (insn->memory.atomic.operand_count == 2)
        add_source(decoder, operand_at(decoder, at), type);
    classify_store(decoder);
    bool shaped = decode_shape(decoder, values);
    insn->memory.is_signed = false;
    insn->memory.strength = STRONG;
    insn->memory.scope = scope_of(decoder);
    decoder->code->narrows_shared_scope |= insn->memory.scope == SCOPE_BLOCK && insn->memory.addresses[0].cluster_wide;
    return shaped && (!insn->result_count || insn->result_count == values) &&
           insn->source_count == 1 + values * insn->memory.atomic.operand_count;
}

bool decode_fence(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    bool cluster_wide;
    const bool only_shared = nth_space(decoder, 0, &cluster_wide) == PTX_SHARED ||
                             has(decoder, "sync_restrict::shared::cta") ||
                             has(decoder, "sync_restrict::shared::cluster");
    if (has(decoder, "async") || has(decoder, "async::generic"))
        insn->variant = (has(decoder, "global") ? 0 : PROXY_SHARED) | (only_shared ? 0 : PROXY_GLOBAL);
    if (has(decoder, "tensormap::generic"))
        insn->variant = has(decoder, "acquire") ? PROXY_MAP_ACQUIRE : PROXY_MAP_RELEASE;
    insn->op = !has(decoder, "proxy") ? OP_FENCE : insn->variant ? OP_PROXY_FENCE : OP_LINK;
    insn->memory.scope = scope_of(decoder);
    insn->memory.releases = !has(decoder, "acquire") && !has(decoder, "mbarrier_init");
    insn->memory.acquires = !has(decoder, "release");
    return true;
}

/* Sources: address, then the rank for mapa. */
bool decode_window(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    struct address_form *form = &insn->memory.addresses[0];
    const char *opcode = decoder->ptx->mnemonic->opcode;
    insn->op = OP_WINDOW;
    form->space = nth_space(decoder, 0, &form->cluster_wide);
    if (strcmp(opcode, "cvta") == 0)
        insn->variant = has(decoder, "to") ? WINDOW_FROM_GENERIC : WINDOW_TO_GENERIC;
    else
        insn->variant = opcode[0] == 'i' ? WINDOW_TEST : opcode[0] == 'm' ? WINDOW_MAP : WINDOW_RANK;
    add_result(decoder, operand_at(decoder, 0));
    add_source(decoder, operand_at(decoder, 1), PTX_U64);
    add_source(decoder, operand_at(decoder, insn->variant == WINDOW_MAP ? 2 : 1), PTX_U32);
    return insn->result_count == 1 && insn->source_count == 2;
}

/* Sources: address; the data of stmatrix. */
bool decode_matrix_move(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    bool loads = decoder->ptx->mnemonic->opcode[0] == 'l';
    insn->op = loads ? OP_LDMATRIX : OP_STMATRIX;
    insn->aligned = true;
    add_nth_address(decoder, loads, 0);
    end_control(decoder);
    if (loads) {
        add_result(decoder, operand_at(decoder, 0));
    } else {
        add_source(decoder, operand_at(decoder, 1), PTX_B32);
        classify_store(decoder);
    }
    unsigned matrices = loads ? insn->result_count : insn->source_count - insn->control_count;
    insn->memory.elements = (uint8_t)matrices;
    insn->memory.matrix.transposed = has(decoder, "trans");
    insn->memory.matrix.packed_bits = has(decoder, "b4x16_p64") ? 4 : has(decoder, "b6x16_p32") ? 6 : 0;
    insn->memory.matrix.of_bytes = has(decoder, loads ? "m16n16" : "m16n8");
    const bool has_shape = insn->memory.matrix.of_bytes ? insn->memory.matrix.transposed && (!loads || matrices > 1)
                           : has(decoder, "m8n16")      ? insn->memory.matrix.packed_bits
                                                        : has(decoder, "m8n8") && has(decoder, "b16");
    return has_shape && (matrices == 1 || matrices == 2 || matrices == 4);
}

/* Sources: address, stride; the data of a store. */
bool decode_wmma(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    const struct fragment_op *fragment = &insn->memory.fragment;
    if (has(decoder, "mma"))
        return decode_mma(decoder);
    if (!fragment_decode(decoder->ptx, &insn->memory.fragment))
        return false;
    bool loads = has(decoder, "load");
    insn->op = loads ? OP_FRAGMENT_LOAD : OP_FRAGMENT_STORE;
    insn->aligned = true;
    add_nth_address(decoder, loads, 0);
    if (decoder->ptx->operand_count > 2)
        add_source(decoder, operand_at(decoder, 2), PTX_U32);
    else
        push_source(decoder, literal(decoder, fragment->default_stride));
    end_control(decoder);
    if (loads) {
        add_result(decoder, operand_at(decoder, 0));
    } else {
        add_source(decoder, operand_at(decoder, 1), decoder->ptx->mnemonic->types[0]);
        classify_store(decoder);
    }
    return insn->control_count == 2 && insn->result_count + insn->source_count == 2 + fragment->register_count;
}

/* Sources: destination, source, and how many bytes are read (or the predicate that ignores the source). */
static bool decode_thread_copy(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    const struct ptx_body *body = decoder->code->functions.at[decoder->function].body;
    insn->op = OP_COPY;
    add_nth_address(decoder, 0, 0);
    add_nth_address(decoder, 1, 1);
    uint32_t size_bytes = immediate_at(decoder, 2);
    insn->memory.element_bytes = (uint8_t)size_bytes;
    if (decoder->ptx->operand_count > 3U + has(decoder, "L2::cache_hint")) {
        const struct ptx_operand *limit = operand_at(decoder, 3);
        insn->memory.copy.ignores_source =
            limit->kind == PTX_REGISTER && body->register_types[limit->index] == PTX_PRED;
        add_source(decoder, limit, PTX_U32);
    } else {
        push_source(decoder, literal(decoder, size_bytes));
    }
    return (size_bytes == 4 || size_bytes == 8 || size_bytes == 16) && insn->source_count == 3 &&
           insn->memory.addresses[0].space == PTX_SHARED && insn->memory.addresses[1].space == PTX_GLOBAL;
}

/* The mbarrier lies in the destination's space. A copy without one gets a placeholder. */
static void add_completion(struct decoder *decoder, uint32_t index)
{
    decoder->insn.memory.copy.has_barrier = has(decoder, "mbarrier::complete_tx::bytes");
    if (decoder->insn.memory.copy.has_barrier)
        add_nth_address(decoder, index, 0);
    else
        push_source(decoder, literal(decoder, 0));
}

static void add_multicast_mask(struct decoder *decoder, uint32_t index)
{
    decoder->insn.memory.copy.multicast = has(decoder, "multicast::cluster");
    if (decoder->insn.memory.copy.multicast)
        add_source(decoder, operand_at(decoder, index), PTX_U16);
    else
        push_source(decoder, literal(decoder, 0));
}

static bool has_bulk_direction(const struct memory_form *form)
{
    enum ptx_space to = form->addresses[0].space, from = form->addresses[1].space;
    if (to == PTX_GLOBAL)
        return from == PTX_SHARED && !form->copy.has_barrier;
    return to == PTX_SHARED && (from == PTX_SHARED || from == PTX_GLOBAL) && form->copy.has_barrier;
}

/* Sources: destination, source, mbarrier, multicast mask, size. */
static bool decode_bulk_copy(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    insn->op = OP_BULK_COPY;
    add_nth_address(decoder, 0, 0);
    add_nth_address(decoder, 1, 1);
    add_completion(decoder, 3);
    add_multicast_mask(decoder, 4);
    add_source(decoder, operand_at(decoder, 2), PTX_U32);
    return insn->source_count == 5 && has_bulk_direction(&insn->memory) && !has(decoder, "cp_mask") &&
           (!has(decoder, "reduce") || decode_reduction(decoder, decoder->ptx->mnemonic->types[0]));
}

/* Sources: destination, source (one of them the map), mbarrier, multicast mask, coordinates, im2col offsets. */
static bool decode_tensor_copy(struct decoder *decoder)
{
    enum { FIXED_SOURCES = 4, MAX_RANK = 5, MAX_OFFSETS = 3 };
    struct insn *insn = &decoder->insn;
    struct memory_form *form = &insn->memory;
    bool im2col = has(decoder, "im2col");
    insn->op = OP_TENSOR_COPY;
    add_nth_address(decoder, 0, 0);
    add_nth_address(decoder, 1, 1);
    add_completion(decoder, 2);
    add_multicast_mask(decoder, 3 + im2col);
    const struct ptx_operand *tensor = operand_at(decoder, form->copy.has_barrier);
    if (tensor->item_count < 2 || insn->source_count != FIXED_SOURCES || !has_bulk_direction(form))
        return false;
    for (uint32_t i = 1; i < tensor->item_count; i++)
        add_source(decoder, &tensor->items[i], PTX_S32);
    form->copy.rank = insn->source_count - FIXED_SOURCES;
    if (im2col)
        add_source(decoder, operand_at(decoder, 3), PTX_U16);
    form->copy.im2col_offsets = insn->source_count - FIXED_SOURCES - form->copy.rank;
    form->reduces = has(decoder, "reduce");
    form->addresses[form->copy.has_barrier].space = PTX_GENERIC;
    form->copy.four_rows = has(decoder, "tile::gather4") || has(decoder, "tile::scatter4");
    form->copy.for_pair = has(decoder, "cta_group::2");
    form->addresses[2].cluster_wide |= form->copy.for_pair;
    decoder->code->uses_pairs |= form->copy.for_pair;
    return form->copy.rank <= MAX_RANK && form->copy.im2col_offsets <= MAX_OFFSETS && !has(decoder, "im2col::w") &&
           !has(decoder, "im2col::w::128") && form->addresses[!form->copy.has_barrier].space == PTX_SHARED;
}

bool decode_copy(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    bool bulk = has(decoder, "bulk");
    if (has(decoder, "prefetch")) {
        insn->op = OP_LINK;
    } else if (has(decoder, "commit_group")) {
        insn->op = bulk ? OP_BULK_COMMIT : OP_COPY_COMMIT;
    } else if (has(decoder, "wait_group")) {
        insn->op = bulk ? OP_BULK_WAIT : OP_COPY_WAIT;
        insn->memory.copy.awaits_only_reads = has(decoder, "read");
        insn->number = immediate_at(decoder, 0);
    } else if (has(decoder, "wait_all")) {
        insn->op = OP_COPY_COMMIT;
        finish_insn(decoder);
        insn->op = OP_COPY_WAIT;
    } else if (has(decoder, "mbarrier")) {
        return decode_mbarrier(decoder);
    } else {
        bool modelled = !bulk ? decode_thread_copy(decoder)
                              : (has(decoder, "tensor") ? decode_tensor_copy : decode_bulk_copy)(decoder);
        end_control(decoder);
        classify_store(decoder);
        return modelled;
    }
    return true;
}

/* Sources of an update: address, arrivals, transaction bytes. Of a wait: address, state or parity. */
bool decode_mbarrier(struct decoder *decoder)
{
    struct insn *insn = &decoder->insn;
    struct memory_form *form = &insn->memory;
    if (has(decoder, "pending_count")) {
        insn->op = OP_MBAR_PENDING;
        add_result(decoder, operand_at(decoder, 0));
        add_source(decoder, operand_at(decoder, 1), PTX_B64);
        return insn->result_count == 1 && insn->source_count == 1;
    }
    form->mbarrier.after_copies = decoder->ptx->mnemonic->opcode[0] == 'c';
    form->mbarrier.adds_pending = form->mbarrier.after_copies && !has(decoder, "noinc");
    form->mbarrier.drops = has(decoder, "arrive_drop");
    form->mbarrier.arrives = has(decoder, "arrive") || form->mbarrier.drops;
    form->mbarrier.expects = has(decoder, "expect_tx");
    form->mbarrier.completes = has(decoder, "complete_tx");
    form->mbarrier.by_parity = has(decoder, "parity");
    form->mbarrier.invalidates = has(decoder, "inval");
    form->mbarrier.must_not_complete = has(decoder, "noComplete");
    form->releases = !has(decoder, "relaxed");
    decoder->code->relaxes_mbarriers |= form->mbarrier.arrives && !form->releases;
    bool waits = has(decoder, "test_wait") || has(decoder, "try_wait");
    bool counts_bytes = form->mbarrier.expects || form->mbarrier.completes;
    insn->op = waits ? OP_MBAR_WAIT : form->mbarrier.arrives || counts_bytes ? OP_MBAR_UPDATE : OP_MBAR_INIT;

    uint32_t at = 0;
    if (operand_at(decoder, 0)->kind != PTX_ADDRESS)
        add_result(decoder, operand_at(decoder, at++));
    else
        push_result(decoder, NONE);
    add_nth_address(decoder, at++, 0);
    if (counts_bytes)
        push_source(decoder, literal(decoder, form->mbarrier.arrives));
    if (at < decoder->ptx->operand_count)
        add_source(decoder, operand_at(decoder, at), PTX_B64);
    else
        push_source(decoder, literal(decoder, 1));
    if (!counts_bytes)
        push_source(decoder, literal(decoder, 0));
    end_control(decoder);
    return insn->result_count == 1 && insn->source_count == 3;
}

/* Sources: address, value; for cp_fenceproxy, destination and source. */
bool decode_tensor_map(struct decoder *decoder)
{
    /* Assemblers before PTX 8.6 take a stride in units of 16 bytes, and differ on when that ended. */
    enum { FIRST_WITH_PLAIN_STRIDES = 86 };
    static const char *const fields[] = {"box_dim",        "global_dim", "global_stride", "element_stride",
                                         "global_address", "rank",       "elemtype",      "interleave_layout",
                                         "swizzle_mode",   "fill_mode"};
    struct insn *insn = &decoder->insn;
    int field = modifier_among(decoder, fields, COUNT_OF(fields));
    insn->aligned = has(decoder, "cp_fenceproxy");
    insn->op = insn->aligned ? OP_MAP_COPY : OP_MAP_REPLACE;
    add_nth_address(decoder, 0, 0);
    if (insn->aligned) {
        add_nth_address(decoder, 1, 1);
    } else {
        bool indexed = field < TENSOR_FIELD_ADDRESS;
        insn->variant = (uint8_t)field;
        insn->number = indexed ? immediate_at(decoder, 1) : 0;
        add_source(decoder, operand_at(decoder, 1 + indexed), PTX_U64);
    }
    end_control(decoder);
    if (field == TENSOR_FIELD_STRIDE && ptx_target(decoder->module).version < FIRST_WITH_PLAIN_STRIDES)
        return false;
    return (insn->aligned || field >= 0) && insn->number < TENSOR_MAX_RANK && insn->source_count == 2;
}
