#include "server/settings/cores.h"

#include <sched.h>

#include "base/alloc.h"
#include "base/file.h"

enum {
    MAX_FILE_BYTES = 65536
};

/* Appends a file's line and a space; a missing file reads as no number. */
static void read_words(struct buffer *words, const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    if (file_read(path, MAX_FILE_BYTES, words) && words->len)
        words->data[words->len - 1] = ' ';
    free(path);
}

static uint64_t folder_cores(const char *folder)
{
    struct buffer words = {0};
    read_words(&words, folder, "cpu.max");          /* version 2: "QUOTA PERIOD", or "max PERIOD" */
    read_words(&words, folder, "cpu.cfs_quota_us"); /* version 1; -1 for none */
    read_words(&words, folder, "cpu.cfs_period_us");
    struct slice rest = buffer_slice(&words);
    uint64_t quota, period;
    bool limited = slice_to_u64(slice_split(&rest, ' '), &quota) && rest.data &&
                   slice_to_u64(slice_split(&rest, ' '), &period) && quota && period;
    buffer_free(&words);
    return limited ? (quota + period - 1) / period : UINT64_MAX;
}

uint64_t cgroup_cores(const char *root, struct slice membership)
{
    uint64_t least = UINT64_MAX;
    while (membership.len) {
        struct slice path = slice_split(&membership, '\n'); /* ID:CONTROLLERS:PATH */
        slice_split(&path, ':');
        struct slice controllers = path.data ? slice_split(&path, ':') : SLICE_NONE;
        char *folder = xasprintf("%s/%.*s%.*s", root, SLICE_ARGS(controllers), SLICE_ARGS(path));
        for (char *end = folder + strlen(folder); end; end = strrchr(folder + strlen(root), '/')) {
            *end = '\0';
            uint64_t cores = folder_cores(folder);
            least = cores < least ? cores : least;
        }
        free(folder);
    }
    return least;
}

uint64_t usable_cores(void)
{
    cpu_set_t allowed;
    uint64_t cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : 1;
    struct buffer membership = {0};
    file_read("/proc/self/cgroup", MAX_FILE_BYTES, &membership);
    uint64_t quota = cgroup_cores("/sys/fs/cgroup", buffer_slice(&membership));
    buffer_free(&membership);
    return quota < cores ? quota : cores;
}
