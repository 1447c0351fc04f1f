/* A hook that blocks for BLOCK_SECONDS and then allows: a plugin, and with AS_PROGRAM an `exec:`
 * target. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "auth/crier_plugin.h"

static const char *decide(void)
{
    if (BLOCK_SECONDS)
        sleep(BLOCK_SECONDS);
    return "{\"allow\":true}";
}

#ifdef AS_PROGRAM
int main(void)
{
    return puts(decide()) < 0;
}
#else
char *crier_hook(const char *request)
{
    (void)request;
    return strdup(decide());
}
#endif
