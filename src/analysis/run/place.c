#include "analysis/run/place.h"

#include "analysis/callstack/functions.h"
#include "base/cursor.h"
#include "base/suggestion.h"
#include "program/found.h"
#include "program/ifunc.h"
#include "program/linked.h"
#include "program/sources.h"
#include "trace/range.h"

#include <sys/param.h>

enum verdict {
    VERDICT_NO = 1,
    VERDICT_YES,
};

static bool is_called(struct program *program, const char *symbol, struct text wanted)
{
    // The name is the end of the user's words, so a NUL follows it.
    return symbol &&
           function_has_name(&(struct function){program_display_name(program, symbol), symbol},
                             wanted.start);
}

static bool is_in_file(const char *path, struct text wanted)
{
    struct text whole = text_of(path ? path : "");
    if (whole.length < wanted.length)
        return false;
    size_t start = whole.length - wanted.length;
    return path_starts_with(whole.start + start, wanted) &&
           (start == 0 || is_path_separator(path[start - 1]));
}

static bool is_covering(const struct place *place, const struct location *location)
{
    // A function's own code is no copy of it, not even where the function is inlined into itself.
    if (place->kind == PLACE_FUNCTION && place->addresses.count > 0 &&
        (is_called(place->program, location->symbol, place->name) ||
         is_called(place->program, location->frames[location->depth - 1].function, place->name)))
        return false;
    for (size_t i = 0; i < location->depth; i++) {
        const struct frame *frame = &location->frames[i];
        if (place->kind == PLACE_LINE
                ? frame->line == place->number && is_in_file(frame->path, place->name)
                : is_called(place->program, frame->function, place->name))
            return true;
    }
    return false;
}

bool place_covers(struct place *place, uint64_t pc, bool *covered, struct error *error)
{
    uint64_t verdict = map_get(&place->verdicts, pc);
    *covered = verdict == VERDICT_YES;
    if (verdict)
        return true;
    struct location location;
    if (!program_locate(place->program, pc, &location, error))
        return false;
    *covered = is_covering(place, &location);
    return map_put(&place->verdicts, pc, *covered ? VERDICT_YES : VERDICT_NO) ||
           error_no_memory(error);
}

struct search {
    struct place *place;
    struct error *error;
    bool found, failed;
    bool is_in_loader;
    const char *default_handler; // that the name is only a weak alias of
};

static bool collect_entry(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    struct place *place = search->place;
    // A piece that the compiler has split off a function is no entry of it.
    bool is_piece = !text_is(place->name, symbol->name) &&
                    (strstr(symbol->name, ".cold") || strstr(symbol->name, ".part"));
    if (is_piece || !is_called(place->program, symbol->name, place->name) ||
        image_is_loader(place->program, symbol->image) != search->is_in_loader)
        return true;
    const char *handler = linked_default_handler(symbol);
    if (handler) {
        search->default_handler = handler;
        return true;
    }
    size_t count = place->addresses.count;
    search->failed = symbol->is_resolver && !ifunc_list_choices(symbol, &place->addresses);
    search->found |= symbol->is_resolver && place->addresses.count > count;
    if (!search->failed && !(symbol->is_resolver && search->found))
        search->failed = !map_put(&place->addresses, symbol->start, true);
    return !search->failed;
}

static bool look_for_code(void *context, const struct line_span *span)
{
    struct search *search = context;
    if (span->end > span->start)
        search->failed = !place_covers(search->place, span->start, &search->found, search->error);
    return !search->found && !search->failed;
}

struct guess {
    struct program *program;
    struct suggestion suggestion;
    frame_list frames;
};

// Users type a name without its parameters or a clone's suffix.
static void consider_function(struct guess *guess, const char *symbol)
{
    const char *name = program_display_name(guess->program, symbol);
    if (name && *name)
        suggestion_consider(&guess->suggestion, (struct text){name, 1 + strcspn(name + 1, "(.")});
}

static bool consider_symbol(void *context, const struct symbol *symbol)
{
    consider_function(context, symbol->name);
    return true;
}

