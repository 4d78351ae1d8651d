/*
 * nvlsim's C interface. `make header` generates this file; docs/c-interface.md is the manual.
 *
 * - A call returns NVLSIM_OK, or a status that nvlsim_last_error() explains. Results come back
 *   through pointers. No pointer may be NULL, except that of an array of length 0.
 * - An array has the length given with it, and a string ends in a zero byte and is UTF-8. The
 *   library keeps neither after the call.
 * - A flit is its bytes in wire order: byte 0 is the top byte of the RTL's vector.
 * - A handle is checked on every call, and ends with nvlsim_free(). It needs no other handle to
 *   outlive it. Any thread may use it; calls on one handle take turns.
 */

#ifndef NVLSIM_H
#define NVLSIM_H

#include <stdint.h>

// The revision of this interface. It grows when calls are added, and no call ever changes.
#define NVLSIM_INTERFACE 1

// The data symbols of a Reed-Solomon codeword. A symbol has 10 bits.
#define NVLSIM_RS_DATA_SYMBOLS 514

// All its symbols.
#define NVLSIM_RS_CODEWORD_SYMBOLS 544

// The size of the widest flit.
#define NVLSIM_MAX_FLIT_BYTES 256

// How a call ended.
enum nvlsim_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It did its work. A mismatch in the device is a finding, not an error.
    NVLSIM_OK = 0,
    // A pointer or a handle was NULL.
    NVLSIM_NULL_ARGUMENT = 1,
    // A handle was freed, is of another kind, or never was one.
    NVLSIM_BAD_HANDLE = 2,
    // A length, name, code or value is not one that the call takes. Nothing has changed.
    NVLSIM_BAD_ARGUMENT = 3,
    // A protocol, bench or scenario could not be read, or is not valid.
    NVLSIM_BAD_FILE = 4,
    // The call makes no sense in the handle's present state.
    NVLSIM_BAD_STATE = 5,
    // A bug in nvlsim or in its build. The handle can now only be freed.
    NVLSIM_INTERNAL_ERROR = 6,
    // The caller's flits passed their CRC and broke the protocol, or a fabric has failed.
    NVLSIM_PEER_ERROR = 7,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum nvlsim_status nvlsim_status;
#else
typedef int32_t nvlsim_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a packet asks or answers.
enum nvlsim_command
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    NVLSIM_MESSAGE = 8,
    NVLSIM_READ = 9,
    NVLSIM_WRITE = 10,
    NVLSIM_STREAM_WRITE = 11,
    NVLSIM_LOAD_REDUCE = 12,
    NVLSIM_MULTICAST_STORE = 13,
    NVLSIM_READ_RESPONSE = 14,
    NVLSIM_WRITE_ACK = 15,
    NVLSIM_REDUCE_RESPONSE = 16,
    NVLSIM_MULTICAST_ACK = 17,
    NVLSIM_REDUCE = 18,
    NVLSIM_MULTICAST_REDUCE = 19,
    NVLSIM_ATOMIC = 20,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum nvlsim_command nvlsim_command;
#else
typedef uint32_t nvlsim_command;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The format of elements, which are little-endian.
enum nvlsim_element
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    NVLSIM_NO_ELEMENT = 0,
    NVLSIM_INT8 = 1,
    NVLSIM_UINT8 = 2,
    NVLSIM_INT32 = 3,
    NVLSIM_UINT32 = 4,
    NVLSIM_INT64 = 5,
    NVLSIM_UINT64 = 6,
    NVLSIM_HALF = 7,
    NVLSIM_BFLOAT16 = 8,
    NVLSIM_FLOAT = 9,
    NVLSIM_DOUBLE = 10,
    NVLSIM_F8E4M3 = 11,
    NVLSIM_F8E5M2 = 12,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum nvlsim_element nvlsim_element;
#else
typedef uint32_t nvlsim_element;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How elements combine. Only an atomic exchanges or compares.
enum nvlsim_operation
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    NVLSIM_NO_OPERATION = 0,
    NVLSIM_SUM = 1,
    NVLSIM_PROD = 2,
    NVLSIM_MIN = 3,
    NVLSIM_MAX = 4,
    NVLSIM_AND = 5,
    NVLSIM_OR = 6,
    NVLSIM_XOR = 7,
    NVLSIM_EXCHANGE = 14,
    NVLSIM_COMPARE_AND_SWAP = 15,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum nvlsim_operation nvlsim_operation;
