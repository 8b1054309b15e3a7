#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char no_memory[] = "out of memory";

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
    error_format(error, "%s", no_memory);
    error->is_no_memory = true;
}

void error_format_system(struct error *error, const char *subject)
{
    char storage[128];
    bool is_no_memory = errno == ENOMEM;
    error_format(error, "%s: %s", subject,
                 is_no_memory ? no_memory : strerror_r(errno, storage, sizeof storage));
    error->is_no_memory = is_no_memory;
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
