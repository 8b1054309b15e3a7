#include "base/error.h"

#include "base/text.h"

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
    // Also where it is passed on as a cause: "a.gz: gzip stream, near byte 0: out of memory".
    formatted.is_no_memory = text_ends_with(text_of(formatted.message), no_memory);
    *error = formatted;
}

void error_format_no_memory(struct error *error)
{
    error_format(error, "%s", no_memory);
}

void error_format_system(struct error *error, const char *subject)
{
    char storage[128];
    error_format(error, "%s: %s", subject,
                 errno == ENOMEM ? no_memory : strerror_r(errno, storage, sizeof storage));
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
