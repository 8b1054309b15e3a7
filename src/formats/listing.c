#include "formats/listing.h"

bool listing_is_of_another_tool(const struct line_index *head)
{
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        text_take_blanks(&line);
        if (text_starts_with(line, "IN:") || text_starts_with(line, "Disassembly of section"))
            return true;
    }
    return false;
}
