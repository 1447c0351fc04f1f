#include "base/log.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/rawjson.h"
#include "base/utf8.h"

enum {
    LINES_A_SECOND = 20,
    MAX_MESSAGE_BYTES = 1024
};

static struct {
    enum log_level level;
    enum log_format format;
    int worker;
} config = {LOG_INFO, LOG_TEXT, -1};

void log_configure(enum log_level level, enum log_format format, int worker)
{
    config.level = level;
    config.format = format;
    config.worker = worker;
}

void log_add_printable(struct buffer *line, struct slice text)
{
    while (text.len) {
        uint32_t character = 0;
        size_t len = utf8_decode(text, &character);
        bool is_control = character < ' ' || (character >= 0x7f && character <= 0x9f) ||
                          character == 0x2028 || character == 0x2029;
        if (is_control)
            buffer_printf(line, "\\x%02x", (unsigned char)text.data[0]);
        else
            buffer_add(line, (struct slice){text.data, len});
        text = slice_skip(text, is_control ? 1 : len);
    }
}

static void format_line(struct buffer *line, enum log_level level, struct slice message)
{
    static const char *const level_names[] = {"debug", "info", "warn", "error"};
    uint64_t now_ms = clock_wall_us() / 1000;
    time_t seconds = (time_t)(now_ms / 1000);
    struct tm parts;
    char stamp[32];
    size_t len = strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(stamp + len, sizeof stamp - len, ".%03uZ", (unsigned)(now_ms % 1000));

    if (config.format == LOG_JSON) {
        buffer_printf(line, "{\"time\":\"%s\",\"level\":\"%s\",", stamp, level_names[level]);
        if (config.worker >= 0)
            buffer_printf(line, "\"worker\":%d,", config.worker);
        buffer_add_text(line, "\"message\":");
        rawjson_quote(line, message);
        buffer_add_char(line, '}');
    } else {
        buffer_printf(line, "%s %-5s ", stamp, level_names[level]);
        if (config.worker >= 0)
            buffer_printf(line, "[worker %d] ", config.worker);
        log_add_printable(line, message);
    }
    buffer_add_char(line, '\n');
}

/* A reader that has stopped must not stop the loop with it. */
static bool stderr_has_room(void)
{
    struct pollfd target = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&target, 1, 0) == 1;
}

void log_write(struct log_site *site, enum log_level level, const char *format, ...)
{
    if (level < config.level)
        return;
    uint64_t second = clock_steady_us() / 1000000;
    if (second != site->second) {
        site->second = second;
        site->written = 0;
    }
    if (++site->written > LINES_A_SECOND || !stderr_has_room()) {
        site->dropped++;
        return;
    }

    char message[MAX_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (site->dropped) {
        size_t len = strlen(message);
        snprintf(message + len, sizeof message - len, " (%u such lines left out)", site->dropped);
    }

    struct buffer line = {0};
    format_line(&line, level, slice_of(message));
    site->dropped = write(STDERR_FILENO, line.data, line.len) < 0 ? site->dropped + 1 : 0;
    buffer_free(&line);
}
