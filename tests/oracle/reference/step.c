/* Executes one statement of one thread. */
#include <assert.h>

#include "tests/oracle/reference/state.h"

static uint32_t arithmetic(enum op op, uint32_t x, uint32_t y)
{
    switch (op) {
    case OP_MUL:
        return x * y;
    case OP_XOR:
        return x ^ y;
    case OP_AND:
        return x & y;
    case OP_SHL:
        return y < 32 ? x << y : 0;
    case OP_SHR:
        return y < 32 ? x >> y : 0;
    case OP_REM:
        return x % y;
    case OP_LESS:
        return x < y;
    case OP_EQUAL:
        return x == y;
    case OP_UNEQUAL:
        return x != y;
    default:
        assert(op == OP_ADD || op == OP_OFFSET);
        return x + y;
    }
}

/*
 * A result depends on the whole of each operand. That is exact because the generator never masks or shifts out part of
 * a value that may be bad.
 */
static struct value compute(struct machine *m, struct thread *t, const struct statement *s)
{
    const struct value x = value_of(t, s->in[0]), y = value_of(t, s->in[1]);
    switch (s->op) {
    case OP_MOVE:
    case OP_FROM_GENERIC:
        return x;
    case OP_TO_GENERIC:
        return value_of(t, s->at.base);
    case OP_SELECT: {
        const struct value predicate = value_of(t, s->in[2]), chosen = predicate.bits ? x : y;
        return (struct value){chosen.bits, taint_gathered(m, chosen.taint, taint_computed(m, predicate.taint, 0))};
    }
    case OP_SPLIT:
        assign(t, s->out[1], (struct value){x.bits >> 32, x.taint});
        return (struct value){(uint32_t)x.bits, x.taint};
    case OP_JOIN:
        return (struct value){x.bits | y.bits << 32, taint_gathered(m, x.taint, y.taint)};
    case OP_THREAD:
        return (struct value){t->index, 0};
    case OP_BLOCK:
        return (struct value){t->block, 0};
    case OP_ADDRESS:
        return (struct value){pointer_to(s->target), 0};
    default:
        return (struct value){arithmetic(s->op, (uint32_t)x.bits, (uint32_t)y.bits),
                              taint_computed(m, x.taint, y.taint)};
    }
}

static void call(struct machine *m, struct thread *t, const struct statement *s)
{
    for (unsigned i = 0; i < MAX_OPERANDS; i++) {
        assign(t, m->program->statements.at[s->target].out[i], value_of(t, s->in[i]));
        reference_use(m, value_of(t, s->in[i]).taint, USE_PASSED_ON);
    }
    assert(t->depth < MAX_CALL_DEPTH);
    t->calls[t->depth++] = t->next;
    t->next = s->target;
}

static bool guard_holds(struct machine *m, const struct thread *t, const struct statement *s)
{
    if (!s->guard.kind)
        return true;
    const struct value guard = value_of(t, s->guard);
    reference_use(m, guard.taint, USE_FULL);
    return (guard.bits != 0) != s->guard_negated;
}

/* A statement that jumps sets `next` to the one before its destination. */
static bool execute(struct machine *m, struct thread *t, const struct statement *s)
{
    switch (s->op) {
    case OP_LABEL:
        break;
    case OP_MOVE ... OP_FROM_GENERIC:
        assign(t, s->out[0], compute(m, t, s));
        break;
    case OP_LOAD:
        return step_load(m, t);
    case OP_STORE:
        step_store(m, t);
        break;
    case OP_ATOMIC_ADD ... OP_CAS_LOOP:
        return step_atomic(m, t);
    case OP_FENCE:
        order_fence(m, t);
        break;
    case OP_PROXY_FENCE: {
        const struct epoch epoch = now(t);
        const tick *clock = ticks_publish(m, t);
        *LIST_PUSH(m->arena, m->blocks[t->block].proxy_fences) = (struct proxy_fence){epoch, clock};
        break;
    }
    case OP_CP_ASYNC:
    case OP_BULK_LOAD:
    case OP_BULK_STORE:
        step_copy(m, t);
        break;
    case OP_CP_COMMIT:
    case OP_BULK_COMMIT:
        (s->op == OP_CP_COMMIT ? &t->cp_async : &t->bulk_stores)->committed++;
        break;
    case OP_CP_WAIT:
    case OP_BULK_WAIT:
        step_wait_group(m, t, s->op == OP_CP_WAIT ? &t->cp_async : &t->bulk_stores);
        break;
    case OP_MBARRIER_INIT ... OP_MBARRIER_WAIT:
        return step_mbarrier(m, t);
    case OP_BRANCH:
    case OP_FUNCTION:
        t->iteration += s->target < t->next;
        t->next = s->target;
        break;
    case OP_CALL:
        call(m, t, s);
        break;
    case OP_RETURN:
        t->next = t->calls[--t->depth];
        assign(t, current(m, t)->out[0], value_of(t, s->in[0]));
        break;
    case OP_PRINT:
        reference_use(m, value_of(t, s->in[0]).taint, USE_FULL);
        m->answer.outputs += digest_of_printed((uint32_t)value_of(t, s->in[0]).bits);
        break;
    default:
        assert(!"a statement at which threads meet");
    }
    return true;
}

bool thread_step(struct machine *m, struct thread *t)
{
    if (t->next == m->program->statements.count) {
        step_exit(m, t);
        return true;
    }
    const struct statement *s = current(m, t);
    const bool skipped = !guard_holds(m, t, s);
    if (!skipped && s->op >= OP_BAR_SYNC && s->op <= OP_BAR_POPC)
        step_barrier(m, t);
    else if (!skipped && s->op >= OP_WARP_SYNC && s->op <= OP_BALLOT)
        step_warp_op(m, t);
    else if (!skipped && s->op == OP_EXIT)
        step_exit(m, t);
    else if (skipped || execute(m, t, s))
        t->next++;
    else
        return false;
    return true;
}
