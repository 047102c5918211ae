/*
 * A kernel and all that it calls, decoded once: instructions over numbered registers, in basic blocks.
 * Programs (program.h) are cut from it. An instruction's index is its *site*, the same in every program.
 */
#ifndef ENGINE_IR_CODE_H
#define ENGINE_IR_CODE_H

#include "base/table.h"
#include "engine/front/layout/layout.h"
#include "engine/isa/alu/alu.h"
#include "engine/isa/matrix/matrix.h"
#include "engine/isa/tcgen05/tensor_memory.h"
#include "engine/isa/texture/texture.h"

enum op {
#define OP(name, handler, traits, shown_as) OP_##name,
#include "engine/ir/ops.def"
#undef OP
    OP_COUNT
};

enum op_trait { EFFECT = 1, BLOCKS = 2 };

bool op_has(enum op op, enum op_trait trait);
/* Its kind of event in a timeline, or NULL. */
const char *op_shown_as(enum op op);

static inline bool op_is_copy(enum op op)
{
    return op == OP_COPY || op == OP_BULK_COPY || op == OP_TENSOR_COPY;
}

static inline bool op_is_tcgen05(enum op op)
{
    return op >= OP_TMEM_ALLOCATE;
}

#define NONE UINT32_MAX
/* An operand is a register's number, or this flag with a constant's number. */
#define CONSTANT_FLAG (UINT32_C(1) << 31)

static inline bool is_register(uint32_t operand)
{
    return !(operand & CONSTANT_FLAG);
}

/* An object in a function's frame, with any padding after it. */
struct local_array {
    uint32_t function, offset, size_bytes;
    uint32_t operand; /* the constant that gives a pointer its provenance */
};

/* The same in every thread of a launch. */
struct constant {
    const struct ptx_variable *variable; /* if set, its address is added */
    uint64_t bits;
    bool unknown;
    const struct local_array *local_array; /* of which it is the offset */
};

/* Stands for data that a slice leaves out. */
#define UNKNOWN_OPERAND (CONSTANT_FLAG | 0)
#define ZERO_OPERAND (CONSTANT_FLAG | 1)
#define ONE_OPERAND (CONSTANT_FLAG | 2)

/* clang-format off */
enum special {
    SPECIAL_TID, SPECIAL_NTID, SPECIAL_CTAID, SPECIAL_NCTAID, SPECIAL_CLUSTERID, SPECIAL_NCLUSTERID,
    SPECIAL_CLUSTER_CTAID, SPECIAL_CLUSTER_NCTAID, SPECIAL_CLUSTER_CTARANK, SPECIAL_CLUSTER_NCTARANK,
    SPECIAL_EXPLICIT_CLUSTER, SPECIAL_LANEID, SPECIAL_WARPID, SPECIAL_NWARPID, SPECIAL_SMID, SPECIAL_NSMID,
    SPECIAL_LANEMASK_EQ, SPECIAL_LANEMASK_LT, SPECIAL_LANEMASK_LE, SPECIAL_LANEMASK_GT, SPECIAL_LANEMASK_GE,
    SPECIAL_CLOCK, SPECIAL_CLOCK_HIGH, SPECIAL_WORKSPACE_HIGH, SPECIAL_WORKSPACE_LOW, SPECIAL_DYNAMIC_SHARED,
    SPECIAL_TOTAL_SHARED, SPECIAL_RESERVED_SHARED, SPECIAL_ZERO,
};

enum exchange {
    SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX, VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT,
    MATCH_ANY, MATCH_ALL, REDUCE_ADD, REDUCE_MIN, REDUCE_MAX, REDUCE_AND, REDUCE_OR, REDUCE_XOR, ELECT, JUST_SYNC,
};
/* clang-format on */

/* How an arithmetic instruction treats an operand that is an address. */
enum flow {
    FLOW_OTHER,
    FLOW_MOVE,
    FLOW_ADD,
    FLOW_SUBTRACT,
    FLOW_MAD,
    FLOW_AND,
    FLOW_FLIP,
    FLOW_SELECT,
    FLOW_COMPARE,
    FLOW_SPLIT, /* of 64 bits into halves, as for a shuffle */
    FLOW_PACK,
};

/* The algebra of an arithmetic instruction, if it is plain: see engine/analysis/replay/arithmetic.c. */
enum shape {
    SHAPE_OTHER,
    SHAPE_COPY,
    SHAPE_SUM,
    SHAPE_DIFFERENCE,
    SHAPE_NEGATION,
    SHAPE_PRODUCT,

