/* The launch rules, at and one past each limit of an H100. The faults are those that its driver raises. */
#include "engine/rules/launch/launch_rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct launch_facts facts;

static int start_valid(void **state)
{
    (void)state;
    facts = (struct launch_facts){
        .shape = {.grid = {16, 1, 1}, .block = {128, 1, 1}},
        .device = {{INT32_MAX, 65535, 65535}, {1024, 1024, 64}, 1024, 132, 65536, 49152, 232448, true},
        .kernel = {.registers = 32, .static_shared_bytes = 400, .max_dynamic_shared_bytes = 48752, .max_threads = 1024},
        .occupancy = {16, 2112, LIMITER_THREADS},
    };
    return 0;
}

static void expect_valid(void)
{
    struct launch_fault fault;
    assert_false(launch_breaks_rule(&facts, &fault));
}

static void expect_fault(enum rule_id rule, enum gpu_fault raised, const char *words)
{
    struct launch_fault fault;
    assert_true(launch_breaks_rule(&facts, &fault));
    assert_int_equal(fault.finding.rule, rule);
    assert_int_equal(fault.finding.fault, raised);
    if (!strstr(fault.message.text, words) && !strstr(fault.note.text, words) && !strstr(fault.help.text, words))
        fail_msg("no \"%s\" in: %s; %s; %s", words, fault.message.text, fault.note.text, fault.help.text);
}

static void expect_limit(uint32_t *value, uint32_t most, enum rule_id rule, enum gpu_fault raised, const char *words)
{
    uint32_t before = *value;
    *value = most;
    expect_valid();
    *value = most + 1;
    expect_fault(rule, raised, words);
    *value = before;
}

static void dimensions(void **state)
{
    (void)state;
    expect_limit(&facts.shape.grid[0], INT32_MAX, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "-2147483648");
    expect_limit(&facts.shape.grid[1], 65535, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "y dimension can be at most");
    expect_limit(&facts.shape.block[1], 8, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "has 1152 threads");
    facts.shape.block[0] = 1;
    expect_limit(&facts.shape.block[2], 64, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "at most 64");
    facts.shape.grid[2] = 0;
    expect_fault(RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "z dimension is 0");
}

static void registers_and_launch_bounds(void **state)
{
    (void)state;
    facts.kernel.max_threads = 256;
    expect_limit(&facts.shape.block[0], 256, RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "launch bounds allow 256");
    facts.kernel.registers = 96;
    facts.kernel.max_threads = 640;
    expect_limit(&facts.shape.block[0], 640, RULE_LAUNCH_SHAPE, FAULT_OUT_OF_RESOURCES, "keeps to 80 registers");
    facts.shape.cooperative = true;
    expect_limit(&facts.shape.block[0], 640, RULE_LAUNCH_SHAPE, FAULT_COOPERATIVE_TOO_LARGE, "96 registers each");
}

static void directives(void **state)
{
    (void)state;
    memcpy(facts.kernel.required_block, (uint32_t[]){64, 2, 1}, sizeof facts.kernel.required_block);
    expect_fault(RULE_LAUNCH_SHAPE, FAULT_INVALID_VALUE, "exactly (64,2,1)");
    facts.shape.block[0] = 1;
    memcpy(facts.kernel.required_cluster, (uint32_t[]){1, 2, 1}, sizeof facts.kernel.required_cluster);
    facts.kernel.grid_counts_clusters = true;
    launch_apply_directives(&facts);
    expect_valid();
    assert_int_equal(launch_volume(facts.shape.block), 128);
    assert_int_equal(launch_volume(facts.shape.grid), 32);
}

static void shared_memory(void **state)
{
    (void)state;
    uint32_t *dynamic = &facts.shape.dynamic_shared_bytes;
    expect_limit(dynamic, 48752, RULE_SHARED_LIMIT, FAULT_INVALID_VALUE, "400 static bytes count");
    facts.kernel.max_dynamic_shared_bytes = 60000;
    expect_limit(dynamic, 60000, RULE_SHARED_LIMIT, FAULT_INVALID_VALUE, "MaxDynamicSharedMemorySize, 60001)");
    facts.kernel.max_dynamic_shared_bytes = 232048;
    expect_limit(dynamic, 232048, RULE_SHARED_LIMIT, FAULT_INVALID_VALUE, "the device allows 232448");
    *dynamic = UINT32_MAX;
    expect_fault(RULE_SHARED_LIMIT, FAULT_INVALID_VALUE, "needs 4294967695 bytes");
}

static void clusters(void **state)
{
    (void)state;
    uint32_t *cluster = facts.shape.cluster;
    facts.kernel.needs_cluster = true;
    expect_fault(RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "gives no cluster size");
    cluster[0] = 2;
    expect_fault(RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "1 for each unused dimension");
    cluster[1] = cluster[2] = 1;
    expect_limit(&cluster[0], 2, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "up to 18");
    expect_limit(&cluster[0], 8, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "NonPortableClusterSizeAllowed");
    facts.kernel.allows_large_cluster = true;
    expect_limit(&cluster[0], 16, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "1 to 16");
    facts.kernel.max_cluster_blocks = 4;
    expect_limit(&cluster[0], 4, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "launch bounds allow 1 to 4");
    memcpy(facts.kernel.required_cluster, cluster, sizeof facts.shape.cluster);
    expect_limit(&cluster[0], 2, RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "requires (2,1,1)");
    facts.device.has_clusters = false;
    expect_fault(RULE_LAUNCH_SHAPE, FAULT_INVALID_CLUSTER, "has no clusters");
}

static void cooperative_grids(void **state)
{
    (void)state;
    const enum gpu_fault raised = FAULT_COOPERATIVE_TOO_LARGE;
    facts.shape.grid[0] = 100000;
    expect_valid();
    facts.shape.cooperative = true;
    expect_limit(&facts.shape.grid[0], 2112, RULE_COOP_GRID_TOO_LARGE, raised, "(132 SMs x 16 blocks per SM)");
    expect_fault(RULE_COOP_GRID_TOO_LARGE, raised, "limited by threads");
    expect_fault(RULE_COOP_GRID_TOO_LARGE, raised, "at most 2112 blocks and cover the work with a grid-stride loop");
    memcpy(facts.shape.cluster, (uint32_t[]){4, 1, 1}, sizeof facts.shape.cluster);
    facts.occupancy.resident_blocks = 992;
    expect_fault(RULE_COOP_GRID_TOO_LARGE, raised, "(248 clusters x 4 blocks per cluster)");
    facts.occupancy.resident_blocks = 0;
    expect_valid();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(dimensions, start_valid),
        cmocka_unit_test_setup(registers_and_launch_bounds, start_valid),
        cmocka_unit_test_setup(directives, start_valid),
        cmocka_unit_test_setup(shared_memory, start_valid),
        cmocka_unit_test_setup(clusters, start_valid),
        cmocka_unit_test_setup(cooperative_grids, start_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
