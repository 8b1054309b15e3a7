#include "plugin/plugin.h"

#include <sys/param.h>

enum {
    FIRST_BUCKETS = 1 << 12,
    SHELF_SIZE = 1 << 16,
    ARM_PAGE = 1024,   // the smallest
    THUMB_WIDE = 0xe8, // the least second byte of an instruction that has four
    X86_PAGE = 4096,
    X86_LONGEST = 15,
};

// Some of the instructions of one of QEMU's blocks.
struct piece {
    struct qemu_block *block;
    size_t first, count;
};

// All blocks so far, so that translating one again, as after a flush, defines nothing new.
static struct block **buckets;
static size_t bucket_count, block_count;

// The same by number. Shelves never move, so CPUs can read them without the lock.
static const struct block **shelves[UINT32_MAX / SHELF_SIZE + 1];

static bool has_seen_a32;

const struct block *block_with_number(uint32_t number)
{
    return number ? shelves[number / SHELF_SIZE][number % SHELF_SIZE] : NULL;
}

static void shelve(const struct block *block)
{
    const struct block ***shelf = &shelves[block->number / SHELF_SIZE];
    if (!*shelf && !(*shelf = calloc(SHELF_SIZE, sizeof(struct block *))))
        plugin_give_up("out of memory");
    (*shelf)[block->number % SHELF_SIZE] = block;
}

static struct qemu_instruction *instruction_of(struct piece piece, size_t index)
{
    return qemu_plugin_tb_get_insn(piece.block, piece.first + index);
}

static size_t copy_code(const struct qemu_instruction *instruction, uint8_t *room)
{
    size_t size = MIN(qemu_plugin_insn_size(instruction), TGT_MAX_INSTRUCTION_SIZE);
    if (size == 0)
        return 0;
    if (plugin.version < QEMU_COPIES_CODE_FROM)
        memcpy(room, qemu_code_of(instruction), size);
    else if (qemu_copy_code(instruction, room, size) != size)
        memset(room, 0, size);
    return size;
}

