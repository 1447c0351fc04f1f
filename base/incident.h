/* base/incident.h: why something did not reach a client. An incident is counted and logged, and
 * the latest are kept for the dashboard. */
#ifndef CRIER_BASE_INCIDENT_H
#define CRIER_BASE_INCIDENT_H

#include "base/metrics.h"
#include "base/slice.h"

/* Texts are cut to fit, and may hold anything that a client or publisher sent. */
struct incident {
    uint64_t time_ms;
    enum metric kind;
    char app[64];
    char channel[208];
    char cause[240];
};

/* `kind` is the counter to raise: one of the refusals, skips or gaps, or METRIC_SLOW_CLOSES.
 * Copies the texts; `channel` may be SLICE_NONE. */
void incident_report(enum metric kind, const char *app, struct slice channel, const char *cause);

/* A few words for the kind, such as "skipped an event". */
const char *incident_title(enum metric kind);

/* The incident `age` places before the latest, or NULL. Borrowed until the next report. */
const struct incident *incident_recent(size_t age);

#endif
