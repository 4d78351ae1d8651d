/*
 * Two of nvlsim's link ends exchange writes over a wire that flips bits, and a scoreboard checks
 * what arrives. Then the program plays a GPU on a fabric. It checks itself, and exits 0 if all is well.
 *
 *     cc example.c $(pkg-config --cflags --libs nvlsim)
 */
#include <nvlsim.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s is false\n%s\n", __LINE__, #condition, nvlsim_last_error()); \
            exit(1); \
        } \
    } while (0)
#define TRY(call) EXPECT((call) == NVLSIM_OK)

enum { FLIT = 16, DATA = 64, WRITES = 200, MEMORY = 0x1000000 };

static nvlsim_transaction request(nvlsim_command command, uint32_t number) {
    nvlsim_transaction transaction;
    memset(&transaction, 0, sizeof transaction);
    transaction.command = command;
    transaction.destination = 1;
    transaction.tag = number;
    transaction.address = MEMORY + number * DATA;
    transaction.length = DATA;
    return transaction;
}

static void blocks(const nvlsim_protocol *protocol) {
    float operands[4] = {1e8f, 1, -1e8f, 1}, sum;
    uint64_t crc;

    TRY(nvlsim_protocol_checksum(protocol, (const uint8_t *)"123456789", 9, &crc));
    EXPECT(crc == 0x17c7bc0);

    TRY(nvlsim_reduce(NVLSIM_FLOAT, NVLSIM_SUM, NVLSIM_ACCUMULATE_EXACT, (const uint8_t *)operands, 4,
                      sizeof sum, (uint8_t *)&sum));
    EXPECT(sum == 2);
}

static void mistakes(nvlsim_protocol *protocol) {
    nvlsim_allocator *allocator;

    EXPECT(nvlsim_allocator_new("slip", 4, 1, 0, &allocator) == NVLSIM_BAD_ARGUMENT);
    EXPECT(allocator == NULL && strstr(nvlsim_last_error(), "islip"));
    EXPECT(nvlsim_allocator_reset(allocator) == NVLSIM_NULL_ARGUMENT);
    EXPECT(nvlsim_allocator_reset((nvlsim_allocator *)protocol) == NVLSIM_BAD_HANDLE);
}

/* Whether the scoreboard passes the link. With `bug`, the monitor corrupts one write. */
static uint32_t noisy_link(const nvlsim_protocol *protocol, int bug) {
    static const char bench[] =
        "device = 'link'\n"
        "port = [{ name = 'send', direction = 'in', carries = 'transactions' },\n"
        "        { name = 'deliver', direction = 'out', carries = 'transactions' }]";
    nvlsim_scoreboard *scoreboard;
    nvlsim_link *near, *far;
    uint8_t forward[FLIT] = {0}, back[FLIT] = {0}, next[FLIT], data[DATA];
    uint32_t send, deliver, sent = 0, received = 0, taken, flits, passed, found;
    uint64_t cycle, replays;

    TRY(nvlsim_scoreboard_from_text(bench, &scoreboard));
    TRY(nvlsim_scoreboard_port(scoreboard, "send", &send));
    TRY(nvlsim_scoreboard_port(scoreboard, "deliver", &deliver));
    TRY(nvlsim_link_new(protocol, 2, 32, 32, 64, 100, &near));
    TRY(nvlsim_link_new(protocol, 2, 32, 32, 64, 100, &far));

    for (cycle = 0; received < WRITES; cycle++) {
        nvlsim_transaction write = request(NVLSIM_WRITE, sent);
        uint32_t on_wire = cycle == 0 ? 0 : FLIT;
        EXPECT(cycle < 100000);

        if (sent < WRITES) {
            memset(data, (int)sent, DATA);
            TRY(nvlsim_link_send(near, &write, data, DATA, &taken));
            if (taken) TRY(nvlsim_scoreboard_transaction(scoreboard, cycle, send, &write, data, DATA));
            sent += taken;
        }

        if (cycle % 97 == 96) forward[cycle % FLIT] ^= 1;
        TRY(nvlsim_link_step(near, back, on_wire, next, FLIT));
        TRY(nvlsim_link_step(far, forward, on_wire, back, FLIT));
        memcpy(forward, next, FLIT);

        TRY(nvlsim_link_receive(far, &write, data, DATA, &flits));
        if (flits) {
            if (bug && received == 100) write.address ^= 0x1000000;
            TRY(nvlsim_scoreboard_transaction(scoreboard, cycle, deliver, &write, data, DATA));
            TRY(nvlsim_link_release(far, write.vc, flits));
            received++;
        }
    }

    TRY(nvlsim_link_counter(near, "tx.replays", &replays));
    EXPECT(replays > 0);
    TRY(nvlsim_scoreboard_finish(scoreboard, cycle, &passed));
    TRY(nvlsim_scoreboard_next_finding(scoreboard, &found));
    EXPECT(found == !passed);
    if (found) {
        const char *field;
        TRY(nvlsim_scoreboard_finding(scoreboard, "field", &field));
        EXPECT(strcmp(field, "address") == 0);
    }
    TRY(nvlsim_free(near));
    TRY(nvlsim_free(far));
    TRY(nvlsim_free(scoreboard));
    return passed;
}

