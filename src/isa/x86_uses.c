// The registers that an x86 instruction uses, as Capstone has them: FAIL* asks it too. The library
// takes milliseconds to load, so it is loaded here and not with the program.
#include "isa/use_backend.h"

enum {
    PC_ID = 16,
    PC_SIZE = 4, // in FAIL*, also for 64-bit code
    FLAGS_ID = 17,
};

#ifdef WITHOUT_CAPSTONE

static void *open_capstone(unsigned word_size, struct error *error)
{
    (void)word_size;
    error_set(error, "x86's registers need Capstone, and this tracegloss was built without it");
    return NULL;
}

const struct use_backend x86_use_backend = {.pc_id = PC_ID, .open = open_capstone};

#else

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct capstone {
    void *library;
    csh handle;
    typeof(cs_open) *open;
    typeof(cs_option) *option;
    typeof(cs_disasm) *disasm;
    typeof(cs_regs_access) *regs_access;
    typeof(cs_free) *free;
    typeof(cs_close) *close;
};

#define PARTS(id, byte, word, dword, qword)                                                        \
    [X86_REG_##byte] = {id, 0, 1}, [X86_REG_##word] = {id, 0, 2}, [X86_REG_##dword] = {id, 0, 4},  \
    [X86_REG_##qword] = {id, 0, 8}
#define NUMBERED(id) PARTS(id, R##id##B, R##id##W, R##id##D, R##id)

// The other registers have a size of 0.
static const struct register_use parts[X86_REG_ENDING] = {
    PARTS(0, AL, AX, EAX, RAX),
    PARTS(1, CL, CX, ECX, RCX),
    PARTS(2, DL, DX, EDX, RDX),
    PARTS(3, BL, BX, EBX, RBX),
    PARTS(4, SPL, SP, ESP, RSP),
    PARTS(5, BPL, BP, EBP, RBP),
    PARTS(6, SIL, SI, ESI, RSI),
    PARTS(7, DIL, DI, EDI, RDI),
    NUMBERED(8),
    NUMBERED(9),
    NUMBERED(10),
    NUMBERED(11),
    NUMBERED(12),
    NUMBERED(13),
    NUMBERED(14),
    NUMBERED(15),
    [X86_REG_AH] = {0, 1, 1},
    [X86_REG_CH] = {1, 1, 1},
    [X86_REG_DH] = {2, 1, 1},
    [X86_REG_BH] = {3, 1, 1},
    [X86_REG_EFLAGS] = {FLAGS_ID, 0, 8},
};

static void close_capstone(void *state)
{
    struct capstone *capstone = state;
    if (capstone->handle)
        capstone->close(&capstone->handle);
    if (capstone->library)
        dlclose(capstone->library);
    free(capstone);
}

static bool load(struct capstone *capstone, struct error *error)
{
    // The layout of its structures is that of the header's major version.
    char name[32];
    snprintf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);
#define FIND(function) (*(void **)&capstone->function = dlsym(capstone->library, "cs_" #function))
    return ((capstone->library = dlopen(name, RTLD_LAZY)) && FIND(open) && FIND(option) &&
            FIND(disasm) && FIND(regs_access) && FIND(free) && FIND(close)) ||
           error_set(error, "x86's registers need the Capstone library: %s", dlerror());
#undef FIND
}

static bool start(struct capstone *capstone, unsigned word_size, struct error *error)
{
    cs_mode mode = word_size == 8 ? CS_MODE_64 : CS_MODE_32;
    return (capstone->open(CS_ARCH_X86, mode, &capstone->handle) == CS_ERR_OK &&
            capstone->option(capstone->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK) ||
           error_set(error, "the Capstone library was built without x86");
}

static void *open_capstone(unsigned word_size, struct error *error)
{
    struct capstone *capstone = calloc(1, sizeof *capstone);
    if (!capstone) {
        error_no_memory(error);
        return NULL;
    }
    if (load(capstone, error) && start(capstone, word_size, error))
        return capstone;
    close_capstone(capstone);
    return NULL;
}

static void add_parts(struct register_uses *uses, const uint16_t *ids, size_t count, bool is_read)
{
    for (size_t i = 0; i < count; i++) {
        if (ids[i] >= X86_REG_ENDING || parts[ids[i]].size == 0)
            continue;
        struct register_use use = parts[ids[i]];
        use.is_read = is_read;
        register_uses_add(uses, use);
    }
}

static bool decode(void *state, unsigned word_size, const struct encoded_instruction *encoded,
                   struct register_uses *uses)
{
    (void)word_size;
    struct text bytes = encoded->bytes;
    struct capstone *capstone = state;
    cs_insn *instruction;
    if (bytes.length == 0 || !capstone->disasm(capstone->handle, (const uint8_t *)bytes.start,
                                               bytes.length, 0, 1, &instruction))
        return false;
    cs_regs read, written;
    uint8_t read_count, written_count;
    bool is_known = capstone->regs_access(capstone->handle, instruction, read, &read_count, written,
                                          &written_count) == CS_ERR_OK;
    capstone->free(instruction, 1);
    if (is_known) {
        add_parts(uses, read, read_count, true);
        add_parts(uses, written, written_count, false);
    }
    return is_known;
}

const struct use_backend x86_use_backend = {PC_ID, PC_SIZE, open_capstone, close_capstone, decode};

#endif
