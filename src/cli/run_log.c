// The slow route: QEMU writes its log into a pipe, and the log's reader turns that into events.
#include "cli/run_capture.h"
#include "formats/tgt/encoder.h"
#include "plugin/maps.h"
#include "trace/mapping.h"
#include "trace/range.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    FAR_DESCRIPTOR = 200, // out of the way of those that the guest expects to get
    CODE_PAGE = 4096,
};

struct log_hart {
    struct tgt_encoder encoder;
    struct tgt_track track;
};

struct mapped_file {
    uint64_t start, end, file_offset; // on the host
    const char *path;
    bool is_named;
};

struct conversion {
    struct capture *capture;
    struct log_hart *harts[TGT_MAX_LIVE_HARTS];
    struct log_hart *latest;
    uint32_t latest_number;
    uint64_t instructions;

    struct range_table blocks; // a block's number is its index here, plus one
    struct map block_of_range; // by the log's range and its first instruction

    // In user mode.
    bool has_program, knows_base;
    uint64_t guest_base, code_start;
    struct map seen_pages;
    ARRAY(struct mapped_file) files;
    struct arena paths;
};

static bool is_user_mode(const struct conversion *conversion)
{
    return !(conversion->capture->command->header.flags & TGT_SYSTEM_MODE);
}

static const struct elf_segment *first_code(const struct elf *elf)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        if (elf->segments.items[i].executable && elf->segments.items[i].contents.length > 0)
            return &elf->segments.items[i];
    }
    return NULL;
}

// The log says where the program's code starts.
static void place_program(struct conversion *conversion, uint64_t code_start)
{
    const struct qemu_command *command = conversion->capture->command;
    const struct elf_segment *code =
        command->images.count ? first_code(command->images.items) : NULL;
    if (!code || conversion->has_program)
        return;
    conversion->has_program = true;
    conversion->code_start = code_start;
    tgt_writer_add_image(&conversion->capture->writer, 0, command->images.items,
                         code_start - code->address);
}

// The program's code is at a known address for both the guest and the host.
static void learn_base(struct conversion *conversion, struct mapped_file *file)
{
    const struct elf *program = conversion->capture->command->images.items;
    if (strcmp(file->path, program->path) != 0)
        return;
    file->is_named = true;
    uint64_t within =
        (uint64_t)(first_code(program)->contents.start - program->bytes.start) - file->file_offset;
    if (!conversion->knows_base && within < file->end - file->start) {
        conversion->knows_base = true;
        conversion->guest_base = file->start + within - conversion->code_start;
    }
}

static bool has_file(const struct conversion *conversion, const struct maps_entry *entry)
{
    for (size_t i = 0; i < conversion->files.count; i++) {
        const struct mapped_file *file = &conversion->files.items[i];
        if (file->start == entry->start && file->end == entry->end &&
            strcmp(file->path, entry->path) == 0)
            return true;
    }
    return false;
}

// The log names no libraries, but QEMU is at most a pipe's length ahead and has them mapped.
static bool read_maps(struct conversion *conversion)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)conversion->capture->process.id);
    FILE *maps = fopen(path, "re");
    bool done = true;
    for (struct maps_entry entry; maps && done && maps_next(maps, &entry);) {
        if (!entry.path[0] || has_file(conversion, &entry))
            continue;
        struct mapped_file file = {entry.start, entry.end, entry.file_offset,
                                   arena_copy(&conversion->paths, entry.path, strlen(entry.path))};
        if (file.path)
            learn_base(conversion, &file);
        done = file.path && array_push(&conversion->files, file);
    }
    if (maps)
        fclose(maps);
    return done;
}

static bool name_library(struct conversion *conversion, uint64_t pc)
{
    if (!conversion->has_program || map_get(&conversion->seen_pages, pc / CODE_PAGE))
        return true;
    if (!map_put(&conversion->seen_pages, pc / CODE_PAGE, true) || !read_maps(conversion))
        return false;
    uint64_t host = conversion->guest_base + pc;
    for (size_t i = conversion->knows_base ? conversion->files.count : 0; i-- > 0;) {
        struct mapped_file *file = &conversion->files.items[i];
        if (host < file->start || host >= file->end)
            continue;
        if (!file->is_named)
            capture_add_mapping(conversion->capture, 0, file->path, pc,
                                file->file_offset + (host - file->start));
        file->is_named = true;
        break;
    }
    return true;
}