#else
typedef uint32_t nvlsim_operation;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The precision in which a floating-point sum or product is kept.
enum nvlsim_accumulate
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    NVLSIM_ACCUMULATE_ELEMENT = 0,
    NVLSIM_ACCUMULATE_F32 = 1,
    NVLSIM_ACCUMULATE_EXACT = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum nvlsim_accumulate nvlsim_accumulate;
#else
typedef uint32_t nvlsim_accumulate;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What an encoder sends, and what a decoder finds.
enum nvlsim_item
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The decoder has nothing more.
    NVLSIM_NOTHING = 0,
    NVLSIM_IDLE = 1,
    NVLSIM_REPLAY_REQUEST = 2,
    NVLSIM_REPLAY_START = 3,
    NVLSIM_PACKET = 4,
    // A header passed its CRC.
    NVLSIM_HEADER = 5,
    // A header failed its CRC, and framing is lost until a replay starts.
    NVLSIM_BAD_CRC = 6,
    // Bits passed the CRC, and no sender produces them.
    NVLSIM_MALFORMED = 7,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum nvlsim_item nvlsim_item;
#else
typedef uint32_t nvlsim_item;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A crossbar's allocator.
typedef struct nvlsim_allocator nvlsim_allocator;

// A receiver's front end, for any bits. It checks CRCs and keeps framing. It knows nothing of
// sequence numbers, so it also finds the packets that a replay repeats.
typedef struct nvlsim_decoder nvlsim_decoder;

// Turns one direction's packets and control headers into flits, which wait to be popped.
typedef struct nvlsim_encoder nvlsim_encoder;

// A scenario's fabric with one GPU left open. The others run its workload, if it has one.
typedef struct nvlsim_fabric nvlsim_fabric;

// One end of a link: the model's transmitter and receiver, with credits and replay.
typedef struct nvlsim_link nvlsim_link;

// A wire format: the flit's width, its fields and its CRC.
typedef struct nvlsim_protocol nvlsim_protocol;

// Checks the device that a bench file describes, and the protocol on its flit ports.
typedef struct nvlsim_scoreboard nvlsim_scoreboard;

// The additive scrambler of x^58 + x^39 + 1, which is its own inverse.
typedef struct nvlsim_scrambler nvlsim_scrambler;

// What a packet says, with nothing of the wire format. Start from all zeros.
//
// Its data goes beside it as `data` and `data_bytes`: an array of at least `length` bytes, of which
// the first is that at `address`. A command without data needs none.
typedef struct {
    // The first byte's address. Except in a store, the wire widens it to whole 16-byte units.
    uint64_t address;
    // An nvlsim_command.
    uint32_t command;
    // The endpoint that sent it.
    uint32_t source;
    // The endpoint, or the multicast group, that it goes to.
    uint32_t destination;
    // Its virtual channel.
    uint32_t vc;
    // The requester's name for the transfer.
    uint32_t tag;
    // The bytes carried or asked for, or the number of stores acknowledged.
    uint32_t length;
    // An nvlsim_element, if the command computes.
    uint32_t element;
    // An nvlsim_operation, if the command computes.
    uint32_t operation;
    // In a store with holes, bit n % 8 of byte n / 8 enables data byte n. Otherwise zeros.
    uint8_t enables[16];
    // Zero.
    uint64_t reserved;
} nvlsim_transaction;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The version of nvlsim, such as "0.1.0".
const char *nvlsim_version(void);

// The library's NVLSIM_INTERFACE. A program needs at least that of the header it was built with.
uint32_t nvlsim_interface(void);

// A scrambler at the start of its sequence.
nvlsim_status nvlsim_scrambler_new(nvlsim_scrambler **scrambler);

// Scrambles the stream's next bytes in place, each from its top bit down.
nvlsim_status nvlsim_scrambler_apply(nvlsim_scrambler *scrambler,
                                     uint8_t *data,
                                     uint32_t data_bytes);

// Completes a codeword: reads its 514 data symbols, and writes the 30 of parity after them.
nvlsim_status nvlsim_rs_encode(uint16_t *codeword, uint32_t symbols);

// Corrects a codeword in place. `corrected` is how many symbols were wrong, or -1 if they are
// too many, and the codeword is left alone.
nvlsim_status nvlsim_rs_decode(uint16_t *codeword, uint32_t symbols, int32_t *corrected);

