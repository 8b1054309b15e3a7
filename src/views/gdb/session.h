// GDB's remote serial protocol for a replayed machine: bytes in, bytes out.
#pragma once

#include "analysis/replay/threads.h"

enum {
    GDB_PACKET_SIZE = 16384
};

// Start with a zeroed session and set `machine`. gdb_session_free releases it.
struct gdb_session {
    struct machine *machine;
    bool has_ended;

    struct buffer packet;  // from its '$', while it arrives
    struct buffer reply;   // the latest, without "$" and checksum
    struct buffer console; // for the user to see before the reply
    bool omits_acknowledgements;

    bool is_lldb;
    bool has_read_register; // one by itself

    size_t current;        // the thread whose registers are read, as an index
    size_t resumed;        // the index of the thread to resume, plus 1; 0 for all
    size_t listed_threads; // so far, in answer to qfThreadInfo and qsThreadInfo
    ARRAY(struct stop_point) points;
    struct buffer scratch;
};

// Takes any piece of what GDB sends, and adds what is to be sent back.
void gdb_receive(struct gdb_session *session, struct text bytes, struct buffer *out);
void gdb_session_free(struct gdb_session *session);

// Fills in `reply` for the contents of one packet. An empty reply means "not supported".
void gdb_answer(struct gdb_session *session, struct text packet);

// The same for a "monitor" command: adds what the user is to see.
bool gdb_monitor(struct machine *machine, size_t thread, const char *command, struct buffer *out);
