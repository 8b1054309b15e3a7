// Loads 0.so, 1.so and so on, as many as its argument says, and calls into the last.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *library = NULL;
    for (int i = 0; i < atoi(argv[1]); i++) {
        char path[32];
        sprintf(path, "./%d.so", i);
        if (!(library = dlopen(path, RTLD_LAZY))) return 1;
    }
    return ((int (*)(void))dlsym(library, "plugged"))() != 1;
}
