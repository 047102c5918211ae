// Mistakes between launches. Each scenario makes its mistake unless FIXED is set.
#include "scenario.cuh"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <thread>
#include <unistd.h>

static const bool fixed = std::getenv("FIXED");
constexpr int words = 1024;
constexpr size_t bytes = words * sizeof(float);

__global__ void fill(float *out)
{
    out[threadIdx.x] = threadIdx.x;
}

__global__ void twice(float *out, const float *in, bool waits)
{
    if (waits)
        asm volatile("griddepcontrol.wait;" ::: "memory");
    out[threadIdx.x] = 2 * in[threadIdx.x];
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static float *settled_buffer()
{
    float *buffer = allocate(bytes);
    MUST(cudaDeviceSynchronize());
    return buffer;
}

static float **table_of_rows(std::initializer_list<float *> rows)
{
    float **table;
    MUST(cudaMalloc(&table, rows.size() * sizeof *table));
    expect_success(cudaMemcpy(table, rows.begin(), rows.size() * sizeof *table, cudaMemcpyHostToDevice));
    return table;
}

static cudaGraphExec_t graph_of(cudaStream_t stream, const std::function<void()> &issue)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    issue();
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    return executable;
}

static cudaGraphExec_t graph_that_fills(float *out)
{
    cudaStream_t stream = new_stream();
    return graph_of(stream, [&] { fill<<<1, words, 0, stream>>>(out); });
}

SCENARIO(memset_overruns)
{
    cudaMemset(settled_buffer(), 0, bytes + (fixed ? 0 : 4));
}

SCENARIO(copy_overruns)
{
    static float host[words];
    cudaMemcpy(host, settled_buffer() + (fixed ? 0 : 1), bytes, cudaMemcpyDeviceToHost);
}

SCENARIO(graph_outlives_its_memory)
{
    float *out = settled_buffer();
    cudaGraphExec_t graph = graph_that_fills(out);
    if (!fixed)
        MUST(cudaFree(out));
    cudaGraphLaunch(graph, 0);
    cudaDeviceSynchronize();
}

__global__ void step(float *out, const float *in, const float *weights, float *scratch)
{
    if (!out)
        return;
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
    const float weight = weights[threadIdx.x];
    if (scratch)
        scratch[threadIdx.x] = 0;
    asm volatile("griddepcontrol.wait;" ::: "memory");
    out[threadIdx.x] = in[threadIdx.x] + weight;
}

