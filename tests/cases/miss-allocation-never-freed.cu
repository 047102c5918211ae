// what: the program ends without freeing its allocation
// expect: leak
// group: address
// may-warn: yes
// misses: leaks are not checked
#include "case.cuh"

__global__ void set(int *word)
{
    *word = 1;
}

int main(int argc, char **argv)
{
    int *word = to_device(std::vector<int>(1));
    set<<<1, 1>>>(word);
    bool right = to_host(word, 1)[0] == 1;
    if (!wants_bug(argc, argv))
        must(cudaFree(word));
    return outcome(right);
}