// The allocator "islip", "pim", "wavefront" or "oldest". Only the first two take more than one
// iteration, and only "pim" draws on the seed.
nvlsim_status nvlsim_allocator_new(const char *name,
                                   uint32_t ports,
                                   uint32_t iterations,
                                   uint64_t seed,
                                   nvlsim_allocator **allocator);

// One cycle's grants. A matrix has bit n = input * ports + output for each pair, which is bit
// n % 8 of byte n / 8. It may be padded with zeros.
nvlsim_status nvlsim_allocator_step(nvlsim_allocator *allocator,
                                    const uint8_t *requests,
                                    uint8_t *grants,
                                    uint32_t matrix_bytes);

// Returns the allocator to the state that it was made in.
nvlsim_status nvlsim_allocator_reset(nvlsim_allocator *allocator);

// The reduction ALU. Combines `operand_count` operands, which lie end to end, element by element
// and from first to last. Each has `operand_bytes`, and so has the result.
nvlsim_status nvlsim_reduce(uint32_t element,
                            uint32_t operation,
                            uint32_t accumulate,
                            const uint8_t *operands,
                            uint32_t operand_count,
                            uint32_t operand_bytes,
                            uint8_t *result);

// A decoder that takes its first flit for a header.
nvlsim_status nvlsim_decoder_new(const nvlsim_protocol *protocol, nvlsim_decoder **decoder);

// Reads the next flit. What it finds waits for nvlsim_decoder_next().
nvlsim_status nvlsim_decoder_push(nvlsim_decoder *decoder,
                                  const uint8_t *flit,
                                  uint32_t flit_bytes);

// Moves on to the oldest thing found, and gives its nvlsim_item, or NVLSIM_NOTHING.
nvlsim_status nvlsim_decoder_next(nvlsim_decoder *decoder, uint32_t *item);

// After NVLSIM_HEADER: its acknowledgement, and the whole count of credits on one channel.
nvlsim_status nvlsim_decoder_status(const nvlsim_decoder *decoder,
                                    uint32_t *ack,
                                    uint32_t *credit_vc,
                                    uint32_t *credits);

// After NVLSIM_REPLAY_START: the sequence number of the next packet.
nvlsim_status nvlsim_decoder_sequence(const nvlsim_decoder *decoder, uint32_t *number);

// After NVLSIM_PACKET: the packet. The rest of `data` is zeroed.
nvlsim_status nvlsim_decoder_transaction(const nvlsim_decoder *decoder,
                                         nvlsim_transaction *transaction,
                                         uint8_t *data,
                                         uint32_t data_bytes);

// After NVLSIM_BAD_CRC: the CRC of the bits that arrived, and what the field held.
nvlsim_status nvlsim_decoder_crc(const nvlsim_decoder *decoder,
                                 uint64_t *expected,
                                 uint64_t *actual);

// After NVLSIM_MALFORMED: the field and its value, in words. They last until the decoder moves on.
nvlsim_status nvlsim_decoder_reason(const nvlsim_decoder *decoder, const char **reason);

// An encoder at the start of a stream, with a status of zeros.
nvlsim_status nvlsim_encoder_new(const nvlsim_protocol *protocol, nvlsim_encoder **encoder);

// Sets what the following headers say of the reverse direction: the next sequence number that
// is expected, and the credits ever returned on one channel.
nvlsim_status nvlsim_encoder_set_status(nvlsim_encoder *encoder,
                                        uint32_t ack,
                                        uint32_t credit_vc,
                                        uint32_t credits);

// Encodes a packet.
nvlsim_status nvlsim_encoder_packet(nvlsim_encoder *encoder,
                                    const nvlsim_transaction *transaction,
                                    const uint8_t *data,
                                    uint32_t data_bytes);

// Encodes NVLSIM_IDLE, NVLSIM_REPLAY_REQUEST or NVLSIM_REPLAY_START. `number` is the sequence
// number at which a replay starts, and otherwise 0.
nvlsim_status nvlsim_encoder_control(nvlsim_encoder *encoder, uint32_t item, uint32_t number);

// Takes the oldest flit. `found` is 1, or 0 if none waits.
nvlsim_status nvlsim_encoder_pop(nvlsim_encoder *encoder,
                                 uint8_t *flit,
                                 uint32_t flit_bytes,
                                 uint32_t *found);