__global__ void twice_and_trigger(float *out, const float *in, bool is_done_first)
{
    if (!is_done_first)
        asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
    out[threadIdx.x] = 2 * in[threadIdx.x];
    __syncthreads();
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

template <class Kernel, class... Arguments>
static void launch_dependent(cudaStream_t stream, bool starts_early, Kernel kernel, Arguments... arguments)
{
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = starts_early;
    cudaLaunchConfig_t config = {1, words, 0, stream, &early, 1};
    MUST(cudaLaunchKernelEx(&config, kernel, arguments...));
}

SCENARIO(dependent_launch_reads_early)
{
    float *first = settled_buffer(), *second = settled_buffer();
    cudaStream_t stream = new_stream();
    fill<<<1, words, 0, stream>>>(first);
    launch_dependent(stream, true, twice, second, first, fixed);
}

SCENARIO(dependent_launch_clears_an_input_early)
{
    float *in = settled_buffer(), *doubled = settled_buffer(), *out = settled_buffer(), *weights = settled_buffer();
    cudaStream_t stream = new_stream();
    twice_and_trigger<<<1, words, 0, stream>>>(doubled, in, fixed);
    launch_dependent(stream, true, step, out, doubled, weights, in);
}

// The second lets the third start before the first has ended, unless it starts only then itself.
static std::function<void()> three_steps(cudaStream_t stream)
{
    float *in = settled_buffer(), *weights = settled_buffer(), *none = nullptr;
    float *first = settled_buffer(), *second = settled_buffer(), *third = settled_buffer();
    return [=] {
        launch_dependent(stream, false, step, first, in, weights, none);
        launch_dependent(stream, !fixed, step, second, first, weights, none);
        launch_dependent(stream, true, step, third, second, first, none);
    };
}

SCENARIO(dependent_launch_overtakes_two)
{
    three_steps(new_stream())();
}

SCENARIO(dependent_node_overtakes_two)
{
    cudaStream_t stream = new_stream();
    MUST(cudaGraphLaunch(graph_of(stream, three_steps(stream)), stream));
}

SCENARIO(freed_under_another_stream)
{
    cudaStream_t owner = new_stream(), user = new_stream();
    float *out;
    MUST(cudaMallocAsync(&out, bytes, owner));
    MUST(cudaStreamSynchronize(owner));
    fill<<<1, words, 0, user>>>(out);
    expect_success(cudaFreeAsync(out, fixed ? user : owner));
}

// The launches of one graph run in turn, but the kernel after them is ordered only with that on its own stream.
SCENARIO(one_graph_on_two_streams)
{
    float *out = settled_buffer(), *doubled = settled_buffer();
    cudaGraphExec_t graph = graph_that_fills(out);
    cudaStream_t first = new_stream(), second = new_stream();
    MUST(cudaGraphLaunch(graph, first));
    MUST(cudaGraphLaunch(graph, second));
    twice<<<1, words, 0, fixed ? second : first>>>(doubled, out, false);
    expect_success(cudaGetLastError());
}

SCENARIO(host_function_tells_the_host)
{
    float *out = settled_buffer(), *doubled = settled_buffer();
    static volatile bool filled;
    cudaStream_t first = new_stream();
    fill<<<1, words, 0, first>>>(out);
    if (fixed) {
        MUST(cudaLaunchHostFunc(
            first, [](void *) { filled = true; }, nullptr));
        while (!filled) {
        }
    }
    twice<<<1, words, 0, new_stream()>>>(doubled, out, false);
    expect_success(cudaGetLastError());
}

SCENARIO(host_reads_early)
{
    float *pinned;
    cudaStream_t stream = new_stream();
    MUST(cudaMallocHost(&pinned, bytes));
    MUST(cudaMemcpyAsync(pinned, settled_buffer(), bytes, cudaMemcpyDeviceToHost, stream));
    if (fixed)
        MUST(cudaStreamSynchronize(stream));
    MUST(*(volatile float *)pinned);
}

SCENARIO(host_uses_the_rest_of_a_page)
{
    struct Result {
        float total;
        char path[60];
    } * result;
    MUST(cudaMallocHost(&result, sizeof *result));
    std::strcpy(result->path, "/");
    MUST(cudaMemcpyAsync(&result->total, settled_buffer(), sizeof(float), cudaMemcpyDeviceToHost, new_stream()));
    MUST(access(result->path, F_OK));
    sigset_t all;
    sigfillset(&all);
    MUST(pthread_sigmask(SIG_BLOCK, &all, nullptr));
    *(volatile char *)result->path = 0;
}

SCENARIO(host_dereferences_device_memory)
{
    float *buffer;
    MUST(fixed ? cudaMallocManaged(&buffer, bytes) : cudaMalloc(&buffer, bytes));
    *(volatile float *)buffer = 1;
}

SCENARIO(host_dereferences_pool_memory_after_copies)
{
    float *buffer, *other = settled_buffer(), value;
    MUST(cudaMallocAsync(&buffer, bytes, 0));
    MUST(cudaMemcpy(buffer, other, bytes, cudaMemcpyDeviceToDevice));
    MUST(cudaMemcpy(&value, buffer + 1, sizeof value, cudaMemcpyDeviceToHost));
    MUST(cudaMemset(other, 0, bytes));
    MUST(*(volatile float *)(fixed ? &value : buffer));
}

// By then the launches take the fast path, and device memory is no longer guarded.
SCENARIO(race_after_many_launches)
{
    float *out = settled_buffer();
    cudaStream_t first = new_stream(), second = new_stream();
    for (int i = 0; i < 1100; i++)
        fill<<<1, words, 0, first>>>(out);
    fill<<<1, words, 0, fixed ? first : second>>>(out);
    expect_success(cudaGetLastError());
}

__global__ void fill_rows(float *const *rows)
{
    rows[blockIdx.x][threadIdx.x] = blockIdx.x;
}

SCENARIO(halves_of_one_table_share_a_row)
{
    float *first = settled_buffer();
    float **table = table_of_rows({first, settled_buffer(), settled_buffer(), fixed ? settled_buffer() : first});
    fill_rows<<<2, words, 0, new_stream()>>>(table);
    fill_rows<<<2, words, 0, new_stream()>>>(table + 2);
    expect_success(cudaGetLastError());
}

// Two branches write through a table that no node writes, and that changes between launches.
SCENARIO(branches_come_to_share_a_row)
{
    float *first = settled_buffer(), *third = fixed ? settled_buffer() : first, *other = settled_buffer();
    float **table = table_of_rows({first, settled_buffer()});
    cudaStream_t stream = new_stream(), branch = new_stream();
    cudaEvent_t event;
    MUST(cudaEventCreate(&event));
    cudaGraphExec_t graph = graph_of(stream, [&] {
        fill<<<1, words, 0, stream>>>(other);
        MUST(cudaEventRecord(event, stream));
        MUST(cudaStreamWaitEvent(branch, event));
        fill_rows<<<1, words, 0, stream>>>(table);
        fill_rows<<<1, words, 0, branch>>>(table + 1);
        MUST(cudaEventRecord(event, branch));
        MUST(cudaStreamWaitEvent(stream, event));
    });
    for (int round = 0; round < 3; round++) {
        if (round == 2)
            expect_success(cudaMemcpy(table + 1, &third, sizeof third, cudaMemcpyHostToDevice));
        expect_success(cudaGraphLaunch(graph, stream));
    }
}

// The null row is replaced before the kernel reads it.
SCENARIO(node_reads_a_table_that_its_graph_writes)
{
    float **table = table_of_rows({nullptr}), **rows = table_of_rows({settled_buffer()});
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = graph_of(stream, [&] {
        MUST(cudaMemcpyAsync(table, rows, sizeof *table, cudaMemcpyDeviceToDevice, stream));
        fill_rows<<<1, words, 0, stream>>>(table);
    });
    for (int round = 0; round < 2; round++)
        expect_success(cudaGraphLaunch(graph, stream));
}

SCENARIO(graph_memory_is_used_after_its_free)
{
    cudaStream_t stream = new_stream();
    float *scratch, *out = settled_buffer();
    cudaGraphExec_t allocating = graph_of(stream, [&] {
        MUST(cudaMallocAsync(&scratch, bytes, stream));
        fill<<<1, words, 0, stream>>>(scratch);
    });
    cudaGraphExec_t freeing = graph_of(stream, [&] { MUST(cudaFreeAsync(scratch, stream)); });
    for (int round = 0; round < 3; round++) {
        MUST(cudaGraphLaunch(allocating, stream));
        twice<<<1, words, 0, stream>>>(out, scratch, false);
        MUST(round == 1 ? cudaFreeAsync(scratch, stream) : cudaGraphLaunch(freeing, stream));
    }
    twice<<<1, words, 0, stream>>>(out, fixed ? out : scratch, false);
    cudaDeviceSynchronize();
}

SCENARIO(graph_memory_is_never_written)
{
    cudaStream_t stream = new_stream();
    float *scratch, *out = settled_buffer();
    cudaGraphExec_t graph = graph_of(stream, [&] {
        MUST(cudaMallocAsync(&scratch, bytes, stream));
        fill<<<1, fixed ? words : words / 2, 0, stream>>>(scratch);
        twice<<<1, words, 0, stream>>>(out, scratch, false);
        MUST(cudaFreeAsync(scratch, stream));
    });
    for (int round = 0; round < 3; round++)
        expect_success(cudaGraphLaunch(graph, stream));
}

__device__ float staged[words];

__global__ void stage(const float *in)
{
    staged[threadIdx.x] = in[threadIdx.x];
}

__global__ void twice_staged(float *out)
{
    out[threadIdx.x] = 2 * staged[threadIdx.x];
}

SCENARIO(unwritten_bytes_pass_through_a_variable)
{
    float *in, *out = settled_buffer();
    MUST(cudaMalloc(&in, bytes));
    twice_staged<<<1, words>>>(out);
    stage<<<1, words>>>(in);
    if (fixed)
        MUST(cudaMemcpyToSymbol(staged, out, bytes, 0, cudaMemcpyDeviceToDevice));
    twice_staged<<<1, words>>>(out);
    expect_success(cudaDeviceSynchronize());
}

SCENARIO(unwritten_bytes_are_copied_to_a_variable)
{
    float *in, *out = settled_buffer();
    MUST(cudaMalloc(&in, bytes));
    MUST(cudaMemcpyToSymbol(staged, fixed ? out : in, bytes, 0, cudaMemcpyDeviceToDevice));
    twice_staged<<<1, words>>>(out);
    expect_success(cudaDeviceSynchronize());
}

__global__ void choose(float *out, const float *in, const int *wanted)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = in[i];
    asm volatile("" : "+f"(value)); // keeps the load ahead of the choice
    out[i] = wanted[i] ? value : 0;
}

