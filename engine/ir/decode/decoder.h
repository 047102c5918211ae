/* What the decoders of the instruction families share. Private to engine/ir. */
#ifndef ENGINE_IR_DECODE_DECODER_H
#define ENGINE_IR_DECODE_DECODER_H

#include "engine/ir/code.h"

enum { MAX_OPERANDS = 160, CONSTANT_BUCKETS = 512 };

struct frame_variable {
    const struct ptx_variable *variable;
    struct frame_slot slot;
};

struct decoder {
    struct code *code;
    struct ptx_module *module;
    struct arena *arena;
    struct reason *why;
    uint32_t recent_constants[CONSTANT_BUCKETS];
    uint32_t stores, cloned_insns;

    /* The function in hand. */
    uint32_t function;
    uint32_t first_register, carry;
    struct frame_variable *frame; /* sorted by variable */
    size_t frame_count;

    /* The instruction in hand. Helpers that it needs first, such as reading %tid, are emitted at once. */
    const struct ptx_insn *ptx;
    struct insn insn;
    uint32_t results[MAX_OPERANDS], sources[MAX_OPERANDS];
    bool malformed;
};

/* Fills in decoder->insn. False if the form is not modelled. */
typedef bool decode_function(struct decoder *decoder);

decode_function decode_arithmetic, decode_window, decode_load, decode_store, decode_atomic, decode_fence,
    decode_matrix_move, decode_wmma, decode_mma, decode_wgmma, decode_copy, decode_mbarrier, decode_barrier,
    decode_exchange, decode_call, decode_tensor_map, decode_texture, decode_opaque, decode_tcgen05,
    decode_launch_control;

/* For arithmetic. */
void decode_algebra(struct decoder *decoder);

/* Operand `index` of the instruction in hand; a missing one marks it malformed. */
const struct ptx_operand *operand_at(struct decoder *decoder, uint32_t index);
bool has(const struct decoder *decoder, const char *modifier);
/* The position of the first of `names` that is a modifier of the instruction in hand, or -1. */
int modifier_among(const struct decoder *decoder, const char *const *names, size_t count);
enum ptx_space space_named(const char *modifier, bool *cluster_wide);

uint32_t literal(struct decoder *decoder, uint64_t bits);
uint32_t new_register(struct decoder *decoder);
/* Vectors and pairs are flattened. Literals are converted to `type`. */
void add_source(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_type type);
void add_typed_sources(struct decoder *decoder, const struct ptx_operand *operand, const uint8_t *types, size_t count);
void add_result(struct decoder *decoder, const struct ptx_operand *operand);
void push_source(struct decoder *decoder, uint32_t operand);
void push_result(struct decoder *decoder, uint32_t operand);
/* Adds the base of [base + offset] as the next source. Addresses come before all other sources. */
void add_address(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_space space, bool cluster_wide);
/* The same for operand `operand`, in the `nth` state space that the mnemonic names. */
void add_nth_address(struct decoder *decoder, uint32_t operand, unsigned nth);
void classify_store(struct decoder *decoder);
/* Says that the sources so far are all the control sources. */
void end_control(struct decoder *decoder);
/* An operand that must be an integer literal. */
uint32_t immediate_at(struct decoder *decoder, uint32_t index);

/* Appends a helper instruction with one result, and one source unless that is NONE. */
struct insn *emit_helper(struct decoder *decoder, enum op op, uint32_t result, uint32_t source);
const struct frame_slot *frame_slot_of(const struct decoder *decoder, const struct ptx_variable *variable);
/* The index in code->functions, where it is queued for decoding if it is new. */
uint32_t function_index(struct decoder *decoder, const struct ptx_function *function);
/*
 * The same for the target of a direct call. A -G build inlines only what is forced, so there each call gets a clone of
 * its callee: a site then names the calls that lead to it, and what one call needs in the slice does not burden the
 * others.
 */
uint32_t callee_index(struct decoder *decoder, const struct ptx_function *callee);
/* Makes `function` a possible target of indirect calls. */
void take_address(struct decoder *decoder, const struct ptx_function *function);

/* Appends the decoded form of `ptx`, unless it is a branch or has no effect. */
void decode_insn(struct decoder *decoder, const struct ptx_insn *ptx);
/* Starts on an instruction, and appends it once its operands are added. */
void begin_insn(struct decoder *decoder, const struct ptx_insn *ptx, enum op op);
void finish_insn(struct decoder *decoder);

#endif
