// what: in the middle of a large gather, one block's index is one past the end of the table
// expect: global-out-of-bounds
// group: grid
#include "case.cuh"

constexpr int kBlocks = 100000, kRows = 100, kBadBlock = 61803;

__global__ void gather(int *out, const int *table, const int *rows)
{
    out[blockIdx.x] = table[rows[blockIdx.x]]; // HERE
}

int main(int argc, char **argv)
{
    std::vector<int> rows(kBlocks);
    rows[kBadBlock] = wants_bug(argc, argv) ? kRows : kRows - 1;
    int *out = to_device(std::vector<int>(kBlocks));
    gather<<<kBlocks, 1>>>(out, to_device(ramp<int>(kRows)), to_device(rows));
    return outcome(holds(out, kBlocks, [&](int i) { return rows[i] + 1; }));
}
