#include "server/cli/console_print.h"

#include <time.h>

#include "base/log.h"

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

/* A new array of every worker's rows. `left_out` is how many more matched than were listed. */
static json_t *collect_rows(json_t *answer, const char *name, json_int_t *left_out)
{
    json_t *rows = json_array(), *worker;
    size_t i;
    *left_out = 0;
    json_array_foreach(json_object_get(answer, "workers"), i, worker)
    {
        json_array_extend(rows, json_object_get(worker, name));
        *left_out += number(worker, "matches");
    }
    *left_out -= (json_int_t)json_array_size(rows);
    return rows;
}

static void print_left_out(json_int_t count)
{
    if (count > 0)
        printf("... and %lld more; add a glob to narrow the list\n", count);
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
    json_int_t unused;
    json_t *rows = collect_rows(answer, "incidents", &unused);
    if (!json_array_size(rows))
        puts("nothing was skipped, refused or lost");
    for (size_t i = json_array_size(rows); i--;) {
        json_t *row = json_array_get(rows, i);
        time_t seconds = (time_t)(number(row, "time_ms") / 1000);
        struct tm parts;
        char stamp[32];
        strftime(stamp, sizeof stamp, "%F %T", localtime_r(&seconds, &parts));
        printf("%s  %-26s ", stamp, json_string_value(json_object_get(row, "what")));
        print_text(json_object_get(row, "channel"), 20);
        putchar(' ');
        print_text(json_object_get(row, "cause"), 0);
        putchar('\n');
    }
    json_decref(rows);
}

void print_channels(json_t *answer)
{
    json_int_t left_out;
    json_t *rows = collect_rows(answer, "channels", &left_out), *by_name = json_object(), *row;
    const char *name;
    size_t i;
    /* Each worker counts its own subscribers, but all see the same events and members. */
    json_array_foreach(rows, i, row)
    {
        name = json_string_value(json_object_get(row, "name"));
        json_t *first = json_object_get(by_name, name);
        if (first)
            json_integer_set(json_object_get(first, "subscribers"),
                             number(first, "subscribers") + number(row, "subscribers"));
        else
            json_object_set(by_name, name, row);
    }
    puts("SUBSCRIBERS  MEMBERS  EVENTS/S  HISTORY  CHANNEL");
    json_object_foreach(by_name, name, row)
    {
        printf("%11lld  %7lld  %8.1f  %-7s  ", number(row, "subscribers"), number(row, "members"),
               json_number_value(json_object_get(row, "events_a_second")),
               json_is_true(json_object_get(row, "history")) ? "yes" : "no");
        print_text(json_object_get(row, "name"), 0);
        putchar('\n');
    }
    print_left_out(left_out);
    json_decref(by_name);
    json_decref(rows);
}

void print_connections(json_t *answer)
{
    json_int_t left_out;
    json_t *rows = collect_rows(answer, "connections", &left_out), *row, *channel;
    size_t i, shown;
    puts("SOCKET                 TRANSPORT  BACKLOG  USER              CHANNELS");
    json_array_foreach(rows, i, row)
    {
        printf("%-22s %-9s %8lld  ", json_string_value(json_object_get(row, "socket_id")),
               json_string_value(json_object_get(row, "transport")), number(row, "backlog_bytes"));
        print_text(json_object_get(row, "user_id"), 17);
        json_array_foreach(json_object_get(row, "channels"), shown, channel)
        {
            putchar(' ');
            print_text(channel, 0);
        }
        if (number(row, "subscriptions") > (json_int_t)shown)
            printf(" and %lld more", number(row, "subscriptions") - (json_int_t)shown);
        putchar('\n');
    }
    print_left_out(left_out);
    json_decref(rows);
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
    printf("published; subscribers: %lld\n", number(answer, "subscribers"));
}

void print_kicked(json_t *answer)
{
    json_int_t count;
    json_decref(collect_rows(answer, "connections", &count));
    printf("connections closed: %lld\n", count);
}
