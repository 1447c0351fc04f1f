/* base/rate.h: a rate limit that allows a burst. Zeroed, it has its whole burst to spend. */
#ifndef CRIER_BASE_RATE_H
#define CRIER_BASE_RATE_H

#include <stdbool.h>
#include <stdint.h>

struct rate_limit {
    uint64_t repaid_at_us; /* when everything allowed so far will have been earned back */
};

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

#endif
