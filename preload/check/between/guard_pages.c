/*
 * Sees the host touch memory that it must not, on a virtual device only. A page is protected only if every allocated
 * byte of it is out of bounds for the host, so a fault is a proof. The program then goes on as if it had not happened.
 */
#include "preload/check/between/between.h"
#include "virtual/protocol.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE_BYTES = 4096, MOST_GUARDS = 1024, MOST_OPERATIONS = 256, X86_FAULT_IS_WRITE = 2 };

/*
 * A launch or a free may cost two system calls for each device allocation, so those are guarded only after the first
 * calls. A loop of launches does not use these up: the host mostly turns to its results after a wait.
 */
enum {
    MOST_DEVICE_ROUNDS = 1000,
    MOST_LAUNCH_ROUNDS = 16,
    MOST_DEVICE_ALLOCATIONS = 64,
    MOST_DEVICE_BYTES = 256 << 20
};

struct guard {
    uint64_t base, end;
    struct operation *operation; /* NULL for device memory */
    bool bars_reads;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct guard guards[MOST_GUARDS];
static size_t guard_count;
static unsigned lifts, rounds, launches;
static struct sigaction programs_action;
static _Thread_local uint64_t retried_address;

/* Device memory is guarded with its gaps. */
static uint64_t margin_of(const struct guard *guard)
{
    return guard->operation ? 0 : VIRTUAL_GAP_BYTES;
}

/* Pages that wait for one protection. The driver's allocations mostly adjoin, and then take one system call. */
struct batch {
    int protection;
    uint64_t base, end;
};

static void flush(const struct batch *batch)
{
    if (batch->end)
        mprotect((void *)(uintptr_t)batch->base, batch->end - batch->base, batch->protection);
}

static void protect(struct batch *batch, const struct guard *guard)
{
    const uint64_t base = guard->base - margin_of(guard), end = guard->end + margin_of(guard);
    if (base != batch->end && end != batch->base) {
        flush(batch);
        *batch = (struct batch){batch->protection, base, end};
    }
    batch->base = base < batch->base ? base : batch->base;
    batch->end = end > batch->end ? end : batch->end;
}

static bool is_in_the_way(const struct guard *guard, const struct transfer *transfer, const struct transfer_side *side)
{
    return side->address && side->address < guard->end && guard->base < transfer_end(transfer, side);
}

/* If a transfer is given, the device memory that it does not touch stays guarded. */
static void remove_guards(const struct transfer *only)
{
    struct batch batch = {PROT_READ | PROT_WRITE, .end = 0};
    size_t kept = 0;
    for (const struct guard *guard = guards; guard < guards + guard_count; guard++) {
        if (only && !guard->operation && !is_in_the_way(guard, only, &only->to) &&
            !is_in_the_way(guard, only, &only->from)) {
            guards[kept++] = *guard;
            continue;
        }
        protect(&batch, guard);
        operation_release(guard->operation);
    }
    flush(&batch);
    guard_count = kept;
}

/* Takes the guard that an access meets, with its reference and the first address that they share, and removes all. */
static bool take_guard(uint64_t address, size_t size_bytes, bool is_write, struct guard *taken)
{
    bool is_found = false;
    pthread_mutex_lock(&lock);
    for (const struct guard *guard = guards; guard < guards + guard_count && !is_found; guard++)
        if ((is_found = address + size_bytes > guard->base - margin_of(guard) &&
                        address < guard->end + margin_of(guard) && (is_write || guard->bars_reads)))
            *taken = (struct guard){guard->operation && address > guard->base ? address : guard->base,
                                    .operation = operation_retain(guard->operation)};
    if (is_found)
        remove_guards(NULL);
    pthread_mutex_unlock(&lock);
    return is_found;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    if (programs_action.sa_handler == SIG_DFL || programs_action.sa_handler == SIG_IGN ||
        programs_action.sa_flags & SA_RESETHAND) {
        sigaction(number, &programs_action, NULL);
        if (info->si_code <= 0)
            raise(number);
    } else if (programs_action.sa_flags & SA_SIGINFO) {
        programs_action.sa_sigaction(number, info, context);
    } else {
        programs_action.sa_handler(number);
    }
}

/* `instruction` has faulted, unless it is NULL. */
static void report(const struct guard *taken, bool is_write, const void *instruction)
{
    struct host_calls calls;
    struct host_state host;
    host_state_save(&host);
    host_calls_capture(&calls);
    /* The others are return addresses, which lie after their calls. */
    for (int i = 0; i < calls.count; i++)
        if (calls.returns[i] == instruction)
            calls.returns[i] = (char *)calls.returns[i] + 1;
    if (taken->operation)
        taken->operation->is_sampled = false;
    if (!process_is_paused())
        host_race_report_access(taken->operation, taken->base, is_write, &calls);
    operation_release(taken->operation);
    host_state_restore(&host);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((const ucontext_t *)context)->uc_mcontext.gregs;
    const uint64_t address = (uintptr_t)info->si_addr;
    const bool is_write = registers[REG_ERR] & X86_FAULT_IS_WRITE;
    struct guard guard;
    if (info->si_code != SEGV_ACCERR || process_is_locked()) {
        pass_on(number, info, context);
        return;
    }
    if (!take_guard(address, 1, is_write, &guard)) {
        /* Another thread may have removed the guard since the fault. */
        struct range allocation;
        const bool may_retry = retried_address != address && allocations_find(address, &allocation) == LIVE;
        retried_address = may_retry ? address : 0;
        if (!may_retry)
            pass_on(number, info, context);
        return;
    }
    report(&guard, is_write, (void *)registers[REG_RIP]);
}

EXPORT bool asynccheck_api_touch_guarded(uint64_t address, size_t size_bytes, bool is_write)
{
    struct guard guard;
    if (!(slow_path & SLOW_GUARDS) || process_is_locked() || !take_guard(address, size_bytes, is_write, &guard))
        return false;
    report(&guard, is_write, NULL);
    return true;
}

/* The program may have installed a handler of its own since the last time. */
static void install_handler(void)
{
    struct sigaction current, ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    if (sigaction(SIGSEGV, NULL, &current) == 0 && current.sa_sigaction != on_fault)
        sigaction(SIGSEGV, &ours, &programs_action);
}

static void add_guard(uint64_t base, uint64_t end, struct operation *operation, bool bars_reads)
{
    struct range allocation;
    if (guard_count == MOST_GUARDS || allocations_find(base, &allocation) != LIVE ||
        (operation && !allocation_is_hosts(&allocation)))
        return;
    /* The driver's allocations have their last page to themselves. */
    end = end < allocation.end ? end : allocation.end;
    end += end == allocation.end && allocation.kind != MEMORY_REGISTERED ? PAGE_BYTES - 1 : 0;
    const struct guard guard = {(base + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES, end / PAGE_BYTES * PAGE_BYTES,
                                operation, bars_reads};
    if (guard.base < guard.end) {
        guards[guard_count++] = guard;
        operation_retain(operation);
    }
}

static void add_operations(void)
{
    struct operation *operations[MOST_OPERATIONS];
    const size_t count = order_list_on_host(operations, MOST_OPERATIONS);
    for (size_t i = 0; i < count; i++) {
        for (enum touch touch = TOUCH_READ; operations[i]->touched && touch < TOUCH_KINDS; touch++) {
            /* The host may set a flag that a kernel looks at. One that raises flags is not listed. */
            const struct byte_set bytes =
                touch == TOUCH_STRONG_READ ? (struct byte_set){0} : operations[i]->touched->bytes[touch];
            for (const struct strided *range = bytes.at; range < bytes.at + bytes.count; range++)
                for (uint64_t row = 0; row < (range->size_bytes < PAGE_BYTES ? 1 : range->rows); row++)
                    add_guard(range->address + row * range->pitch_bytes,
                              range->address + row * range->pitch_bytes + range->size_bytes, operations[i],
                              touch_writes(touch));
        }
        operation_release(operations[i]);
    }
}

static bool is_guarded(const struct range *allocation)
{
    for (const struct guard *guard = guards; guard < guards + guard_count; guard++)
        if (guard->base >= allocation->base && guard->base < allocation->end)
            return true;
    return false;
}

static void add_device_memory(void)
{
    uint64_t address = 0, total_bytes = 0;
    struct range allocation;
    for (unsigned count = 0; count < MOST_DEVICE_ALLOCATIONS && allocations_next(address, &allocation); count++) {
        address = allocation.end;
        /* The virtual device has no pools of host memory. */
        if ((allocation.kind == MEMORY_DEVICE || allocation.kind == MEMORY_POOL) &&
            total_bytes + allocation.end - allocation.base <= MOST_DEVICE_BYTES) {
            total_bytes += allocation.end - allocation.base;
            if (!is_guarded(&allocation))
                add_guard(allocation.base, allocation.end, NULL, true);
        }
    }
}

/* While SLOW_GUARDS is clear, another thread may be in a launch that lifted nothing, so it stays set if it may be
 * needed. */
static void place_guards(bool after_launch)
{
    static bool has_guarded_operations;
    if (!(slow_path & SLOW_GUARDS) && threads_count_others())
        return;
    const bool guards_device = rounds < MOST_DEVICE_ROUNDS && (!after_launch || launches <= MOST_LAUNCH_ROUNDS);
    if (!guards_device)
        remove_guards(NULL);
    const size_t kept = guard_count;
    add_operations();
    has_guarded_operations |= guard_count != kept;
    if (guards_device) {
        rounds++;
        add_device_memory();
    } else if (!has_guarded_operations && (rounds == MOST_DEVICE_ROUNDS || launches == MOST_DEVICE_ROUNDS)) {
        slow_path &= ~SLOW_GUARDS;
        return;
    }
    slow_path |= SLOW_GUARDS;
    if (guard_count)
        install_handler();
    for (int bars_reads = 0; bars_reads <= 1; bars_reads++) {
        struct batch batch = {bars_reads ? PROT_NONE : PROT_READ, .end = 0};
        for (const struct guard *guard = guards + kept; guard < guards + guard_count; guard++)
            if (guard->bars_reads == bars_reads)
                protect(&batch, guard);
        flush(&batch);
    }
}

static void change_lifts(int change, const struct transfer *only, bool for_launch)
{
    if (!driver()->virtual_read)
        return;
    struct host_state host;
    host_state_save(&host);
    pthread_mutex_lock(&lock);
    /* A kernel that waits for the host runs on after its launch has returned. */
    const bool may_guard = !driver()->virtual_is_busy() && !(slow_path & SLOW_FOR_GOOD);
    remove_guards(may_guard ? only : NULL);
    lifts += (unsigned)change;
    launches += for_launch && launches < MOST_DEVICE_ROUNDS;
    if (!lifts && may_guard)
        place_guards(for_launch);
    pthread_mutex_unlock(&lock);
    host_state_restore(&host);
}

void guard_pages_lift(void)
{
    change_lifts(1, NULL, false);
}

void guard_pages_lift_for(const struct transfer *transfer)
{
    change_lifts(1, transfer, false);
}

void guard_pages_restore(void)
{
    change_lifts(-1, NO_TRANSFER, false);
}

void guard_pages_restore_after_launch(void)
{
    change_lifts(-1, NO_TRANSFER, true);
}

void guard_pages_after_fork(void)
{
    struct batch batch = {PROT_READ | PROT_WRITE, .end = 0};
    pthread_mutex_init(&lock, NULL);
    for (; guard_count; guard_count--)
        protect(&batch, &guards[guard_count - 1]);
    flush(&batch);
}
