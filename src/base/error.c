#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    // A copy, because the old message may be among the arguments.
    struct error formatted = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
    va_end(arguments);
    *error = formatted;
}

void error_format_no_memory(struct error *error)
{
    *error = (struct error){"out of memory", .is_no_memory = true};
}

void error_format_system(struct error *error, const char *subject)
{
    int reason = errno;
    char storage[128];
    error_format(error, "%s: %s", subject, strerror_r(reason, storage, sizeof storage));
    error->is_no_memory = reason == ENOMEM;
}

void warner_format(const struct warner *warner, const char *kind, const char *format, ...)
{
    if (!warner->receive)
        return;
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    warner->receive(warner->context, kind, warning.message);
}
