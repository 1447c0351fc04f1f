#include "server/cli/console_print.h"

#include <time.h>

#include "base/log.h"

enum {
    CHANNELS_A_LINE = 5
};

static json_int_t number(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* Clients chose much of this text, so none of it may drive the terminal. */
static void print_text(json_t *string, int width)
{
    struct buffer text = {0};
    log_add_printable(&text, (struct slice){json_string_value(string), json_string_length(string)});
    printf("%-*s", width, buffer_text(&text));
    buffer_free(&text);
}

/* Adds each number in `part` to its twin in `total`, at any depth. */
static void add_up(json_t *total, json_t *part)
{
    const char *name;
    json_t *value;
    json_object_foreach(part, name, value)
    {
        json_t *sum = json_object_get(total, name);
        if (!sum)
            json_object_set(total, name, value);
        else if (json_is_integer(sum))
            json_integer_set(sum, json_integer_value(sum) + json_integer_value(value));
        else
            add_up(sum, value);
    }
}

void print_stats(json_t *answer)
{
    json_t *total = json_object(), *value, *count;
    const char *name, *label;
    size_t i;
    printf("app %s, Redis: %s\n", json_string_value(json_object_get(answer, "app")),
           json_string_value(json_object_get(answer, "redis")));
    json_array_foreach(json_object_get(answer, "workers"), i, value)
    {
        printf("worker %lld of %s (%s), pid %lld, up %lld s\n", number(value, "worker"),
               json_string_value(json_object_get(value, "host")),
               json_string_value(json_object_get(value, "listen")), number(value, "pid"),
               number(value, "uptime_ms") / 1000);
        add_up(total, json_object_get(value, "metrics"));
    }
    json_object_foreach(total, name, value)
    {
        printf("%-24s", name);
        if (json_is_integer(value))
            printf(" %lld", json_integer_value(value));
        json_object_foreach(value, label, count)
            printf(" %s=%lld", label, json_integer_value(count));
        putchar('\n');
    }
    json_decref(total);
}

void print_incidents(json_t *answer)
{
    json_t *rows = json_object_get(answer, "incidents"), *subject;
    if (!json_array_size(rows))
        puts("nothing was skipped, refused or lost");
    for (size_t i = json_array_size(rows), shown; i--;) {
        json_t *row = json_array_get(rows, i);
        time_t seconds = (time_t)(number(row, "time_ms") / 1000);
        struct tm parts;
        char stamp[32];
        strftime(stamp, sizeof stamp, "%F %T", localtime_r(&seconds, &parts));
        printf("%s %6lld  %-26s ", stamp, number(row, "count"),
               json_string_value(json_object_get(row, "what")));
        print_text(json_object_get(row, "cause"), 0);
        json_array_foreach(json_object_get(row, "subjects"), shown, subject)
        {
            fputs(shown ? ", " : " (", stdout);
            print_text(json_object_get(subject, "name"), 0);
        }
        puts(shown ? ")" : "");
    }
}

void print_channels(json_t *answer)
{
    json_t *row;
    size_t i;
    puts("SUBSCRIBERS  MEMBERS  EVENTS/S  STORED   CHANNEL");
    json_array_foreach(json_object_get(answer, "channels"), i, row)
    {
        printf("%11lld  %7lld  %8.1f  ", number(row, "subscribers"), number(row, "members"),
               json_number_value(json_object_get(row, "events_a_second")));
        print_text(json_object_get(row, "stored"), 9);
        print_text(json_object_get(row, "name"), 0);
        putchar('\n');
    }
    if (json_is_true(json_object_get(answer, "has_more_channels")))
        puts("... and perhaps more; add a glob to narrow the list");
}

void print_connections(json_t *answer)
{
    json_t *rows = json_object_get(answer, "connections"), *row;
    size_t i;
    puts("SOCKET                 TRANSPORT  ADDRESS           BACKLOG  USER              CHANNELS");
    json_array_foreach(rows, i, row)
    {
        printf("%-22s %-10s %-16s %8lld  ", json_string_value(json_object_get(row, "socket_id")),
               json_string_value(json_object_get(row, "transport")),
               json_string_value(json_object_get(row, "address")), number(row, "backlog_bytes"));
        print_text(json_object_get(row, "user_id"), 17);
        json_t *channels = json_object_get(row, "channels");
        size_t shown = 0;
        for (; shown < json_array_size(channels) && shown < CHANNELS_A_LINE; shown++) {
            putchar(' ');
            print_text(json_array_get(channels, shown), 0);
        }
        if (number(row, "subscriptions") > (json_int_t)shown)
            printf(" and %lld more", number(row, "subscriptions") - (json_int_t)shown);
        putchar('\n');
    }
    json_int_t left_out = number(answer, "matches") - (json_int_t)json_array_size(rows);
    if (left_out > 0)
        printf("... and %lld more; add a glob to narrow the list\n", left_out);
}

void print_members(json_t *answer)
{
    json_t *member;
    size_t i;
    json_array_foreach(json_object_get(answer, "members"), i, member)
    {
        print_text(json_object_get(member, "user_id"), 20);
        putchar(' ');
        print_text(json_object_get(member, "user_info"), 0);
        putchar('\n');
    }
    printf("members: %lld\n", number(answer, "count"));
}

void print_published(json_t *answer)
{
    if (json_object_get(answer, "subscribers"))
        printf("published; subscribers: %lld\n", number(answer, "subscribers"));
    else
        puts("published; subscribers: unknown");
}

void print_kicked(json_t *answer)
{
    printf("connections closed: %lld\n", number(answer, "matches"));
}
