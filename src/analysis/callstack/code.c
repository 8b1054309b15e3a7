#include "analysis/callstack/code.h"

#include <stdlib.h>

enum {
    LONGEST_PLT_ENTRY = 5 // in instructions
};

static struct label_origin origin_of(void *context, size_t index)
{
    const struct code *code = context;
    const struct function *function = code->functions.list.items[index];
    struct location location = {0};
    struct error unused;
    if (function->image && function->kind == FUNCTION_NAMED &&
        program_locate(code->program, function->start, &location, &unused) &&
        !location.declared_path)
        location.declared_path = location.frames[location.depth - 1].path;
    return (struct label_origin){location.declared_path, location.declared_line, function->image};
}

struct code *code_create(struct program *program, enum isa isa, struct error *error)
{
    struct code *code = malloc(sizeof *code);
    if (code) {
        *code = (struct code){.program = program,
                              .isa = isa,
                              .functions.program = program,
                              .labels = {program_shortens_names(program), origin_of, code}};
        if (mappings_start(&code->mappings, program))
            return code;
    }
    code_free(code);
    error_no_memory(error);
    return NULL;
}

void code_free(struct code *code)
{
    if (!code)
        return;
    functions_free(&code->functions);
    mappings_free(&code->mappings);
    map_free(&code->outside_sites);
    labels_free(&code->labels);
    map_free(&code->sites);
    map_free(&code->later_sites);
    names_free(&code->sample_keys);
    map_free(&code->named_samples);
    arena_free(&code->storage);
    free(code);
}

// What the ELF file has at an address of the program's view.
static struct instruction peek_in_program(const struct code *code, uint64_t address, bool thumb)
{
    return code->program ? instruction_at(code->program, code->isa, thumb, address)
                         : (struct instruction){0};
}

struct instruction code_peek(const struct code *code, uint64_t address, bool thumb)
{
    uint64_t in_program = mappings_translate(&code->mappings, address);
    struct instruction instruction = peek_in_program(code, in_program, thumb);
    instruction.target += instruction.is_direct ? address - in_program : 0;
    return instruction;
}

// A site without its instruction. Its function is NULL when memory runs out.
static struct site place_site(struct code *code, struct code_address address)
{
    struct site site = {.address = address, .pc = code_address_in_program(address)};
    const struct code_name *stated = code->program ? NULL : code_names_find(code->names, site.pc);
    const struct function *function = site.function =
        stated                            ? functions_stated(&code->functions, stated)
        : code->program && !address.image ? functions_outside(&code->functions)
                                          : functions_at(&code->functions, site.pc);
    site.is_entry = function && function->kind == FUNCTION_NAMED && function->start == site.pc;
    site.is_thumb = isa_info(code->isa)->has_thumb_state && code->program &&
                    program_is_thumb(code->program, site.pc);
    return site;
}

// The program's view may have an image where the run has none at the moment.
static struct map *first_sites(struct code *code, struct code_address address)
{
    return address.image ? &code->sites : &code->outside_sites;
}

static struct site *add_site(struct code *code, struct site model)
{
    model.index = code->site_count++;
    struct site *site = arena_allocate(&code->storage, sizeof *site);
    if (site)
        *site = model;
    return site;
}

static const struct site *site_at(struct code *code, struct code_address address)
{
    struct site *site =
        map_get_pointer(first_sites(code, address), code_address_in_program(address));
    if (site)
        return site;
    struct site model = place_site(code, address);
    model.instruction = peek_in_program(code, model.pc, model.is_thumb);
    model.matches_file = true;
    site = model.function ? add_site(code, model) : NULL;
    return site && map_put_pointer(first_sites(code, address), site->pc, site) ? site : NULL;
}

const struct site *code_site(struct code *code, uint64_t pc)
{
    return site_at(code, mappings_find(&code->mappings, pc & instruction_address_mask(code->isa)));
}

const struct site *code_entry_site(struct code *code, const struct function *function)
{
    const struct image *image = function->image;
    return site_at(code, (struct code_address){image, function->start - (image ? image->bias : 0)});
}

static bool file_has_opcode(const struct code *code, const struct site *site, uint32_t opcode)
{
    struct text bytes = code->program ? program_bytes(code->program, site->pc) : text_of("");
    for (size_t i = 0; i < site->instruction.length && i < sizeof opcode; i++) {
        if (i == bytes.length || (uint8_t)bytes.start[i] != (uint8_t)(opcode >> 8 * i))
            return false;
    }
    return site->instruction.length > 0;
}

static struct instruction decode_opcode(const struct code *code, const struct site *site,
                                        const struct event *event)
{
    uint64_t pc = site_shown_address(site);
    struct instruction instruction =
        instruction_of_opcode(code->isa, site->is_thumb, pc, event->opcode, event->size);
    instruction.target += instruction.is_direct ? site->pc - pc : 0;
    return instruction;
}