SCENARIO(unwritten_bytes_are_chosen_by_data)
{
    float *in, *chosen, *out = settled_buffer();
    int *wanted;
    MUST(cudaMalloc(&in, bytes));
    MUST(cudaMalloc(&chosen, bytes));
    MUST(cudaMalloc(&wanted, bytes));
    MUST(cudaMemset(wanted, 0, bytes));
    MUST(cudaMemset(wanted + words - 3, !fixed, 1));
    choose<<<words / 4, 4>>>(chosen, in, wanted);
    stage<<<1, words>>>(chosen);
    twice_staged<<<1, words>>>(out);
    expect_success(cudaDeviceSynchronize());
}

__global__ void exchange(float *out, const float *in)
{
    atomicExch(out + threadIdx.x, in[threadIdx.x]);
}

SCENARIO(unwritten_bytes_are_exchanged)
{
    float *in, *middle = settled_buffer(), *out = settled_buffer();
    MUST(cudaMalloc(&in, bytes));
    exchange<<<1, words>>>(middle, in);
    if (fixed)
        exchange<<<1, words>>>(middle, out);
    stage<<<1, words>>>(middle);
    twice_staged<<<1, words>>>(out);
    expect_success(cudaDeviceSynchronize());
}

__global__ void exchange_twice(float *middle, const float *in, float *out)
{
    atomicExch(middle + threadIdx.x, in[threadIdx.x]);
    float old = atomicExch(middle + threadIdx.x, 1);
    if (out)
        out[threadIdx.x] = 3 * old;
}

