// N-Trace and E-Trace with any code and any settings, which the "trace" target cannot vary.
//
// An input is a byte of flags, a byte for each setting, the length of the code in halfwords, the
// code, and the capture.
#include "fuzz.h"

#include "trace/range.h"
#include "trace/trace.h"

#include <elf.h>

enum {
    IS_ETRACE = 1 << 0,
    IS_FORCED = 1 << 1,
    IS_RV64 = 1 << 2,
    SETTINGS = 12,
    HEADER = 1 + SETTINGS + 1,
    MAX_CODE = 2 * UINT8_MAX,
};

// A program whose code is at address 0, where short fields reach it.
#define WRITE_ELF(bits, code)                                                                      \
    do {                                                                                           \
        struct {                                                                                   \
            Elf##bits##_Ehdr header;                                                               \
            Elf##bits##_Phdr segment;                                                              \
            char text[MAX_CODE];                                                                   \
        } elf = {{{ELFMAG0, 'E', 'L', 'F', ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT},               \
                  ET_EXEC,                                                                         \
                  EM_RISCV,                                                                        \
                  EV_CURRENT,                                                                      \
                  .e_phoff = sizeof elf.header,                                                    \
                  .e_ehsize = sizeof elf.header,                                                   \
                  .e_phentsize = sizeof elf.segment,                                               \
                  .e_phnum = 1},                                                                   \
                 {.p_type = PT_LOAD,                                                               \
                  .p_flags = PF_R | PF_X,                                                          \
                  .p_offset = sizeof elf.header + sizeof elf.segment,                              \
                  .p_filesz = (uint32_t)(code).length,                                             \
                  .p_memsz = (uint32_t)(code).length}};                                            \
        memcpy(elf.text, (code).start, (code).length);                                             \
        return memory_file_of((struct text){(const char *)&elf, sizeof elf});                      \
    } while (0)

static struct memory_file elf_of(struct text code, bool is_rv64)
{
    if (is_rv64)
        WRITE_ELF(64, code);
    WRITE_ELF(32, code);
}

// Each range must be of the program's code.
static bool check_batch(void *program, struct batch *batch, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_RANGE)
            require(event->count > 0 && event->first + event->count <= event->range->count &&
                    event_range_instruction(event, 0)->pc == event->pc &&
                    program_bytes(program, event->pc).length > 0);
    }
    return true;
}

// A byte below 128 leaves its setting alone.
static size_t choose_settings(const struct format *format, const uint8_t *bytes, char texts[][48])
{
    static const char *const words[] = {"reference", "encapsulation", "esp32", "delta",
                                        "full",      "difference",    "xor"};
    size_t count = 0;
    for (size_t i = 0; format->options[i + 1].key; i++) {
        const char *key = format->options[i].key;
        unsigned value = bytes[i] & 0x7f;
        if (bytes[i] >= 0x80 && value <= 64)
            snprintf(texts[count++], sizeof *texts, "%s=%u", key, value);
        else if (bytes[i] >= 0x80)
            snprintf(texts[count++], sizeof *texts, "%s=%s", key, words[value % COUNT_OF(words)]);
    }
    snprintf(texts[count++], sizeof *texts, "max-instructions=20000");
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < HEADER || size - HEADER < 2 * (size_t)data[HEADER - 1])
        return FUZZ_REJECTED;
    struct text code = {(const char *)data + HEADER, 2 * (size_t)data[HEADER - 1]};
    struct text capture = {text_end(code), size - HEADER - code.length};
    struct error error;
    struct trace_options options = {
        .format = format_named(data[0] & IS_ETRACE ? "etrace" : "ntrace", &error),
        .program = program_create(
            &(struct program_options){.tolerates_misfit = data[0] & IS_FORCED}, &error),
    };
    char texts[SETTINGS + 1][48];
    const char *settings[COUNT_OF(texts)];
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        settings[i] = texts[i];
    options.settings =
        (struct format_settings){settings, choose_settings(options.format, data + 1, texts)};

    struct memory_file file = elf_of(code, data[0] & IS_RV64);
    if (program_add_image(options.program, file.path, NULL, &error)) {
        struct trace *trace =
            trace_open(input_open_memory("fuzz", capture, &error), &options, &error);
        struct view view = {.needs = ~0U, .context = options.program, .consume = check_batch};
        if (trace && trace_read(trace, &view, &error))
            trace_finish(trace, &error);
        trace_close(trace);
    }
    program_free(options.program);
    close(file.descriptor);
    return 0;
}
