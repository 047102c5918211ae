// Threads that are cancelled, and signal handlers that call exit, in the midst of launches.
#include "scenario.cuh"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

// Takes many minutes to rehearse or to interpret, and under a second on a GPU.
__global__ void scramble(unsigned *out, unsigned rounds)
{
    unsigned value = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned round = 0; round < rounds; round++)
        value = (value ^ value >> 15) * 2654435761u + round;
    if (value == 12345)
        *out = value;
}

__global__ void await_host(volatile int *flag)
{
    while (!*flag)
        ;
}

// Takes the locks of allocations, of checks, of the cache and of the log in turn.
static void launch_once(Arguments &a, int round)
{
    a.offset = round % 16 == 15;
    a.launch(cudaStreamPerThread, round % 2 ? round % 4096 : 0);
    cudaFree(allocate(64));
    cudaStreamSynchronize(cudaStreamPerThread);
    cudaGetLastError();
}

static void *launch_for_ever(void *rounds_done)
{
    Arguments a;
    for (std::atomic<int> &rounds = *static_cast<std::atomic<int> *>(rounds_done);; rounds++) {
        launch_once(a, rounds);
        pthread_testcancel();
    }
}

// The request is pending throughout, so any cancellation point in these calls would act on it.
SCENARIO(cancelled_before_its_launches)
{
    static bool has_launched;
    auto launch = [](void *) -> void * {
        Arguments a;
        pthread_cancel(pthread_self());
        for (int round = 0; round < 16; round++)
            launch_once(a, round);
        has_launched = true;
        pthread_testcancel();
        return nullptr;
    };
    pthread_t thread;
    void *result;
    MUST(pthread_create(&thread, nullptr, launch, nullptr));
    MUST(pthread_join(thread, &result));
    EXPECT(result == PTHREAD_CANCELED && has_launched, true);
    expect_success(Arguments().launch());
}

SCENARIO(cancelled_while_launching)
{
    std::atomic<int> rounds = 0;
    for (int i = 0; i < 30; i++) {
        pthread_t thread;
        int began = rounds;
        MUST(pthread_create(&thread, nullptr, launch_for_ever, &rounds));
        while (rounds == began)
            usleep(100);
        MUST(pthread_cancel(thread));
        MUST(pthread_join(thread, nullptr));
    }
    cudaDeviceSynchronize();
    cudaGetLastError();
    expect_success(Arguments().launch());
}

static void exit_on_alarm()
{
    signal(SIGALRM, [](int) { std::exit(7); });
}

static void set_alarm(int microseconds)
{
    itimerval alarm = {{0, 0}, {0, microseconds}};
    MUST(setitimer(ITIMER_REAL, &alarm, nullptr));
}

// Each child is interrupted at another moment, and then uses CUDA in an exit handler.
SCENARIO(exit_from_handler)
{
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            exit_on_alarm();
            static Arguments a;
            std::atexit([] { launch_once(a, 1); });
            launch_once(a, 0);
            set_alarm(100 + 37 * i);
            for (int round = 1;; round++)
                launch_once(a, round);
        }
        int status;
        wait(&status);
        EXPECT(status, 7 << 8);
    }
}

static void launch_long()
{
    scramble<<<1024, 256>>>(reinterpret_cast<unsigned *>(allocate()), 2000000);
    cudaDeviceSynchronize();
}

SCENARIO(long_launch)
{
    launch_long();
}

// The handler is set just before the launch, as a watchdog's is.
SCENARIO(exit_from_handler_in_long_launch)
{
    cudaFree(allocate());
    exit_on_alarm();
    set_alarm(900000);
    launch_long();
}

SCENARIO(exit_under_endless_kernel)
{
    int *flag;
    MUST(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    await_host<<<1, 1>>>(flag);
}
