#include "server/cli/cli.h"

int main(int argc, char **argv)
{
    return argc > 0 ? cli_run(argv) : EXIT_USAGE;
}
