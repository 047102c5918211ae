/* Prints a program as PTX. A statement that takes several instructions keeps its temporaries in %t, %td and %tp. */
#include <stdarg.h>

#include "tests/oracle/program.h"

struct text {
    char at[96];
};

struct printer {
    const struct program *program;
    FILE *file;
    const struct statement *now;
    size_t index;
};

static const char *const spaces[] = {".shared", ".global", ".local", ""};

__attribute__((format(printf, 1, 2))) static struct text text_of(const char *format, ...)
{
    struct text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.at, sizeof text.at, format, arguments);
    va_end(arguments);
    return text;
}

static struct text name(struct operand operand)
{
    static const char *const prefixes[] = {"", "", "%r", "%rd", "%p"};
    return text_of("%s%u", prefixes[operand.kind], operand.number);
}

static struct text address(struct pointer pointer)
{
    const struct text base = name(pointer.base);
    return pointer.offset ? text_of("[%s+%d]", base.at, pointer.offset) : text_of("[%s]", base.at);
}

static struct text vector(const struct operand *operands, uint32_t count)
{
    if (count == 1)
        return name(operands[0]);
    if (count == 2)
        return text_of("{%s, %s}", name(operands[0]).at, name(operands[1]).at);
    return text_of("{%s, %s, %s, %s}", name(operands[0]).at, name(operands[1]).at, name(operands[2]).at,
                   name(operands[3]).at);
}

static unsigned bits(struct operand operand)
{
    return operand.kind == OPERAND_WIDE ? 64 : 32;
}

/* One instruction, under the statement's guard. */
__attribute__((format(printf, 2, 3))) static void put(const struct printer *p, const char *format, ...)
{
    va_list arguments;
    fputc('\t', p->file);
    if (p->now->guard.kind)
        fprintf(p->file, "@%s%s ", p->now->guard_negated ? "!" : "", name(p->now->guard).at);
    va_start(arguments, format);
    vfprintf(p->file, format, arguments);
    va_end(arguments);
    fputs(";\n", p->file);
}

#define IN(i) name(p->now->in[i]).at
#define OUT(i) name(p->now->out[i]).at
#define AT address(p->now->at).at

static void print_index(const struct printer *p, const char *index, const char *extent, uint32_t rows)
{
    put(p, "mov.u32 %s, %%%s.x", OUT(0), index);
    if (rows == 1)
        return;
    put(p, "mov.u32 %%t0, %%%s.y", index);
    put(p, "mov.u32 %%t1, %%%s.x", extent);
    put(p, "mad.lo.u32 %s, %%t0, %%t1, %s", OUT(0), OUT(0));
}

static void print_address(const struct printer *p)
{
    const struct object *object = &p->program->objects.at[p->now->target];
    if (object->space != SPACE_GLOBAL || object->is_variable) {
        put(p, "mov.u%u %s, o%u", bits(p->now->out[0]), OUT(0), p->now->target);
        return;
    }
    put(p, "ld.param.u64 %%td0, [o%u]", p->now->target);
    put(p, "cvta.to.global.u64 %s, %%td0", OUT(0));
}

/* Shared addresses have 32 bits, as nvcc's do, and all others 64. */
static void print_conversion(const struct printer *p)
{
    const struct pointer at = p->now->at;
    if (at.space != SPACE_SHARED && p->now->op == OP_TO_GENERIC) {
        put(p, "cvta%s.u64 %s, %s", spaces[at.space], OUT(0), name(at.base).at);
    } else if (at.space != SPACE_SHARED) {
        put(p, "cvta.to%s.u64 %s, %s", spaces[at.space], OUT(0), IN(0));
    } else if (p->now->op == OP_TO_GENERIC) {
        put(p, "cvt.u64.u32 %%td0, %s", name(at.base).at);
        put(p, "cvta.shared.u64 %s, %%td0", OUT(0));
    } else {
        put(p, "cvta.to.shared.u64 %%td0, %s", IN(0));
        put(p, "cvt.u32.u64 %s, %%td0", OUT(0));
    }
}

static void print_offset(const struct printer *p)
{
    if (p->now->out[0].kind == OPERAND_WORD) {
        put(p, "add.s32 %s, %s, %s", OUT(0), IN(0), IN(1));
        return;
    }
    put(p, "cvt.s64.s32 %%td0, %s", IN(1));
    put(p, "add.s64 %s, %s, %%td0", OUT(0), IN(0));
}

static struct text semantics(const struct statement *s)
{
    static const char *const orders[] = {"", ".volatile", ".relaxed", ".acquire", ".release", ".acq_rel", ".sc"};
    const char *scope = s->scope == SCOPE_CTA ? ".cta" : s->spelling % 4 ? ".gpu" : ".sys";
    return text_of("%s%s", orders[s->order], s->order > ORDER_VOLATILE ? scope : "");
}

