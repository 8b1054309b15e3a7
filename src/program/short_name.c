// Takes the return type, template arguments and parameters out of a demangled name.
#include "program/labels.h"

#include <ctype.h>

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

// The length of "operator<<", "operator()" or "operator new[]" at the front of the text, or 0. Of a
// conversion it is that of "operator ".
static size_t operator_length(struct text text)
{
    static const char *const symbols[] = {
        " new[]", " delete[]", "<=>", "<<=", ">>=", "->*", "()",    "[]", "<<",
        ">>",     "<=",        ">=",  "->",  "<",   ">",   "\"\" ", " ",
    };
    struct text rest = text;
    if (!text_take(&rest, "operator"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (text_take(&rest, symbols[i]))
            return text.length - rest.length;
    }
    return 0;
}

// The length of what the first character opens, with its closing bracket; 0 if that never comes.
static size_t group_length(struct text text)
{
    size_t depth = 0, round = 0;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.start[i];
        size_t skip = i > 0 && c == 'o' && !is_word(text.start[i - 1])
                          ? operator_length(text_after(text, i))
                          : 0;
        // Within parentheses an angle bracket may compare, as in "array<(N > 1)>".
        bool is_angle = round == 0 && (c == '<' || (c == '>' && text.start[i - 1] != '-'));
        if (skip > 0) {
            i += skip - 1;
        } else if (c == '(' || c == '{' || c == '[' || (is_angle && c == '<')) {
            depth++;
            round += c != '<';
        } else if (c == ')' || c == '}' || c == ']' || is_angle) {
            round -= c != '>' && round > 0;
            if (--depth == 0)
                return i + 1;
        }
    }
    return 0;
}

enum {
    MAX_NESTING = 32
};

struct shortener {
    struct buffer *buffer;
    struct name_detail detail;
    size_t start; // of the name in the buffer
};

static void add_types(struct shortener *shortener, struct text text, unsigned depth,
                      unsigned nesting);

// `group` has its angle brackets.
static void add_arguments(struct shortener *shortener, struct text group, unsigned depth,
                          unsigned nesting)
{
    buffer_add(shortener->buffer, "<");
    add_types(shortener, text_trim((struct text){group.start + 1, group.length - 2}), depth,
              nesting + 1);
    buffer_add(shortener->buffer, ">");
}

// Copies a list of types, with `depth` levels of their template arguments.
static void add_types(struct shortener *shortener, struct text text, unsigned depth,
                      unsigned nesting)
{
    for (size_t i = 0, length; i < text.length; i += length) {
        struct text rest = text_after(text, i);
        length = rest.start[0] == '<' && nesting < MAX_NESTING ? group_length(rest) : 0;
        // Rust's "<T as Trait>" follows no name.
        bool follows_name = i > 0 && (is_word(rest.start[-1]) || rest.start[-1] == ':');
        if (length == 0)
            buffer_add_text(shortener->buffer, (struct text){rest.start, length = 1});
        else if (!follows_name || depth > 0)
            add_arguments(shortener, (struct text){rest.start, length}, depth - follows_name,
                          nesting);
    }
}

static bool ends_with(const struct shortener *shortener, const char *end)
{
    return text_ends_with(text_after(buffer_text(shortener->buffer), shortener->start), end);
}

static void add_template(struct shortener *shortener, struct text group)
{
    unsigned depth = shortener->detail.template_depth;
    // Rust has "<T as Trait>::f", "m::<impl T>::f" and "f::<T>". Only the last has arguments.
    if (shortener->buffer->length == shortener->start || text_starts_with(group, "<impl "))
        add_arguments(shortener, group, depth, 0);
    else if (depth > 0)
        add_arguments(shortener, group, depth - 1, 0);
    else if (ends_with(shortener, "::"))
        shortener->buffer->length -= strlen("::");
}

