/* server/net/first_reads.h: paces the first requests of new sockets. When thousands come at once,
 * the sockets in use must not wait behind them all, and nor must a newcomer to another app or path.
 */
#ifndef CRIER_SERVER_NET_FIRST_READS_H
#define CRIER_SERVER_NET_FIRST_READS_H

#include <stdbool.h>

/* `start` is called for each socket that had to wait, even if it has closed by then. */
void first_reads_open(void (*start)(int fd));

/* Whether the socket may be read now; if not, it waits. Sockets without TLS take turns by the path
 * that they ask for. */
bool first_read_may_start(int fd, bool is_tls);

/* Forgets those that wait. */
void first_reads_close(void);

#endif
