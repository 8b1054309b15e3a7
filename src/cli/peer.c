#include "cli/peer.h"

#include "base/text.h"

#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

// The fields of a row of /proc/net/tcp.
enum {
    LOCAL_ADDRESS = 1,
    REMOTE_ADDRESS = 2,
    USER = 7,
    INODE = 9,
    FIELD_COUNT,
};

struct socket_table {
    const char *path;
    bool is_ipv6; // such a socket reaches 127.0.0.1 as ::ffff:127.0.0.1
};

// The kernel prints each word of an address as it lies in memory.
static bool is_address(struct text field, const struct sockaddr_in *address, bool is_ipv6)
{
    char words[48];
    int length = is_ipv6 ? sprintf(words, "%016X%08X", 0, htonl(0xffff)) : 0;
    sprintf(words + length, "%08X:%04X", address->sin_addr.s_addr, ntohs(address->sin_port));
    return text_is(field, words);
}

static bool has_own_socket(struct socket_table table, const struct sockaddr_in *local,
                           const struct sockaddr_in *remote)
{
    FILE *file = fopen(table.path, "re");
    if (!file)
        return false;
    bool is_found = false;
    for (char row[512]; !is_found && fgets(row, sizeof row, file);) {
        struct text rest = text_trim(text_of(row)), fields[FIELD_COUNT];
        size_t count = 0;
        while (count < FIELD_COUNT && text_take_word(&rest, &fields[count]))
            count++;
        uint64_t user;
        // A socket that its process has closed has no inode, and may be listed as root's.
        is_found = count == FIELD_COUNT &&
                   is_address(fields[LOCAL_ADDRESS], local, table.is_ipv6) &&
                   is_address(fields[REMOTE_ADDRESS], remote, table.is_ipv6) &&
                   !text_is(fields[INODE], "0") && text_take_decimal(&fields[USER], &user) &&
                   user == geteuid();
    }
    fclose(file);
    return is_found;
}

// SO_PEERCRED answers only for Unix sockets.
bool peer_is_own_user(int connection)
{
    struct sockaddr_in ours = {0}, theirs = {0};
    socklen_t size = sizeof ours;
    return getsockname(connection, (struct sockaddr *)&ours, &size) == 0 &&
           getpeername(connection, (struct sockaddr *)&theirs, &size) == 0 &&
           (has_own_socket((struct socket_table){"/proc/net/tcp", false}, &theirs, &ours) ||
            has_own_socket((struct socket_table){"/proc/net/tcp6", true}, &theirs, &ours));
}
