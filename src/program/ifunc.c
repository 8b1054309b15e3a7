#include "program/ifunc.h"

#include "isa/linkage.h"
#include "program/linked.h"
#include "program/module.h"

#include <sys/param.h>

struct choices {
    const struct symbol *resolver;
    struct map *entries;
    size_t count;
    bool failed;
};

static void add_choice(void *context, uint64_t address)
{
    struct choices *choices = context;
    const struct image *image = choices->resolver->image;
    struct symbol function = linked_function(image, address);
    if (linked_code(image, address).length == 0 || (function.name && function.start != address))
        return;
    choices->count++;
    choices->failed |= !map_put(choices->entries, address + image->bias, true);
}

// glibc calls them "__memcpy_neon" and so on, and has checking variants beside them.
static bool is_variant_of(const char *symbol, const char *name)
{
    struct text rest = text_of(symbol);
    return text_take(&rest, "__") && text_take(&rest, name) && text_take(&rest, "_") &&
           !text_starts_with(rest, "chk") && !text_is(rest, "ifunc");
}

bool ifunc_list_choices(const struct symbol *resolver, struct map *entries)
{
    const struct image *image = resolver->image;
    struct choices choices = {resolver, entries};
    uint64_t start = resolver->start - image->bias;
    struct text code = linked_code(image, start);
    code.length = MIN(code.length, resolver->size);
    isa_each_address_taken(image->isa, start, code, add_choice, &choices);
    const symbol_list *symbols = &image->module->symbols.list;
    for (size_t i = 0, count = choices.count ? 0 : symbols->count; i < count; i++) {
        if (is_variant_of(symbols->items[i].name, resolver->name))
            add_choice(&choices, symbols->items[i].start);
    }
    return !choices.failed;
}
