#include "analysis/callstack/functions.h"

#include "base/buffer.h"
#include "program/demangle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// A symbol that begins a function, standing for all its aliases.
struct extent {
    struct symbol symbol;
    size_t outer;                    // the extent that it lies in, plus one
    size_t first_name, name_count;   // in the table's `symbols`
    const struct function *function; // once it has been met
};

// The symbols of one image.
struct table {
    ARRAY(struct symbol) symbols; // by start
    ARRAY(struct extent) extents; // by start
    bool failed;
};

static bool is_stub_name(struct text name)
{
    return text_starts_with(name, "OUTLINED_FUNCTION_") ||
           text_starts_with(name, "_dl_runtime_resolve") || text_ends_with(name, "@plt") ||
           isa_is_stub_name(name);
}

static bool is_setjmp_name(const char *name)
{
    name += strspn(name, "_");
    return strcmp(name, "setjmp") == 0 || strcmp(name, "sigsetjmp") == 0;
}

static bool covers(const struct extent *extent, uint64_t address)
{
    return address - extent->symbol.start < extent->symbol.size;
}

// Of the extent with this number and those around it, the innermost that covers the address, or 0.
static size_t covering(const struct table *table, size_t number, uint64_t address)
{
    while (number && !covers(&table->extents.items[number - 1], address))
        number = table->extents.items[number - 1].outer;
    return number;
}

// Of aliases the symbolizer names the largest, and then the last in the table.
static bool outranks(const struct symbol *a, const struct symbol *b)
{
    return a->size != b->size ? a->size > b->size : a->is_function >= b->is_function;
}

// Symbols come in order of address.
static bool add_symbol(void *context, const struct symbol *symbol)
{
    struct table *table = context;
    size_t count = table->extents.count;
    if ((table->failed = !array_push(&table->symbols, *symbol)))
        return false;
    if (count > 0 && table->extents.items[count - 1].symbol.start == symbol->start) {
        struct extent *last = &table->extents.items[count - 1];
        last->symbol = outranks(symbol, &last->symbol) ? *symbol : last->symbol;
        last->name_count = table->symbols.count - last->first_name;
        return true;
    }
    struct extent extent = {*symbol, covering(table, count, symbol->start),
                            table->symbols.count - 1, 1};
    table->failed = (symbol->is_function || !extent.outer) && !array_push(&table->extents, extent);
    return !table->failed;
}

static struct table *table_of(struct functions *functions, const struct image *image)
{
    struct table *table = map_get_pointer(&functions->tables, (uintptr_t)image);
    if (!table && (table = arena_allocate(&functions->storage, sizeof *table))) {
        if (!map_put_pointer(&functions->tables, (uintptr_t)image, table))
            return NULL;
        image_each_symbol(image, add_symbol, table);
    }
    return table && !table->failed ? table : NULL;
}

bool functions_have_symbols(struct functions *functions, const struct image *image)
{
    const struct table *table = table_of(functions, image);
    return table && table->extents.count > 0;
}

void functions_free(struct functions *functions)
{
    for (size_t i = 0; i < functions->tables.capacity; i++) {
        struct table *table = functions->tables.slots[i].pointer;
        if (table) {
            free(table->symbols.items);
            free(table->extents.items);
        }
    }
    free(functions->list.items);
    map_free(&functions->tables);
    map_free(&functions->by_address);
    map_free(&functions->by_image);
    map_free(&functions->by_stated);
    map_free(&functions->by_name);
    names_free(&functions->names);
    arena_free(&functions->storage);
}

