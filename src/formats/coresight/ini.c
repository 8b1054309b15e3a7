#include "formats/coresight/ini.h"

#include "trace/head.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_QUOTED = 80 // bytes of a value in a message
};

static struct text unquoted(struct text text)
{
    text = text_trim(text);
    bool is_quoted = text.length >= 2 && text_starts_with(text, "\"") && text_ends_with(text, "\"");
    return is_quoted ? (struct text){text.start + 1, text.length - 2} : text;
}

bool ini_read(struct ini *ini, struct input *input, size_t max_size, struct error *error)
{
    struct text rest;
    *ini = (struct ini){input};
    if (!input || !input_peek(input, max_size + 1, &rest, error))
        return false;
    const char *name = input_facts(input)->name;
    if (rest.length > max_size)
        return error_set(error, "%s: it is larger than the limit of %zu KB", name, max_size >> 10);
    rest = text_after(rest, byte_order_mark_length(rest));
    struct ini_entry entry = {text_of("")};
    for (struct text whole, line; text_take_line(&rest, &whole);) {
        entry.line++;
        if (!text_take_until(&whole, ';', &line) || (line = text_trim(line)).length == 0 ||
            text_starts_with(line, "#"))
            continue;
        if (text_starts_with(line, "[") && text_ends_with(line, "]")) {
            entry.section = text_trim((struct text){line.start + 1, line.length - 2});
            continue;
        }
        if (!text_find(line, "="))
            return error_set(error, "%s:%zu: this is no [section] and no key=value", name,
                             entry.line);
        text_take_until(&line, '=', &entry.key);
        entry.key = unquoted(entry.key);
        entry.value = unquoted(line);
        if (!array_push(&ini->entries, entry))
            return error_no_memory(error);
    }
    return true;
}

void ini_free(struct ini *ini)
{
    input_close(ini->input);
    free(ini->entries.items);
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
    for (size_t i = 0; i < ini->entries.count; i++) {
        const struct ini_entry *entry = &ini->entries.items[i];
        // A register's name may have its number or size after it: "ETMCR(id:0x0)".
        struct text rest = entry->key, name = rest;
        text_take_until(&rest, '(', &name);
        if (text_is_ignoring_case(entry->section, section) &&
            (text_is_ignoring_case(text_trim(name), key) || text_is_ignoring_case(entry->key, key)))
            return entry;
    }
    return NULL;
}

const struct ini_entry *ini_require(const struct ini *ini, const char *section, const char *key,
                                    struct error *error)
{
    const struct ini_entry *entry = ini_find(ini, section, key);
    if (!entry)
        error_format(error, "%s: [%s] has no '%s'", input_facts(ini->input)->name, section, key);
    return entry;
}

bool ini_refuse(const struct ini *ini, const struct ini_entry *entry, const char *complaint,
                struct error *error)
{
    return error_set(error, "%s:%zu: '%.*s' %s", input_facts(ini->input)->name, entry->line,
                     (int)MIN(entry->value.length, MAX_QUOTED), entry->value.start, complaint);
}

bool ini_number(const struct ini *ini, const struct ini_entry *entry, uint64_t *number,
                struct error *error)
{
    struct text rest = entry->value;
    return (text_take_number(&rest, number) && rest.length == 0) ||
           ini_refuse(ini, entry, "is no number", error);
}