    SHAPE_SHIFT_LEFT,
    SHAPE_SHIFT_RIGHT,
    SHAPE_QUOTIENT,
    SHAPE_REMAINDER,
    SHAPE_MASK,
    SHAPE_OR_XOR,
    SHAPE_INSERTION,
    SHAPE_COMPARISON,
    SHAPE_EXTREME,
    SHAPE_SELECTION,
    SHAPE_HIGH_PRODUCT,
};
enum ordering { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4 };

enum window_op { WINDOW_TO_GENERIC, WINDOW_FROM_GENERIC, WINDOW_TEST, WINDOW_MAP, WINDOW_RANK };
enum barrier_op { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_COUNT, BARRIER_AND, BARRIER_OR };
enum service { SERVICE_PRINTF, SERVICE_ASSERT, SERVICE_MALLOC, SERVICE_FREE };
enum proxy {
    PROXY_SHARED = 1,
    PROXY_GLOBAL = 2,
    PROXY_MAP_RELEASE = 4,
    PROXY_MAP_ACQUIRE = 8
}; /* what a fence is for */
enum stack_op { STACK_ALLOCATE, STACK_SAVE, STACK_RESTORE };
enum cancel_query { QUERY_X, QUERY_Y, QUERY_Z, QUERY_BLOCK, QUERY_IS_CANCELLED };
/* The sources of tcgen05.mma, after one for each enum tmem_matrix. That of A may be a descriptor. */
enum tcgen05_source {
    SOURCE_B = TMEM_MATRICES,
    SOURCE_INSTRUCTION,
    SOURCE_ACCUMULATES,
    SOURCE_ZERO_COLUMNS,
    SOURCE_DISABLED_LANES
};
enum strength { WEAK, VOLATILE, STRONG };
enum scope { SCOPE_BLOCK, SCOPE_CLUSTER, SCOPE_DEVICE, SCOPE_SYSTEM };

enum { MAX_ADDRESSES = 3, MAX_ELEMENTS = 8, MAX_ACCESS_BYTES = 32, STORE_CLASSES = 253 };

struct address_form {
    int64_t offset;
    uint8_t space;     /* enum ptx_space */
    bool cluster_wide; /* .shared::cluster */
};

struct memory_form {
    struct address_form addresses[MAX_ADDRESSES]; /* of the first sources */
    uint8_t element_bytes, elements;
    uint8_t strength, scope;
    bool is_signed, releases, acquires;
    bool peeks;           /* a load that looks ahead of an atomic update, a store of its guess, or such an update */
    bool is_written_back; /* a volatile load that begins an update by hand: see peeks.c */
    bool is_retried;      /* a load in a loop that only reads, until what it polls is right */
    bool is_trigonometry; /* an access of sin or cos to their own memory: see trigonometry.c */
    bool awaits_fence;    /* a load that asks for no acquire at device scope, and so orders nothing until a fence */
    bool noncoherent, uncached; /* a load with .nc; one that goes past the L1 cache */
    uint8_t store_class;        /* stores are added to a slice by class: see slice.h */
    bool reduces;
    struct atomic_op atomic;
    union {
        struct fragment_op fragment;
        struct tcgen05_op tcgen05;
        struct {
            bool is_indexed;                      /* so that it is checked, whether or not its value matters */
            const struct ptx_variable *parameter; /* see insn_parameter */
        } argument;
        struct {
            bool transposed, of_bytes;
            uint8_t packed_bits; /* of the elements that a load expands to bytes, or 0 */
        } matrix;
        struct {
            bool arrives, drops, expects, completes, after_copies, adds_pending, by_parity, invalidates,
                must_not_complete;
        } mbarrier;
        struct {
            bool has_barrier, multicast, ignores_source, awaits_only_reads;
            bool for_pair;  /* .cta_group::2 */
            bool four_rows; /* gather4 or scatter4: its coordinates are a column and four rows */
            uint8_t rank, im2col_offsets;
        } copy;
    };
};

/* A loaded element as its register holds it. */
static inline uint64_t element_extend(const struct memory_form *form, uint64_t value)
{
    unsigned spare = 64 - 8 * form->element_bytes;
    return form->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value;
}

enum { MATRIX_ROWS = 8 };

/* The lanes that give ldmatrix or stmatrix a row's address. It ignores those of the others. */
static inline uint32_t matrix_row_lanes(const struct memory_form *form)
{
    return (uint32_t)((UINT64_C(1) << MATRIX_ROWS * form->elements) - 1);
}

/* A copy size that is checked as it is computed: see copies.c. */
struct size_probe {
    uint8_t source;      /* which source holds the size */
    uint8_t unit_bytes;  /* what it must be a multiple of; 0 for no probe */
    uint8_t scale, bias; /* the size is the source times the one, plus the other */
    bool rounds_up, certain;
    uint32_t site; /* to blame */
};