// The number of the last extent that starts at or before the address, or 0.
static size_t preceding(const struct table *table, uint64_t address)
{
    size_t low = 0, high = table->extents.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->extents.items[middle].symbol.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct function *create(struct functions *functions, struct function model)
{
    model.index = functions->count;
    struct function *function = arena_copy(&functions->storage, &model, sizeof model);
    if (!model.name || !function || !array_push(&functions->list, function))
        return NULL;
    functions->count++;
    return function;
}

static const struct function *remember(struct map *map, uint64_t key, struct function *function)
{
    return function && map_put_pointer(map, key, function) ? function : NULL;
}

static bool is_cold_part(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    return suffix && (suffix[strlen(".cold")] == '\0' || suffix[strlen(".cold")] == '.');
}

static const char *keep(struct functions *functions, struct buffer *text)
{
    const char *kept =
        text->failed ? NULL : arena_copy(&functions->storage, text->bytes, text->length);
    buffer_free(text);
    return kept;
}

// "scale_left = scale_right", for a function that has `folded` symbols.
static const char *name_of(struct functions *functions, const struct function *function)
{
    const char *own = program_display_name(functions->program, function->symbol);
    if (!function->folded || !own)
        return own;
    struct buffer name = {0};
    buffer_add(&name, own);
    struct text rest = text_of(function->folded);
    for (struct text line; text_take_line(&rest, &line);) {
        const char *symbol = arena_copy(&functions->storage, line.start, line.length);
        name.failed |= !symbol;
        buffer_add(&name, FOLDED_NAME_SEPARATOR);
        buffer_add(&name, symbol ? program_display_name(functions->program, symbol) : "");
    }
    return keep(functions, &name);
}

static bool list_folded(struct functions *functions, struct function *model)
{
    frame_list all = {0};
    struct buffer others = {0};
    bool done = program_folded_at(functions->program, model->start, &all);
    for (size_t i = 0; done && i < all.count; i++) {
        const char *symbol = all.items[i].function;
        if (strcmp(program_display_name(functions->program, symbol),
                   program_display_name(functions->program, model->symbol)) != 0)
            buffer_printf(&others, "%s\n", symbol);
    }
    free(all.items);
    return done &&
           ((others.length == 0 && !others.failed) || (model->folded = keep(functions, &others)));
}

// Of several names, the one that the source defines goes first; `defined` may be NULL. A weak name
// yields to a plain one: unused interrupt vectors are all weak aliases of Default_Handler.
static const struct function *create_named(struct functions *functions, const struct table *table,
                                           const struct extent *extent, const char *defined)
{
    const struct symbol *chosen = &extent->symbol, *strong = NULL;
    struct function model = {.image = chosen->image,
                             .start = chosen->start,
                             .size = chosen->size,
                             .is_stub = is_stub_name(text_of(chosen->name))};
    for (size_t i = 0; i < extent->name_count; i++) {
        const struct symbol *alias = &table->symbols.items[extent->first_name + i];
        model.is_setjmp |= is_setjmp_name(alias->name);
        if (defined && strcmp(alias->name, defined) == 0)
            chosen = alias;
        if (!alias->is_weak && alias->name[0] != '_' && (alias->is_function || !strong))
            strong = alias;
    }
    model.symbol = chosen->is_weak && strong ? strong->name : chosen->name;
    if (extent->name_count > 1 && !list_folded(functions, &model))
        return NULL;
    model.name = name_of(functions, &model);
    return create(functions, model);
}

static const struct function *function_of(struct functions *functions, struct table *table,
                                          size_t number)
{
    struct extent *extent = &table->extents.items[number - 1];
    if (extent->function)
        return extent->function;
    bool is_cold = is_cold_part(extent->symbol.name);
    if (!is_cold && extent->name_count == 1)
        return extent->function = create_named(functions, table, extent, NULL);

    struct location location;
    struct error unused;
    if (!program_locate(functions->program, extent->symbol.start, &location, &unused))
        return NULL;
    size_t hot = is_cold ? preceding(table, location.entry) : 0;
    const struct symbol *whole = hot ? &table->extents.items[hot - 1].symbol : NULL;
    if (whole && whole->start == location.entry && !is_cold_part(whole->name))
        return extent->function = function_of(functions, table, hot);
    return extent->function =
               create_named(functions, table, extent, location.frames[location.depth - 1].function);
}

const struct function *functions_nameless(struct functions *functions, const struct image *image)
{
    const struct function *known = map_get_pointer(&functions->by_image, (uintptr_t)image);
    if (known)
        return known;
    struct function model = {.name = "(no symbol)", .image = image, .kind = FUNCTION_NAMELESS};
    return remember(&functions->by_image, (uintptr_t)image, create(functions, model));
}

const struct function *functions_at(struct functions *functions, uint64_t address)
{
    if (!functions->program)
        return functions_nameless(functions, NULL);
    const struct image *image = program_image_at(functions->program, address);
    if (!image)
        return functions_outside(functions);
    struct table *table = table_of(functions, image);
    if (!table)
        return NULL;
    size_t last = preceding(table, address), sized = covering(table, last, address);
    bool last_is_unsized = last && table->extents.items[last - 1].symbol.size == 0;
    if (sized)
        return function_of(functions, table, last_is_unsized ? last : sized);

    // Only the symbolizer knows where sections end.
    struct location location = {0};
    struct error unused;
    if (last_is_unsized && !program_locate(functions->program, address, &location, &unused))
        return NULL;
    return location.symbol ? function_of(functions, table, last)
                           : functions_nameless(functions, image);
}

const struct function *functions_outside(struct functions *functions)
{
    if (!functions->outside)
        functions->outside =
            create(functions, (struct function){.name = "(outside)", .kind = FUNCTION_OUTSIDE});
    return functions->outside;
}

const struct function *functions_recall(struct functions *functions, struct function model)
{
    model.name = name_of(functions, &model);
    return create(functions, model);
}

const struct function *functions_stated(struct functions *functions, const struct code_name *name)
{
    const struct function *known = map_get_pointer(&functions->by_stated, (uintptr_t)name);
    if (known)
        return known;
    // The trace's own strings end with it, and a profile may outlive the trace.
    struct demangler demangler = {0};
    const char *shown = demangler_apply(&demangler, name->symbol);
    struct function model = {
        .name = arena_copy(&functions->storage, shown, strlen(shown)),
        .symbol = arena_copy(&functions->storage, name->symbol, strlen(name->symbol)),
        .start = name->entry,
        .is_stub = is_stub_name(text_of(name->symbol)),
        .is_setjmp = is_setjmp_name(name->symbol),
    };
    bool is_named = model.symbol && !demangler.out_of_memory;
    demangler_free(&demangler);
    return is_named ? remember(&functions->by_stated, (uintptr_t)name, create(functions, model))
                    : NULL;
}

const struct function *functions_discover(struct functions *functions, uint64_t address,
                                          const struct image *image)
{
    const struct function *known = map_get_pointer(&functions->by_address, address);
    if (known)
        return known;
    char name[sizeof "0x0123456789abcdef"];
    int length = snprintf(name, sizeof name, "0x%" PRIx64, address - (image ? image->shift : 0));
    struct function model = {.name = arena_copy(&functions->storage, name, (size_t)length),
                             .image = image,
                             .start = address,
                             .kind = FUNCTION_DISCOVERED};
    return remember(&functions->by_address, address, create(functions, model));
}

const struct function *functions_linkage_table(struct functions *functions)
{
    struct function model = {.name = "(PLT)", .kind = FUNCTION_DISCOVERED, .is_stub = true};
    if (!functions->linkage_table)
        functions->linkage_table = create(functions, model);
    return functions->linkage_table;
}

const struct function *functions_named(struct functions *functions, struct text name)
{
    size_t number;
    if (!names_add(&functions->names, name, &number))
        return NULL;
    const struct function *known = map_get_pointer(&functions->by_name, number);
    if (known)
        return known;
    struct function model = {.name = functions->names.list.items[number].start};
    return remember(&functions->by_name, number, create(functions, model));
}
