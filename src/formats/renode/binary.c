// The binary form of Renode's execution trace, versions 2 to 5. Numbers are little-endian.
//
//     header        "ReTrace", version, the PC's size, whether there are opcodes, instruction sets
//     block         only with several sets: which one, and a count of 8 bytes
//     instruction   PC, the opcode's length, the opcode; then items, each after its type; then 0
//
// An instruction has any number of items, so the reader takes the file one such piece at a time.
#include "formats/renode/renode.h"
#include "isa/instruction.h"
#include "trace/effects.h"

#include <sys/param.h>

#define MAGIC "ReTrace"

enum {
    FIRST_VERSION = 2,
    LAST_VERSION = 5,
    MAX_SETS = 8,
    WINDOW = 16 << 10,         // bytes for one batch
    LONGEST_PIECE = 132 << 10, // 255 registers, with names and values of 255 bytes
};

enum item {
    ITEM_END,
    ITEM_ACCESS,
    ITEM_VECTOR_SETTING,
    ITEM_ATOMIC,
    ITEM_REGISTERS,
};

struct header {
    unsigned version, pc_size;
    bool has_opcodes, has_blocks;
    enum isa isa;
    unsigned set_count, thumb_sets; // the second has a bit for each set
};

// Where the reading is.
struct position {
    uint64_t offset;
    bool is_in_items, is_thumb;
    uint64_t left_in_block, next_pc; // the second is 0 at the start of a block
};

struct state {
    struct renode renode;
    struct header header;
    struct position position;
};

static struct text take_string(struct cursor *cursor)
{
    uint8_t length = cursor_u8(cursor);
    const uint8_t *bytes = cursor_bytes(cursor, length);
    return bytes ? (struct text){(const char *)bytes, length} : text_of("");
}

// From LLVM's triple, which the processor's model follows.
static enum isa isa_named(struct text triple)
{
    static const struct {
        const char *start;
        enum isa isa;
    } triples[] = {
        {"riscv32", ISA_RISCV32},
        {"riscv64", ISA_RISCV64},
        {"arm64", ISA_AARCH64},
        {"arm", ISA_ARM},
        {"thumb", ISA_ARM},
        {"x86_64", ISA_X86_64},
        {"x86", ISA_X86},
        {"i386", ISA_X86},
        {"xtensa", ISA_XTENSA},
        {"ppc ", ISA_POWERPC},
        {"ppc64le", ISA_POWERPC64LE},
    };
    for (size_t i = 0; i < COUNT_OF(triples); i++) {
        if (text_starts_with(triple, triples[i].start))
            return triples[i].isa;
    }
    return ISA_UNKNOWN;
}

// Version 2 got its instruction set only in November 2022.
static bool names_set(struct cursor cursor)
{
    bool is_flag = cursor_u8(&cursor) <= 1;
    struct text name = take_string(&cursor);
    for (size_t i = 0; i < name.length; i++)
        is_flag &= name.start[i] >= ' ' && name.start[i] <= '~';
    return is_flag && (cursor.failed || text_find(name, " "));
}

static void read_sets(struct cursor *cursor, struct header *header)
{
    // Version 5 counts the sets. Before, a flag said that a block has Arm's mode bits: 1 for Thumb.
    uint8_t count = cursor_u8(cursor);
    bool is_count = header->version >= 5;
    header->has_blocks = is_count ? count > 1 : count > 0;
    header->set_count = is_count ? MIN(count, MAX_SETS) : header->has_blocks ? 4 : 1;
    for (unsigned i = 0; i < (is_count ? count : 1); i++) {
        struct text name = take_string(cursor);
        header->isa = i == 0 ? isa_named(name) : header->isa;
        header->thumb_sets |= i < MAX_SETS && text_starts_with(name, "thumb") ? 1U << i : 0;
    }
    if (!is_count && header->has_blocks)
        header->thumb_sets = 1 << 1 | 1 << 3;
}

static struct header read_header(struct cursor *cursor)
{
    struct header header = {0};
    cursor_bytes(cursor, strlen(MAGIC));
    header.version = cursor_u8(cursor);
    header.pc_size = cursor_u8(cursor);
    header.has_opcodes = cursor_u8(cursor);
    if (header.has_opcodes && (header.version > 2 || names_set(*cursor)))
        read_sets(cursor, &header);
    return header;
}

// Each of the following reads one piece, and returns what is wrong with it or NULL. If the cursor
// has failed, the piece is not all there yet, and the caller undoes what was done.

static const char *read_registers(const struct reader *reader, struct batch *batch,
                                  struct cursor *cursor)
{
    bool is_before = cursor_u8(cursor);
    for (unsigned count = cursor_u8(cursor); count > 0 && !cursor->failed; count--) {
        struct text names = take_string(cursor), bytes = take_string(cursor);
        struct cursor value = cursor_over(bytes.start, bytes.length, false);
        if (bytes.length - 1 < sizeof(uint64_t))
            renode_add_register(reader, batch, names, (unsigned)bytes.length,
                                cursor_unsigned(&value, (unsigned)bytes.length), is_before);
    }
    return NULL;
}

