#include "tests/bench/generator/histogram.h"

static double bucket_end_ms(uint32_t bucket)
{
    uint32_t shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
    uint64_t next = (uint64_t)(bucket - shift * HISTOGRAM_STEPS + 1) << shift;
    return (double)(next - 1) / 1000;
}

static double percentile_ms(const struct histogram *histogram, uint64_t percent)
{
    uint64_t total = 0;
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        total += histogram->counts[bucket];
    uint32_t bucket = 0;
    for (uint64_t seen = histogram->counts[0]; seen * 100 < total * percent;)
        seen += histogram->counts[++bucket];
    return bucket_end_ms(bucket);
}

json_t *histogram_summary(const struct histogram *histogram)
{
    return json_pack("{s:f,s:f,s:f}", "p50", percentile_ms(histogram, 50), "p99",
                     percentile_ms(histogram, 99), "max", percentile_ms(histogram, 100));
}
