/* A libmodbus TCP server on loopback, for tests.
 *
 * It reads four lines (coils, discrete inputs, holding and input registers),
 * each a count and that many values, with -1 for a missing address. Then it
 * prints its port and serves until its input closes. */

#include <arpa/inet.h>
#include <errno.h>
#include <modbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TABLES = 4, ADDRESSES = 65536 };

/* Indexed by the code of the function that reads the table, less one. */
static int image[TABLES][ADDRESSES];
static int sizes[TABLES];

static void require(int ok, const char *doing) {
    if (!ok) {
        fprintf(stderr, "%s: %s\n", doing, modbus_strerror(errno));
        exit(1);
    }
}

static modbus_mapping_t *read_image(void) {
    for (int t = 0; t < TABLES; t++) {
        require(scanf("%d", &sizes[t]) == 1 && sizes[t] <= ADDRESSES, "reading a count");
        for (int i = 0; i < sizes[t]; i++)
            require(scanf("%d", &image[t][i]) == 1, "reading a value");
    }
    modbus_mapping_t *map = modbus_mapping_new(sizes[0], sizes[1], sizes[2], sizes[3]);
    require(map != NULL, "making the map");
    for (int i = 0; i < sizes[0]; i++) map->tab_bits[i] = image[0][i];
    for (int i = 0; i < sizes[1]; i++) map->tab_input_bits[i] = image[1][i];
    for (int i = 0; i < sizes[2]; i++) map->tab_registers[i] = image[2][i];
    for (int i = 0; i < sizes[3]; i++) map->tab_input_registers[i] = image[3][i];
    return map;
}

/* A libmodbus map has an end but no holes. */
static int touches_hole(const uint8_t *pdu) {
    int t = pdu[0] - 1;
    if (t < 0 || t >= TABLES) return 0;
    int start = pdu[1] << 8 | pdu[2], count = pdu[3] << 8 | pdu[4];
    for (int i = start; i < start + count && i < sizes[t]; i++)
        if (image[t][i] < 0) return 1;
    return 0;
}

/* Returns -1 when the client is gone. */
static int answer(modbus_t *ctx, modbus_mapping_t *map, int client) {
    uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
    modbus_set_socket(ctx, client);
    int size = modbus_receive(ctx, request);
    if (size <= 0) return size;
    if (touches_hole(request + modbus_get_header_length(ctx)))
        return modbus_reply_exception(ctx, request, MODBUS_EXCEPTION_ILLEGAL_DATA_ADDRESS);
    return modbus_reply(ctx, request, size, map);
}

int main(void) {
    modbus_mapping_t *map = read_image();
    modbus_t *ctx = modbus_new_tcp("127.0.0.1", 0);
    require(ctx != NULL, "making the context");
    int listener = modbus_tcp_listen(ctx, SOMAXCONN);
    require(listener >= 0, "listening");
    struct sockaddr_in address;
    socklen_t length = sizeof address;
    require(getsockname(listener, (struct sockaddr *)&address, &length) == 0, "finding the port");
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    fd_set watched;
    FD_ZERO(&watched);
    FD_SET(STDIN_FILENO, &watched);
    FD_SET(listener, &watched);
    for (int last = listener;;) {
        fd_set ready = watched;
        if (select(last + 1, &ready, NULL, NULL, NULL) < 0) {
            require(errno == EINTR, "waiting");
            continue;
        }
        for (int fd = 0; fd <= last; fd++) {
            if (!FD_ISSET(fd, &ready)) continue;
            if (fd == STDIN_FILENO) {
                char byte;
                if (read(fd, &byte, 1) <= 0) return 0;
            } else if (fd == listener) {
                int client = accept(listener, NULL, NULL);
                if (client < 0) continue;
                require(client < FD_SETSIZE, "taking so many connections");
                FD_SET(client, &watched);
                if (client > last) last = client;
            } else if (answer(ctx, map, fd) < 0) {
                close(fd);
                FD_CLR(fd, &watched);
            }
        }
    }
}
