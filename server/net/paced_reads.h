/* server/net/paced_reads.h: paces the reads that may be costly: the first of a new socket, and
 * those of one that sends in bulk. When thousands come at once, the other sockets must not wait
 * behind them all, and nor must a newcomer to another app or path. */
#ifndef CRIER_SERVER_NET_PACED_READS_H
#define CRIER_SERVER_NET_PACED_READS_H

#include <stdbool.h>

/* `start` is called for each socket that had to wait, even if it has closed by then. */
void paced_reads_open(void (*start)(int fd));

/* Whether the socket may be read now; if not, it waits. Those whose input `starts_request` in plain
 * text take turns by the path that they ask for. */
bool paced_read_may_start(int fd, bool starts_request);

/* A read has proved to be a large one. */
void paced_reads_count_bulk(void);

/* Forgets those that wait. */
void paced_reads_close(void);

#endif
