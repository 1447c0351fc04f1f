#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool error_set(struct error *error, const char *format, ...)
{
    /* An argument may be the error's own text. */
    struct error result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    memcpy(error->text, result.text, strlen(result.text) + 1);
    return false;
}
