// what: Thrust removes odd numbers, or repeated ones, in place, and its tiles tell each other by relaxed flags
// expect: none
// group: grid
// sampled: partial
#include <thrust/execution_policy.h>
#include <thrust/remove.h>
#include <thrust/unique.h>

#include "case.cuh"

constexpr int kCount = 12000;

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
        host[i] = removes ? i : i & ~1;
    int *values = to_device(host), *last = values + kCount;
    int *end = removes ? thrust::remove_if(thrust::device, values, last, IsOdd{})
                       : thrust::unique(thrust::device, values, last);
    return outcome(end == values + kCount / 2 && holds(values, kCount / 2, [](int i) { return 2 * i; }));
}
