// Errors and warnings.
//
// A function that can fail takes a `struct error *` last and returns false or NULL. The message is
// one sentence for the user that begins with its place: "trace.log:12: ...". A problem that does
// not stop the work is sent to a `struct warner`. Only the command line prints either.
//
// To pass on a stored error, copy the struct. Formatting its message anew loses `is_no_memory`.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

struct error {
    char message[1024];
    bool is_no_memory; // code that tolerates bad input must still fail on this
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_format_no_memory(struct error *error);
void error_format_system(struct error *error, const char *subject);

// Inline, so that static analysis sees that the three calls below yield false.
static inline bool error_result(void)
{
    return false;
}

// Each fills in the error and yields false: `return error_set(error, "...")`.
#define error_set(error, ...) (error_format(error, __VA_ARGS__), error_result())
#define error_no_memory(error) (error_format_no_memory(error), error_result())
// "SUBJECT: what errno says".
#define error_system(error, subject) (error_format_system(error, subject), error_result())

// A zeroed warner drops its warnings. `receive` may be called from any thread.
struct warner {
    void (*receive)(void *context, const char *kind, const char *message);
    void *context;
};

void warner_format(const struct warner *warner, const char *kind, const char *format, ...)
    PRINTF_LIKE(3);

#define warner_send(warner, ...) warner_format(warner, "warning", __VA_ARGS__)
// For what the user should know, though nothing is wrong.
#define warner_note(warner, ...) warner_format(warner, "note", __VA_ARGS__)
