#include "views/variable_stats.h"

void variable_stats_add_label(struct buffer *buffer, const struct variable_stats *stats)
{
    if (stats->name) {
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(stats->name));
        return;
    }
    buffer_add(buffer, "(no variable) ");
    buffer_add_address(buffer, stats->first);
    buffer_add(buffer, "..");
    buffer_add_address(buffer, stats->last);
}

struct stored_value stored_value(uint64_t value, unsigned size)
{
    struct stored_value shown = {"0x"};
    if (size == 0)
        shown.digits[0] = '\0';
    for (unsigned digit = 0; digit < 2 * size; digit++)
        shown.digits[2 * size + 1 - digit] = "0123456789abcdef"[value >> 4 * digit & 15];
    return shown;
}
