// Whether a name as users write it is that of a function.
#include "analysis/callstack/functions.h"
#include "program/labels.h"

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
    return depth == 0 && (*at == '\0' || *at == '(' || *at == '.' ||
                          text_starts_with(text_of(at), FOLDED_NAME_SEPARATOR));
}

static bool is_form_of(const char *whole, const char *name)
{
    if (begins_with_name(whole, name))
        return true;
    // Labels leave this out, and so do users.
    const char *hidden = strstr(whole, "(anonymous namespace)::");
    if (hidden && strncmp(whole, name, (size_t)(hidden - whole)) == 0 &&
        begins_with_name(hidden + strlen("(anonymous namespace)::"), name + (hidden - whole)))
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

// Whether it is the name as text shows it, such as "std::vector::push_back".
static bool is_short_form_of(const char *whole, const char *name)
{
    const char *last = strrchr(name, ':');
    if (!strpbrk(whole, "<(") || !strstr(whole, last ? last : name))
        return false;
    struct buffer shortened = {0};
    name_add_shortened(&shortened, whole, (struct name_detail){0});
    bool is_same = text_is(buffer_text(&shortened), name);
    buffer_free(&shortened);
    return is_same;
}

bool function_has_name(const struct function *function, const char *name)
{
    for (const char *at = function->name;
         function->folded && (at = strstr(at, FOLDED_NAME_SEPARATOR));) {
        if (is_form_of(at += strlen(FOLDED_NAME_SEPARATOR), name))
            return true;
    }
    return is_form_of(function->name, name) || is_short_form_of(function->name, name) ||
           (function->symbol && is_form_of(function->symbol, name));
}