static bool consider_inlined(void *context, const struct line_span *span)
{
    struct guess *guess = context;
    struct location location;
    struct error ignored;
    if (!program_locate_into(guess->program, span->start, &guess->frames, &location, &ignored))
        return false;
    for (size_t i = 0; i + 1 < location.depth; i++)
        consider_function(guess, location.frames[i].function);
    return true;
}

void place_suggest_function(struct program *program, const char *name, struct error *message)
{
    if (!program)
        return;
    struct guess guess = {program, {text_of(name)}};
    struct error ignored; // running out of memory costs only the suggestion
    program_each_symbol(program, consider_symbol, &guess);
    program_each_line(program, consider_inlined, &guess, &ignored);
    suggestion_append(&guess.suggestion, message);
    free(guess.frames.items);
}

static bool refuse_function(const struct place *place, struct error *error)
{
    struct text rest = place->name;
    uint64_t address;
    if (is_digit(*place->words) && text_take_hex(&rest, &address) && rest.length == 0)
        return error_set(error, "'%s' is no function; an address is written 0x%s", place->words,
                         place->words);
    error_format(error, "the program has no function '%s'", place->name.start);
    place_suggest_function(place->program, place->name.start, error);
    return false;
}

// A mistyped place is refused at once, not after the whole trace has been read.
static bool require_code(struct place *place, struct error *error)
{
    struct search search = {place, error};
    if (!program_each_line(place->program, look_for_code, &search, error) || search.failed)
        return false;
    if (search.found)
        return true;
    if (place->kind == PLACE_LINE)
        return error_set(error, "the program has no code at %s", place->words);
    return refuse_function(place, error);
}

static bool parse_function(struct place *place, struct text name, struct error *error)
{
    place->name = name;
    struct search search = {place};
    program_each_symbol(place->program, collect_entry, &search);
    // The dynamic loader has its own memcpy and others, which the program never calls.
    search.is_in_loader = place->addresses.count == 0;
    if (search.is_in_loader && !search.failed)
        program_each_symbol(place->program, collect_entry, &search);
    if (search.failed)
        return error_no_memory(error);
    if (search.default_handler && place->addresses.count == 0)
        return error_set(error,
                         "'%s' has no code of its own: like other unused vectors it is a weak name "
                         "for '%s', which you can give instead",
                         name.start, search.default_handler);
    place->kind = PLACE_FUNCTION;
    return place->addresses.count > 0 || require_code(place, error);
}

static bool parse_in_program(struct place *place, struct text words, struct error *error)
{
    if (!place->program)
        return error_set(error, "'%s' cannot be found without the ELF file", place->words);
    if (text_take(&words, "return:")) {
        if (!parse_function(place, words, error))
            return false;
        if (place->addresses.count == 0)
            return error_set(error, "'%s': that function is always inlined, so it never returns",
                             place->words);
        place->kind = PLACE_RETURN;
        return true;
    }
    const char *colon = memrchr(words.start, ':', words.length);
    struct text digits = text_between(colon ? colon + 1 : text_end(words), text_end(words));
    if (!colon || !text_take_decimal(&digits, &place->number) || digits.length > 0)
        return parse_function(place, words, error);
    place->kind = PLACE_LINE;
    place->name = text_between(words.start, colon);
    while (text_take(&place->name, "./"))
        continue;
    return require_code(place, error);
}