static struct text access_modifiers(const struct statement *s)
{
    const char *shape = s->elements == 4 ? ".v4" : s->elements == 2 ? ".v2" : "";
    return text_of("%s%s%s.u%u", semantics(s).at, spaces[s->at.space], shape, 8 * s->element_bytes);
}

static void print_atomic(const struct printer *p)
{
    const struct statement *s = p->now;
    const bool by_default = s->order == ORDER_RELAXED && s->scope == SCOPE_GPU && s->spelling % 2;
    const struct text how = text_of("%s%s", by_default ? "" : semantics(s).at, spaces[s->at.space]);
    if (s->op == OP_ATOMIC_CAS)
        put(p, "atom%s.cas.b32 %s, %s, %s, %s", how.at, OUT(0), AT, IN(0), IN(1));
    else if (s->op == OP_ATOMIC_EXCH)
        put(p, "atom%s.exch.b32 %s, %s, %s", how.at, OUT(0), AT, IN(0));
    else if (s->out[0].kind)
        put(p, "atom%s.add.u32 %s, %s, %s", how.at, OUT(0), AT, IN(0));
    else
        put(p, "red%s.add.u32 %s, %s", how.at, AT, IN(0));
}

static void begin_spin(const struct printer *p)
{
    fprintf(p->file, "$spin%zu:\n", p->index);
}

static void spin_unless_equal(const struct printer *p, const char *one, const char *other)
{
    put(p, "setp.ne.u32 %%tp, %s, %s", one, other);
    put(p, "@%%tp bra $spin%zu", p->index);
}

static void print_read(const struct printer *p)
{
    const struct statement *s = p->now;
    if (s->until.kind)
        begin_spin(p);
    if (s->op == OP_LOAD)
        put(p, "ld%s %s, %s", access_modifiers(s).at, vector(s->out, s->elements).at, AT);
    else
        print_atomic(p);
    if (s->until.kind)
        spin_unless_equal(p, OUT(0), name(s->until).at);
}

static void print_cas_loop(const struct printer *p)
{
    put(p, "mov.u32 %%t0, %s", IN(0));
    begin_spin(p);
    put(p, "mov.u32 %%t1, %%t0");
    put(p, "add.u32 %%t2, %%t1, %s", IN(1));
    put(p, "atom%s.cas.b32 %%t0, %s, %%t1, %%t2", spaces[p->now->at.space], AT);
    spin_unless_equal(p, "%t0", "%t1");
}

static void print_fence(const struct printer *p)
{
    if (p->now->order == ORDER_SC && p->now->spelling % 2)
        put(p, "membar.%s", p->now->scope == SCOPE_CTA ? "cta" : "gl");
    else
        put(p, "fence%s", semantics(p->now).at);
}

static void print_barrier(const struct printer *p)
{
    const struct statement *s = p->now;
    const char *action = s->op == OP_BAR_SYNC ? "sync" : "arrive";
    const struct text opcode = s->spelling % 4 ? text_of("bar.%s", action) : text_of("barrier.%s.aligned", action);
    if (s->in[1].kind)
        put(p, "%s %s, %s", opcode.at, IN(0), IN(1));
    else
        put(p, "%s %s", opcode.at, IN(0));
}

static void print_cp_async(const struct printer *p)
{
    const struct statement *s = p->now;
    put(p, "cp.async.%s.shared.global %s, %s, %u%s%s", s->element_bytes == 16 && s->spelling % 2 ? "cg" : "ca", AT,
        address(s->from).at, s->element_bytes, s->in[0].kind ? ", " : "", s->in[0].kind ? IN(0) : "");
}

static void print_call(const struct printer *p)
{
    static const char *const lists[] = {"", "a0", "a0, a1", "a0, a1, a2", "a0, a1, a2, a3"};
    const struct statement *s = p->now;
    unsigned count = 0;
    fputs("\t{\n", p->file);
    for (; count < MAX_OPERANDS && s->in[count].kind; count++) {
        put(p, ".param .b%u a%u", bits(s->in[count]), count);
        put(p, "st.param.b%u [a%u], %s", bits(s->in[count]), count, IN(count));
    }
    if (s->out[0].kind)
        put(p, ".param .b%u back", bits(s->out[0]));
    put(p, "call %sf%u, (%s)", s->out[0].kind ? "(back), " : "", s->target, lists[count]);
    if (s->out[0].kind)
        put(p, "ld.param.b%u %s, [back]", bits(s->out[0]), OUT(0));
    fputs("\t}\n", p->file);
}