SCENARIO(unwritten_bytes_come_back_from_an_exchange)
{
    float *in, *middle = settled_buffer(), *out = settled_buffer();
    MUST(cudaMalloc(&in, bytes));
    exchange_twice<<<1, words>>>(middle, in, fixed ? nullptr : out);
    stage<<<1, words>>>(middle);
    twice_staged<<<1, words>>>(out);
    expect_success(cudaDeviceSynchronize());
}

SCENARIO(graph_frees_under_another_branch)
{
    cudaStream_t stream = new_stream(), side = new_stream();
    cudaEvent_t event;
    float *scratch;
    MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cudaGraphExec_t graph = graph_of(stream, [&] {
        MUST(cudaMallocAsync(&scratch, bytes, stream));
        MUST(cudaEventRecord(event, stream));
        MUST(cudaStreamWaitEvent(side, event));
        fill<<<1, words, 0, side>>>(scratch);
        MUST(cudaEventRecord(event, side));
        if (fixed)
            MUST(cudaStreamWaitEvent(stream, event));
        MUST(cudaFreeAsync(scratch, stream));
        MUST(cudaStreamWaitEvent(stream, event));
    });
    cudaGraphLaunch(graph, stream);
    cudaDeviceSynchronize();
}

__managed__ int managed_count;

__global__ void count()
{
    atomicAdd(&managed_count, 1);
}

SCENARIO(host_reads_a_managed_count_early)
{
    count<<<1, 32>>>();
    if (fixed)
        MUST(cudaDeviceSynchronize());
    EXPECT(*(volatile int *)&managed_count, 32);
}

static float *download(cudaStream_t stream)
{
    float *pinned, *from = settled_buffer();
    MUST(cudaMallocHost(&pinned, bytes));
    MUST(cudaLaunchHostFunc(
        stream, [](void *) {}, nullptr));
    MUST(cudaMemcpyAsync(pinned, from, bytes, cudaMemcpyDeviceToHost, stream));
    return pinned;
}

SCENARIO(host_function_reads_on_another_stream)
{
    cudaStream_t stream = new_stream(), other = new_stream();
    expect_success(cudaLaunchHostFunc(
        fixed ? stream : other, [](void *pinned) { MUST(*(volatile float *)pinned); }, download(stream)));
}

SCENARIO(host_saves_a_download_early)
{
    cudaStream_t stream = new_stream();
    std::FILE *file = std::tmpfile();
    std::setvbuf(file, nullptr, _IONBF, 0);
    const float *pinned = download(stream);
    if (fixed)
        MUST(cudaStreamSynchronize(stream));
    EXPECT(std::fwrite(pinned, sizeof *pinned, words, file), words);
}

SCENARIO(host_loads_a_file_under_a_download)
{
    cudaStream_t stream = new_stream();
    float *pinned = download(stream);
    if (fixed)
        MUST(cudaStreamSynchronize(stream));
    EXPECT(read(open("/dev/zero", O_RDONLY), pinned, bytes), bytes);
}

