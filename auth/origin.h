/* auth/origin.h: which pages may connect, and which may bring their user's cookies.
 * An entry of `allowed` is a glob for a whole origin, scheme and port included. */
#ifndef CRIER_AUTH_ORIGIN_H
#define CRIER_AUTH_ORIGIN_H

#include "base/string_list.h"

/* Adds `entry` in the form in which browsers send an origin. */
void origin_list_add(struct string_list *allowed, struct slice entry);

/* An empty list allows all. */
bool origin_is_allowed(const struct string_list *allowed, struct slice origin);

/* Whether `origin` has the host name in the Host header `host`, or is listed. An entry that
 * matches every site does not count. */
bool origin_is_trusted(const struct string_list *allowed, struct slice origin, struct slice host);

#endif