/* Which bits of a result one bit of an operand can change. */
enum bit_reach {
    REACH_ALL,
    REACH_UPWARD,
    REACH_ITS_PLACE,
    REACH_ITS_ELEMENT,
    REACH_BY_TABLE,
    REACH_BY_PRODUCT,
    REACH_BY_DOT_PRODUCT
};

struct insn {
    const struct ptx_insn *ptx; /* synthetic instructions name the one that they serve */
    uint8_t op;
    uint8_t variant; /* the enumeration that goes with `op` */
    bool aligned;    /* the whole warp must execute it together */
    bool negate_guard;
    uint32_t guard;              /* or NONE */
    uint32_t *results, *sources; /* a result may be NONE */
    uint16_t result_count, source_count;
    uint16_t control_count; /* the first sources say where and when; the rest are data */
    uint16_t group_lanes;   /* part of a collective copy: how many adjacent lanes share its arguments */
    uint8_t promised_bytes; /* part of cg::memcpy_async: the unit that its size is cut to, if that is 4 or more */
    uint8_t replica_bits;   /* OP_STORE: lanes whose numbers differ only in these store the same: see replicas.c */
    uint32_t block;
    uint32_t number; /* OP_SPECIAL: axis. OP_FRAME: offset. Waits: groups left. OP_CALL: the callee, or NONE */
    struct size_probe probe;
    union {
        struct {
            struct alu_op op;
            bool coarsens;            /* it often gives all lanes the same result from different operands */
            bool ands, ors;           /* a known 0, or 1, decides a bit of its result */
            uint8_t reach;            /* enum bit_reach */
            bool moves_bits;          /* run on masks of suspect bits, it gives the suspect bits of its result */
            uint8_t steering_sources; /* a bit for each source that says which bits move, and so keeps its value */
            uint8_t shape;
            uint8_t holds_for; /* enum ordering: of a comparison, or of an extreme that takes its first source */
        } alu;
        struct memory_form memory;
        struct mma_op mma;
        struct wgmma_op wgmma;
        struct texture_op texture; /* with no axes if it cannot be executed */
        struct {
            /* A printf may read memory, and is then asked for the fields that all reads have. They stay zero. */
            uint8_t plain_form[offsetof(struct memory_form, fragment)];
            const struct frame_slot *arguments, *results; /* in the caller's frame */
            uint32_t argument_count, result_count;
            const char *format; /* of a printf, if it is a literal */
            bool reads_strings; /* a printf with any other format, or with %s */
        } call;
    };
};

/* An exchange or a compare-and-swap, as takes a lock. */
static inline bool insn_swaps(const struct insn *insn)
{
    return insn->op == OP_ATOMIC && (insn->memory.atomic.operand_count == 2 || insn->memory.atomic.replaces);
}

static inline bool insn_indexes_argument(const struct insn *insn)
{
    return insn->op == OP_ARGUMENT_LOAD && insn->memory.argument.is_indexed;
}

/* The kernel's parameter that a load must stay in, or NULL. */
static inline const struct ptx_variable *insn_parameter(const struct insn *insn)
{
    return insn->op == OP_ARGUMENT_LOAD || insn->op == OP_LOAD ? insn->memory.argument.parameter : NULL;
}

static inline bool insn_is_trigonometry(const struct insn *insn)
{
    return (insn->op == OP_LOAD || insn->op == OP_STORE) && insn->memory.is_trigonometry;
}

static inline bool insn_reads_strings(const struct insn *insn)
{
    return insn->op == OP_SERVICE && insn->call.reads_strings;
}

struct frame_slot {
    uint32_t offset, size_bytes;
    uint32_t token; /* a register that stands for its contents in slicing */
};

struct basic_block {
    uint32_t first, count; /* instructions; a branch is the last */
    uint32_t *successors;  /* OP_BRANCH: taken, then not taken */
    uint32_t successor_count;
    uint32_t function;
    uint32_t loop;          /* header of the innermost loop that holds it, or NONE */
    uint32_t outer_loop;    /* of a header: that of the loop round its own */
    uint32_t postdominator; /* NONE for a function's last block */
    bool only_polls;        /* of a header: nothing but a change in polled memory can end its loop */
    uint32_t polls;         /* of a header: how many instructions in its loop poll */
    bool endless;           /* of a header: whoever goes round its loop once does so for ever */
    bool never_returns;
    LIST(uint32_t) deciders; /* blocks whose branches decide whether it runs */
};

