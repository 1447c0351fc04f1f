/* server/settings/reference.h: tables of settings, written out for people. */
#ifndef CRIER_SERVER_SETTINGS_REFERENCE_H
#define CRIER_SERVER_SETTINGS_REFERENCE_H

#include <stdio.h>

#include "server/settings/table.h"

enum reference_format {
    REFERENCE_HELP,
    REFERENCE_MARKDOWN,
    REFERENCE_MAN
};

void reference_write(FILE *out, const struct setting *table, enum reference_format format);

#endif
