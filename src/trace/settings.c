#include "trace/settings.h"

#include "trace/format.h"

#include <ctype.h>
#include <inttypes.h>

static struct text key_of(const char *setting)
{
    return (struct text){setting, strcspn(setting, "=")};
}

static const struct format_option *find_option(const struct format *format, struct text key)
{
    for (const struct format_option *option = format->options; option && option->key; option++) {
        if (text_is(key, option->key))
            return option;
    }
    return NULL;
}

static bool takes_all(const struct format *format, struct format_settings settings)
{
    for (size_t i = 0; i < settings.count; i++) {
        if (!find_option(format, key_of(settings.items[i])))
            return false;
    }
    return true;
}

const struct format *settings_select_format(struct format_settings settings,
                                            const struct format *const *candidates)
{
    for (size_t i = 0; i < settings.count; i++) {
        for (const struct format *const *format = candidates; *format; format++) {
            const struct format_option *option = find_option(*format, key_of(settings.items[i]));
            if (option && option->selects_format &&
                (settings.are_shared || takes_all(*format, settings)))
                return *format;
        }
    }
    return NULL;
}

static bool refuse_key(const struct format *format, struct text key, const char *name,
                       struct error *error)
{
    const struct format_option *options = format->options;
    error_format(error, "%s: the format '%s' has no --trace-option '%.*s'; %s", name, format->name,
                 TEXT_ARGUMENTS(key), options ? "its keys are" : "it takes none");
    for (const struct format_option *option = options; option && option->key; option++)
        error_format(error, "%s %s%s", error->message, option->key, option[1].key ? "," : "");
    return false;
}

bool settings_check(struct format_settings settings, const struct format *format, const char *name,
                    struct error *error)
{
    for (size_t i = 0; i < settings.count; i++) {
        struct text key = key_of(settings.items[i]);
        if (key.length == 0 || *text_end(key) != '=')
            return error_set(error, "--trace-option takes KEY=VALUE, not '%s'", settings.items[i]);
        if (!settings.are_shared && !find_option(format, key))
            return refuse_key(format, key, name, error);
    }
    return true;
}

bool settings_check_shared(struct format_settings settings, const struct format *one,
                           const struct format *other, const char *name, struct error *error)
{
    for (size_t i = 0; i < settings.count; i++) {
        struct text key = key_of(settings.items[i]);
        if (!find_option(one, key) && !find_option(other, key))
            return refuse_key(one->options ? one : other, key, name, error);
    }
    return true;
}

const char *reader_setting(const struct reader *reader, const char *key)
{
    for (size_t i = reader->settings.count; i-- > 0;) {
        struct text given = key_of(reader->settings.items[i]);
        if (text_is(given, key))
            return text_end(given) + 1;
    }
    return NULL;
}

bool reader_setting_number(const struct reader *reader, const char *key, uint64_t max,
                           uint64_t *number, struct error *error)
{
    const char *value = reader_setting(reader, key);
    if (!value)
        return true;
    struct text digits = text_of(value);
    return (text_take_number(&digits, number) && digits.length == 0 && *number <= max) ||
           error_set(error, "--trace-option %s takes a number from 0 to %" PRIu64 ", not '%s'", key,
                     max, value);
}

void settings_add_word(struct buffer *command, struct text word)
{
    bool is_plain = word.length > 0;
    for (size_t i = 0; i < word.length; i++)
        is_plain &= isalnum((uint8_t)word.start[i]) || strchr("_-+=./:,@%", word.start[i]);
    buffer_add(command, is_plain ? " " : " '");
    for (size_t i = 0; i < word.length; i++) {
        if (word.start[i] == '\'')
            buffer_add(command, "'\\''");
        else
            buffer_add_char(command, word.start[i]);
    }
    buffer_add(command, is_plain ? "" : "'");
}

void settings_add_option(struct buffer *options, const char *key, struct text value)
{
    struct buffer word = {0};
    buffer_printf(&word, "%s=%.*s", key, TEXT_ARGUMENTS(value));
    buffer_add(options, " --trace-option");
    settings_add_word(options, buffer_text(&word));
    options->failed |= word.failed;
    buffer_free(&word);
}

void settings_propose(struct format_settings settings, const struct buffer *options,
                      struct error *error)
{
    // A message that is cut off must not end in half a command.
    size_t length = strlen(error->message) + strlen("; try: ") + options->length;
    struct text words = buffer_text(options);
    if (options->failed)
        error_format_no_memory(error);
    else if (settings.command && length + strlen(settings.command) < sizeof error->message)
        error_format(error, "%s; try: %s%.*s", error->message, settings.command,
                     TEXT_ARGUMENTS(words));
    else if (length < sizeof error->message)
        error_format(error, "%s; add%.*s", error->message, TEXT_ARGUMENTS(words));
}
