#include "library/boundary.h"

#include <sys/param.h>

static bool refuse_unknown_option(struct error *error)
{
    return error_set(error, "an option is set that this version of libtracegloss does not have");
}

bool boundary_take_options(void *ours, size_t our_size, const void *theirs, struct error *error)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return true;
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof their_size)
        return error_set(error, "the options' `size` is not set");
    for (size_t i = our_size; i < their_size; i++) {
        if (((const char *)theirs)[i])
            return refuse_unknown_option(error);
    }
    memcpy(ours, theirs, MIN(our_size, their_size));
    return true;
}

bool boundary_check_flags(uint64_t flags, uint64_t known, struct error *error)
{
    return !(flags & ~known) || refuse_unknown_option(error);
}

void boundary_give_error(struct tracegloss_error *theirs, const struct error *ours)
{
    _Static_assert(sizeof theirs->message >= sizeof ours->message, "every message fits");
    if (theirs)
        memcpy(theirs->message, ours->message, strlen(ours->message) + 1);
}

static void pass_on(void *context, const char *kind, const char *message)
{
    const struct listener *listener = context;
    if (listener->warn && strcmp(kind, "warning") == 0)
        listener->warn(listener->context, message);
}

struct warner boundary_warner(struct listener *listener)
{
    return (struct warner){pass_on, listener};
}
