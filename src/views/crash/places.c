#include "views/crash/places.h"

static const char *name_of(const struct crash_places *places, const struct function *function)
{
    if (function->kind != FUNCTION_NAMED && function->kind != FUNCTION_DISCOVERED)
        return NULL;
    return places->is_for_people ? code_label(places->code, function) : function->name;
}

static bool add_frame(struct crash_places *places, struct crash_frame frame, struct error *error)
{
    static const struct frame unknown = {0};
    struct location location = {.frames = &unknown, .depth = 1};
    if (frame.site && !code_locate(places->code, frame.site, &location, error))
        return false;
    for (size_t i = 0; i < location.depth; i++) {
        const struct frame *own = &location.frames[i];
        bool is_inlined = i + 1 < location.depth;
        struct crash_place place = {
            is_inlined ? code_inlined_name(places->code, own) : name_of(places, frame.function),
            own->path,
            own->line,
            frame.site,
            is_inlined,
            is_inlined ? NULL : frame.trap,
        };
        if (!array_push(&places->list, place))
            return error_no_memory(error);
    }
    return true;
}

bool crash_places_of_stack(struct crash_places *places, const struct crash_stack *stack,
                           struct error *error)
{
    places->list.count = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        if (!add_frame(places, stack->frames[i], error))
            return false;
    }
    return true;
}

bool crash_places_of_writer(struct crash_places *places, const struct crash_writer *writer,
                            struct error *error)
{
    places->list.count = 0;
    for (size_t i = 0; i < CRASH_WRITER_FRAMES && writer->sites[i]; i++) {
        const struct site *site = writer->sites[i];
        if (!add_frame(places, (struct crash_frame){site, site->function}, error))
            return false;
    }
    return true;
}

bool crash_places_of_site(struct crash_places *places, const struct site *site, struct error *error)
{
    places->list.count = 0;
    return add_frame(places, (struct crash_frame){site, site->function}, error);
}

bool crash_add_variable(struct buffer *buffer, struct program *program, uint64_t address,
                        struct error *error)
{
    struct variable variable = {0};
    if (program && !program_variable_at(program, address, &variable, error))
        return false;
    if (!variable.name)
        return true;
    buffer_add_untrusted(buffer, text_of(program_display_name(program, variable.name)));
    buffer_add_untrusted(buffer, text_of(variable.field));
    uint64_t offset = address - (variable.field[0] ? variable.field_start : variable.start);
    if (offset > 0) {
        buffer_add_char(buffer, '+');
        buffer_add_decimal(buffer, offset);
    }
    return true;
}
