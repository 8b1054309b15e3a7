// The records of a .tgt file. The "trace" target cannot get past the check sums and the
// compression, so this one takes the unpacked bytes of a chunk, and lets the writer wrap them.
#include "fuzz.h"

#include "formats/tgt/writer.h"
#include "trace/trace.h"

#include <elf.h>

enum {
    MAX_INPUT = 2048 // bytes; two can stand for thousands of events
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > MAX_INPUT)
        return FUZZ_REJECTED;
    struct error error;
    struct memory_file file = memory_file_of(text_of(""));
    struct output output = {.name = "fuzz", .descriptor = dup(file.descriptor)};
    struct tgt_writer writer;
    // With these, the reader also works out registers.
    const uint16_t firmware =
        TGT_SYSTEM_MODE | TGT_IS_ORDERED | TGT_HAS_ALL_TRAPS | TGT_IS_CORTEX_M;
    struct tgt_header header = {size % 2 ? EM_RISCV : EM_ARM, 4,
                                .flags = TGT_HAS_ACCESSES | (size & 2 ? firmware : 0)};
    require(tgt_writer_open(&writer, &output, &header, &error));
    tgt_writer_add(&writer, (struct text){(const char *)data, size});
    require(tgt_writer_flush(&writer, &error));
    tgt_writer_close(&writer);
    output_close(&output);

    struct trace *trace =
        trace_open(input_open(file.path, &error), &(struct trace_options){0}, &error);
    struct view view = {.needs = ~0U};
    if (trace && trace_read(trace, &view, &error))
        trace_finish(trace, &error);
    trace_close(trace);
    close(file.descriptor);
    return 0;
}