static struct block **bucket_of(uint64_t pc)
{
    return &buckets[(pc * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (bucket_count - 1)];
}

static void add_to_bucket(struct block *block)
{
    struct block **bucket = bucket_of(block->pc);
    block->next = *bucket;
    *bucket = block;
}

static void grow_buckets(void)
{
    struct block **old = buckets;
    size_t old_count = bucket_count;
    bucket_count = MAX(2 * old_count, FIRST_BUCKETS);
    if (!(buckets = calloc(bucket_count, sizeof(struct block *))))
        plugin_give_up("out of memory");
    for (size_t i = 0; i < old_count; i++) {
        for (struct block *block = old[i], *next; block; block = next) {
            next = block->next;
            add_to_bucket(block);
        }
    }
    free(old);
}

static bool has_only_thumb(void)
{
    return plugin.is_system && plugin.settings.starts_in_thumb && !has_seen_a32;
}

// QEMU does not tell. A block of wide instructions alone may read as either, and is then left for
// the ELF file to decide, unless all code so far has been Thumb.
static bool is_thumb(const struct block *block)
{
    const uint8_t *bytes = block->data + block->count;
    if (block->byte_count != 4 * block->count || block->pc % 4 != 0)
        return true;
    for (size_t i = 0; i < block->count; i++)
        has_seen_a32 |= bytes[4 * i + 1] < THUMB_WIDE;
    return has_only_thumb();
}

static uint32_t define(const struct block *block)
{
    uint32_t number = spool_define_block(
        plugin.spool, &(struct tgt_block){.pc = block->pc,
                                          .is_thumb = plugin.may_be_thumb && is_thumb(block),
                                          .kept = TGT_MAX_INSTRUCTION_SIZE,
                                          .count = block->count,
                                          .sizes = block->data,
                                          .bytes = block->data + block->count});
    if (!number)
        plugin_give_up(NULL);
    return number;
}

// Code that a JIT rewrites gives many blocks one address. Comparing the latest few is enough.
static struct block *find_block(uint64_t pc, size_t count, const uint8_t *data, size_t size)
{
    size_t tries = 32;
    for (struct block *block = *bucket_of(pc); block && tries-- > 0; block = block->next) {
        if (block->pc == pc && block->count == count && block->byte_count == size - count &&
            memcmp(block->data, data, size) == 0)
            return block;
    }
    return NULL;
}

// Near the end of a page, QEMU 7.2 looks at the halfword after a Thumb instruction, and lists it as
// a part of that. `narrow_count` is how many instructions before this one had two bytes.
static size_t true_size(struct piece piece, size_t index, const uint8_t *code, size_t size,
                        size_t narrow_count)
{
    uint64_t pc = qemu_plugin_insn_vaddr(instruction_of(piece, index));
    if (index + 1 < piece.count)
        return MIN(size, qemu_plugin_insn_vaddr(instruction_of(piece, index + 1)) - pc);
    if (!plugin.may_be_thumb || size < 4 || (pc + size) % ARM_PAGE != 0)
        return size;
    bool is_known_thumb = size > 4 || narrow_count > 0 || has_only_thumb();
    return !is_known_thumb ? size : code[1] < THUMB_WIDE ? 2 : 4;
}

static struct block *block_of(struct piece piece)
{
    uint8_t data[TGT_MAX_INSTRUCTIONS * (1 + TGT_MAX_INSTRUCTION_SIZE)];
    size_t size = piece.count, narrow_count = 0;
    for (size_t i = 0; i < piece.count; i++) {
        size_t listed = copy_code(instruction_of(piece, i), data + size);
        data[i] = (uint8_t)true_size(piece, i, data + size, listed, narrow_count);
        narrow_count += data[i] == 2;
        size += data[i];
    }
    uint64_t pc = qemu_plugin_insn_vaddr(instruction_of(piece, 0));
    if (block_count == bucket_count)
        grow_buckets();
    struct block *block = find_block(pc, piece.count, data, size);
    if (block)
        return block;
    if (!(block = malloc(sizeof *block + size)))
        plugin_give_up("out of memory");
    *block = (struct block){
        .pc = pc, .count = (uint16_t)piece.count, .byte_count = (uint16_t)(size - piece.count)};
    memcpy(block->data, data, size);
    block->number = define(block);
    add_to_bucket(block);
    shelve(block);
    block_count++;
    return block;
}

static void before_instruction(struct qemu_instruction *instruction, qemu_run_callback *callback,
                               void *context)
{
    qemu_plugin_register_vcpu_insn_exec_cb(instruction, callback, QEMU_USES_NO_REGISTERS, context);
}

static void after_access(struct qemu_instruction *instruction, qemu_access_callback *callback,
                         void *context)
{
    qemu_plugin_register_vcpu_mem_cb(instruction, callback, QEMU_USES_NO_REGISTERS,
                                     QEMU_LOADS_AND_STORES, context);
}

static void count_instruction(struct qemu_instruction *instruction)
{
    if (plugin.counting == COUNTING_BY_CALLS)
        before_instruction(instruction, cpu_on_instruction, NULL);
    else if (plugin.counting == COUNTING_SHARED)
        qemu_plugin_register_vcpu_insn_exec_inline(instruction, QEMU_ADD,
                                                   &plugin.spool->shared_further, 1);
    else if (plugin.counting == COUNTING_IN_ARRAY)
        qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(
            instruction, QEMU_ADD, (struct qemu_counters){plugin.counters, 0}, 1);
}

static void watch_context(struct qemu_instruction *instruction)
{
    const struct spool_settings *settings = &plugin.settings;
    for (size_t i = 0; i < settings->watch_count; i++) {
        if (settings->watches[i].pc != qemu_plugin_insn_vaddr(instruction))
            continue;
        uintptr_t code = settings->watches[i].is_restore ? TGT_CONTEXT_RESTORE : TGT_CONTEXT_SAVE;
        before_instruction(instruction, access_await_context, NULL);
        after_access(instruction, access_on_context, as_pointer(code));
        return;
    }
}

static void attach_callbacks(struct piece piece, bool is_string_instruction)
{
    struct block *block = block_of(piece);
    bool is_lone = qemu_plugin_tb_n_insns(piece.block) == 1;
    bool takes_block = is_string_instruction || plugin_follows_counts() || is_lone;
    qemu_run_callback *callback = is_string_instruction     ? cpu_on_string_instruction
                                  : plugin_follows_counts() ? cpu_on_block
                                  : is_lone                 ? cpu_on_lone_block
                                                            : cpu_on_number;
    void *context = takes_block ? block : as_pointer(block->number);
    if (piece.first == 0)
        qemu_plugin_register_vcpu_tb_exec_cb(piece.block, callback, QEMU_USES_NO_REGISTERS,
                                             context);
    else
        before_instruction(instruction_of(piece, 0), callback, context);
    if (is_string_instruction)
        after_access(instruction_of(piece, 0), cpu_on_string_access, block);
    else if (plugin.is_system && piece.count == 1)
        after_access(instruction_of(piece, 0), cpu_on_lone_access, NULL);
    for (size_t i = 0; i < piece.count; i++) {
        struct qemu_instruction *instruction = instruction_of(piece, i);
        if (i > 0)
            count_instruction(instruction);
        if (plugin.settings.records_accesses)
            after_access(instruction, access_record, NULL);
        watch_context(instruction);
    }
}

// movs, cmps, stos, lods, scas, ins or outs, with a prefix that repeats it.
static bool is_x86_string_instruction(const struct qemu_instruction *instruction)
{
    static const char other_prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67";
    uint8_t bytes[TGT_MAX_INSTRUCTION_SIZE];
    size_t size = copy_code(instruction, bytes);
    bool repeats = false;
    for (size_t i = 0; i + 1 < size; i++) {
        if ((bytes[i] & 0xfe) == 0xf2)
            repeats = true;
        else if (bytes[i] >> 4 != 4 && !memchr(other_prefixes, bytes[i], sizeof other_prefixes - 1))
            return false;
    }
    uint8_t opcode = repeats ? bytes[size - 1] : 0;
    return (opcode & 0xfc) == 0x6c || (opcode >= 0xa4 && opcode <= 0xaf && (opcode & 0xfe) != 0xa8);
}

// Before 10.0, QEMU lists an x86 instruction that crosses a page as the last of a block that does
// not run it. As a block of its own it is entered only if it does run.
static bool may_cross_page(const struct qemu_instruction *instruction)
{
    return qemu_plugin_insn_vaddr(instruction) % X86_PAGE > X86_PAGE - X86_LONGEST;
}

static void note_images(const struct qemu_instruction *first)
{
    static bool has_begun;
    uint64_t pc = qemu_plugin_insn_vaddr(first);
    const void *host = qemu_plugin_insn_haddr(first);
    if (!host)
        return;
    plugin.guest_base = (uintptr_t)host - (uintptr_t)pc;
    // The program comes first, though its loader runs before it.
    if (!has_begun && qemu_plugin_start_code)
        images_note_code(qemu_plugin_start_code());
    has_begun = true;
    images_note_code(pc);
}

void translate_block(qemu_handle handle, struct qemu_block *block)
{
    (void)handle;
    struct piece whole = {block, 0, qemu_plugin_tb_n_insns(block)};
    if (whole.count == 0)
        return;
    if (whole.count > TGT_MAX_INSTRUCTIONS)
        plugin_give_up("a block has more than 512 instructions");
    const struct qemu_instruction *last = instruction_of(whole, whole.count - 1);
    bool is_string = plugin.is_x86 && is_x86_string_instruction(last);
    bool has_tail = is_string || (plugin.is_x86 && may_cross_page(last));
    pthread_mutex_lock(&plugin.lock);
    if (!plugin.is_system)
        note_images(instruction_of(whole, 0));
    if (whole.count > has_tail)
        attach_callbacks((struct piece){block, 0, whole.count - has_tail}, false);
    if (has_tail)
        attach_callbacks((struct piece){block, whole.count - 1, 1}, is_string);
    pthread_mutex_unlock(&plugin.lock);
}