static const char *read_atomic(const struct reader *reader, struct batch *batch,
                               struct cursor *cursor)
{
    bool is_after = cursor_u8(cursor);
    unsigned width = cursor_u8(cursor); // as the opcode has it
    cursor_u8(cursor);
    if (width != 2 && width != 3)
        return "an atomic operation has an unknown width";
    uint64_t values[4];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = cursor_unsigned(cursor, 1U << width);
    // Of registers that are wider than the operation, only the low half is there.
    if (1U << width == isa_word_size(reader->isa))
        renode_add_atomic(batch, !is_after, values);
    return NULL;
}

static inline const char *read_item(const struct reader *reader, const struct header *header,
                                    struct position *position, struct batch *batch,
                                    struct cursor *cursor)
{
    switch (cursor_u8(cursor)) {
    case ITEM_END:
        position->is_in_items = false;
        return NULL;
    case ITEM_ACCESS: {
        unsigned kind = cursor_u8(cursor); // a device's read and write, then memory's
        uint64_t address = cursor_u64(cursor), value = header->version > 2 ? cursor_u64(cursor) : 0;
        cursor_bytes(cursor, header->version > 3 ? sizeof(uint64_t) : 0); // the physical address
        if (kind > 3)
            return "an access is of an unknown kind";
        renode_add_access(reader, batch, kind % 2, address, header->version > 2 ? &value : NULL);
        return NULL;
    }
    case ITEM_VECTOR_SETTING: {
        uint64_t length = cursor_u64(cursor);
        renode_add_vector_setting(reader, batch, length, cursor_u64(cursor));
        return NULL;
    }
    case ITEM_ATOMIC:
        return read_atomic(reader, batch, cursor);
    case ITEM_REGISTERS:
        return read_registers(reader, batch, cursor);
    default:
        return "an instruction has an item of an unknown type";
    }
}

static inline const char *read_instruction(const struct reader *reader, const struct header *header,
                                           struct position *position, struct batch *batch,
                                           struct cursor *cursor)
{
    uint64_t pc = cursor_unsigned(cursor, header->pc_size);
    // Renode stops at an instruction that it cannot decode, without correcting the block's count.
    if (header->has_blocks && position->next_pc && pc != position->next_pc && !cursor->failed) {
        cursor->at -= header->pc_size;
        batch_add_kind(batch, RENODE_UNDECODED, HAS_PC)->pc = position->next_pc;
        position->left_in_block = 0;
        return NULL;
    }
    unsigned length = header->has_opcodes ? cursor_u8(cursor) : 0;
    if (header->has_opcodes && length - 1 >= INSTRUCTION_MAX_LENGTH)
        return "an opcode has an impossible length";
    uint32_t opcode = length > 0 ? (uint32_t)cursor_unsigned(cursor, MIN(length, 4)) : 0;
    cursor_bytes(cursor, length - MIN(length, 4));
    position->is_in_items = true;
    position->left_in_block--;
    position->next_pc = pc + length;
    if (renode_is_exception_return(reader->isa, pc))
        return NULL;
    struct event *added =
        batch_add_kind(batch, EVENT_INSTRUCTION,
                       HAS_PC | (length ? HAS_OPCODE : 0) | (position->is_thumb ? IS_THUMB : 0));
    added->pc = pc;
    added->opcode = opcode;
    added->size = (uint8_t)length;
    return NULL;
}

// A later header is that of a second trace in the same file.
static const char *read_start(const struct header *header, struct position *position,
                              struct batch *batch, struct cursor *cursor, bool is_first)
{
    struct header found = read_header(cursor);
    if (found.version != header->version || found.pc_size != header->pc_size ||
        found.has_opcodes != header->has_opcodes || found.has_blocks != header->has_blocks)
        return "a trace in another form follows";
    if (!is_first)
        event_set_text(batch_add_kind(batch, EVENT_RESTART, 0), text_of("the run starts again"));
    position->is_thumb = header->thumb_sets & 1;
    position->left_in_block = 0;
    return NULL;
}

static inline const char *read_piece(const struct reader *reader, struct position *position,
                                     struct batch *batch, struct cursor *cursor)
{
    const struct header *header = &((const struct state *)reader->state)->header;
    if (position->is_in_items)
        return read_item(reader, header, position, batch, cursor);
    size_t compared = MIN(cursor_left(cursor), strlen(MAGIC));
    if (*cursor->at == MAGIC[0] && memcmp(cursor->at, MAGIC, compared) == 0)
        return read_start(header, position, batch, cursor, position->offset == 0);
    if (!header->has_blocks || position->left_in_block > 0)
        return read_instruction(reader, header, position, batch, cursor);
    unsigned set = cursor_u8(cursor);
    position->left_in_block = cursor_u64(cursor);
    position->next_pc = 0;
    if (set >= header->set_count)
        return "a block is of an unknown instruction set";
    position->is_thumb = header->thumb_sets >> set & 1;
    return NULL;
}