// The fabric of a scenario file, with the caller in the place of `gpu`.
nvlsim_status nvlsim_fabric_from_file(const char *path, uint32_t gpu, nvlsim_fabric **fabric);

// The same, for the text of a scenario.
nvlsim_status nvlsim_fabric_from_text(const char *text, uint32_t gpu, nvlsim_fabric **fabric);

// A new handle for the wire format of its links.
nvlsim_status nvlsim_fabric_protocol(const nvlsim_fabric *fabric, nvlsim_protocol **protocol);

// How many links the open GPU has. They count from 0.
nvlsim_status nvlsim_fabric_links(const nvlsim_fabric *fabric, uint32_t *links);

// `leads` is 1 if a request for `gpu` may leave by `link`, and otherwise 0.
nvlsim_status nvlsim_fabric_leads_to(const nvlsim_fabric *fabric,
                                     uint32_t link,
                                     uint32_t gpu,
                                     uint32_t *leads);

// What the open GPU's link ends must match: an argument of nvlsim_link_new() or of
// nvlsim_link_set_credits(), such as "far_buffer_flits".
nvlsim_status nvlsim_fabric_link_parameter(const nvlsim_fabric *fabric,
                                           const char *name,
                                           uint64_t *value);

// A link end that matches, for a caller with no link layer of its own. The caller wires it.
nvlsim_status nvlsim_fabric_new_link(const nvlsim_fabric *fabric, nvlsim_link **link);

// Gives the flit that the open GPU sends on `link` in the next step. Otherwise it sends none.
nvlsim_status nvlsim_fabric_drive(nvlsim_fabric *fabric,
                                  uint32_t link,
                                  const uint8_t *flit,
                                  uint32_t flit_bytes);

// Runs one flit cycle. If the open GPU has broken the protocol, or the fabric has failed, this and
// every later step gives NVLSIM_PEER_ERROR, and the fabric stands still.
nvlsim_status nvlsim_fabric_step(nvlsim_fabric *fabric);

// The flit that the open GPU got on `link` in the last step, or an idle before the first.
nvlsim_status nvlsim_fabric_flit(const nvlsim_fabric *fabric,
                                 uint32_t link,
                                 uint8_t *flit,
                                 uint32_t flit_bytes);

// `done` is 1 once the other GPUs have finished their workload, no packet is left, and the open
// GPU has answered every request and returned every credit. Otherwise it is 0.
nvlsim_status nvlsim_fabric_is_done(const nvlsim_fabric *fabric, uint32_t *done);

// Reads another GPU's memory, in no time and with no packet.
nvlsim_status nvlsim_fabric_peek(const nvlsim_fabric *fabric,
                                 uint32_t gpu,
                                 uint64_t address,
                                 uint8_t *data,
                                 uint32_t data_bytes);

// A counter of the report, such as "sw0.port3.rx.packets". It takes as long as the report.
nvlsim_status nvlsim_fabric_counter(const nvlsim_fabric *fabric, const char *name, uint64_t *value);

// The run so far, in the form of `nvlsim run --json`. The text lasts until the next report.
nvlsim_status nvlsim_fabric_report(nvlsim_fabric *fabric, const char **json);

// Ends a handle of any kind. NULL is ignored.
nvlsim_status nvlsim_free(void *handle);

// A link end that is trained and has all its credits. `buffer_flits` is its own receive buffer for
// each channel, and `far_buffer_flits` the other end's.
nvlsim_status nvlsim_link_new(const nvlsim_protocol *protocol,
                              uint32_t vcs,
                              uint32_t buffer_flits,
                              uint32_t far_buffer_flits,
                              uint32_t replay_flits,
                              uint32_t replay_timeout_cycles,
                              nvlsim_link **link);

// Resets the link, and gives it another kind of credit: one for `credit_flits` flits, and pools
// that the channels of this end, and of the other, share. A new link has 1, 0 and 0.
nvlsim_status nvlsim_link_set_credits(nvlsim_link *link,
                                      uint32_t credit_flits,
                                      uint32_t shared_flits,
                                      uint32_t far_shared_flits);

// One cycle: takes the flit that arrives, or none if `rx_bytes` is 0, and gives the flit that
// leaves. What arrives shows in the next cycle's flit at the earliest.
//
// The first time that the peer breaks the protocol, the step is taken and its status is
// NVLSIM_PEER_ERROR. From then until a reset, nothing more is received.
nvlsim_status nvlsim_link_step(nvlsim_link *link,
                               const uint8_t *rx,
                               uint32_t rx_bytes,
                               uint8_t *tx,
                               uint32_t tx_bytes);

