#include <errno.h>
#include <unistd.h>

#include "base/utf8.h"
#include "server/cli/publisher.h"
#include "server/settings/state.h"

enum {
    READ_BYTES = 128 * 1024,
    MAX_LINE_BYTES = 64 * 1024 * 1024, /* the most that max-event-bytes can be */
};

struct pub_options {
    struct remote_options remote;
    char *app;
};

static const struct setting options_table[] = {
    APP_OPTION(pub_options, app),
    REMOTE_OPTIONS(pub_options),
    {0},
};

/* Standard input on its way out. The batch borrows from the bytes read. */
struct stream {
    struct publisher *publisher;
    struct slice batch[PUBLISHER_MAX_BATCH];
    size_t batched;
    size_t lines_done, lines_refused;
};

/* One bad line does not cost the lines after it. */
static void refuse_line(struct stream *stream, const char *reason)
{
    cli_say("line %zu was not published: %s", ++stream->lines_done, reason);
    stream->lines_refused++;
}

/* The server takes a batch whole or not at all, so one that is too large goes again in halves. */
static bool flush(struct stream *stream, struct error *error)
{
    for (size_t sent = 0, step = stream->batched; sent < stream->batched;) {
        size_t count = step < stream->batched - sent ? step : stream->batched - sent;
        long status = publisher_send(stream->publisher, stream->batch + sent, count, error);
        if (status != 200 && status != 413)
            return error_set(error, "%s (stopped after line %zu)", error->text, stream->lines_done);
        if (status == 413 && count > 1) {
            step = count / 2;
            continue;
        }
        if (status == 413)
            refuse_line(stream, error->text);
        else
            stream->lines_done += count;
        sent += count;
        step = count * 2;
    }
    stream->batched = 0;
    return true;
}

static bool publish_lines(struct stream *stream, struct slice lines, struct error *error)
{
    while (lines.len) {
        struct slice line = slice_split(&lines, '\n');
        bool valid = utf8_valid(line);
        if (valid)
            stream->batch[stream->batched++] = line;
        if ((!valid || stream->batched == PUBLISHER_MAX_BATCH) && !flush(stream, error))
            return false;
        if (!valid)
            refuse_line(stream, "it is not UTF-8");
    }
    return flush(stream, error);
}

/* Each read's whole lines go at once: a slow pipe sees no delay, and a fast one big batches. */
static bool publish_input(struct publisher *publisher, struct error *error)
{
    struct stream stream = {.publisher = publisher};
    struct buffer input = {0};
    bool working = true;
    for (ssize_t got = 1; working && got;) {
        char *fresh = buffer_reserve(&input, READ_BYTES);
        got = read(STDIN_FILENO, fresh, READ_BYTES);
        if (got < 0) {
            working = error_set(error, "cannot read standard input: %s", strerror(errno));
            break;
        }
        input.len += (size_t)got;
        const char *last_end = memrchr(fresh, '\n', (size_t)got);
        size_t whole = last_end ? (size_t)(last_end + 1 - input.data) : got ? 0 : input.len;
        working = publish_lines(&stream, (struct slice){input.data, whole}, error);
        if (whole)
            buffer_drop(&input, whole);
        if (working && input.len > MAX_LINE_BYTES)
            working =
                error_set(error, "line %zu is longer than any event may be", stream.lines_done + 1);
    }
    buffer_free(&input);
    if (working && stream.lines_refused)
        return error_set(error, "%zu of %zu lines were not published", stream.lines_refused,
                         stream.lines_done);
    return working;
}

static bool publish(const struct invocation *invocation, struct error *error)
{
    const struct pub_options *options = invocation->options;
    char *const *operands = invocation->arguments->operands.items;
    struct slice data = slice_of(operands[2]);
    if (!utf8_valid(slice_of(operands[1])) || !utf8_valid(data))
        return error_set(error, "the event's name and data must be UTF-8");

    struct app_settings *app = cli_choose_app(invocation->settings, options->app, error);
    if (!app || !state_load_secret(invocation->settings, app, false, error))
        return false;

    struct remote remote;
    struct publisher publisher = {&remote, &app->access, .channel = operands[0],
                                  .event = operands[1]};
    bool published = remote_open(&remote, invocation->settings, &options->remote, error) &&
                     (slice_is(data, "-") ? publish_input(&publisher, error)
                                          : publisher_send(&publisher, &data, 1, error) == 200);
    remote_close(&remote);
    return published;
}

const struct command pub_command = {
    .name = "pub",
    .operands = "CHANNEL EVENT DATA",
    .summary = "Publish an event. With - as DATA, publish each line of standard input.",
    .min_operands = 3,
    .max_operands = 3,
    .options = options_table,
    .options_size = sizeof(struct pub_options),
    .run = publish,
};
