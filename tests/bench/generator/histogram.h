/* tests/bench/generator/histogram.h: durations, kept to within 2%. A zeroed one is empty. */
#ifndef CRIER_BENCH_HISTOGRAM_H
#define CRIER_BENCH_HISTOGRAM_H

#include <jansson.h>
#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 6,
    HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS, /* buckets for each doubling */
    HISTOGRAM_BUCKETS = (33 - HISTOGRAM_STEP_BITS) * HISTOGRAM_STEPS
};

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, uint32_t duration_us)
{
    uint32_t shift = 31 - HISTOGRAM_STEP_BITS - __builtin_clz(duration_us | HISTOGRAM_STEPS);
    histogram->counts[shift * HISTOGRAM_STEPS + (duration_us >> shift)]++;
}

/* A new object of `p50`, `p99` and `max` in milliseconds, each rounded up to its bucket's end. */
json_t *histogram_summary(const struct histogram *histogram);

#endif
