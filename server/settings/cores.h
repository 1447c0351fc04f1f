/* server/settings/cores.h: how many cores this process can keep busy. */
#ifndef CRIER_SERVER_SETTINGS_CORES_H
#define CRIER_SERVER_SETTINGS_CORES_H

#include "base/slice.h"

/* The lesser of its CPU affinity and its cgroup's quota; at least 1. */
uint64_t usable_cores(void);

/* The tightest CPU quota, in cores rounded up, on the cgroups in `membership` (the text of
 * /proc/self/cgroup) and their parents, as mounted at `root`. UINT64_MAX if there is none. */
uint64_t cgroup_cores(const char *root, struct slice membership);

#endif
