// Slices as Perfetto's track events, or as the JSON of Chrome's Trace Event Format. One unit of the
// trace's clock is a nanosecond in both.
#include "analysis/timeline/slices.h"
#include "base/protobuf.h"
#include "base/quote.h"
#include "views/export/export.h"

#include <inttypes.h>

enum {
    COMFORTABLE_MEGABYTES = 256
};

// Field numbers and values, from Perfetto's protos/perfetto/trace/.
// clang-format off
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_TRACK_EVENT, PACKET_INTERNED_DATA,
       PACKET_SEQUENCE_FLAGS, PACKET_TRACK_DESCRIPTOR = 60 };
enum { STATE_IS_CLEARED = 1, STATE_IS_NEEDED };
enum { TRACK_UUID = 1, TRACK_NAME };
enum { TRACK_EVENT_TYPE = 9, TRACK_EVENT_NAME_ID, TRACK_EVENT_TRACK };
enum { SLICE_BEGINS = 1, SLICE_ENDS };
enum { INTERNED_EVENT_NAME = 2 };
enum { EVENT_NAME_ID = 1, EVENT_NAME_STRING };
// clang-format on

struct writer {
    struct run *run;
    struct output *output;
    void (*add_edge)(struct writer *writer, const struct slice_edge *edge);
    uint64_t track_count, size;
    struct map named_functions; // functions whose names have been written
};

static void add_track_name(const struct writer *writer, const struct slice_edge *edge)
{
    bool is_log = trace_facts(writer->run->trace)->supplies & CONTENT_CALLS;
    buffer_printf(&writer->output->buffer, "%s %u", is_log ? "thread" : "hart", edge->hart);
    if (edge->task > 0)
        buffer_printf(&writer->output->buffer, ", task %u", edge->task);
}

static size_t open_packet(struct buffer *buffer)
{
    size_t packet = protobuf_open(buffer, TRACE_PACKET);
    protobuf_number(buffer, PACKET_SEQUENCE, 1);
    return packet;
}

static void add_perfetto_track(const struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    size_t packet = open_packet(buffer);
    size_t track = protobuf_open(buffer, PACKET_TRACK_DESCRIPTOR);
    protobuf_number(buffer, TRACK_UUID, edge->track);
    size_t name = protobuf_open(buffer, TRACK_NAME);
    add_track_name(writer, edge);
    protobuf_close(buffer, name);
    protobuf_close(buffer, track);
    protobuf_close(buffer, packet);
}

static void intern_name(struct writer *writer, const struct function *function)
{
    struct buffer *buffer = &writer->output->buffer;
    if (map_get(&writer->named_functions, function->index))
        return;
    buffer->failed |= !map_put(&writer->named_functions, function->index, true);
    size_t data = protobuf_open(buffer, PACKET_INTERNED_DATA);
    size_t name = protobuf_open(buffer, INTERNED_EVENT_NAME);
    protobuf_number(buffer, EVENT_NAME_ID, function->index + 1);
    protobuf_string(buffer, EVENT_NAME_STRING, function->name);
    protobuf_close(buffer, name);
    protobuf_close(buffer, data);
}

static void add_perfetto_edge(struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    if (edge->track > writer->track_count)
        add_perfetto_track(writer, edge);
    size_t packet = open_packet(buffer);
    protobuf_number(buffer, PACKET_TIMESTAMP, edge->time);
    if (edge->function) {
        protobuf_number(buffer, PACKET_SEQUENCE_FLAGS, STATE_IS_NEEDED);
        intern_name(writer, edge->function);
    }
    size_t event = protobuf_open(buffer, PACKET_TRACK_EVENT);
    protobuf_number(buffer, TRACK_EVENT_TYPE, edge->function ? SLICE_BEGINS : SLICE_ENDS);
    if (edge->function)
        protobuf_number(buffer, TRACK_EVENT_NAME_ID, edge->function->index + 1);
    protobuf_number(buffer, TRACK_EVENT_TRACK, edge->track);
    protobuf_close(buffer, event);
    protobuf_close(buffer, packet);
}

static void add_chrome_edge(struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    if (edge->track > writer->track_count) {
        buffer_printf(buffer,
                      ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%" PRIu64
                      ",\"name\":\"thread_name\",\"args\":{\"name\":\"",
                      edge->track);
        add_track_name(writer, edge);
        buffer_add(buffer, "\"}}");
    }
    buffer_add(buffer, edge->function ? ",\n{\"ph\":\"B\"" : ",\n{\"ph\":\"E\"");
    buffer_add(buffer, ",\"pid\":1,\"tid\":");
    buffer_add_decimal(buffer, edge->track);
    buffer_add(buffer, ",\"ts\":");
    buffer_add_decimal(buffer, edge->time / 1000); // microseconds
    unsigned rest = edge->time % 1000;
    buffer_add(buffer, rest < 10 ? ".00" : rest < 100 ? ".0" : ".");
    buffer_add_decimal(buffer, rest);
    if (edge->function) {
        buffer_add(buffer, ",\"name\":");
        quote_json(buffer, text_of(edge->function->name));
    }
    buffer_add_char(buffer, '}');
}

static bool receive(void *context, const struct slice_edge *edge, struct error *error)
{
    struct writer *writer = context;
    const uint64_t comfortable = COMFORTABLE_MEGABYTES * UINT64_C(1000000);
    size_t length = writer->output->buffer.length;
    writer->add_edge(writer, edge);
    writer->track_count += edge->track > writer->track_count;
    bool was_comfortable = writer->size <= comfortable;
    writer->size += writer->output->buffer.length - length;
    if (was_comfortable && writer->size > comfortable)
        warner_send(&writer->run->warner,
                    "the timeline has passed %d MB, and a browser may fail to open it; "
                    "--min-duration, --depth, --from and --to make it smaller",
                    COMFORTABLE_MEGABYTES);
    return output_drain(writer->output, error);
}

static bool write_slices(struct writer writer, const struct export_options *options,
                         struct error *error)
{
    struct slices_options wanted = {options->unit, options->depth, options->min_duration, receive,
                                    &writer};
    bool done = slices_read(writer.run, &wanted, error);
    map_free(&writer.named_functions);
    return done;
}

bool export_perfetto(struct run *run, const struct export_options *options, struct output *output,
                     struct error *error)
{
    size_t packet = open_packet(&output->buffer);
    protobuf_number(&output->buffer, PACKET_SEQUENCE_FLAGS, STATE_IS_CLEARED);
    protobuf_close(&output->buffer, packet);
    return write_slices((struct writer){run, output, add_perfetto_edge}, options, error);
}

bool export_chrome(struct run *run, const struct export_options *options, struct output *output,
                   struct error *error)
{
    buffer_add(&output->buffer, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                                "{\"ph\":\"M\",\"pid\":1,\"tid\":0,\"name\":\"process_name\","
                                "\"args\":{\"name\":");
    quote_json(&output->buffer, text_of(options->title));
    buffer_add(&output->buffer, "}}");
    bool done = write_slices((struct writer){run, output, add_chrome_edge}, options, error);
    buffer_add(&output->buffer, "\n]}\n");
    return done;
}