// `can` is 1 if nvlsim_link_send() would take the transaction now, and otherwise 0.
nvlsim_status nvlsim_link_can_send(const nvlsim_link *link,
                                   const nvlsim_transaction *transaction,
                                   const uint8_t *data,
                                   uint32_t data_bytes,
                                   uint32_t *can);

// Offers a packet, which starts in the next step's flit. `sent` is 1, or 0 if it must be offered
// again: the wire is busy, or credits or replay room are short.
nvlsim_status nvlsim_link_send(nvlsim_link *link,
                               const nvlsim_transaction *transaction,
                               const uint8_t *data,
                               uint32_t data_bytes,
                               uint32_t *sent);

// Takes the oldest packet that has arrived, and zeroes the rest of `data`. `flits` is the buffer
// space that it holds until nvlsim_link_release(), or 0 if there is no packet.
nvlsim_status nvlsim_link_receive(nvlsim_link *link,
                                  nvlsim_transaction *transaction,
                                  uint8_t *data,
                                  uint32_t data_bytes,
                                  uint32_t *flits);

// Frees the buffer space of one packet that was received on `vc`, and sends its credits back.
nvlsim_status nvlsim_link_release(nvlsim_link *link, uint32_t vc, uint32_t flits);

// The counter "tx.packets", "tx.flits", "tx.control_flits", "tx.replay_flits", "tx.replays",
// "tx.timeouts", "rx.packets" or "rx.crc_errors".
nvlsim_status nvlsim_link_counter(const nvlsim_link *link, const char *name, uint64_t *value);

// Makes the link as new, its counters too.
nvlsim_status nvlsim_link_reset(nvlsim_link *link);

// nvlsim's own format.
nvlsim_status nvlsim_protocol_default(nvlsim_protocol **protocol);

// Reads a protocol file.
nvlsim_status nvlsim_protocol_from_file(const char *path, nvlsim_protocol **protocol);

// Parses the text of a protocol file.
nvlsim_status nvlsim_protocol_from_text(const char *text, nvlsim_protocol **protocol);

// The size of a flit.
nvlsim_status nvlsim_protocol_flit_bytes(const nvlsim_protocol *protocol, uint32_t *flit_bytes);

// The width of sequence numbers.
nvlsim_status nvlsim_protocol_sequence_bits(const nvlsim_protocol *protocol,
                                            uint32_t *sequence_bits);

// The lowest bit and the width of a field such as "tag", in the RTL's vector.
nvlsim_status nvlsim_protocol_field(const nvlsim_protocol *protocol,
                                    const char *name,
                                    uint32_t *low,
                                    uint32_t *width);

// What the CRC field of `header` must hold. `payload` is the whole flits that it covers: the
// previous packet's after their header, or its own, as the protocol says.
nvlsim_status nvlsim_protocol_crc(const nvlsim_protocol *protocol,
                                  const uint8_t *payload,
                                  uint32_t payload_bytes,
                                  const uint8_t *header,
                                  uint32_t flit_bytes,
                                  uint64_t *crc);

// The protocol's CRC of plain bytes.
nvlsim_status nvlsim_protocol_checksum(const nvlsim_protocol *protocol,
                                       const uint8_t *data,
                                       uint32_t data_bytes,
                                       uint64_t *crc);

// A scoreboard for a bench file.
nvlsim_status nvlsim_scoreboard_from_file(const char *path, nvlsim_scoreboard **scoreboard);

// A scoreboard for the text of a bench file.
nvlsim_status nvlsim_scoreboard_from_text(const char *text, nvlsim_scoreboard **scoreboard);

// A new handle for the bench's protocol.
nvlsim_status nvlsim_scoreboard_protocol(const nvlsim_scoreboard *scoreboard,
                                         nvlsim_protocol **protocol);

// The number of the port with this name. Ports count from 0 in the order of the bench file.
nvlsim_status nvlsim_scoreboard_port(const nvlsim_scoreboard *scoreboard,
                                     const char *name,
                                     uint32_t *port);

