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

void variable_stats_add_cells(struct table *table, const struct variable_stats *stats)
{
    if (table->form == TABLE_TEXT)
        variable_stats_add_label(table_compose(table), stats);
    else
        table_string(table, stats->name);
    table_address(table, stats->first);
    table_number(table, stats->last - stats->first + 1);
}

struct stored_value stored_value(uint64_t value, unsigned size)
{
    struct stored_value text = {"0x"};
    if (size == 0)
        text.digits[0] = '\0';
    for (unsigned digit = 0; digit < 2 * size; digit++)
        text.digits[2 * size + 1 - digit] = "0123456789abcdef"[value >> 4 * digit & 15];
    return text;
}