// Returns how many bytes were whole pieces.
__attribute__((flatten)) static size_t read_pieces(const struct reader *reader,
                                                   struct position *position, struct batch *batch,
                                                   struct text bytes)
{
    struct cursor cursor = cursor_over(bytes.start, bytes.length, false);
    struct position reached = *position;
    while (cursor_left(&cursor) > 0) {
        const uint8_t *start = cursor.at;
        struct position next = reached;
        size_t count = batch->events.count;
        const char *damage = read_piece(reader, &next, batch, &cursor);
        if (cursor.failed || damage) {
            batch->events.count = count;
            batch->damage = cursor.failed ? NULL : damage;
            break;
        }
        next.offset += (uint64_t)(cursor.at - start);
        reached = next;
    }
    size_t length = (size_t)(reached.offset - position->offset);
    *position = reached;
    return length;
}

static bool read_batch(struct reader *reader, struct batch *batch, struct error *error)
{
    struct position *position = &((struct state *)reader->state)->position;
    struct text bytes;
    size_t size = WINDOW, length;
    for (;; size = LONGEST_PIECE) {
        if (!input_peek(reader->input, size, &bytes, error))
            return false;
        length = read_pieces(reader, position, batch, bytes);
        if (length > 0 || batch->damage || bytes.length < size || size == LONGEST_PIECE)
            break;
    }
    input_skip(reader->input, length);
    batch->offset = position->offset;
    if (length > 0 || batch->damage)
        return true;
    // A compressed file's damage is reported once all before it has been taken.
    input_skip(reader->input, bytes.length);
    batch->is_last = true;
    batch->is_cut = bytes.length > 0 || position->is_in_items || input_was_cut(reader->input) ||
                    (((struct state *)reader->state)->header.has_blocks && position->left_in_block);
    return input_peek(reader->input, 1, &bytes, error);
}

static size_t detect(const struct line_index *head)
{
    // It outnumbers whatever a text format sees in these bytes.
    return text_starts_with(head->block, MAGIC) && head->block.length > strlen(MAGIC) &&
                   (uint8_t)head->block.start[strlen(MAGIC)] < ' '
               ? head->block.length
               : 0;
}

// What the tracer tracks shows only in the items, so the head is read once for a trial.
static bool survey(struct reader *reader, struct text head)
{
    struct reader trial = *reader;
    struct batch batch = {0};
    unsigned found = 0;
    trial.needs = CONTENT_MEMORY | CONTENT_REGISTERS;
    read_pieces(&trial, &(struct position){0}, &batch, head);
    for (size_t i = 0; i < batch.events.count; i++) {
        unsigned kind = batch.events.items[i].kind;
        if (kind == EVENT_LOAD || kind == EVENT_STORE)
            found |= CONTENT_MEMORY;
        else if (kind == EVENT_REGISTER_VALUE || kind == RENODE_VALUE_AFTER)
            found |= CONTENT_REGISTERS | CONTENT_STACK_POINTER;
    }
    reader->supplies &= found | CONTENT_INSTRUCTIONS | CONTENT_OPCODES;
    batch_free(&batch);
    return !batch.out_of_memory;
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct cursor cursor = cursor_over(head->block.start, head->block.length, false);
    struct header header = state->header = read_header(&cursor);
    if (!text_starts_with(head->block, MAGIC))
        return error_set(error, "%s: it does not begin with '" MAGIC "'", reader->name);
    if (cursor.failed)
        return error_set(error, "%s: the file is cut short in its header", reader->name);
    if (header.version < FIRST_VERSION || header.version > LAST_VERSION)
        return error_set(error, "%s: this is version %u of Renode's trace; %d to %d are read",
                         reader->name, header.version, FIRST_VERSION, LAST_VERSION);
    if (header.pc_size == 0)
        return error_set(error, "%s: this trace has no PCs; record it as PCAndOpcode, not Opcode",
                         reader->name);
    if (header.pc_size > sizeof(uint64_t))
        return error_set(error, "%s: byte 8: a PC cannot have %u bytes", reader->name,
                         header.pc_size);
    if (reader->isa == ISA_UNKNOWN)
        reader->isa = header.isa;
    if (!header.has_opcodes)
        reader->supplies &= ~CONTENT_OPCODES;
    reader->habits.has_physical_addresses = header.version > 3;
    return survey(reader, head->block) || error_no_memory(error);
}

const struct format renode_binary_format = {
    .name = "renode-binary",
    .summary = "Renode's execution trace, binary",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_OPCODES | CONTENT_REGISTERS | CONTENT_STACK_POINTER |
                CONTENT_MEMORY,
    .shows = {.loads = SHOWS_ALL, .stores = SHOWS_ALL},
    .habits = {.has_exact_operands = true, .smallest_dump = SMALLEST_DUMP},
    .has_one_hart = true,
    .detect = detect,
    .open = open_trace,
    .close = reader_free_state,
    .read = read_batch,
    .resolve = renode_resolve,
};
