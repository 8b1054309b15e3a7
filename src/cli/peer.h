// Who is at the other end of a TCP connection within this machine.
#pragma once

#include <stdbool.h>

// True only if the peer's socket is open, and belongs to this process's user.
bool peer_is_own_user(int connection);