static void define_block(struct conversion *conversion, const struct instruction_range *range)
{
    uint8_t sizes[TGT_MAX_INSTRUCTIONS], bytes[TGT_MAX_INSTRUCTIONS * sizeof(uint32_t)];
    uint8_t *end = bytes, record[TGT_MAX_BLOCK_RECORD];
    for (size_t i = 0; i < range->count; i++) {
        uint32_t opcode = htole32(range->instructions[i].opcode);
        sizes[i] = MIN(range->instructions[i].size, TGT_MAX_INSTRUCTION_SIZE);
        end = mempcpy(end, &opcode, MIN(sizes[i], sizeof opcode));
    }
    const struct range_instruction *first = range->instructions;
    end = tgt_put_block(record, &(struct tgt_block){
                                    .pc = first->pc,
                                    .is_thumb = first->flags & IS_THUMB,
                                    .kept = first->flags & HAS_OPCODE ? sizeof(uint32_t) : 0,
                                    .count = (uint16_t)range->count,
                                    .sizes = sizes,
                                    .bytes = bytes,
                                });
    tgt_writer_add(&conversion->capture->writer,
                   text_between((const char *)record, (const char *)end));
}

// 0 when memory runs out.
static uint32_t block_number(struct conversion *conversion,
                             const struct range_instruction *instructions, size_t count)
{
    size_t known = conversion->blocks.by_hash.count;
    const struct instruction_range *block = range_intern(&conversion->blocks, instructions, count);
    if (!block || (block->index == known && !name_library(conversion, instructions->pc)))
        return 0;
    if (block->index == known)
        define_block(conversion, block);
    return block->index + 1;
}

static uint32_t block_of_event(struct conversion *conversion, const struct event *event)
{
    if (event->kind == EVENT_INSTRUCTION)
        return block_number(conversion,
                            &(struct range_instruction){
                                .pc = event->pc,
                                .opcode = event->opcode,
                                .flags = event->flags & (HAS_OPCODE | IS_THUMB),
                                .size = event->size,
                            },
                            1);
    uint64_t key =
        (uint64_t)event->range->index << 32 | (uint64_t)event->first << 16 | event->count;
    uint32_t number = (uint32_t)map_get(&conversion->block_of_range, key);
    if (number)
        return number;
    number = block_number(conversion, event_range_instruction(event, 0), event->count);
    return number && map_put(&conversion->block_of_range, key, number) ? number : 0;
}

static void move_track(struct conversion *conversion)
{
    struct tgt_track *track = &conversion->latest->track;
    tgt_writer_add_track(&conversion->capture->writer, conversion->latest_number,
                         (struct text){(const char *)track->bytes, tgt_track_length(track)});
    tgt_track_empty(track);
}

// The log's reader has settled how much of each block ran, so nothing need be held back.
static void end_turn(struct conversion *conversion)
{
    if (!conversion->latest)
        return;
    tgt_track_add_done(&conversion->latest->track);
    move_track(conversion);
}

static bool select_hart(struct conversion *conversion, uint32_t number)
{
    struct log_hart **hart = &conversion->harts[number % TGT_MAX_LIVE_HARTS];
    if (*hart && *hart == conversion->latest)
        return true;
    end_turn(conversion);
    if (!*hart) {
        if (!(*hart = calloc(1, sizeof **hart)) ||
            !tgt_encoder_start(&(*hart)->encoder, &(*hart)->track))
            return false;
        tgt_track_add_start(&(*hart)->track, 0, 0);
    }
    conversion->latest = *hart;
    conversion->latest_number = number % TGT_MAX_LIVE_HARTS;
    return true;
}

static bool add_instructions(struct conversion *conversion, struct event event)
{
    struct capture *capture = conversion->capture;
    uint64_t count = event.kind == EVENT_RANGE ? MIN(event.count, TGT_MAX_INSTRUCTIONS) : 1;
    uint64_t limit = capture->options.max_instructions;
    if (limit && count >= limit - conversion->instructions) {
        count = limit - conversion->instructions;
        capture->has_reached_limit = true;
    }
    if (event.kind == EVENT_RANGE)
        event.count = (uint16_t)count;
    uint32_t number = block_of_event(conversion, &event);
    if (!number)
        return false;
    struct tgt_encoder *encoder = &conversion->latest->encoder;
    if (!tgt_encode_hit(encoder, number))
        tgt_encode_miss(encoder, number);
    if (event.flags & IS_UNRETIRED)
        tgt_track_add(encoder->track, TGT_FAULT, count);
    conversion->instructions += count;
    capture->has_instructions = true;
    return true;
}

