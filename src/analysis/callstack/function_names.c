// Whether a name as users write it is that of a function.
#include "analysis/callstack/functions.h"

// Template arguments and ABI tags may follow the name, then parameters or a clone's suffix.
static bool begins_with_name(const char *whole, const char *name)
{
    struct text rest = text_of(whole);
    if (!text_take(&rest, name))
        return false;
    int depth = 0;
    const char *at = rest.start;
    for (; *at && (depth > 0 || *at == '<' || *at == '['); at++)
        depth += (*at == '<' || *at == '[') - (*at == '>' || *at == ']');
    return depth == 0 && (*at == '\0' || *at == '(' || *at == '.');
}

static bool is_form_of(const char *whole, const char *name)
{
    if (begins_with_name(whole, name))
        return true;
    // A template's name stands after its return type: "int ns::twice<int>(int)".
    const char *name_end = strstr(whole, ">(");
    int depth = 0;
    for (const char *at = whole; name_end && at < name_end; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth == 0 && *at == ' ' && begins_with_name(at + 1, name))
            return true;
    }
    return false;
}

bool function_has_name(const struct function *function, const char *name)
{
    return is_form_of(function->name, name) ||
           (function->symbol && is_form_of(function->symbol, name));
}
