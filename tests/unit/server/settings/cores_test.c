#include "server/settings/cores.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

TEST(the_tightest_quota_on_the_way_up_counts)
{
    char root[] = "/tmp/crier-cgroup-XXXXXX";
    assert_int_equal(chdir(mkdtemp(root)), 0);
    assert_int_equal(mkdir("pod", 0700) | mkdir("pod/app", 0700) | mkdir("cpu,cpuacct", 0700), 0);

    put("pod/app/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_cores(root, SLICE("0::/pod/app\n")), UINT64_MAX);
    put("pod/cpu.max", "250000 100000\n");
    assert_int_equal(cgroup_cores(root, SLICE("0::/pod/app\n")), 3);
    put("pod/app/cpu.max", "10000 100000\n");
    assert_int_equal(cgroup_cores(root, SLICE("0::/pod/app\n")), 1);

    /* Version 1 in a container: the path is the host's, and only its end is mounted. */
    struct slice version_1 = SLICE("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
    put("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_cores(root, version_1), UINT64_MAX);
    put("cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(cgroup_cores(root, version_1), 4);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

TEST(affinity_limits_the_cores)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(usable_cores(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_quota_on_the_way_up_counts),
        cmocka_unit_test(affinity_limits_the_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