// Every event before `cycle` has been told. A cycle is otherwise judged at the next later event.
nvlsim_status nvlsim_scoreboard_advance(nvlsim_scoreboard *scoreboard, uint64_t cycle);

// The device is in reset on `cycle`, and what it held is gone.
nvlsim_status nvlsim_scoreboard_reset(nvlsim_scoreboard *scoreboard, uint64_t cycle);

// Ends the run, which may add findings. `passed` is 1, or 0 if there was a finding, if nothing was
// compared, or if a packet is outstanding.
nvlsim_status nvlsim_scoreboard_finish(nvlsim_scoreboard *scoreboard,
                                       uint64_t cycle,
                                       uint32_t *passed);

// After the end: the verdict and the waivers' use, in words. They last as long as the handle.
nvlsim_status nvlsim_scoreboard_summary(const nvlsim_scoreboard *scoreboard, const char **summary);

// After the end: the total "compared", "outstanding", "findings" or "waived".
nvlsim_status nvlsim_scoreboard_total(const nvlsim_scoreboard *scoreboard,
                                      const char *name,
                                      uint64_t *value);

// Moves on to the oldest finding not yet seen. `found` is 1, or 0 if there is none.
nvlsim_status nvlsim_scoreboard_next_finding(nvlsim_scoreboard *scoreboard, uint32_t *found);

// That finding's whole "message", or its "rule", "cycle", "port", "packet", "field", "expected",
// "actual", "note" or "before". The text lasts until the scoreboard moves on to another.
nvlsim_status nvlsim_scoreboard_finding(const nvlsim_scoreboard *scoreboard,
                                        const char *part,
                                        const char **text);

// A flit crossed `port` on `cycle`.
//
// For this and the other events, cycles must not go back, and those of one cycle may come in any
// order. One that its port cannot carry is a finding of the rule `bad-event`.
nvlsim_status nvlsim_scoreboard_flit(nvlsim_scoreboard *scoreboard,
                                     uint64_t cycle,
                                     uint32_t port,
                                     const uint8_t *flit,
                                     uint32_t flit_bytes);

// A whole packet crossed, as the bench's own monitor decoded it.
nvlsim_status nvlsim_scoreboard_transaction(nvlsim_scoreboard *scoreboard,
                                            uint64_t cycle,
                                            uint32_t port,
                                            const nvlsim_transaction *transaction,
                                            const uint8_t *data,
                                            uint32_t data_bytes);

// `count` credits came back on a channel.
nvlsim_status nvlsim_scoreboard_credit(nvlsim_scoreboard *scoreboard,
                                       uint64_t cycle,
                                       uint32_t port,
                                       uint32_t vc,
                                       uint32_t count);

// An allocator had these requests, laid out as for nvlsim_allocator_step().
nvlsim_status nvlsim_scoreboard_requests(nvlsim_scoreboard *scoreboard,
                                         uint64_t cycle,
                                         uint32_t port,
                                         const uint8_t *matrix,
                                         uint32_t matrix_bytes);

// It gave these grants.
nvlsim_status nvlsim_scoreboard_grants(nvlsim_scoreboard *scoreboard,
                                       uint64_t cycle,
                                       uint32_t port,
                                       const uint8_t *matrix,
                                       uint32_t matrix_bytes);

// A reduction unit took all the operands of one reduction, laid out as for nvlsim_reduce().
nvlsim_status nvlsim_scoreboard_operands(nvlsim_scoreboard *scoreboard,
                                         uint64_t cycle,
                                         uint32_t port,
                                         uint32_t element,
                                         uint32_t operation,
                                         uint32_t accumulate,
                                         const uint8_t *operands,
                                         uint32_t operand_count,
                                         uint32_t operand_bytes);

// It gave this result.
nvlsim_status nvlsim_scoreboard_result(nvlsim_scoreboard *scoreboard,
                                       uint64_t cycle,
                                       uint32_t port,
                                       const uint8_t *result,
                                       uint32_t result_bytes);

// A signal of the port was X or Z when it mattered.
nvlsim_status nvlsim_scoreboard_unknown(nvlsim_scoreboard *scoreboard,
                                        uint64_t cycle,
                                        uint32_t port,
                                        const char *signal);

// Why this thread's last failed call failed, or "". It lasts until the thread's next failure.
const char *nvlsim_last_error(void);

// The name of a status, such as "bad-argument", or "unknown".
const char *nvlsim_status_name(int32_t status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NVLSIM_H */
