/* Prints a line through stdio, and dies without a flush. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    puts("last words");
    return raise(SIGKILL);
}