/* Sends `transaction` on GPU 0's only link, and replaces it with the answer. */
static void round_trip(nvlsim_fabric *fabric, nvlsim_link *link, nvlsim_transaction *transaction,
                       uint8_t *data) {
    uint8_t flit[FLIT];
    uint32_t sent = 0, flits = 0, cycle;

    for (cycle = 0; !flits; cycle++) {
        nvlsim_transaction answer;
        uint8_t answer_data[DATA];
        EXPECT(cycle < 100000);
        if (!sent) TRY(nvlsim_link_send(link, transaction, data, DATA, &sent));
        TRY(nvlsim_fabric_flit(fabric, 0, flit, FLIT));
        TRY(nvlsim_link_step(link, flit, FLIT, flit, FLIT));
        TRY(nvlsim_fabric_drive(fabric, 0, flit, FLIT));
        TRY(nvlsim_fabric_step(fabric));
        TRY(nvlsim_link_receive(link, &answer, answer_data, DATA, &flits));
        if (flits) {
            *transaction = answer;
            memcpy(data, answer_data, DATA);
        }
    }
    TRY(nvlsim_link_release(link, transaction->vc, flits));
}

static void open_fabric(void) {
    nvlsim_fabric *fabric;
    nvlsim_link *link;
    nvlsim_transaction transaction;
    uint8_t data[DATA] = "through a switch, to GPU 1's memory, and back";

    TRY(nvlsim_fabric_from_text("topology = { gpus = 2, links = [1] }", 0, &fabric));
    TRY(nvlsim_fabric_new_link(fabric, &link));

    transaction = request(NVLSIM_WRITE, 5);
    round_trip(fabric, link, &transaction, data);
    EXPECT(transaction.command == NVLSIM_WRITE_ACK && data[0] == 0);
    transaction = request(NVLSIM_READ, 5);
    round_trip(fabric, link, &transaction, data);
    EXPECT(strcmp((const char *)data, "through a switch, to GPU 1's memory, and back") == 0);

    TRY(nvlsim_free(link));
    TRY(nvlsim_free(fabric));
}

int main(void) {
    nvlsim_protocol *protocol;

    EXPECT(nvlsim_interface() >= NVLSIM_INTERFACE);
    TRY(nvlsim_protocol_default(&protocol));
    blocks(protocol);
    mistakes(protocol);
    EXPECT(noisy_link(protocol, 0) == 1);
    EXPECT(noisy_link(protocol, 1) == 0);
    open_fabric();
    TRY(nvlsim_free(protocol));
    printf("nvlsim %s: all checks passed\n", nvlsim_version());
    return 0;
}