SCENARIO(host_saves_a_download_early_at_an_offset)
{
    cudaStream_t stream = new_stream();
    const float *pinned = download(stream);
    if (fixed)
        MUST(cudaStreamSynchronize(stream));
    EXPECT(pwrite(fileno(std::tmpfile()), pinned, bytes, 8), bytes);
}

__global__ void keep_greatest(int *greatest)
{
    for (int seen = *greatest, expected = ~seen; seen != expected;) {
        expected = seen;
        seen = atomicCAS(greatest, expected, max(expected, int(threadIdx.x)));
    }
}

// A loop that retries a compare-and-swap waits for nobody.
SCENARIO(cleared_under_a_compare_and_swap)
{
    int *greatest = reinterpret_cast<int *>(settled_buffer());
    cudaStream_t stream = new_stream(), other = new_stream();
    keep_greatest<<<2, 32, 0, stream>>>(greatest);
    expect_success(cudaMemsetAsync(greatest, 0, sizeof *greatest, fixed ? stream : other));
}

__global__ void add_under_lock(int *lock, volatile int *total)
{
    while (atomicCAS(lock, 0, 1)) {
    }
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}

__global__ void add_without_lock(int *total)
{
    *total += 1;
}

SCENARIO(two_streams_share_a_total)
{
    int *lock = reinterpret_cast<int *>(settled_buffer()), *total = reinterpret_cast<int *>(settled_buffer());
    for (cudaStream_t stream : {new_stream(), new_stream()}) {
        if (fixed)
            add_under_lock<<<1, 1, 0, stream>>>(lock, total);
        else
            add_without_lock<<<1, 1, 0, stream>>>(total);
    }
    expect_success(cudaGetLastError());
}

SCENARIO(threads_in_turn_have_streams_of_their_own)
{
    float *out = settled_buffer();
    for (int turn = 0; turn < 2; turn++)
        std::thread([&] {
            fill<<<1, words, 0, cudaStreamPerThread>>>(out);
            if (fixed)
                MUST(cudaStreamSynchronize(cudaStreamPerThread));
        }).join();
    MUST(cudaDeviceSynchronize());
}

SCENARIO(pool_memory_is_freed_under_a_kernel)
{
    cudaStream_t stream = new_stream();
    float *out;
    MUST(cudaMallocAsync(&out, bytes, stream));
    fill<<<1, words, 0, stream>>>(out);
    if (fixed)
        MUST(cudaStreamSynchronize(stream));
    expect_success(cudaFree(out));
}

SCENARIO(external_event_comes_before_the_kernel)
{
    cudaStream_t stream = new_stream(), other = new_stream();
    cudaEvent_t event;
    float *out = settled_buffer(), *doubled = settled_buffer();
    MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cudaGraphExec_t producer = graph_of(stream, [&] {
        if (fixed)
            fill<<<1, words, 0, stream>>>(out);
        MUST(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
        if (!fixed)
            fill<<<1, words, 0, stream>>>(out);
    });
    cudaGraphExec_t consumer = graph_of(other, [&] {
        MUST(cudaStreamWaitEvent(other, event, cudaEventWaitExternal));
        twice<<<1, words, 0, other>>>(doubled, out, false);
    });
    for (int round = 0; round < 3; round++) {
        MUST(cudaGraphLaunch(producer, stream));
        expect_success(cudaGraphLaunch(consumer, other));
    }
}

SCENARIO(graph_memory_is_copied_after_its_free)
{
    static float host[words];
    cudaStream_t stream = new_stream();
    float *scratch;
    cudaGraphExec_t graph = graph_of(stream, [&] {
        MUST(cudaMallocAsync(&scratch, bytes, stream));
        fill<<<1, words, 0, stream>>>(scratch);
        if (!fixed)
            MUST(cudaFreeAsync(scratch, stream));
    });
    expect_success(cudaGraphLaunch(graph, stream));
    if (fixed)
        EXPECT(cudaGraphLaunch(graph, stream), cudaErrorInvalidValue);
    MUST(cudaMemcpy(host, scratch, bytes, cudaMemcpyDefault));
}

SCENARIO(graph_memory_is_used_before_its_launch)
{
    cudaStream_t stream = new_stream();
    float *scratch;
    cudaGraphExec_t graph = graph_of(stream, [&] { MUST(cudaMallocAsync(&scratch, bytes, stream)); });
    fill<<<1, words, 0, stream>>>(settled_buffer());
    fill<<<1, words, 0, stream>>>(scratch);
    MUST(cudaGraphLaunch(graph, stream));
    fill<<<1, words, 0, stream>>>(scratch);
}
