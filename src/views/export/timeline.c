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
    uint64_t size;
    struct map name_ids; // of the names that have been written, by their address
    struct buffer track_name;
    bool has_schedule;
};

// Perfetto sorts tracks by name, and so puts those with a bracket first.
static struct text name_track(struct writer *writer, const struct slice_edge *edge)
{
    static const char *const marks[] = {
        [TRACK_OF_TASK] = "[task]", [TRACK_OF_TRAP] = "[trap]", [TRACK_OF_GAPS] = "[gaps]"};
    struct buffer *name = &writer->track_name;
    unsigned content = trace_facts(writer->run->trace)->supplies & (CONTENT_CALLS | CONTENT_TRAPS);
    const char *hart = content == CONTENT_CALLS ? "thread" : "hart";
    const char *blank = edge->kind == TRACK_OF_CALLS ? ", " : " ";
    name->length = 0;
    if (edge->kind == TRACK_OF_CALLS)
        buffer_printf(name, "%s %u", hart, edge->hart);
    else
        buffer_add(name, marks[edge->kind]);
    if (edge->track_name)
        buffer_printf(name, "%s%s", blank, edge->track_name);
    if (edge->kind > TRACK_OF_TASK && edge->hart > 0)
        buffer_printf(name, " on %s %u", hart, edge->hart);
    writer->output->buffer.failed |= !buffer_string(name);
    return name->failed ? text_of("") : buffer_text(name);
}

static size_t open_packet(struct buffer *buffer)
{
    size_t packet = protobuf_open(buffer, TRACE_PACKET);
    protobuf_number(buffer, PACKET_SEQUENCE, 1);
    return packet;
}

static void add_perfetto_track(struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    size_t packet = open_packet(buffer);
    size_t track = protobuf_open(buffer, PACKET_TRACK_DESCRIPTOR);
    protobuf_number(buffer, TRACK_UUID, edge->track);
    protobuf_string(buffer, TRACK_NAME, name_track(writer, edge).start);
    protobuf_close(buffer, track);
    protobuf_close(buffer, packet);
}

static uint64_t intern_name(struct writer *writer, const char *string)
{
    struct buffer *buffer = &writer->output->buffer;
    uint64_t id = map_get(&writer->name_ids, (uintptr_t)string);
    if (id)
        return id;
    id = writer->name_ids.count + 1;
    buffer->failed |= !map_put(&writer->name_ids, (uintptr_t)string, id);
    size_t data = protobuf_open(buffer, PACKET_INTERNED_DATA);
    size_t name = protobuf_open(buffer, INTERNED_EVENT_NAME);
    protobuf_number(buffer, EVENT_NAME_ID, id);
    protobuf_string(buffer, EVENT_NAME_STRING, string);
    protobuf_close(buffer, name);
    protobuf_close(buffer, data);
    return id;
}

static void add_perfetto_edge(struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    if (edge->names_track)
        add_perfetto_track(writer, edge);
    size_t packet = open_packet(buffer);
    protobuf_number(buffer, PACKET_TIMESTAMP, edge->time);
    if (edge->begins)
        protobuf_number(buffer, PACKET_SEQUENCE_FLAGS, STATE_IS_NEEDED);
    uint64_t name = edge->begins ? intern_name(writer, edge->name) : 0;
    size_t event = protobuf_open(buffer, PACKET_TRACK_EVENT);
    protobuf_number(buffer, TRACK_EVENT_TYPE, edge->begins ? SLICE_BEGINS : SLICE_ENDS);
    if (edge->begins)
        protobuf_number(buffer, TRACK_EVENT_NAME_ID, name);
    protobuf_number(buffer, TRACK_EVENT_TRACK, edge->track);
    protobuf_close(buffer, event);
    protobuf_close(buffer, packet);
}

// Viewers sort tracks by process, so the schedule is one of its own, before that of the calls.
static void add_chrome_track(struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    bool is_schedule = edge->kind != TRACK_OF_CALLS;
    if (is_schedule && !writer->has_schedule)
        buffer_add(buffer, ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":0,\"name\":\"process_name\","
                           "\"args\":{\"name\":\"[schedule]\"}}");
    writer->has_schedule |= is_schedule;
    buffer_printf(buffer,
                  ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%" PRIu64
                  ",\"name\":\"thread_name\",\"args\":{\"name\":",
                  is_schedule ? 1 : 2, edge->track);
    quote_json(buffer, name_track(writer, edge));
    buffer_add(buffer, "}}");
}

static void add_chrome_edge(struct writer *writer, const struct slice_edge *edge)
{
    struct buffer *buffer = &writer->output->buffer;
    if (edge->names_track)
        add_chrome_track(writer, edge);
    buffer_add(buffer, edge->begins ? ",\n{\"ph\":\"B\"" : ",\n{\"ph\":\"E\"");
    buffer_add(buffer,
               edge->kind == TRACK_OF_CALLS ? ",\"pid\":2,\"tid\":" : ",\"pid\":1,\"tid\":");
    buffer_add_decimal(buffer, edge->track);
    buffer_add(buffer, ",\"ts\":");
    buffer_add_decimal(buffer, edge->time / 1000); // microseconds
    unsigned rest = edge->time % 1000;
    buffer_add(buffer, rest < 10 ? ".00" : rest < 100 ? ".0" : ".");
    buffer_add_decimal(buffer, rest);
    // speedscope ignores an end that lacks the name.
    buffer_add(buffer, ",\"name\":");
    quote_json(buffer, text_of(edge->name));
    buffer_add_char(buffer, '}');
}

static bool receive(void *context, const struct slice_edge *edge, struct error *error)
{
    struct writer *writer = context;
    const uint64_t comfortable = COMFORTABLE_MEGABYTES * UINT64_C(1000000);
    size_t length = writer->output->buffer.length;
    writer->add_edge(writer, edge);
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
    map_free(&writer.name_ids);
    buffer_free(&writer.track_name);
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
                                "{\"ph\":\"M\",\"pid\":2,\"tid\":0,\"name\":\"process_name\","
                                "\"args\":{\"name\":");
    quote_json(&output->buffer, text_of(options->title));
    buffer_add(&output->buffer, "}}");
    bool done = write_slices((struct writer){run, output, add_chrome_edge}, options, error);
    buffer_add(&output->buffer, "\n]}\n");
    return done;
}
