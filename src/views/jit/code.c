#include "views/jit/code.h"

#include "base/process.h"
#include "isa/tools.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGEST_TRACE = 16 << 20 // bytes of code; PyPy's largest are below 1 MiB
};

// Writes each op's code at its distance from the first's, which is `*base`.
static bool write_image(int file, const struct jit_log *log, const struct jit_stage *stage,
                        uint64_t *base, struct error *error)
{
    for (size_t i = stage->first; i < stage->end; i++) {
        const struct jit_op_text *op = log->items.items[i].text;
        if (!op || op->code.length == 0)
            continue;
        if (*base == UINT64_MAX)
            *base = op->code_offset;
        if (op->code_offset + op->code.length > LARGEST_TRACE)
            return error_set(error, "a trace's machine code is past the limit of %d MiB",
                             LARGEST_TRACE >> 20);
        if (pwrite(file, op->code.start, op->code.length, (off_t)(op->code_offset - *base)) !=
            (ssize_t)op->code.length)
            return error_system(error, "machine code for objdump");
    }
    return true;
}

static bool run_objdump(struct jit_code *code, const char *objdump, const struct isa_info *isa,
                        int file, uint64_t address, struct error *error)
{
    char path[32], adjustment[48];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    snprintf(adjustment, sizeof adjustment, "--adjust-vma=0x%" PRIx64, address);
    const char *arguments[] = {objdump,
                               "-Dz",
                               "-bbinary",
                               "-m",
                               isa->objdump->machine,
                               isa->byte_order == ISA_BIG_ENDIAN ? "-EB" : "-EL",
                               adjustment,
                               "--no-show-raw-insn",
                               path,
                               NULL};
    code->listing.length = 0;
    if (!process_capture(arguments, &code->listing, error))
        return false;
    code->rest = buffer_text(&code->listing);
    return true;
}

static bool disassemble(struct jit_code *code, const struct jit_view *view, int file,
                        uint64_t address, struct error *error)
{
    const struct isa_info *isa =
        isa_info(isa_of_kernel_name(view->log->machine, view->log->word_size));
    if (isa->objdump && view->objdump)
        return run_objdump(code, view->objdump, isa, file, address, error);
    struct error ignored;
    code->has_no_objdump =
        !isa->objdump ||
        !(run_objdump(code, isa->objdump->linux_program, isa, file, address, &ignored) ||
          run_objdump(code, "objdump", isa, file, address, &ignored));
    if (code->has_no_objdump)
        warner_send(&view->warner, "no objdump was found for this log's machine, so its code is "
                                   "shown as bytes; name GNU objdump with --objdump");
    return true;
}

bool jit_code_load(struct jit_code *code, const struct jit_view *view,
                   const struct jit_trace *trace, const struct jit_stage *stage,
                   struct error *error)
{
    code->start = trace->start;
    code->rest = text_of("");
    if (code->has_no_objdump)
        return true;
    // objdump inherits it, and nothing is left to remove.
    int file = memfd_create("trace", 0);
    if (file < 0)
        return error_system(error, "machine code for objdump");
    uint64_t base = UINT64_MAX;
    bool done = write_image(file, view->log, stage, &base, error) &&
                (base == UINT64_MAX || disassemble(code, view, file, trace->start + base, error));
    close(file);
    return done;
}

static void begin_line(struct buffer *buffer, size_t indent, uint64_t address)
{
    buffer_add_repeated(buffer, ' ', indent);
    buffer_style(buffer, STYLE_FAINT);
    buffer_add_address(buffer, address);
    buffer_add(buffer, "  ");
}

static void end_line(struct buffer *buffer)
{
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
}

void jit_code_add(struct jit_code *code, struct buffer *buffer, const struct jit_op_text *op,
                  size_t indent)
{
    if (op->code.length == 0)
        return;
    uint64_t start = code->start + op->code_offset;
    if (code->has_no_objdump) {
        begin_line(buffer, indent, start);
        for (size_t i = 0; i < op->code.length; i++)
            buffer_printf(buffer, i ? " %02x" : "%02x", (uint8_t)op->code.start[i]);
        end_line(buffer);
        return;
    }
    struct text line;
    for (struct text rest = code->rest; text_take_line(&rest, &line); code->rest = rest) {
        uint64_t address;
        text_take_blanks(&line);
        if (!text_take_hex(&line, &address) || !text_take(&line, ":\t") || address < start)
            continue;
        if (address - start >= op->code.length)
            break;
        begin_line(buffer, indent, address);
        buffer_add_untrusted(buffer, text_trim(line));
        end_line(buffer);
    }
}

void jit_code_free(struct jit_code *code)
{
    buffer_free(&code->listing);
}
