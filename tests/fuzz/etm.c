// ETM under every core's settings, and the files of a snapshot. The "trace" target has only the
// settings that are found for one Cortex-M program.
//
// "stream": a byte for the core, four for `config`, one for TRCIDR8, 256 of code, and the trace.
// "snapshot": snapshot.ini and then the files "1", "2" and so on, with a form feed between them.
#include "fuzz.h"

#include "formats/coresight/snapshot.h"
#include "formats/coresight/stream.h"

enum {
    HEAD_SIZE = 6,
    CODE_SIZE = 256,
    CODE_END = 1 << 12, // the code repeats up to here
    MAX_WALKED = 20000,
};

static struct text bytes_at(void *memory, uint64_t address)
{
    return etm_memory_at(memory, address);
}

static void decode(struct etm_stream *stream, struct text bytes)
{
    stream->flow.max_walked = MAX_WALKED;
    stream->is_whole = true;
    buffer_add_text(&stream->bytes, bytes);
    while (stream->flow.counts.walked <= MAX_WALKED && etm_stream_advance(stream)) {
        size_t ready = etm_stream_ready(stream);
        for (size_t i = 0; i < ready; i++) {
            const struct etm_step *step = &stream->flow.steps.items[i];
            require(step->kind != ETM_STEP_RANGE ||
                    (step->count > 0 && step->first < step->stretch->count));
        }
        etm_flow_forget(&stream->flow, ready);
    }
}

static void fuzz_stream(struct text bytes)
{
    static char memory[CODE_END];
    for (size_t i = 0; i < CODE_END; i += CODE_SIZE)
        memcpy(memory + i, bytes.start + HEAD_SIZE, CODE_SIZE);
    size_t count = 0;
    while (etm_cores[count].core)
        count++;
    struct etm_unit unit = etm_cores[(uint8_t)bytes.start[0] % count];
    memcpy(&unit.registers[ETM_CONFIG], bytes.start + 1, sizeof(uint32_t));
    unit.registers[ETM_TRCIDR8] = (uint8_t)bytes.start[5];

    // A memory without files still has the bytes that were last found.
    struct etm_code code = {{.latest = {memory, CODE_END}}};
    enum isa isa = unit.is_armv7 || unit.is_cortex_m ? ISA_ARM : ISA_AARCH64;
    struct range_table ranges = {0};
    code.walker = (struct code_walker){&ranges, isa, bytes_at, &code.memory};
    struct etm_stream stream = {0};
    if (etm_stream_open(&stream, &unit, &code, &(struct error){0}))
        decode(&stream, text_after(bytes, HEAD_SIZE + CODE_SIZE));
    etm_stream_close(&stream);
    code_walker_free(&code.walker);
    range_table_free(&ranges);
}

static struct input *open_part(const void *context, const char *file, struct error *error)
{
    struct text rest = *(const struct text *)context, part = text_of("");
    unsigned long number = strtoul(file, NULL, 10);
    while (text_take_until(&rest, '\f', &part) && number > 0)
        number--;
    return input_open_memory(file, part, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text bytes = {(const char *)data, size}, name;
    if (!take_parser_name(&bytes, &name))
        return FUZZ_REJECTED;
    if (text_is(name, "stream") && bytes.length > HEAD_SIZE + CODE_SIZE) {
        fuzz_stream(bytes);
    } else if (text_is(name, "snapshot")) {
        struct etm_snapshot snapshot = {0};
        etm_snapshot_read(&snapshot, (struct snapshot_folder){open_part, &bytes},
                          &(struct error){0});
        etm_snapshot_free(&snapshot);
    } else {
        return FUZZ_REJECTED;
    }
    return 0;
}
