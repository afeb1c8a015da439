#include "commands/commands.h"
#include "os/os.h"

int main(int argc, char **argv)
{
    os_survive_failed_writes();
    return commands_dispatch(argc, argv);
}
