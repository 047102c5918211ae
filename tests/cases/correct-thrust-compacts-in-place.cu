// what: Thrust removes odd numbers, or repeated ones, in place, and its tiles tell each other by relaxed flags
// expect: none
// group: grid
// sampled: partial
#include <thrust/execution_policy.h>
#include <thrust/remove.h>
#include <thrust/unique.h>

#include "case.cuh"

// The first tiles of `unique` have no repeats, and store each element where it was while the next tile reads it.
constexpr int kCount = 12000, kDistinct = 4000;

struct IsOdd {
    __device__ bool operator()(int value) const
    {
        return value & 1;
    }
};

int main(int argc, char **argv)
{
    const bool removes = wants_bug(argc, argv);
    std::vector<int> host(kCount);
    for (int i = 0; i < kCount; i++)
        host[i] = removes || i < kDistinct ? i : i & ~1;
    int *values = to_device(host), *last = values + kCount;
    int *end = removes ? thrust::remove_if(thrust::device, values, last, IsOdd{})
                       : thrust::unique(thrust::device, values, last);
    const int whole = removes ? 0 : kDistinct, left = whole + (kCount - whole) / 2;
    return outcome(end == values + left && holds(values, left, [=](int i) { return i < whole ? i : 2 * i - whole; }));
}
