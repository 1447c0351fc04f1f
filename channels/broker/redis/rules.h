/* channels/broker/redis/rules.h: the history rules that a worker follows. They are its own until
 * it reaches Redis, and from then on the latest that Redis has held. */
#ifndef CRIER_CHANNELS_BROKER_REDIS_RULES_H
#define CRIER_CHANNELS_BROKER_REDIS_RULES_H

#include "channels/broker/broker.h"

struct redis_app;

/* Owns all that it points to. */
struct redis_rules {
    struct history_rules history;
    char *text;       /* the JSON that the scripts read */
    uint64_t version; /* 0 until Redis has them */
};

void redis_rules_init(struct redis_rules *rules, const struct broker_options *options);
void redis_rules_free(struct redis_rules *rules);

/* Takes a version and its text off `fields`, and follows them if they are newer. */
void redis_rules_adopt(struct redis_app *app, struct slice *fields);

#endif
