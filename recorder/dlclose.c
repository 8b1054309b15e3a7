// Stands before the C library's dlclose. In a file of its own, so that the static recorder adds it
// only to a program that calls it.
#include "images.h"

#include <dlfcn.h>

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    static int (*_Atomic next)(void *handle);
    if (!next)
        next = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
    // A static program has no other. The library then stays loaded, as POSIX allows.
    if (!next)
        return 0;
    tracegloss_unload_begin();
    int result = next(handle);
    tracegloss_unload_end();
    return result;
}
