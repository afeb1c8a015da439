#include "commands/commands.h"

int main(int argc, char **argv)
{
    return commands_dispatch(argc, argv);
}
