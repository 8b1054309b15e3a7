// The settings of a format, which a user gives as --trace-option KEY=VALUE.
#pragma once

#include "base/buffer.h"

#include <stddef.h>
#include <stdint.h>

struct format;
struct reader;

// A key that a format accepts.
struct format_option {
    const char *key;
    const char *help;    // one line
    bool selects_format; // giving this key chooses the format, as --trace-format does
};

// What `info` can tell of a trace that is refused only for lack of settings.
struct settings_request {
    const struct format *format; // NULL after any other refusal
    struct buffer options;       // as settings_add_option gives them; empty if none fit
};

// Words of the form "KEY=VALUE", borrowed until the trace is closed. Of several with one key, the
// last counts.
struct format_settings {
    const char *const *items;
    size_t count;
    // They are meant for several traces, so a key need not be this trace's, and selects its format
    // only if none is detected.
    bool are_shared;
    const char *command;              // the user's whole command, quoted for a shell; may be NULL
    struct settings_request *request; // for the format's `open` to fill in; may be NULL
};

// The format that one of the keys selects, or NULL.
const struct format *settings_select_format(struct format_settings settings,
                                            const struct format *const *candidates);

// Refuses a word without '=', and a key that the format does not declare. `name` is the file's.
bool settings_check(struct format_settings settings, const struct format *format, const char *name,
                    struct error *error);

// For settings that `are_shared`, once both traces are open: refuses a key that neither declares.
bool settings_check_shared(struct format_settings settings, const struct format *one,
                           const struct format *other, const char *name, struct error *error);

// The value that the user gave for the key, or NULL.
const char *reader_setting(const struct reader *reader, const char *key);

// Reads the value as a decimal or 0x number up to `max`. Without the key, `*number` stays as it is.
bool reader_setting_number(const struct reader *reader, const char *key, uint64_t max,
                           uint64_t *number, struct error *error);

// Adds a blank and a word, in quotes if a shell would need them.
void settings_add_word(struct buffer *command, struct text word);

// Adds " --trace-option KEY=VALUE".
void settings_add_option(struct buffer *options, const char *key, struct text value);

// Ends the message with a command to paste: the user's own, and these options.
void settings_propose(struct format_settings settings, const struct buffer *options,
                      struct error *error);
