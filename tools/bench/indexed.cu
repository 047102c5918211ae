// Kernels whose addresses come from device data. Each launch has other indices than the last.
//   indexed KERNEL COUNT   prints the time of one of COUNT launches
#include "kernels/program.cuh"

constexpr int kThreads = 128, kIndexSets = 4;

__global__ void gather(float4 *out, const float4 *table, const int *rows)
{
    int i = blockIdx.x * kThreads + threadIdx.x;
    out[i] = table[rows[i]];
}

// A warp for each row.
__global__ void spmv(float *y, const int *starts, const int *columns, const float *values, const float *x)
{
    int row = (blockIdx.x * kThreads + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int i = starts[row] + lane; i < starts[row + 1]; i += 32)
        sum += values[i] * x[columns[i]];
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (lane == 0)
        y[row] = sum;
}

constexpr int kSequences = 64, kHeads = 8, kPageTokens = 16, kMostTokens = 512, kHeadSize = kThreads;
constexpr int kPagesEach = kMostTokens / kPageTokens, kPages = kSequences * kPagesEach;

// A block for each sequence and head: a warp scores a token, and then a thread sums an element of the values.
__global__ void paged_attention(float *out, const float4 *queries, const float4 *keys, const float *values,
                                const int *pages, const int *lengths)
{
    __shared__ float weights[kMostTokens];
    int sequence = blockIdx.y, head = blockIdx.x, lane = threadIdx.x % 32, length = lengths[sequence];
    auto row_of = [&](int token) {
        return (size_t(pages[sequence * kPagesEach + token / kPageTokens]) * kHeads + head) * kPageTokens +
               token % kPageTokens;
    };
    float4 query = queries[(sequence * kHeads + head) * 32 + lane];
    for (int token = threadIdx.x / 32; token < length; token += kThreads / 32) {
        float4 key = keys[row_of(token) * 32 + lane];
        float score = query.x * key.x + query.y * key.y + query.z * key.z + query.w * key.w;
        for (int distance = 16; distance; distance /= 2)
            score += __shfl_xor_sync(~0u, score, distance);
        if (lane == 0)
            weights[token] = __expf(score);
    }
    __syncthreads();
    float sum = 0, total = 0;
    for (int token = 0; token < length; token++) {
        sum += weights[token] * values[row_of(token) * kHeadSize + threadIdx.x];
        total += weights[token];
    }
    out[(sequence * kHeads + head) * kHeadSize + threadIdx.x] = sum / total;
}

template <class T> static T *on_device(const std::vector<T> &host)
{
    return (new DeviceArray<T>(host))->data();
}

template <class T> static T *zeros(size_t count)
{
    return on_device(std::vector<T>(count));
}

static std::vector<int *> index_sets(size_t count, int end)
{
    std::vector<int *> sets;
    for (int seed = 0; seed < kIndexSets; seed++)
        sets.push_back(on_device(random_integers<int>(count, 0, end - 1, seed)));
    return sets;
}

using Pattern = std::function<void(int)>; // launches with that set of indices

static Pattern gathers()
{
    constexpr int kCount = 1 << 22, kRows = 1 << 22;
    float4 *out = zeros<float4>(kCount), *table = zeros<float4>(kRows);
    auto rows = index_sets(kCount, kRows);
    return [=](int set) { gather<<<kCount / kThreads, kThreads>>>(out, table, rows[set]); };
}

static Pattern products()
{
    constexpr int kRows = 1 << 18;
    std::vector<int> starts = random_integers<int>(kRows + 1, 16, 112, 1);
    starts[0] = 0;
    for (int row = 0; row < kRows; row++)
        starts[row + 1] += starts[row];
    int *device_starts = on_device(starts);
    float *y = zeros<float>(kRows), *x = zeros<float>(kRows), *values = zeros<float>(starts.back());
    auto columns = index_sets(starts.back(), kRows);
    return [=](int set) { spmv<<<kRows * 32 / kThreads, kThreads>>>(y, device_starts, columns[set], values, x); };
}

// The sequences keep their lengths, and move to other pages.
static Pattern attentions()
{
    constexpr size_t kCache = size_t(kPages) * kHeads * kPageTokens * kHeadSize,
                     kOutputs = kSequences * kHeads * kHeadSize;
    float *out = zeros<float>(kOutputs), *values = zeros<float>(kCache);
    float4 *queries = zeros<float4>(kOutputs / 4), *keys = zeros<float4>(kCache / 4);
    int *lengths = on_device(random_integers<int>(kSequences, kMostTokens / 2, kMostTokens, 1));
    auto pages = index_sets(kPages, kPages);
    return [=](int set) {
        paged_attention<<<dim3(kHeads, kSequences), kThreads>>>(out, queries, keys, values, pages[set], lengths);
    };
}

int main(int argc, char **argv)
{
    std::map<std::string, Pattern (*)()> kernels = {
        {"gather", gathers}, {"spmv", products}, {"paged-attention", attentions}};
    if (argc != 3 || !kernels.count(argv[1])) {
        std::fprintf(stderr, "usage: %s gather|spmv|paged-attention COUNT\n", argv[0]);
        return kUsageStatus;
    }
    Pattern launch = kernels[argv[1]]();
    int made = 0;
    auto next = [&] { launch(made++ % kIndexSets); };
    must(time_launches(next, kIndexSets).status);
    Timing later = time_launches(next, std::atoi(argv[2]));
    must(later.status);
    std::printf("%s: later launches %.6f ms\n", argv[1], later.each_ms);
}