struct function {
    const struct ptx_function *ptx;
    const struct ptx_body *body;
    uint32_t first_block, block_count; /* its entry comes first */
    uint32_t last_block;               /* holds its only return */
    uint32_t *order;                   /* its reachable blocks: forward edges go forward, and loops are contiguous */
    uint32_t order_count;
    uint32_t frame_bytes, own_bytes; /* the latter end before the arguments of its calls */
    struct frame_slot *params, *results;
    uint32_t cloned_for;            /* the only function that calls it, if it is a clone; else 0 */
    uint32_t call_count, last_call; /* of the sites that may call it */
    bool address_taken;
    bool is_like_inlined; /* it has one call and no loop, and always returns; and so with its callees */
    uint32_t polls;       /* how many of its instructions and its callees' do */
    bool runs_in_loop;    /* of a caller, at any depth */
    LIST(uint32_t) callees;
    uint32_t first_register, register_count;
};

struct code {
    LIST(struct insn) insns;
    LIST(struct basic_block) blocks;
    LIST(struct function) functions; /* the kernel comes first */
    LIST(struct constant) constants;
    uint32_t register_count;
    struct table function_of; /* by ptx_function.index: see code_function */
    uint32_t *call_order;     /* functions, callers first except in recursion */
    /* Register r is written at definitions[definition_start[r]] up to that of r + 1. */
    uint32_t *definition_start, *definitions;
    struct shared_layout layout;
    bool uses[OP_COUNT];
    bool reads_workspace, uses_reserved_shared, prints, debug;
    bool relaxes_mbarriers, relaxes_cluster_barrier; /* it has such arrivals with .relaxed */
    bool narrows_shared_scope;                       /* an atomic that may reach a peer's memory has block scope */
    bool points_to_parameters;                       /* by generic pointers */
    bool uses_tensor_memory, uses_pairs;             /* the latter by .cta_group::2 */
    const char *unmodelled;
};

enum { MAX_KERNEL_INSNS = 2000000, FRAME_ALIGN = 64 };

/* The arena must have an escape. */
bool code_decode(struct code *code, struct ptx_module *module, const struct ptx_function *kernel, unsigned device_arch,
                 struct arena *arena, struct reason *why);

/* The place in `functions` of the module's function `index`; NONE if it is not reached. */
uint32_t code_function(const struct code *code, uint64_t index);
/* The one instruction that writes `operand`, or NULL if it is a constant or has several. */
const struct insn *code_definition(const struct code *code, uint32_t operand);
/* The same, but NULL if that instruction has a guard. */
const struct insn *code_sure_definition(const struct code *code, uint32_t operand);
/* Whether `operand` is a plain number, and which. */
bool code_literal(const struct code *code, uint32_t operand, uint64_t *bits);

/* A launch has *plain rows* if its blocks are whole warps wide, and it is at most this many blocks wide. */
enum { MOST_PLAIN_BLOCKS = 1 << 21 };

struct thread_index {
    uint64_t most;       /* above INT32_MAX if it may be anything */
    bool is_whole_warps; /* a multiple of 32 */
    bool is_exact;       /* it is `most`, unless that is above INT32_MAX */
};

struct thread_index thread_index_of(const struct code *code, uint32_t operand);
bool code_in_loop(const struct code *code, uint32_t block, uint32_t header);
/* Whether a thread that keeps failing this poll can never go on. */
bool loops_only_wait(const struct code *code, const struct insn *poll);
/* Whether an atomic or a flag's load may be repeated until others have acted. A retry or a probe goes on by itself. */
bool loops_may_await(const struct code *code, const struct insn *poll);
/* Whether a read looks ahead of an atomic update, and the write that it races with is one: see peeks.c. */
bool code_peeks(const struct code *code, uint32_t read_site, uint32_t write_site);
/* Whether two sites are the arms of one branch, which a warp takes in no set order. */
bool code_on_two_sides(const struct code *code, uint32_t a, uint32_t b);
/* Whether the compiler made it from a string literal, so that it never changes. It may be NULL. */
bool variable_is_literal(const struct ptx_variable *variable);
bool insn_is(const struct insn *insn, const char *opcode);
/* A bit for each source that may be the address from which its result is an offset. */
uint32_t insn_address_carriers(const struct insn *insn);

/* The passes that code_decode runs. */
void flow_analyse(struct code *code, struct function *function, struct arena *arena);
void loops_classify(struct code *code, struct arena *arena);
void copies_recognise(struct code *code, struct arena *arena);
void peeks_find(struct code *code, struct arena *arena);
void replicas_find(struct code *code, struct arena *arena);
void formats_find(struct code *code, struct arena *arena);
void parameters_find(struct code *code);
void trigonometry_find(struct code *code);
void local_arrays_find(struct code *code, struct arena *arena);
void literals_forward(struct code *code, struct arena *arena);

#endif
