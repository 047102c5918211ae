// what: structures are filled member by member in shared memory, and copied out whole with their padding
// expect: none
// group: ordering
#include "case.cuh"

constexpr int kThreads = 64;

struct Tagged {
    int key;
    char tag;
};
struct Best {
    double key;
    int tag;
};
struct Indexed {
    float key;
    long long tag;
};
struct Leading {
    char tag;
    int key;
};

// Reverses the items, and finds the one with the largest key.
template <class Item> __global__ void survey(const int *keys, Item *reversed, Item *largest)
{
    __shared__ Item items[kThreads];
    items[threadIdx.x].key = keys[threadIdx.x];
    items[threadIdx.x].tag = threadIdx.x;
    __syncthreads();
    reversed[threadIdx.x] = items[kThreads - 1 - threadIdx.x];
    for (int half = kThreads / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half && items[threadIdx.x + half].key > items[threadIdx.x].key)
            items[threadIdx.x] = items[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        *largest = items[0];
}

template <class Item> bool works(int largest_at)
{
    std::vector<int> keys(kThreads, 1);
    keys[largest_at] = 2;
    Item *out = to_device(std::vector<Item>(kThreads + 1));
    survey<<<1, kThreads>>>(to_device(keys), out, out + kThreads);
    auto items = to_host(out, kThreads + 1);
    return items[0].tag == kThreads - 1 && items[kThreads].tag == largest_at;
}

int main(int argc, char **argv)
{
    int at = wants_bug(argc, argv) ? 0 : 37;
    return outcome(works<Tagged>(at) && works<Best>(at) && works<Indexed>(at) && works<Leading>(at));
}
