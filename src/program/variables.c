#include "program/variables.h"

#include "program/dwarf/types.h"

#include <inttypes.h>

// The compiler makes the symbol of a static variable unique: "count.0" or "main.count".
static const char *source_name(struct module *module, const struct elf_symbol *symbol)
{
    struct entry entry;
    if (!globals_find(&module->dwarf.globals, symbol->start, &entry))
        return NULL;
    const char *name = entry_identity(&entry).name;
    return name && strstr(symbol->name, name) ? name : NULL;
}

// Fills in the variable as a whole. False if the debug info has no type for it.
static bool describe_whole(struct module *module, const struct elf_symbol *symbol,
                           struct variable *variable, struct part *part)
{
    bool is_decorated = strchr(symbol->name, '.') && !name_is_mangled(symbol->name);
    const char *name = is_decorated ? source_name(module, symbol) : NULL;
    *variable = (struct variable){
        .name = name ? name : symbol->name,
        .start = symbol->start,
        .size = symbol->size,
        .field = "",
        .field_start = symbol->start,
        .field_size = symbol->size,
        .symbol = symbol->name,
    };
    struct entry entry;
    return globals_find(&module->dwarf.globals, symbol->start, &entry) &&
           part_of_variable(part, &entry, symbol->start, symbol->size);
}

void variables_describe(struct module *module, uint64_t address, struct variable *variable)
{
    struct part part;
    if (!describe_whole(module, symbols_find(&module->variables, address), variable, &part))
        return;
    struct buffer field = {0};
    const char *name = NULL;
    for (size_t depth = 0;
         depth < MAX_REFERENCE_HOPS && part_enter_member_at(&part, address, &name); depth++) {
        if (!name)
            continue;
        buffer_add_char(&field, '.');
        buffer_add(&field, name);
        variable->field_start = part.start;
        variable->field_size = part.size;
    }
    variable->field = context_intern(&module->dwarf.context, &field);
}

bool variables_is_named(struct module *module, struct demangler *demangler,
                        const struct elf_symbol *symbol, struct text name)
{
    if (symbol->size == 0) // a label that another symbol hides
        return false;
    if (text_is(name, symbol->name) || text_is(name, demangler_apply(demangler, symbol->name)))
        return true;
    // The search spares most symbols a look at the debug info.
    const char *in_source = memmem(symbol->name, strlen(symbol->name), name.start, name.length)
                                ? source_name(module, symbol)
                                : NULL;
    return in_source && text_is(name, in_source);
}

static bool take_identifier(struct text *text, struct text *identifier)
{
    size_t length = 0;
    while (length < text->length && text->start[length] != '.' && text->start[length] != '[')
        length++;
    *identifier = (struct text){text->start, length};
    *text = text_after(*text, length);
    return length > 0;
}

static bool follow_path(struct part *part, const char *variable, struct text path,
                        struct error *error)
{
    for (struct text rest = path; rest.length > 0;) {
        struct text so_far = text_between(path.start, rest.start), member;
        uint64_t index;
        if (text_take(&rest, ".") && take_identifier(&rest, &member)) {
            if (!part_enter_member_named(part, member))
                return error_set(error, "%s%.*s has no field '%.*s'", variable,
                                 TEXT_ARGUMENTS(so_far), TEXT_ARGUMENTS(member));
        } else if (text_take(&rest, "[") && text_take_number(&rest, &index) &&
                   text_take(&rest, "]")) {
            if (!part_enter_element(part, index))
                return error_set(error, "%s%.*s has no element %" PRIu64, variable,
                                 TEXT_ARGUMENTS(so_far), index);
        } else {
            return error_set(error, "in '%s%.*s', only .FIELD and [NUMBER] may follow the variable",
                             variable, TEXT_ARGUMENTS(path));
        }
    }
    return true;
}

bool variables_select(struct module *module, const struct elf_symbol *symbol, struct text path,
                      struct variable *variable, struct error *error)
{
    struct part part;
    bool has_type = describe_whole(module, symbol, variable, &part);
    if (path.length == 0)
        return true;
    bool is_found = has_type
                        ? follow_path(&part, variable->name, path, error)
                        : error_set(error, "%s has no debug info on the type of %s; build with -g",
                                    module->image.path, variable->name);
    if (!is_found)
        return module->dwarf.context.out_of_memory && error_no_memory(error);
    struct buffer field = {0};
    buffer_add_text(&field, path);
    variable->field = context_intern(&module->dwarf.context, &field);
    variable->field_start = part.start;
    variable->field_size = part.size;
    return true;
}
