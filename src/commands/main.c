#include <stdio.h>

int main(void)
{
    puts("cpctrace " CPCTRACE_VERSION);
    return 0;
}