static void decode_executed(const struct code *code, struct site *site, const struct event *event)
{
    bool file_says_thumb = site->is_thumb, has_opcode = event->flags & HAS_OPCODE;
    // Where there is no symbol, a trace that has opcodes knows better than the file.
    site->is_thumb &= site->function->kind == FUNCTION_NAMED || !has_opcode;
    site->is_thumb |= isa_info(code->isa)->has_thumb_state &&
                      ((event->flags & IS_THUMB) || event->size == 2 || (event->pc & 1));
    site->instruction = peek_in_program(code, site->pc, site->is_thumb);
    // Where the two agree, the file shows more: the rest of a long instruction, and its neighbours.
    if (has_opcode && !file_has_opcode(code, site, event->opcode))
        site->instruction = decode_opcode(code, site, event);
    else
        site->matches_file =
            site->is_thumb == file_says_thumb && site->instruction.kind != INSTRUCTION_UNKNOWN;
    if (site->instruction.kind == INSTRUCTION_UNKNOWN)
        site->instruction.length = event->size;
}

static const struct site *note_execution(struct code *code, struct site *site,
                                         const struct event *event)
{
    if (site->was_executed)
        return site;
    site->was_executed = true;
    site->opcode = event->opcode;
    if (event->assembly.length == 0 || code->omits_assembly)
        return site;
    struct text assembly = text_trim(event_span(event, event->assembly));
    site->assembly = arena_copy(&code->storage, assembly.start, assembly.length);
    return site->assembly ? site : NULL;
}

static struct code_address address_of(const struct code *code, const struct event *event)
{
    return mappings_find(&code->mappings, event->pc & instruction_address_mask(code->isa));
}

const struct site *code_preview(struct code *code, const struct event *event, struct site *site)
{
    *site = place_site(code, address_of(code, event));
    if (!site->function)
        return NULL;
    decode_executed(code, site, event);
    return site;
}

const struct site *code_executed(struct code *code, const struct event *event)
{
    struct code_address address = address_of(code, event);
    uint64_t pc = code_address_in_program(address);
    struct site *first = map_get_pointer(first_sites(code, address), pc), *site;
    if (first && first->was_executed && first->opcode == event->opcode)
        return first;
    // Sites whose keys collide take the keys that follow.
    uint64_t key = pc + event->opcode * UINT64_C(0xff51afd7ed558ccd);
    for (; first && (site = map_get_pointer(&code->later_sites, key)); key++) {
        if (site->pc == pc && site->address.image == address.image && site->opcode == event->opcode)
            return site;
    }
    struct site model = place_site(code, address);
    if (!model.function)
        return NULL;
    decode_executed(code, &model, event);
    if (first && first->matches_file && model.matches_file)
        return note_execution(code, first, event);
    site = add_site(code, model);
    return site && map_put_pointer(first ? &code->later_sites : first_sites(code, address),
                                   first ? key : pc, site)
               ? note_execution(code, site, event)
               : NULL;
}

const struct site *code_add_site(struct code *code, struct site model)
{
    const struct image *image = model.function->image;
    model.address = (struct code_address){image, model.pc - (image ? image->bias : 0)};
    return add_site(code, model);
}

const struct site *code_sampled(struct code *code, const struct event *event)
{
    if (event->text_length == 0)
        return code_site(code, event->pc);
    const struct function *function = functions_named(&code->functions, event_text(event));
    uint64_t key[] = {(uintptr_t)function, (uintptr_t)event->source_path, event->source_line,
                      event->pc};
    size_t number;
    if (!function ||
        !names_add(&code->sample_keys, (struct text){(char *)key, sizeof key}, &number))
        return NULL;
    const struct site *site = map_get_pointer(&code->named_samples, number);
    if (site)
        return site;
    struct frame stated = {function->name, event->source_path, event->source_line};
    struct site model = {.pc = event->pc,
                         .function = function,
                         .stated = arena_copy(&code->storage, &stated, sizeof stated),
                         .lacks_pc = !(event->flags & HAS_PC)};
    site = code_add_site(code, model);
    return site && site->stated && map_put(&code->named_samples, number, (uintptr_t)site) ? site
                                                                                          : NULL;
}

bool code_locate(const struct code *code, const struct site *site, struct location *location,
                 struct error *error)
{
    static const struct frame unknown;
    if (site->function->image && !site->stated)
        return program_locate(code->program, site->pc, location, error);
    *location = (struct location){.frames = site->stated ? site->stated : &unknown, .depth = 1};
    return true;
}

const char *code_label(struct code *code, const struct function *function)
{
    for (size_t i = code->labels.functions.count; i < code->functions.count; i++) {
        if (!labels_add(&code->labels, code->functions.list.items[i]->name))
            return function->name;
    }
    return labels_get(&code->labels, function->index);
}

const char *code_inlined_name(const struct code *code, const struct frame *frame)
{
    const char *name = program_display_name(code->program, frame->function);
    return name ? name : "(inlined)";
}

// For the PLT entries that have no name: a few instructions that end in a jump through a pointer.
static bool is_plt_entry(struct code *code, const struct site *site)
{
    if (!site->function->image || !functions_have_symbols(&code->functions, site->function->image))
        return false;
    uint64_t address = site->pc;
    for (int i = 0; i < LONGEST_PLT_ENTRY; i++) {
        struct instruction instruction = peek_in_program(code, address, site->is_thumb);
        if (instruction.kind != INSTRUCTION_PLAIN)
            return instruction.kind == INSTRUCTION_JUMP && !instruction.is_direct;
        address += instruction.length;
    }
    return false;
}

const struct function *code_callee(struct code *code, const struct site *site)
{
    if (site->function->kind != FUNCTION_NAMELESS)
        return site->function;
    return is_plt_entry(code, site)
               ? functions_linkage_table(&code->functions)
               : functions_discover(&code->functions, site->pc, site->function->image);
}
