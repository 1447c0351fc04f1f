/* base/rate.h: limiting a rate, and measuring one. */
#ifndef CRIER_BASE_RATE_H
#define CRIER_BASE_RATE_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it has its whole burst to spend. */
struct rate_limit {
    uint64_t repaid_at_us; /* when everything allowed so far will have been earned back */
};

/* Spends `count` tokens, even if that leaves a debt. */
static inline void rate_spend(struct rate_limit *limit, uint64_t now_us, uint64_t per_second,
                              uint64_t count)
{
    if (limit->repaid_at_us < now_us)
        limit->repaid_at_us = now_us;
    if (per_second)
        limit->repaid_at_us += count * (1000000 / per_second);
}

/* Spends one of `burst` tokens, which come back at `per_second`. A rate of 0 is no limit. */
static inline bool rate_allow(struct rate_limit *limit, uint64_t now_us, uint64_t per_second,
                              uint64_t burst)
{
    if (!per_second)
        return true;
    uint64_t cost_us = 1000000 / per_second;
    uint64_t owed_us = limit->repaid_at_us > now_us ? limit->repaid_at_us - now_us : 0;
    if (owed_us + cost_us > burst * cost_us)
        return false;
    limit->repaid_at_us = now_us + owed_us + cost_us;
    return true;
}

enum {
    METER_WINDOW_MS = 5000
};

/* Counts things in this window of time and the one before. Zeroed, it has counted none. */
struct meter {
    uint32_t window, count, earlier_count;
};

static inline struct meter meter_at(struct meter meter, uint64_t now_ms)
{
    uint32_t window = (uint32_t)(now_ms / METER_WINDOW_MS);
    if (window == meter.window)
        return meter;
    return (struct meter){window, 0, window == meter.window + 1 ? meter.count : 0};
}

static inline void meter_count(struct meter *meter, uint64_t now_ms)
{
    *meter = meter_at(*meter, now_ms);
    meter->count++;
}

/* How many a second, over the last five to ten. */
static inline double meter_read(const struct meter *meter, uint64_t now_ms)
{
    struct meter now = meter_at(*meter, now_ms);
    return (now.count + now.earlier_count) * 1000.0 /
           (double)(METER_WINDOW_MS + now_ms % METER_WINDOW_MS);
}

#endif
