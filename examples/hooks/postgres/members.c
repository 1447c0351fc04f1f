/* A subscribe hook that lets a signed-in user into the channels that PostgreSQL lists for them.
 *
 *   psql -f examples/hooks/postgres/schema.sql
 *   cmake -S examples/hooks/postgres -B build/members && cmake --build build/members
 *   crier --hook subscribe=plugin:build/members/members.so --hook-threads 16
 *
 * libpq finds the database by PGHOST, PGDATABASE and its other variables. Each thread keeps one
 * connection, so the database must allow hook-threads times workers of them. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <libpq-fe.h>

#include <crier_plugin.h>

/* crier cannot interrupt a plugin, so every wait has a limit of its own. */
static const char settings[] =
    "connect_timeout=4 tcp_user_timeout=4000 client_encoding=UTF8 application_name=crier "
    "options='-c statement_timeout=4000'";

/* The request is a parameter, so nothing in it can become SQL. */
static const char query[] =
    "SELECT coalesce("
    "  (SELECT json_build_object('allow', true, 'user_info', user_info) FROM channel_members"
    "    WHERE channel = $1::json->>'channel' AND user_id = $1::json->>'user_id'),"
    "  json_build_object('allow', false, 'reason', 'not a member'))";

static pthread_key_t connection_key;

static void close_connection(void *connection)
{
    PQfinish(connection);
}

__attribute__((constructor)) static void load(void)
{
    pthread_key_create(&connection_key, close_connection);
}

static char *ask(PGconn *connection, const char *request)
{
    PGresult *result = PQexecParams(connection, query, 1, NULL, &request, NULL, NULL, 0);
    char *answer =
        PQresultStatus(result) == PGRES_TUPLES_OK ? strdup(PQgetvalue(result, 0, 0)) : NULL;
    PQclear(result);
    return answer;
}

char *crier_hook(const char *request)
{
    PGconn *connection = pthread_getspecific(connection_key);
    char *answer = connection ? ask(connection, request) : NULL;
    /* Either this is the thread's first call, or the database has restarted since its last. */
    if (!answer && PQstatus(connection) != CONNECTION_OK) {
        PQfinish(connection);
        connection = PQconnectdb(settings);
        pthread_setspecific(connection_key, connection);
        if (PQstatus(connection) == CONNECTION_OK)
            answer = ask(connection, request);
    }
    /* The first line only: the later ones may quote the request, with its cookies. */
    if (!answer) {
        const char *cause = PQerrorMessage(connection);
        fprintf(stderr, "members: %.*s\n", (int)strcspn(cause, "\n"), cause);
    }
    return answer;
}
