/* base/error.h: why a call failed, in words for the user. The caller owns the struct. */
#ifndef CRIER_BASE_ERROR_H
#define CRIER_BASE_ERROR_H

#include <stdbool.h>

struct error {
    char text[512];
};

/* Returns false, so that a function can fail with `return error_set(error, ...)`. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);

#endif
