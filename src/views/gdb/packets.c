// The frame of a packet: "$contents#checksum", answered by '+', or by '-' to have it again.
#include "views/gdb/session.h"
#include "views/gdb/target.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    TRAILER = sizeof "#00" - 1
};

static char checksum_of(struct text contents)
{
    unsigned sum = 0;
    for (size_t i = 0; i < contents.length; i++)
        sum += (uint8_t)contents.start[i];
    return (char)sum;
}

static void send_packet(const struct buffer *contents, struct buffer *out)
{
    char checksum = checksum_of(buffer_text(contents));
    buffer_add_char(out, '$');
    buffer_add_text(out, buffer_text(contents));
    buffer_add_char(out, '#');
    gdb_add_hex(out, (struct text){&checksum, 1});
    out->failed |= contents->failed;
}

static void send_console(struct gdb_session *session, struct buffer *out)
{
    for (struct text rest = buffer_text(&session->console); rest.length > 0;) {
        struct text part = {rest.start, MIN(rest.length, GDB_PACKET_SIZE / 4)};
        session->scratch.length = 0;
        buffer_add_char(&session->scratch, 'O');
        gdb_add_hex(&session->scratch, part);
        send_packet(&session->scratch, out);
        rest = text_after(rest, part.length);
    }
    session->console.length = 0;
}

static void take_packet(struct gdb_session *session, struct text packet, struct buffer *out)
{
    struct text request = text_between(packet.start + 1, text_end(packet) - TRAILER);
    struct text digits = text_after(packet, packet.length - 2);
    uint64_t checksum;
    bool is_intact = text_take_hex(&digits, &checksum) && digits.length == 0 &&
                     (char)checksum == checksum_of(request);
    if (!session->omits_acknowledgements)
        buffer_add_char(out, is_intact ? '+' : '-');
    if (!is_intact)
        return;
    session->reply.length = 0;
    gdb_answer(session, request);
    if (session->console.length > 0)
        send_console(session, out);
    if (!text_is(request, "k"))
        send_packet(&session->reply, out);
}

void gdb_receive(struct gdb_session *session, struct text bytes, struct buffer *out)
{
    struct buffer *packet = &session->packet;
    for (size_t i = 0; i < bytes.length && !session->has_ended; i++) {
        char c = bytes.start[i];
        // A '$' within a packet is always escaped. One that is too long is dropped.
        if (c == '$' || packet->length > GDB_PACKET_SIZE + TRAILER)
            packet->length = 0;
        if (c == '$' || packet->length > 0)
            buffer_add_char(packet, c);
        else if (c == '-' && !session->omits_acknowledgements)
            send_packet(&session->reply, out);
        if (packet->length > TRAILER && packet->bytes[packet->length - TRAILER] == '#') {
            take_packet(session, buffer_text(packet), out);
            packet->length = 0;
        }
    }
    out->failed |= packet->failed || session->scratch.failed || session->console.failed;
}

void gdb_session_free(struct gdb_session *session)
{
    buffer_free(&session->packet);
    buffer_free(&session->reply);
    buffer_free(&session->console);
    buffer_free(&session->scratch);
    free(session->points.items);
}
