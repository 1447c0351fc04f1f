/* base/log.h: lines on standard error. Control characters in a message are escaped, so a user's
 * text can never forge a line. Event-loop thread only. */
#ifndef CRIER_BASE_LOG_H
#define CRIER_BASE_LOG_H

#include "base/buffer.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR
};
enum log_format {
    LOG_TEXT,
    LOG_JSON
};

/* `worker` labels each line; -1 for no label. */
void log_configure(enum log_level level, enum log_format format, int worker);

/* Appends `text` with its control characters and malformed bytes written as \xNN. */
void log_add_printable(struct buffer *line, struct slice text);

/* Each place in the code may write a burst of lines a second; the rest are counted and reported
 * with its next line, so that neither clients nor publishers can flood the log. */
struct log_site {
    uint64_t second;
    unsigned written, dropped;
};

__attribute__((format(printf, 3, 4))) void log_write(struct log_site *site, enum log_level level,
                                                     const char *format, ...);

#define log_at(level, ...)                                                                         \
    do {                                                                                           \
        static struct log_site log_site;                                                           \
        log_write(&log_site, level, __VA_ARGS__);                                                  \
    } while (0)

#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_at(LOG_WARN, __VA_ARGS__)
#define log_error(...) log_at(LOG_ERROR, __VA_ARGS__)

#endif
