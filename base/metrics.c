#include "base/metrics.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static struct metrics private_page;
static struct metrics *pages = &private_page;
static size_t page_count = 1;

struct metrics *metrics = &private_page;

void metrics_share(size_t workers)
{
    pages = mmap(NULL, workers * sizeof *pages, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                 -1, 0);
    if (pages == MAP_FAILED)
        abort();
    page_count = workers;
}

void metrics_select(size_t worker)
{
    metrics = &pages[worker];
    memset(metrics->values, 0, METRIC_FIRST_COUNTER * sizeof metrics->values[0]);
}

size_t metrics_worker_count(void)
{
    return page_count;
}

void metrics_total(struct metrics *total)
{
    *total = (struct metrics){0};
    for (const struct metrics *page = pages; page < pages + page_count; page++) {
        for (size_t i = 0; i < METRIC_COUNT; i++)
            total->values[i] += page->values[i];
        for (size_t i = 0; i < HISTOGRAM_COUNT; i++) {
            total->histograms[i].sum_us += page->histograms[i].sum_us;
            for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
                total->histograms[i].buckets[bucket] += page->histograms[i].buckets[bucket];
        }
    }
}

int64_t metrics_sum(enum metric first, enum metric last)
{
    int64_t sum = 0;
    for (const struct metrics *page = pages; page < pages + page_count; page++)
        for (size_t i = first; i <= last; i++)
            sum += page->values[i];
    return sum;
}

void metric_observe(enum histogram histogram, uint64_t duration_us)
{
    size_t bucket = 0;
    for (uint64_t bound = HISTOGRAM_FIRST_US; duration_us > bound && bucket < HISTOGRAM_BUCKETS - 1;
         bound *= 4)
        bucket++;
    metrics->histograms[histogram].buckets[bucket]++;
    metrics->histograms[histogram].sum_us += duration_us;
}
