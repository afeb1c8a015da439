#include "commands/commands.h"

int main(int argc, char **argv)
{
    return command_trace(argc, argv);
}
