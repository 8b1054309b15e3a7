// The parsers that need no target of their own: see the table at the end.
#include "fuzz.h"

#include "analysis/faults/memory_map.h"
#include "analysis/mem/history.h"
#include "analysis/run/place.h"
#include "base/process.h"
#include "formats/dynamorio/symbol_file.h"
#include "formats/lines/layout.h"
#include "isa/instruction.h"
#include "isa/registers.h"
#include "program/disassembly.h"
#include "program/sources.h"
#include "views/symbolize.h"

static struct program *program;

static void try_place(struct text words)
{
    static struct trace *trace;
    struct error error;
    if (!trace)
        trace = trace_open(input_open("examples/snitch/trace.txt", &error),
                           &(struct trace_options){.program = program}, &error);
    struct event step = {EVENT_INSTRUCTION, .pc = program_image(program, 0)->entry};
    struct place place;
    bool holds;
    if (place_parse(&place, words.start, trace, program, &error))
        require(place.kind != PLACE_NONE && place_holds(&place, &step, 1, &holds, &error));
    place_free(&place);
}

static void try_memory_range(struct text words)
{
    struct error error;
    struct memory_range range;
    if (history_parse_range(words.start, program, &range, &error))
        require(range.first <= range.last);
}

static void try_memory_map(struct text bytes)
{
    struct error error;
    struct memory_file file = memory_file_of(bytes);
    struct memory_map map = {0};
    if (memory_map_read(&map, file.path, &(struct warner){0}, &error)) {
        for (size_t i = 0; i < map.count; i++) {
            require(i == 0 || map.items[i - 1].last < map.items[i].first);
            require(map.items[i].first > UINT64_MAX - 64 ||
                    (memory_map_mask(&map, map.items[i].first) & 1));
        }
    }
    free(map.items);
    close(file.descriptor);
}

static void try_symbol_file(struct text bytes)
{
    struct error error;
    struct symbol_file *file = symbol_file_parse("fuzz", bytes, &error);
    if (!file)
        return;
    struct event sample = {EVENT_SAMPLE, .flags = HAS_PC, .pc = 0x71001004, .value = 1};
    struct sample_hits hits = symbol_file_namer(file).name(file, &(struct events){&sample, 1, 1});
    require((sample.text_length == 0) == (hits.unnamed == 1));
    symbol_file_free(file);
}

static struct text objdump_output;

// The linker takes this for the library's, so no program is started.
bool process_capture(const char *const *arguments, struct buffer *output, struct error *error)
{
    (void)arguments, (void)error;
    buffer_add_text(output, objdump_output);
    return true;
}

static void try_objdump_output(struct text bytes)
{
    struct error error;
    struct text assembly;
    objdump_output = bytes;
    struct disassembly *listing =
        disassembly_create(program, "objdump", &(struct warner){0}, &error);
    require(disassembly_get(listing, program_image(program, 0)->entry, &assembly, &error));
    require(assembly.length <= bytes.length);
    disassembly_free(listing);
}

static void try_address_list(struct text bytes)
{
    struct error error;
    struct output output;
    struct memory_file file = memory_file_as_standard_input(bytes);
    struct symbolize_request request = {program, (const char *[]){NULL}, bytes.length % 2};
    bool found_any;
    require(output_open(&output, "/dev/null", &error));
    symbolize(&request, &output, &found_any, &error);
    output_close(&output);
    close(file.descriptor);
}

static void try_source_file(struct text bytes)
{
    struct error error;
    struct memory_file file = memory_file_of(bytes);
    struct sources *sources = sources_create(&(struct sources_options){0}, &error);
    const struct source *source = sources_get(sources, file.path, &error);
    struct text line;
    for (size_t number = 1; source_line(source, number, &line); number++)
        require(!text_find(line, "\n"));
    sources_free(sources);
    close(file.descriptor);
}

static void try_instruction(struct text bytes)
{
    for (enum isa isa = ISA_UNKNOWN; isa <= ISA_X86_64; isa++) {
        for (int thumb = 0; thumb <= (isa == ISA_ARM); thumb++) {
            struct instruction decoded = instruction_decode(isa, thumb, 0x1000, bytes);
            require(decoded.kind == INSTRUCTION_UNKNOWN || decoded.length <= bytes.length);
        }
    }
}

// A register's own name must lead back to it, if it leads anywhere.
static void try_register_name(struct text name)
{
    for (enum isa isa = ISA_UNKNOWN; isa <= ISA_X86_64; isa++) {
        uint32_t id, again;
        if (!register_named(isa, name, &id))
            continue;
        struct buffer own = {0};
        register_add_name(&own, isa, id);
        require(!register_named(isa, buffer_text(&own), &again) || again == id);
        buffer_free(&own);
    }
}

// A pattern, and then lines. The quick way to match them must agree with the plain one.
static void try_pattern(struct text lines)
{
    static struct pattern pattern;
    static struct layouts layouts;
    struct text source;
    if (!text_take_line(&lines, &source) || !pattern_compile(&pattern, source, &(struct error){0}))
        return;
    struct buffer padded = {0};
    struct line_index index = {0};
    buffer_add_text(&padded, lines);
    buffer_add_repeated(&padded, '0', LINES_PADDING);
    require(line_index_build(&index, (struct text){padded.bytes, lines.length}, false));
    layouts_start(&layouts);
    for (size_t i = 0; i < index.ends.count; i++) {
        struct text line = line_index_get(&index, i);
        struct pattern_match plain;
        const struct pattern_match *quick = layouts_match(&layouts, &pattern, &index, line);
        require(pattern_match(&pattern, line, &plain, NULL) == (quick != NULL));
        for (enum port_field field = 0; quick && field < PORT_FIELD_COUNT; field++) {
            if ((pattern.fields & PORT_BIT(field)) && field != PORT_ASSEMBLY)
                require(memcmp(&plain.fields[field], &quick->fields[field], sizeof(struct span)) ==
                        0);
        }
    }
    line_index_free(&index);
    buffer_free(&padded);
}

static const struct {
    const char *name;
    void (*try)(struct text input);
    bool wants_string; // a NUL follows the input
} parsers[] = {
    {"place", try_place, .wants_string = true},
    {"at", try_memory_range, .wants_string = true},
    {"memory-map", try_memory_map},
    {"symbol-file", try_symbol_file},
    {"objdump", try_objdump_output},
    {"addresses", try_address_list},
    {"source", try_source_file},
    {"instruction", try_instruction},
    {"register", try_register_name},
    {"pattern", try_pattern},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size}, name;
    if (!take_parser_name(&input, &name))
        return FUZZ_REJECTED;
    program = program ? program : fuzz_program_create();
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        if (!text_is(name, parsers[i].name))
            continue;
        char *string = parsers[i].wants_string ? strndup(input.start, input.length) : NULL;
        parsers[i].try(string ? text_of(string) : input);
        free(string);
        return 0;
    }
    return FUZZ_REJECTED;
}