static bool convert_event(struct conversion *conversion, const struct event *event)
{
    if (event_adds_image(event) && event->text_length == 0 && is_user_mode(conversion))
        place_program(conversion, event->address);
    bool is_step = event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE;
    if (!is_step && event->kind != EVENT_TRAP && event->kind != EVENT_RESTART)
        return true;
    if (!select_hart(conversion, event->hart) || (is_step && !add_instructions(conversion, *event)))
        return false;
    if (!is_step)
        tgt_track_add_event(&conversion->latest->track, event);
    if (tgt_track_is_full(&conversion->latest->track))
        move_track(conversion);
    return true;
}

static bool convert_batch(void *context, struct batch *batch, struct error *error)
{
    struct conversion *conversion = context;
    struct capture *capture = conversion->capture;
    for (size_t i = 0; i < batch->events.count && !capture->has_reached_limit; i++) {
        if (!convert_event(conversion, &batch->events.items[i]))
            return error_no_memory(error);
        if (tgt_writer_is_full(&capture->writer) && !capture_drain(capture, error))
            return false;
    }
    batch->is_last |= capture->has_reached_limit;
    return capture_drain(capture, error);
}

static void conversion_free(struct conversion *conversion)
{
    for (size_t i = 0; i < TGT_MAX_LIVE_HARTS; i++) {
        if (conversion->harts[i])
            tgt_encoder_free(&conversion->harts[i]->encoder);
        free(conversion->harts[i]);
    }
    range_table_free(&conversion->blocks);
    map_free(&conversion->block_of_range);
    map_free(&conversion->seen_pages);
    free(conversion->files.items);
    arena_free(&conversion->paths);
}

// A process that exits has lost its memory before its descriptors.
static bool still_runs(const struct qemu_process *process)
{
    char path[32], target[1];
    snprintf(path, sizeof path, "/proc/%d/exe", (int)process->id);
    return readlink(path, target, sizeof target) >= 0;
}

// The log does not show an exec, but the process takes the new program's name, and keeps that until
// it is waited for.
static void warn_of_exec(const struct capture *capture)
{
    char path[32], name[32];
    snprintf(path, sizeof path, "/proc/%d/comm", (int)capture->process.id);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(name, sizeof name, file) && !text_starts_with(text_of(name), "qemu"))
        warner_send(capture->warner,
                    "the program has become '%.*s'; if it called exec, only what came before is "
                    "recorded",
                    (int)strcspn(name, "\n"), name);
    fclose(file);
}

static bool read_log(struct conversion *conversion, struct input *input, struct error *error)
{
    struct capture *capture = conversion->capture;
    struct text first;
    bool is_readable = input && input_peek(input, 1, &first, error);
    if (!is_readable || first.length == 0) {
        input_close(input);
        return is_readable; // QEMU has said why it did not start
    }
    const struct tgt_header *header = &capture->command->header;
    struct trace_options options = {
        .format = format_named("qemu", error),
        .isa = isa_of_elf(header->machine, header->word_size, header->is_big_endian),
        .jobs = 1,
        .may_be_empty = true,
        .warner = *capture->warner};
    struct view view = {.needs = CONTENT_RANGES | CONTENT_OPCODES | CONTENT_TRAPS,
                        .context = conversion,
                        .consume = convert_batch};
    struct trace *trace = trace_open(input, &options, error);
    bool done = trace && trace_read(trace, &view, error) && trace_finish(trace, error);
    trace_close(trace);
    end_turn(conversion);
    return done;
}

static bool start_logging(struct capture *capture, int descriptor, struct error *error)
{
    int inherited = fcntl(descriptor, F_DUPFD, FAR_DESCRIPTOR);
    if (inherited < 0)
        return error_system(error, "a pipe for QEMU's log");
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", inherited);
    bool is_system = capture->command->header.flags & TGT_SYSTEM_MODE;
    bool done = qemu_command_add(capture->command, "-D", path, error) &&
                qemu_command_add(capture->command, "-d",
                                 is_system ? "in_asm,exec,nochain,int" : "in_asm,exec,nochain,page",
                                 error) &&
                qemu_process_start(&capture->process, capture->command, error);
    close(inherited);
    return done;
}

bool capture_by_log(struct capture *capture, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(error, "a pipe for QEMU's log");
    bool has_started = start_logging(capture, ends[1], error);
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    struct conversion conversion = {capture};
    bool done = has_started && read_log(&conversion, input_open(path, error), error);
    conversion_free(&conversion);
    if (has_started && (!done || capture->has_reached_limit))
        qemu_process_stop(&capture->process);
    close(ends[0]);
    if (!done)
        return false;
    if (!capture->process.has_ended && is_user_mode(&conversion))
        warn_of_exec(capture);
    if (!capture->process.has_ended && still_runs(&capture->process))
        warner_send(capture->warner,
                    "the program has closed QEMU's log, so the rest of its run is not recorded");
    qemu_process_wait(&capture->process);
    return true;
}
