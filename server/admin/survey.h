/* server/admin/survey.h: asks every worker of the cluster for a report, through the broker. */
#ifndef CRIER_SERVER_ADMIN_SURVEY_H
#define CRIER_SERVER_ADMIN_SURVEY_H

#include "server/app.h"
#include "server/http/exchange.h"

/* From open to close, this worker answers the others' surveys. Closing ends its own early. */
void surveys_open(void);
void surveys_close(void);

/* Answers the exchange with the reports that arrive in time, this worker's first. See report.h. */
void survey_start(struct app *app, struct exchange *exchange, const char *topic,
                  struct slice subject);

#endif
