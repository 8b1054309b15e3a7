#include "views/dump/layout.h"

const char *dump_kind_name(enum event_kind kind)
{
    static const char *const names[] = {
        [EVENT_TEXT] = "text",
        [EVENT_INSTRUCTION] = "instruction",
        [EVENT_REGISTER_WRITE] = "register_write",
        [EVENT_REGISTER_VALUE] = "register_value",
        [EVENT_LOAD] = "load",
        [EVENT_STORE] = "store",
        [EVENT_TRAP] = "trap",
        [EVENT_MAPPING] = "mapping",
        [EVENT_ENTRY] = "entry",
        [EVENT_EXIT] = "exit",
        [EVENT_SAMPLE] = "sample",
        [EVENT_GAP] = "gap",
        [EVENT_RESTART] = "restart",
        [EVENT_CALLER] = "caller",
        [EVENT_PORT_WRITE] = "port_write",
        [EVENT_MESSAGE] = "message",
    };
    return names[kind];
}

void dump_add_flags(struct buffer *buffer, unsigned flags)
{
    static const struct {
        unsigned flag;
        const char *word;
    } words[] = {
        {IS_UNRETIRED, "unretired"},     {IS_SKIPPED, "skipped"},   {IS_THUMB, "thumb"},
        {IS_BESIDE_CORE, "beside_core"}, {IS_LATE, "late"},         {IS_INTERRUPT, "interrupt"},
        {IS_INEXACT, "inexact"},         {IS_INFERRED, "inferred"}, {IS_FOR_ALL_HARTS, "all_harts"},
        {IS_GUESSED, "guessed"},
    };
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (flags & words[i].flag) {
            buffer_add(buffer, separator);
            buffer_add(buffer, words[i].word);
            separator = " ";
        }
    }
}
