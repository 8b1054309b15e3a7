#include "base/terminal_escape.h"

#include "base/quote.h"

size_t terminal_escape(char *room, struct text text)
{
    static const char digits[] = "0123456789abcdef";
    char *next = room;
    while (text.length > 0) {
        size_t length = utf8_character_length(text), taken = length ? length : 1;
        uint8_t last = (uint8_t)text.start[taken - 1];
        if (length == 0 || (utf8_is_control(text) && last != '\t'))
            next = mempcpy(next, (char[]){'\\', 'x', digits[last >> 4], digits[last & 15]}, 4);
        else
            next = mempcpy(next, text.start, taken);
        text = text_after(text, taken);
    }
    return (size_t)(next - room);
}
