// Threads, forks and exits.
#include "scenario.cuh"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <thread>
#include <vector>

constexpr int thread_count = 32, rounds = 20;

// Each thread hears of its own refusals, and of no other's, while all allocate and free.
SCENARIO(many_threads)
{
    std::vector<std::thread> workers;
    for (int i = 0; i < thread_count; i++)
        workers.emplace_back([i] {
            for (int round = 0; round < rounds; round++) {
                Arguments a;
                a.offset = (i + round) % 5 == 0;
                int code = a.offset ? cudaErrorMisalignedAddress : cudaSuccess;
                EXPECT(a.launch(cudaStreamPerThread), code);
                EXPECT(cudaStreamSynchronize(cudaStreamPerThread), code);
                cudaGetLastError();
                MUST(cudaFree(a.source));
                MUST(cudaFree(a.target));
            }
        });
    for (auto &worker : workers)
        worker.join();
    EXPECT(asynccheck_error_count(), thread_count * rounds / 5);
}

static long task_count()
{
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// CUPTI has threads of its own for as long as it is attached.
static bool repeating_detaches_cupti(Arguments &a, size_t new_shared_bytes, int launches)
{
    expect_success(a.launch(0, new_shared_bytes));
    const long attached = task_count();
    for (int i = 0; i < launches; i++)
        MUST(a.launch(0, new_shared_bytes));
    MUST(cudaDeviceSynchronize());
    usleep(20000);
    return task_count() < attached;
}

static void replay_graphs(int index)
{
    Arguments a;
    for (int round = 0; round < rounds; round++) {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        cudaKernelNodeParams node = {(void *)mirror, blocks, threads, unsigned(1000 + index * rounds + round), a.list};
        cudaGraphNode_t added;
        MUST(cudaGraphCreate(&graph, 0));
        MUST(cudaGraphAddKernelNode(&added, graph, nullptr, 0, &node));
        MUST(cudaGraphInstantiate(&exec, graph));
        for (int i = 0; i < 100; i++) {
            MUST(cudaGraphLaunch(exec, cudaStreamPerThread));
            MUST(a.launch(cudaStreamPerThread));
        }
        MUST(cudaStreamSynchronize(cudaStreamPerThread));
    }
}

SCENARIO(cupti_rests)
{
    Arguments a;
    EXPECT(repeating_detaches_cupti(a, 4, 1000), false);
    EXPECT(repeating_detaches_cupti(a, 8, 40000), true);
    EXPECT(repeating_detaches_cupti(a, 12, 70000), true);
    std::vector<std::thread> workers;
    for (int i = 0; i < 6; i++)
        workers.emplace_back(replay_graphs, i);
    for (auto &worker : workers)
        worker.join();
    EXPECT(repeating_detaches_cupti(a, 16, 140000), false);
}

static void launch_for_ever(int count)
{
    static std::atomic<int> started;
    for (int i = 0; i < count; i++)
        std::thread([] {
            Arguments a;
            a.launch(cudaStreamPerThread);
            started++;
            for (int round = 0;; round++)
                a.launch(cudaStreamPerThread, round % 1000);
        }).detach();
    while (started < count)
        std::this_thread::yield();
}

SCENARIO(exit_while_launching)
{
    launch_for_ever(4);
}

// An exit handler waits for a thread that still has launches to make.
SCENARIO(worker_joined_at_exit)
{
    static std::atomic<bool> is_ending;
    static std::thread worker;
    Arguments a;
    std::atexit([] {
        is_ending = true;
        worker.join();
    });
    expect_success(a.launch());
    worker = std::thread([] {
        Arguments own;
        while (!is_ending)
            usleep(1000);
        own.offset = 1;
        expect_refusal(own.launch(), cudaErrorMisalignedAddress);
    });
}

// The parent's error is not the children's, and they must find no lock taken.
SCENARIO(fork_while_launching)
{
    Arguments a;
    a.offset = 1;
    EXPECT(a.launch(), cudaErrorMisalignedAddress);
    launch_for_ever(2);
    for (int i = 0; i < 12; i++) {
        int status;
        if (fork() == 0) {
            asynccheck_label("child");
            if (i % 2)
                execlp("true", "true", nullptr);
            _exit(asynccheck_error_count());
        }
        wait(&status);
        EXPECT(status, 0);
    }
}

SCENARIO(fork_before_cuda)
{
    pid_t child = fork();
    Arguments a;
    a.offset = child == 0;
    a.launch();
    if (child == 0)
        std::exit(0);
    int status;
    wait(&status);
    EXPECT(WEXITSTATUS(status), 66);
}

SCENARIO(small_stack)
{
    Arguments a;
    expect_success(a.launch());
    a.offset = 1;
    pthread_attr_t attributes;
    pthread_t thread;
    MUST(pthread_attr_init(&attributes));
    MUST(pthread_attr_setstacksize(&attributes, 128 << 10));
    auto launch = [](void *arguments) -> void * {
        expect_refusal(static_cast<Arguments *>(arguments)->launch(), cudaErrorMisalignedAddress);
        return nullptr;
    };
    MUST(pthread_create(&thread, &attributes, launch, &a));
    MUST(pthread_join(thread, nullptr));
}