static void print_printf(const struct printer *p)
{
    put(p, "st.local.u32 [printed], %s", IN(0));
    fputs("\t{\n\t.param .b64 a0;\n\t.param .b64 a1;\n\t.param .b32 back;\n", p->file);
    put(p, "cvta.global.u64 %%td0, format");
    put(p, "st.param.b64 [a0], %%td0");
    put(p, "cvta.local.u64 %%td0, printed");
    put(p, "st.param.b64 [a1], %%td0");
    put(p, "call (back), vprintf, (a0, a1)");
    fputs("\t}\n", p->file);
}

static void print_statement(const struct printer *p)
{
    static const char *const binary[] = {
        [OP_ADD] = "add.u32",       [OP_MUL] = "mul.lo.u32",     [OP_XOR] = "xor.b32", [OP_AND] = "and.b32",
        [OP_SHL] = "shl.b32",       [OP_SHR] = "shr.u32",        [OP_REM] = "rem.u32", [OP_LESS] = "setp.lt.u32",
        [OP_EQUAL] = "setp.eq.u32", [OP_UNEQUAL] = "setp.ne.u32"};
    static const char *const proxies[] = {"", ".shared::cta"};
    const struct statement *s = p->now;
    fprintf(p->file, "\t.loc 1 %zu 1\n", p->index + 1);
    switch (s->op) {
    case OP_LABEL:
        fprintf(p->file, "$L%zu:\n", p->index);
        break;
    case OP_MOVE:
        put(p, "mov.b%u %s, %s", bits(s->out[0]), OUT(0), IN(0));
        break;
    case OP_ADD ... OP_UNEQUAL:
        put(p, "%s %s, %s, %s", binary[s->op], OUT(0), IN(0), IN(1));
        break;
    case OP_SELECT:
        put(p, "selp.b%u %s, %s, %s, %s", bits(s->out[0]), OUT(0), IN(0), IN(1), IN(2));
        break;
    case OP_OFFSET:
        print_offset(p);
        break;
    case OP_SPLIT:
        put(p, "mov.b64 %s, %s", vector(s->out, 2).at, IN(0));
        break;
    case OP_JOIN:
        put(p, "mov.b64 %s, %s", OUT(0), vector(s->in, 2).at);
        break;
    case OP_THREAD:
        print_index(p, "tid", "ntid", p->program->block[1]);
        break;
    case OP_BLOCK:
        print_index(p, "ctaid", "nctaid", p->program->grid[1]);
        break;
    case OP_ADDRESS:
        print_address(p);
        break;
    case OP_TO_GENERIC:
    case OP_FROM_GENERIC:
        print_conversion(p);
        break;
    case OP_LOAD:
    case OP_ATOMIC_ADD ... OP_ATOMIC_CAS:
        print_read(p);
        break;
    case OP_STORE:
        put(p, "st%s %s, %s", access_modifiers(s).at, AT, vector(s->in, s->elements).at);
        break;
    case OP_CAS_LOOP:
        print_cas_loop(p);
        break;
    case OP_FENCE:
        print_fence(p);
        break;
    case OP_PROXY_FENCE:
        if (s->spelling % 8)
            put(p, "fence.proxy.async%s", proxies[s->spelling % 2]);
        else
            put(p, "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster");
        break;
    case OP_BAR_SYNC:
    case OP_BAR_ARRIVE:
        print_barrier(p);
        break;
    case OP_BAR_POPC:
        put(p, "bar.red.popc.u32 %s, %s, %s", OUT(0), IN(0), IN(2));
        break;
    case OP_WARP_SYNC:
        put(p, "bar.warp.sync %s", IN(0));
        break;
    case OP_SHUFFLE:
        put(p, "shfl.sync.idx.b32 %s, %s, %s, 31, %s", OUT(0), IN(1), IN(2), IN(0));
        break;
    case OP_BALLOT:
        put(p, "vote.sync.ballot.b32 %s, %s, %s", OUT(0), IN(1), IN(0));
        break;
    case OP_CP_ASYNC:
        print_cp_async(p);
        break;
    case OP_CP_COMMIT:
        put(p, "cp.async.commit_group");
        break;
    case OP_CP_WAIT:
        put(p, "cp.async.wait_group %s", IN(0));
        break;
    case OP_MBARRIER_INIT:
        put(p, "mbarrier.init.shared.b64 %s, %s", AT, IN(0));
        break;
    case OP_MBARRIER_ARRIVE:
        if (s->in[0].kind)
            put(p, "mbarrier.arrive.expect_tx.shared.b64 _, %s, %s", AT, IN(0));
        else
            put(p, "mbarrier.arrive.shared.b64 _, %s", AT);
        break;
    case OP_MBARRIER_WAIT:
        begin_spin(p);
        put(p, "mbarrier.%s_wait.parity.shared.b64 %%tp, %s, %s", s->spelling % 4 ? "try" : "test", AT, IN(0));
        put(p, "@!%%tp bra $spin%zu", p->index);
        break;
    case OP_BULK_LOAD:
        put(p, "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes %s, %s, %u, %s", AT,
            address(s->from).at, s->element_bytes, address(s->mbarrier).at);
        break;
    case OP_BULK_STORE:
        put(p, "cp.async.bulk.global.shared::cta.bulk_group %s, %s, %u", AT, address(s->from).at, s->element_bytes);
        break;
    case OP_BULK_COMMIT:
        put(p, "cp.async.bulk.commit_group");
        break;
    case OP_BULK_WAIT:
        put(p, "cp.async.bulk.wait_group%s %s", s->spelling % 2 ? ".read" : "", IN(0));
        break;
    case OP_BRANCH:
        put(p, "bra $L%u", s->target);
        break;
    case OP_FUNCTION:
        for (unsigned i = 0; i < MAX_OPERANDS && s->out[i].kind; i++)
            put(p, "ld.param.b%u %s, [in%u]", bits(s->out[i]), OUT(i), i);
        break;
    case OP_CALL:
        print_call(p);
        break;
    case OP_RETURN:
        if (s->in[0].kind)
            put(p, "st.param.b%u [result], %s", bits(s->in[0]), IN(0));
        put(p, "ret");
        break;
    case OP_EXIT:
        put(p, "%s", s->spelling % 2 ? "exit" : "ret");
        break;
    case OP_PRINT:
        print_printf(p);
        break;
    }
}