bool place_parse(struct place *place, const char *words, const struct trace *trace,
                 struct program *program, struct error *error)
{
    static const struct {
        const char *prefix;
        enum place_kind kind;
        const char *lack;
    } moments[] = {
        {"insn:", PLACE_INSTRUCTION, "instructions"},
        {"cycle:", PLACE_CYCLE, "cycle counts; try insn:N"},
        {"time:", PLACE_TIME, "times; try insn:N"},
        {"opcode:", PLACE_OPCODE, "opcodes, and no ELF file is given to supply them"},
    };
    *place = (struct place){.words = words, .program = program};
    struct text rest = text_of(words);
    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        if (!text_take(&rest, moments[i].prefix))
            continue;
        place->kind = moments[i].kind;
        bool is_number = place->kind == PLACE_OPCODE ? text_take_address(&rest, &place->number)
                                                     : text_take_number(&rest, &place->number);
        if (!is_number || rest.length > 0)
            return error_set(error, "'%s': a number must follow the colon", words);
        unsigned supplies = trace_facts(trace)->supplies | (program ? CONTENT_OPCODES : 0);
        return (supplies & place_needs(place)) ||
               error_set(error, "'%s': this trace has no %s", words, moments[i].lack);
    }
    if (!text_take_prefixed_hex(&rest, &place->number) || rest.length > 0)
        return parse_in_program(place, text_of(words), error);
    place->kind = PLACE_ADDRESS;
    return map_put(&place->addresses, place->number, true) || error_no_memory(error);
}

void place_free(struct place *place)
{
    map_free(&place->addresses);
    map_free(&place->verdicts);
}

unsigned place_needs(const struct place *place)
{
    switch (place->kind) {
    case PLACE_INSTRUCTION:
        return CONTENT_INSTRUCTIONS;
    case PLACE_CYCLE:
        return CONTENT_CYCLES;
    case PLACE_TIME:
        return CONTENT_TIME;
    case PLACE_OPCODE:
        return CONTENT_OPCODES;
    default:
        return 0;
    }
}

static bool has_opcode(const struct place *place, const struct event *event)
{
    if (event->kind == EVENT_RANGE) {
        const struct range_instruction *first = event_range_instruction(event, 0);
        return has_opcode(place, &(struct event){.flags = first->flags,
                                                 .size = first->size,
                                                 .opcode = first->opcode,
                                                 .pc = first->pc});
    }
    if (event->flags & HAS_OPCODE)
        return event->opcode == place->number;
    struct text code = place->program ? program_bytes(place->program, event->pc) : text_of("");
    struct cursor bytes = cursor_over(code.start, code.length, false);
    unsigned size = event->size ? MIN(event->size, 8) : place->number > UINT16_MAX ? 4 : 2;
    return cursor_unsigned(&bytes, size) == place->number && !bytes.failed;
}

static bool is_at_address(const struct place *place, const struct event *event)
{
    uint64_t pc = place->name.length > 0 ? place_translate(place, event->pc) : event->pc;
    // A function entry in Thumb code has bit 0 set.
    return map_get(&place->addresses, pc) ||
           (event->kind == EVENT_ENTRY && map_get(&place->addresses, pc & ~UINT64_C(1)));
}

bool place_has_extent(const struct place *place, const struct event *event)
{
    return place->kind != PLACE_OPCODE && !is_at_address(place, event);
}

// All that a call log shows of a line is the calls that it makes.
static bool check_line(struct place *place, const struct event *event, bool *holds,
                       struct error *error)
{
    if (!place_covers(place, place_translate(place, event->pc), holds, error))
        return false;
    // Two bytes before the return address is inside the call, with or without the Thumb bit.
    return *holds || event->kind != EVENT_ENTRY || !(event->flags & HAS_ADDRESS) ||
           place_covers(place, place_translate(place, event->address - 2), holds, error);
}

bool place_holds(struct place *place, const struct event *event, uint64_t number, bool *holds,
                 struct error *error)
{
    switch (place->kind) {
    case PLACE_NONE:
    case PLACE_RETURN:
        *holds = false;
        return true;
    case PLACE_ADDRESS:
        *holds = is_at_address(place, event);
        return true;
    case PLACE_INSTRUCTION:
        *holds = number >= place->number;
        return true;
    case PLACE_CYCLE:
        *holds = event->cycle >= place->number;
        return true;
    case PLACE_TIME:
        *holds = event->time >= place->number;
        return true;
    case PLACE_OPCODE:
        *holds = has_opcode(place, event);
        return true;
    case PLACE_LINE:
        return check_line(place, event, holds, error);
    default:
        *holds = is_at_address(place, event);
        return *holds || place_covers(place, place_translate(place, event->pc), holds, error);
    }
}
