#include "views/variable_stats.h"

void account_add_label(struct buffer *buffer, const struct account *account)
{
    if (account->name) {
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(account->name));
        return;
    }
    buffer_add(buffer, "(no variable) ");
    buffer_add_address(buffer, account->first);
    buffer_add(buffer, "..");
    buffer_add_address(buffer, account->last);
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
