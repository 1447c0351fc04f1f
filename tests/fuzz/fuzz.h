/* tests/fuzz/fuzz.h: the fuzz targets, and what they share. A target takes any bytes, borrowed for
 * the call, and aborts on a fault. */
#ifndef CRIER_TESTS_FUZZ_FUZZ_H
#define CRIER_TESTS_FUZZ_FUZZ_H

#include "base/buffer.h"

/* Each has a folder of this name in corpus/. */
#define FUZZ_TARGETS(X)                                                                            \
    X(api_body)                                                                                    \
    X(api_signature)                                                                               \
    X(client)                                                                                      \
    X(cursor)                                                                                      \
    X(envelope)                                                                                    \
    X(http)                                                                                        \
    X(http2)                                                                                       \
    X(hub)                                                                                         \
    X(inflate)                                                                                     \
    X(irc)                                                                                         \
    X(irc_line)                                                                                    \
    X(jwks)                                                                                        \
    X(jwt)                                                                                         \
    X(relay_message)                                                                               \
    X(payload)                                                                                     \
    X(rawjson)                                                                                     \
    X(redis_url)                                                                                   \
    X(settings)                                                                                    \
    X(websocket)

typedef void fuzz_fn(struct slice input);

#define FUZZ_DECLARE(name) fuzz_fn fuzz_##name;
FUZZ_TARGETS(FUZZ_DECLARE)

/* Opens the loop and returns the target of that name. It exits if there is none. */
fuzz_fn *fuzz_start(const char *name);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Fails unless `message` is fit to send to a client. */
void require_message(struct slice message);

/* Runs what is due, without waiting. */
void fuzz_turn(size_t turns);

#define FUZZ_SECRET "secret"

/* Opens one app with history, client events and the embedded broker. Every socket and connection
 * must have ended before it is closed. */
void fuzz_app_open(void);
void fuzz_app_close(void);

#endif