static void declare_registers(const struct printer *p)
{
    const uint32_t count = p->program->register_count;
    fprintf(p->file, "{\n\t.reg .b32 %%r<%u>, %%t<3>;\n\t.reg .b64 %%rd<%u>, %%td0;\n\t.reg .pred %%p<%u>, %%tp;\n",
            count, count, count);
    fputs("\t.local .align 8 .b8 printed[8];\n", p->file);
}

/* Leaves out the functions that are defined in between. */
static void print_range(struct printer *p, size_t first, size_t end)
{
    for (p->index = first; p->index < end; p->index++) {
        p->now = &p->program->statements.at[p->index];
        if (p->now->op == OP_FUNCTION && p->index != first)
            p->index = p->now->target;
        else
            print_statement(p);
    }
}

static void print_function(struct printer *p, size_t index)
{
    const struct statement *head = &p->program->statements.at[index];
    const struct operand result = p->program->statements.at[head->target].in[0];
    fprintf(p->file, ".func %sf%zu(", result.kind ? text_of("(.param .b%u result) ", bits(result)).at : "", index);
    for (unsigned i = 0; i < MAX_OPERANDS && head->out[i].kind; i++)
        fprintf(p->file, "%s.param .b%u in%u", i ? ", " : "", bits(head->out[i]), i);
    fputs(")\n", p->file);
    declare_registers(p);
    print_range(p, index, head->target + 1);
    fputs("}\n", p->file);
}

static void print_kernel(struct printer *p)
{
    const struct program *program = p->program;
    const char *separator = "";
    fputs(".visible .entry k(", p->file);
    for (size_t i = 0; i < program->objects.count; i++)
        if (program->objects.at[i].space == SPACE_GLOBAL && !program->objects.at[i].is_variable) {
            fprintf(p->file, "%s.param .u64 o%zu", separator, i);
            separator = ", ";
        }
    fputs(")\n", p->file);
    declare_registers(p);
    for (size_t i = 0; i < program->objects.count; i++)
        if (program->objects.at[i].space == SPACE_LOCAL)
            fprintf(p->file, "\t.local .align 16 .b8 o%zu[%u];\n", i, program->objects.at[i].size_bytes);
    print_range(p, 0, program->statements.count);
    fputs("\tret;\n}\n", p->file);
}

void program_print_ptx(const struct program *program, FILE *file)
{
    struct printer printer = {.program = program, .file = file};
    fputs(".version 8.7\n.target sm_90a\n.address_size 64\n.file 1 \"generated.cu\"\n"
          ".extern .func (.param .b32 result) vprintf(.param .b64 in0, .param .b64 in1);\n"
          ".global .align 1 .b8 format[4] = {37, 117, 10, 0};\n",
          file);
    for (size_t i = 0; i < program->objects.count; i++) {
        const struct object *object = &program->objects.at[i];
        if (object->dynamic)
            fprintf(file, ".extern .shared .align 16 .b8 o%zu[];\n", i);
        else if (object->space == SPACE_SHARED || object->is_variable)
            fprintf(file, "%s .align 16 .b8 o%zu[%u];\n", spaces[object->space], i, object->size_bytes);
    }
    /* A function is defined inside its caller, so this order puts callees first. */
    for (size_t i = program->statements.count; i-- > 0;)
        if (program->statements.at[i].op == OP_FUNCTION)
            print_function(&printer, i);
    print_kernel(&printer);
}
