/* server/cli/console_print.h: the server's answers to the console, as text. Answers are borrowed.
 */
#ifndef CRIER_SERVER_CLI_CONSOLE_PRINT_H
#define CRIER_SERVER_CLI_CONSOLE_PRINT_H

#include <jansson.h>

void print_stats(json_t *answer);
void print_incidents(json_t *answer);
void print_channels(json_t *answer);
void print_connections(json_t *answer);
void print_members(json_t *answer);
void print_published(json_t *answer);
void print_kicked(json_t *answer);

#endif