// Returns the length of the qualifiers that follow.
static size_t add_parameters(struct shortener *shortener, struct text group, struct text after)
{
    struct text rest = after;
    while (text_take(&rest, " const") || text_take(&rest, " volatile") || text_take(&rest, " &&") ||
           text_take(&rest, " &"))
        continue;
    group.length += after.length - rest.length;
    // Those of a function that only encloses this one are never shown.
    if (shortener->detail.has_parameters && !text_starts_with(rest, "::"))
        add_types(shortener, group, shortener->detail.template_depth, 0);
    return after.length - rest.length;
}

// "{lambda(int)#2}" becomes "{lambda#2}".
static void add_braces(struct shortener *shortener, struct text group)
{
    struct text rest = group;
    size_t length = text_take(&rest, "{lambda") && rest.start[0] == '(' ? group_length(rest) : 0;
    if (length > 0)
        buffer_add(shortener->buffer, "{lambda");
    buffer_add_text(shortener->buffer, length > 0 ? text_after(rest, length) : group);
}

// Adds the bracketed part at the front of `rest`, and returns its length.
static size_t add_group(struct shortener *shortener, struct text rest, size_t length)
{
    struct text group = {rest.start, length}, after = text_after(rest, length);
    if (group.start[0] == '<')
        add_template(shortener, group);
    else if (group.start[0] == '{')
        add_braces(shortener, group);
    else if (text_is(group, "(anonymous namespace)") && text_starts_with(after, "::"))
        length += strlen("::");
    else if (group.start[0] == '(')
        length += add_parameters(shortener, group, after);
    else if (text_starts_with(group, "[clone "))
        buffer_add_text(shortener->buffer, (struct text){group.start + 7, group.length - 8});
    else if (!text_starts_with(group, "[abi:"))
        buffer_add_text(shortener->buffer, group);
    return length;
}

// Only a template function has its return type in its name.
static bool may_have_return_type(const char *name)
{
    return strstr(name, ">(") && !strstr(name, "thunk to ") && !strstr(name, " function for ");
}

static void add_one_name(struct shortener *shortener, struct text name, bool drops_type)
{
    struct buffer *buffer = shortener->buffer;
    for (size_t i = 0, length; i < name.length; i += length) {
        struct text rest = text_after(name, i);
        char c = rest.start[0];
        if ((i == 0 || !is_word(rest.start[-1])) && (length = operator_length(rest))) {
            buffer_add_text(buffer, (struct text){rest.start, length});
            drops_type = false;
        } else if (strchr("<({[", c) && (length = group_length(rest))) {
            length = add_group(shortener, rest, length);
        } else if (c == ' ' && (text_starts_with(rest, " [clone ") ||
                                text_starts_with(rest, " <") || text_starts_with(rest, " (*"))) {
            length = 1;
        } else if (c == ' ' && drops_type) {
            buffer->length = shortener->start;
            length = 1;
        } else {
            buffer_add_text(buffer, (struct text){rest.start, length = 1});
        }
    }
}

void name_add_shortened(struct buffer *buffer, const char *name, struct name_detail detail)
{
    size_t start = buffer->length;
    struct text rest = text_of(name);
    // Such as "(outside)", Go's "main.(*T).f" and Objective-C's "-[Class method]".
    bool is_plain = !strpbrk(name, "<(") || strstr(name, ".(") ||
                    (name[0] == '(' && !text_starts_with(rest, "(anonymous namespace)::"));
    while (!is_plain && rest.length > 0) {
        const char *next = strstr(rest.start, FOLDED_NAME_SEPARATOR);
        struct text one = {rest.start, next ? (size_t)(next - rest.start) : rest.length};
        struct shortener shortener = {buffer, detail, buffer->length};
        add_one_name(&shortener, one, may_have_return_type(one.start));
        rest = text_after(rest, one.length);
        if (text_take(&rest, FOLDED_NAME_SEPARATOR))
            buffer_add(buffer, FOLDED_NAME_SEPARATOR);
    }
    if (buffer->length == start)
        buffer_add(buffer, name);
}
