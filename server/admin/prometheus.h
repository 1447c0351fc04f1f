/* server/admin/prometheus.h: the metrics by name. */
#ifndef CRIER_SERVER_ADMIN_PROMETHEUS_H
#define CRIER_SERVER_ADMIN_PROMETHEUS_H

#include "base/buffer.h"

/* Appends the node's totals in Prometheus's text format. */
void prometheus_add_totals(struct buffer *out);

/* Appends this worker's gauges and counters as a JSON object: {"NAME":N,"NAME":{"LABEL":N}}. */
void prometheus_add_own_as_json(struct buffer *out);

#endif
