// what: printf is given a tag of four characters with no terminator; the twin states a precision
// expect: global-out-of-bounds
// group: verdict
#include "case.cuh"

__device__ __noinline__ void say(const char *format, int precision, const char *text)
{
    printf(format, precision, text);
}

template <bool Bug> __global__ void report(const char *tag)
{
    if (blockIdx.x != 2 || threadIdx.x)
        return;
    say("%.*s\n", 4, tag);
    printf("%s %%s %f %6.4s\n", __func__, 0.5, tag);
    printf("%.*s\n", Bug ? 5 : 4, tag); // HERE
}

int main(int argc, char **argv)
{
    char *tag = to_device(std::vector<char>{'a', 'b', 'c', 'd'});
    (wants_bug(argc, argv) ? report<true> : report<false>)<<<4, 32>>>(tag);
    must(cudaDeviceSynchronize());
    return outcome(true);
}
