#include "views/account.h"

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
