// Stands before the C library's makecontext, to learn the bounds of a coroutine's stack. Only the
// shared recorder has it: a static program would be left without the real one.
#include "hooks.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <ucontext.h>

// C cannot pass on a variable list, so all the arguments that a function can have are passed.
#define FOUR(a) (a)[0], (a)[1], (a)[2], (a)[3]
#define SIXTEEN(a) FOUR(a), FOUR((a) + 4), FOUR((a) + 8), FOUR((a) + 12)
#define SIXTY_FOUR(a) SIXTEEN(a), SIXTEEN((a) + 16), SIXTEEN((a) + 32), SIXTEEN((a) + 48)

enum {
    MAX_ARGUMENTS = 128
};

typedef void make_function(ucontext_t *context, void (*function)(void), int count, ...);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) void makecontext(ucontext_t *context, void (*function)(void),
                                                        int count, ...)
{
    static make_function *_Atomic next;
    if (!next)
        next = (make_function *)dlsym(RTLD_NEXT, "makecontext");
    long arguments[MAX_ARGUMENTS] = {0}; // as wide as the C library takes them
    va_list list;
    va_start(list, count);
    for (int i = 0; i < count && i < MAX_ARGUMENTS; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    tracegloss_announce_stack((uintptr_t)context->uc_stack.ss_sp, context->uc_stack.ss_size);
    next(context, function, count, SIXTY_FOUR(arguments), SIXTY_FOUR(arguments + 64));
}
