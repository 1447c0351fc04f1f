/* server/app.h: the apps that this worker serves. All that is here is borrowed, and lasts from
 * apps_open() to apps_close(). */
#ifndef CRIER_SERVER_APP_H
#define CRIER_SERVER_APP_H

#include "channels/broker/broker.h"
#include "server/settings/settings.h"

struct app {
    const char *id;
    const struct app_settings *settings; /* as at the start: take secrets from `access` */
    struct access *access;
    struct broker *broker;
    struct hub *hub;
    struct webhooks *webhooks;
    struct relay *relay;
    struct broker_options broker_options;
};

extern const struct settings *server_settings;
extern struct app *apps; /* server_settings->app_count of them */

/* On failure, apps_close() frees what was opened. */
bool apps_open(const struct settings *settings, struct error *error);

/* Takes the secrets and keys of `fresh`. An app whose new ones are bad keeps its old ones. */
void apps_reload(const struct settings *fresh);

/* Leaves the cluster and sends the last webhooks. Every connection must have ended. */
void apps_stop(void (*done)(void));
void apps_close(void);

/* NULL if there is none. */
struct app *app_by_id(struct slice id);
struct app *app_by_key(struct slice key);

/* Whether every app's broker has been reached at some time. */
bool apps_have_been_up(void);

#endif
