// nvlsim for SystemVerilog benches: DPI-C imports of libnvlsim, and classes over them.
// docs/c-interface.md is the manual, and nvlsim.h describes each call.
//
// The imports are the C functions themselves. On a little-endian host a packed vector is an array
// of bytes with byte n in bits [8*n +: 8], and a packed struct is a C struct with its fields in
// reverse. So nothing has to be compiled between the simulator and the library.

// The most data in a packet or an operand, the most ports of an allocator, and the most bytes of
// all the operands of a reduction or of a run of flits.
`ifndef NVLSIM_MAX_DATA_BYTES
`define NVLSIM_MAX_DATA_BYTES 256
`endif
`ifndef NVLSIM_MAX_PORTS
`define NVLSIM_MAX_PORTS 72
`endif
`ifndef NVLSIM_MAX_BYTES
`define NVLSIM_MAX_BYTES 4096
`endif

// verilator lint_off DECLFILENAME
// verilator lint_off UNUSEDPARAM
// verilator lint_off UNUSEDSIGNAL
// verilator lint_off VARHIDDEN
package nvlsim_pkg;

  localparam int unsigned NVLSIM_INTERFACE = 1;
  localparam int unsigned NVLSIM_MAX_FLIT_BYTES = 256;
  localparam int unsigned NVLSIM_MAX_DATA_BYTES = `NVLSIM_MAX_DATA_BYTES;
  localparam int unsigned NVLSIM_RS_DATA_SYMBOLS = 514;
  localparam int unsigned NVLSIM_RS_CODEWORD_SYMBOLS = 544;

  // What an import returns.
  typedef enum int {
    NVLSIM_OK = 0,
    NVLSIM_NULL_ARGUMENT = 1,
    NVLSIM_BAD_HANDLE = 2,
    NVLSIM_BAD_ARGUMENT = 3,
    NVLSIM_BAD_FILE = 4,
    NVLSIM_BAD_STATE = 5,
    NVLSIM_INTERNAL_ERROR = 6,
    NVLSIM_PEER_ERROR = 7
  } nvlsim_status_e;

  typedef enum bit [31:0] {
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
    NVLSIM_ATOMIC = 20
  } nvlsim_command_e;

  typedef enum bit [31:0] {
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
    NVLSIM_F8E5M2 = 12
  } nvlsim_element_e;

  typedef enum bit [31:0] {
    NVLSIM_NO_OPERATION = 0,
    NVLSIM_SUM = 1,
    NVLSIM_PROD = 2,
    NVLSIM_MIN = 3,
    NVLSIM_MAX = 4,
    NVLSIM_AND = 5,
    NVLSIM_OR = 6,
    NVLSIM_XOR = 7,
    NVLSIM_EXCHANGE = 14,
    NVLSIM_COMPARE_AND_SWAP = 15
  } nvlsim_operation_e;

  typedef enum bit [31:0] {
    NVLSIM_ACCUMULATE_ELEMENT = 0,
    NVLSIM_ACCUMULATE_F32 = 1,
    NVLSIM_ACCUMULATE_EXACT = 2
  } nvlsim_accumulate_e;

  // What an encoder sends, and what a decoder finds.
  typedef enum bit [31:0] {
    NVLSIM_NOTHING = 0,
    NVLSIM_IDLE = 1,
    NVLSIM_REPLAY_REQUEST = 2,
    NVLSIM_REPLAY_START = 3,
    NVLSIM_PACKET = 4,
    NVLSIM_HEADER = 5,
    NVLSIM_BAD_CRC = 6,
    NVLSIM_MALFORMED = 7
  } nvlsim_item_e;

  // A flit as the RTL has it, in the low bits: pass nvlsim_flit_t'(flit).
  typedef bit [8*NVLSIM_MAX_FLIT_BYTES-1:0] nvlsim_flit_t;
  // The same with X and Z, for a scoreboard to report.
  typedef logic [8*NVLSIM_MAX_FLIT_BYTES-1:0] nvlsim_pins_t;
  // Byte n is bits [8*n +: 8], so element 0 is lowest.
  typedef bit [8*NVLSIM_MAX_DATA_BYTES-1:0] nvlsim_data_t;
  typedef bit [8*`NVLSIM_MAX_BYTES-1:0] nvlsim_bytes_t;
  // Bit input * ports + output.
  typedef bit [`NVLSIM_MAX_PORTS*`NVLSIM_MAX_PORTS-1:0] nvlsim_matrix_t;
  // The first symbol sent is [0], and each has 10 bits.
  typedef bit [NVLSIM_RS_CODEWORD_SYMBOLS-1:0][15:0] nvlsim_symbols_t;

  typedef struct packed {
    nvlsim_data_t data;  // From `address` up.
    bit [63:0] reserved;  // Zero.
    bit [127:0] enables;  // For a store with holes, bit n enables byte n of `data`. Otherwise zero.
    nvlsim_operation_e operation;
    nvlsim_element_e element;
    bit [31:0] length;  // The bytes carried or asked for, or the stores acknowledged.
    bit [31:0] tag;
    bit [31:0] vc;
    bit [31:0] destination;
    bit [31:0] source;
    nvlsim_command_e command;
    bit [63:0] address;
  } nvlsim_transaction_t;

  // The C struct: a transaction without its data, which the imports take beside it.
  typedef bit [511:0] nvlsim_fields_t;

  import "DPI-C" function string nvlsim_version();
  import "DPI-C" function int unsigned nvlsim_interface();
  import "DPI-C" function string nvlsim_last_error();
  import "DPI-C" function string nvlsim_status_name(int status);
  import "DPI-C" function int nvlsim_free(chandle handle);

  import "DPI-C" function int nvlsim_protocol_default(output chandle protocol);
  import "DPI-C" function int nvlsim_protocol_from_file(string path, output chandle protocol);
  import "DPI-C" function int nvlsim_protocol_from_text(string text, output chandle protocol);
  import "DPI-C" function int nvlsim_protocol_flit_bytes(
      chandle protocol, output int unsigned flit_bytes);
  import "DPI-C" function int nvlsim_protocol_sequence_bits(
      chandle protocol, output int unsigned sequence_bits);
  import "DPI-C" function int nvlsim_protocol_field(
      chandle protocol, string name, output int unsigned low, output int unsigned width);
  import "DPI-C" function int nvlsim_protocol_crc(
      chandle protocol, nvlsim_bytes_t payload, int unsigned payload_bytes, nvlsim_flit_t header,
      int unsigned flit_bytes, output longint unsigned crc);
  import "DPI-C" function int nvlsim_protocol_checksum(
      chandle protocol, nvlsim_bytes_t data, int unsigned data_bytes, output longint unsigned crc);

  import "DPI-C" function int nvlsim_encoder_new(chandle protocol, output chandle encoder);
  import "DPI-C" function int nvlsim_encoder_set_status(
      chandle encoder, int unsigned ack, int unsigned credit_vc, int unsigned credits);
  import "DPI-C" function int nvlsim_encoder_packet(
      chandle encoder, nvlsim_fields_t transaction, nvlsim_data_t data, int unsigned data_bytes);
  import "DPI-C" function int nvlsim_encoder_control(
      chandle encoder, int unsigned item, int unsigned number);
  import "DPI-C" function int nvlsim_encoder_pop(
      chandle encoder, inout nvlsim_flit_t flit, input int unsigned flit_bytes,
      output int unsigned found);

  import "DPI-C" function int nvlsim_decoder_new(chandle protocol, output chandle decoder);
  import "DPI-C" function int nvlsim_decoder_push(
      chandle decoder, nvlsim_flit_t flit, int unsigned flit_bytes);
  import "DPI-C" function int nvlsim_decoder_next(chandle decoder, output int unsigned item);
  import "DPI-C" function int nvlsim_decoder_status(
      chandle decoder, output int unsigned ack, output int unsigned credit_vc,
      output int unsigned credits);
  import "DPI-C" function int nvlsim_decoder_sequence(chandle decoder, output int unsigned number);
  import "DPI-C" function int nvlsim_decoder_transaction(
      chandle decoder, output nvlsim_fields_t transaction, inout nvlsim_data_t data,
      input int unsigned data_bytes);
  import "DPI-C" function int nvlsim_decoder_crc(
      chandle decoder, output longint unsigned expected, output longint unsigned actual);
  import "DPI-C" function int nvlsim_decoder_reason(chandle decoder, output string reason);

  import "DPI-C" function int nvlsim_link_new(
      chandle protocol, int unsigned vcs, int unsigned buffer_flits, int unsigned far_buffer_flits,
      int unsigned replay_flits, int unsigned replay_timeout_cycles, output chandle link);
  import "DPI-C" function int nvlsim_link_set_credits(
      chandle link, int unsigned credit_flits, int unsigned shared_flits,
      int unsigned far_shared_flits);
  import "DPI-C" function int nvlsim_link_step(
      chandle link, nvlsim_flit_t rx, int unsigned rx_bytes, inout nvlsim_flit_t tx,
      input int unsigned tx_bytes);
  import "DPI-C" function int nvlsim_link_can_send(
      chandle link, nvlsim_fields_t transaction, nvlsim_data_t data, int unsigned data_bytes,
      output int unsigned can);
  import "DPI-C" function int nvlsim_link_send(
      chandle link, nvlsim_fields_t transaction, nvlsim_data_t data, int unsigned data_bytes,
      output int unsigned sent);
  import "DPI-C" function int nvlsim_link_receive(
      chandle link, output nvlsim_fields_t transaction, inout nvlsim_data_t data,
      input int unsigned data_bytes, output int unsigned flits);
  import "DPI-C" function int nvlsim_link_release(
      chandle link, int unsigned vc, int unsigned flits);
  import "DPI-C" function int nvlsim_link_counter(
      chandle link, string name, output longint unsigned value);
  import "DPI-C" function int nvlsim_link_reset(chandle link);

  import "DPI-C" function int nvlsim_scrambler_new(output chandle scrambler);
  import "DPI-C" function int nvlsim_scrambler_apply(
      chandle scrambler, inout nvlsim_bytes_t data, input int unsigned data_bytes);
  import "DPI-C" function int nvlsim_rs_encode(
      inout nvlsim_symbols_t codeword, input int unsigned symbols);
  import "DPI-C" function int nvlsim_rs_decode(
      inout nvlsim_symbols_t codeword, input int unsigned symbols, output int corrected);
  import "DPI-C" function int nvlsim_allocator_new(
      string name, int unsigned ports, int unsigned iterations, longint unsigned seed,
      output chandle allocator);
  import "DPI-C" function int nvlsim_allocator_step(
      chandle allocator, nvlsim_matrix_t requests, output nvlsim_matrix_t grants,
      input int unsigned matrix_bytes);
  import "DPI-C" function int nvlsim_allocator_reset(chandle allocator);
  import "DPI-C" function int nvlsim_reduce(
      int unsigned element, int unsigned operation, int unsigned accumulate,
      nvlsim_bytes_t operands, int unsigned operand_count, int unsigned operand_bytes,
      inout nvlsim_data_t result);

  import "DPI-C" function int nvlsim_scoreboard_from_file(string path, output chandle scoreboard);
  import "DPI-C" function int nvlsim_scoreboard_from_text(string text, output chandle scoreboard);
  import "DPI-C" function int nvlsim_scoreboard_protocol(
      chandle scoreboard, output chandle protocol);
  import "DPI-C" function int nvlsim_scoreboard_port(
      chandle scoreboard, string name, output int unsigned port);
  import "DPI-C" function int nvlsim_scoreboard_flit(
      chandle scoreboard, longint unsigned cycle, int unsigned port, nvlsim_flit_t flit,
      int unsigned flit_bytes);
  import "DPI-C" function int nvlsim_scoreboard_transaction(
      chandle scoreboard, longint unsigned cycle, int unsigned port, nvlsim_fields_t transaction,
      nvlsim_data_t data, int unsigned data_bytes);
  import "DPI-C" function int nvlsim_scoreboard_credit(
      chandle scoreboard, longint unsigned cycle, int unsigned port, int unsigned vc,
      int unsigned count);
  import "DPI-C" function int nvlsim_scoreboard_requests(
      chandle scoreboard, longint unsigned cycle, int unsigned port, nvlsim_matrix_t matrix,
      int unsigned matrix_bytes);
  import "DPI-C" function int nvlsim_scoreboard_grants(
      chandle scoreboard, longint unsigned cycle, int unsigned port, nvlsim_matrix_t matrix,
      int unsigned matrix_bytes);
  import "DPI-C" function int nvlsim_scoreboard_operands(
      chandle scoreboard, longint unsigned cycle, int unsigned port, int unsigned element,
      int unsigned operation, int unsigned accumulate, nvlsim_bytes_t operands,
      int unsigned operand_count, int unsigned operand_bytes);
  import "DPI-C" function int nvlsim_scoreboard_result(
      chandle scoreboard, longint unsigned cycle, int unsigned port, nvlsim_data_t result,
      int unsigned result_bytes);
  import "DPI-C" function int nvlsim_scoreboard_unknown(
      chandle scoreboard, longint unsigned cycle, int unsigned port, string signal);
  import "DPI-C" function int nvlsim_scoreboard_advance(chandle scoreboard, longint unsigned cycle);
  import "DPI-C" function int nvlsim_scoreboard_reset(chandle scoreboard, longint unsigned cycle);
  import "DPI-C" function int nvlsim_scoreboard_finish(
      chandle scoreboard, longint unsigned cycle, output int unsigned passed);
  import "DPI-C" function int nvlsim_scoreboard_summary(chandle scoreboard, output string summary);
  import "DPI-C" function int nvlsim_scoreboard_total(
      chandle scoreboard, string name, output longint unsigned value);
  import "DPI-C" function int nvlsim_scoreboard_next_finding(
      chandle scoreboard, output int unsigned found);
  import "DPI-C" function int nvlsim_scoreboard_finding(
      chandle scoreboard, string part, output string text);

  import "DPI-C" function int nvlsim_fabric_from_file(
      string path, int unsigned gpu, output chandle fabric);
  import "DPI-C" function int nvlsim_fabric_from_text(
      string text, int unsigned gpu, output chandle fabric);
  import "DPI-C" function int nvlsim_fabric_protocol(chandle fabric, output chandle protocol);
  import "DPI-C" function int nvlsim_fabric_links(chandle fabric, output int unsigned links);
  import "DPI-C" function int nvlsim_fabric_leads_to(
      chandle fabric, int unsigned link, int unsigned gpu, output int unsigned leads);
  import "DPI-C" function int nvlsim_fabric_link_parameter(
      chandle fabric, string name, output longint unsigned value);
  import "DPI-C" function int nvlsim_fabric_new_link(chandle fabric, output chandle link);
  import "DPI-C" function int nvlsim_fabric_drive(
      chandle fabric, int unsigned link, nvlsim_flit_t flit, int unsigned flit_bytes);
  import "DPI-C" function int nvlsim_fabric_step(chandle fabric);
  import "DPI-C" function int nvlsim_fabric_flit(
      chandle fabric, int unsigned link, inout nvlsim_flit_t flit, input int unsigned flit_bytes);
  import "DPI-C" function int nvlsim_fabric_is_done(chandle fabric, output int unsigned done);
  import "DPI-C" function int nvlsim_fabric_peek(
      chandle fabric, int unsigned gpu, longint unsigned address, inout nvlsim_data_t data,
      input int unsigned data_bytes);
  import "DPI-C" function int nvlsim_fabric_counter(
      chandle fabric, string name, output longint unsigned value);
  import "DPI-C" function int nvlsim_fabric_report(chandle fabric, output string json);

  // Owns a handle of the library. A call that the library refuses ends in `fail`.
  class nvlsim_object;
    chandle handle;

    virtual function void fail(string message);
      $fatal(1, "nvlsim: %s", message);
    endfunction

    // The bench's flits broke the protocol, and a link end or the fabric has stopped receiving.
    virtual function void peer_error(string message);
      $error("nvlsim: %s", message);
    endfunction

    // SystemVerilog has no destructors. Only a bench that makes objects without end needs this.
    function void free();
      check(nvlsim_free(handle));
      handle = null;
    endfunction

    function void check(int status);
      if (status == NVLSIM_PEER_ERROR) peer_error(nvlsim_last_error());
      else if (status != NVLSIM_OK) fail(nvlsim_last_error());
    endfunction
  endclass

  // Turns the RTL's vector into bytes in wire order, and back.
  function automatic nvlsim_flit_t nvlsim_reversed(nvlsim_flit_t flit, int unsigned count);
    nvlsim_flit_t reversed = '0;
    for (int unsigned n = 0; n < count; n++) reversed[8*n+:8] = flit[8*(count-1-n)+:8];
    return reversed;
  endfunction

  // A wire format: a protocol file's, or with no path nvlsim's own.
  class nvlsim_protocol extends nvlsim_object;
    function new(string path = "");
      if (path == "") check(nvlsim_protocol_default(handle));
      else check(nvlsim_protocol_from_file(path, handle));
    endfunction

    function int unsigned flit_bytes();
      int unsigned count;
      check(nvlsim_protocol_flit_bytes(handle, count));
      return count;
    endfunction

    function int unsigned sequence_bits();
      int unsigned count;
      check(nvlsim_protocol_sequence_bits(handle, count));
      return count;
    endfunction

    function void field(string name, output int unsigned low, output int unsigned width);
      check(nvlsim_protocol_field(handle, name, low, width));
    endfunction

    // The CRC that `header` must carry, given the payload flits that it covers.
    function longint unsigned crc(nvlsim_flit_t payload[$], nvlsim_flit_t header);
      int unsigned count = flit_bytes();
      nvlsim_bytes_t packed_payload;
      longint unsigned value;
      if (payload.size() * count > `NVLSIM_MAX_BYTES) begin
        fail("the payload is longer than NVLSIM_MAX_BYTES");
        return 0;
      end
      for (int unsigned flit = 0; flit < payload.size(); flit++) begin
        nvlsim_flit_t ordered = nvlsim_reversed(payload[flit], count);
        for (int unsigned n = 0; n < count; n++) packed_payload[8*(flit*count+n)+:8] = ordered[8*n+:8];
      end
      check(nvlsim_protocol_crc(handle, packed_payload, payload.size() * count,
                                nvlsim_reversed(header, count), count, value));
      return value;
    endfunction
  endclass

  // Turns one direction's packets and control headers into flits, which wait for `pop`.
  class nvlsim_encoder extends nvlsim_object;
    local int unsigned flit_bytes;

    function new(nvlsim_protocol protocol);
      flit_bytes = protocol.flit_bytes();
      check(nvlsim_encoder_new(protocol.handle, handle));
    endfunction

    // What the following headers say of the reverse direction.
    function void set_status(int unsigned ack, int unsigned credit_vc, int unsigned credits);
      check(nvlsim_encoder_set_status(handle, ack, credit_vc, credits));
    endfunction

    function void packet(nvlsim_transaction_t transaction);
      check(nvlsim_encoder_packet(handle, nvlsim_fields_t'(transaction), transaction.data,
                                  NVLSIM_MAX_DATA_BYTES));
    endfunction

    // An idle, a replay request, or a replay start with its sequence number.
    function void control(nvlsim_item_e item, int unsigned number = 0);
      check(nvlsim_encoder_control(handle, item, number));
    endfunction

    // Takes the oldest flit, if there is one.
    function bit pop(output nvlsim_flit_t flit);
      int unsigned found;
      nvlsim_flit_t ordered;
      check(nvlsim_encoder_pop(handle, ordered, flit_bytes, found));
      flit = nvlsim_reversed(ordered, flit_bytes);
      return found != 0;
    endfunction
  endclass

  // A receiver's front end. After each `push`, call `next` until it gives NVLSIM_NOTHING.
  class nvlsim_decoder extends nvlsim_object;
    // What `next` found: after NVLSIM_HEADER, NVLSIM_REPLAY_START, NVLSIM_PACKET, NVLSIM_BAD_CRC
    // and NVLSIM_MALFORMED in turn.
    int unsigned ack, credit_vc, credits;
    int unsigned number;
    nvlsim_transaction_t transaction;
    longint unsigned expected_crc, actual_crc;
    string reason;

    local int unsigned flit_bytes;

    function new(nvlsim_protocol protocol);
      flit_bytes = protocol.flit_bytes();
      check(nvlsim_decoder_new(protocol.handle, handle));
    endfunction

    function void push(nvlsim_flit_t flit);
      check(nvlsim_decoder_push(handle, nvlsim_reversed(flit, flit_bytes), flit_bytes));
    endfunction

    function nvlsim_item_e next();
      int unsigned item;
      check(nvlsim_decoder_next(handle, item));
      case (item)
        NVLSIM_HEADER: check(nvlsim_decoder_status(handle, ack, credit_vc, credits));
        NVLSIM_REPLAY_START: check(nvlsim_decoder_sequence(handle, number));
        NVLSIM_PACKET: begin
          nvlsim_fields_t fields;
          nvlsim_data_t data;
          check(nvlsim_decoder_transaction(handle, fields, data, NVLSIM_MAX_DATA_BYTES));
          transaction = {data, fields};
        end
        NVLSIM_BAD_CRC: check(nvlsim_decoder_crc(handle, expected_crc, actual_crc));
        NVLSIM_MALFORMED: check(nvlsim_decoder_reason(handle, reason));
        default: ;
      endcase
      return nvlsim_item_e'(item);
    endfunction
  endclass

  // One end of a link: a transmitter and a receiver, with credits and replay.
  class nvlsim_link extends nvlsim_object;
    local int unsigned flit_bytes;

    // The buffers' sizes are for each channel.
    function new(nvlsim_protocol protocol, int unsigned vcs = 2, int unsigned buffer_flits = 64,
                 int unsigned far_buffer_flits = 64, int unsigned replay_flits = 256,
                 int unsigned replay_timeout_cycles = 1000);
      flit_bytes = protocol.flit_bytes();
      check(nvlsim_link_new(protocol.handle, vcs, buffer_flits, far_buffer_flits, replay_flits,
                            replay_timeout_cycles, handle));
    endfunction

    // Resets it, with credits of another size, and pools that the channels share.
    function void set_credits(int unsigned credit_flits, int unsigned shared_flits = 0,
                              int unsigned far_shared_flits = 0);
      check(nvlsim_link_set_credits(handle, credit_flits, shared_flits, far_shared_flits));
    endfunction

    // One cycle: takes the flit that arrives, unless `valid` is 0, and gives the flit that leaves.
    function void step(nvlsim_flit_t rx, output nvlsim_flit_t tx, input bit valid = 1);
      nvlsim_flit_t ordered;
      check(nvlsim_link_step(handle, nvlsim_reversed(rx, flit_bytes), valid ? flit_bytes : 0,
                             ordered, flit_bytes));
      tx = nvlsim_reversed(ordered, flit_bytes);
    endfunction

    function bit can_send(nvlsim_transaction_t transaction);
      int unsigned can;
      check(nvlsim_link_can_send(handle, nvlsim_fields_t'(transaction), transaction.data,
                                 NVLSIM_MAX_DATA_BYTES, can));
      return can != 0;
    endfunction

    // Takes the packet, unless it must wait for credits, replay room or the wire.
    function bit send(nvlsim_transaction_t transaction);
      int unsigned sent;
      check(nvlsim_link_send(handle, nvlsim_fields_t'(transaction), transaction.data,
                             NVLSIM_MAX_DATA_BYTES, sent));
      return sent != 0;
    endfunction

    // Takes the oldest packet that has arrived, and keeps its `flits` of buffer until `free_buffer`.
    function bit hold(output nvlsim_transaction_t transaction, output int unsigned flits);
      nvlsim_fields_t fields;
      nvlsim_data_t data;
      check(nvlsim_link_receive(handle, fields, data, NVLSIM_MAX_DATA_BYTES, flits));
      transaction = {data, fields};
      return flits != 0;
    endfunction

    function void free_buffer(int unsigned vc, int unsigned flits);
      check(nvlsim_link_release(handle, vc, flits));
    endfunction

    // Takes the oldest packet that has arrived, and returns its credits at once.
    function bit receive(output nvlsim_transaction_t transaction);
      int unsigned flits;
      bit found = hold(transaction, flits);
      if (found) free_buffer(transaction.vc, flits);
      return found;
    endfunction

    // Such as "tx.packets", "tx.replays" or "rx.crc_errors".
    function longint unsigned counter(string name);
      longint unsigned value;
      check(nvlsim_link_counter(handle, name, value));
      return value;
    endfunction

    function void reset();
      check(nvlsim_link_reset(handle));
    endfunction
  endclass

  // "islip", "pim", "wavefront" or "oldest".
  class nvlsim_allocator extends nvlsim_object;
    function new(string name, int unsigned ports, int unsigned iterations = 1,
                 longint unsigned seed = 1);
      if (ports > `NVLSIM_MAX_PORTS) fail("the allocator has more ports than NVLSIM_MAX_PORTS");
      else check(nvlsim_allocator_new(name, ports, iterations, seed, handle));
    endfunction

    function void step(nvlsim_matrix_t requests, output nvlsim_matrix_t grants);
      check(nvlsim_allocator_step(handle, requests, grants, ($bits(requests) + 7) / 8));
    endfunction

    function void reset();
      check(nvlsim_allocator_reset(handle));
    endfunction
  endclass

  // The first `count` bytes of each operand, end to end.
  function automatic nvlsim_bytes_t nvlsim_joined(nvlsim_data_t operands[$], int unsigned count);
    nvlsim_bytes_t joined;
    if (count > NVLSIM_MAX_DATA_BYTES || operands.size() * count > `NVLSIM_MAX_BYTES)
      $fatal(1, "nvlsim: %0d operands of %0d bytes exceed nvlsim_data_t or NVLSIM_MAX_BYTES",
             operands.size(), count);
    for (int unsigned place = 0; place < operands.size(); place++) begin
      nvlsim_data_t operand = operands[place];
      for (int unsigned n = 0; n < count; n++) joined[8*(place*count+n)+:8] = operand[8*n+:8];
    end
    return joined;
  endfunction

  // The reduction ALU on operands of `count` bytes, from the first to the last.
  function automatic nvlsim_data_t nvlsim_reduced(
      nvlsim_element_e element, nvlsim_operation_e operation, nvlsim_accumulate_e accumulate,
      nvlsim_data_t operands[$], int unsigned count);
    nvlsim_data_t result = '0;
    nvlsim_bytes_t joined = nvlsim_joined(operands, count);
    int status = nvlsim_reduce(element, operation, accumulate, joined, operands.size(), count, result);
    if (status != NVLSIM_OK) $fatal(1, "nvlsim: %s", nvlsim_last_error());
    return result;
  endfunction

  // Checks the device that a bench file describes. Tell it what crosses each port on each cycle,
  // then call `finish`. Each finding goes to `report`.
  class nvlsim_scoreboard extends nvlsim_object;
    // The findings reported so far, and after `finish` the verdict in words.
    int unsigned findings;
    string summary;

    local int unsigned flit_bytes;

    function new(string path);
      chandle protocol;
      check(nvlsim_scoreboard_from_file(path, handle));
      check(nvlsim_scoreboard_protocol(handle, protocol));
      check(nvlsim_protocol_flit_bytes(protocol, flit_bytes));
      check(nvlsim_free(protocol));
    endfunction

    // The hook. While it runs, `finding` gives the finding's parts.
    virtual function void report(string rule, string message);
      $error("%s", message);
    endfunction

    // "rule", "cycle", "port", "packet", "field", "expected", "actual", "note" or "before".
    function string finding(string part);
      string text;
      check(nvlsim_scoreboard_finding(handle, part, text));
      return text;
    endfunction

    // The number of the port with this name in the bench file.
    function int unsigned port(string name);
      int unsigned number;
      check(nvlsim_scoreboard_port(handle, name, number));
      return number;
    endfunction

    function void flit(longint unsigned cycle, int unsigned at, nvlsim_pins_t value);
      if ($isunknown(value)) unknown(cycle, at, "flit");
      else
        seen(nvlsim_scoreboard_flit(handle, cycle, at, nvlsim_reversed(value, flit_bytes),
                                    flit_bytes));
    endfunction

    function void transaction(longint unsigned cycle, int unsigned at, nvlsim_transaction_t value);
      seen(nvlsim_scoreboard_transaction(handle, cycle, at, nvlsim_fields_t'(value), value.data,
                                         NVLSIM_MAX_DATA_BYTES));
    endfunction

    function void credit(longint unsigned cycle, int unsigned at, int unsigned vc,
                         int unsigned count = 1);
      seen(nvlsim_scoreboard_credit(handle, cycle, at, vc, count));
    endfunction

    function void requests(longint unsigned cycle, int unsigned at, nvlsim_matrix_t matrix);
      seen(nvlsim_scoreboard_requests(handle, cycle, at, matrix, ($bits(matrix) + 7) / 8));
    endfunction

    function void grants(longint unsigned cycle, int unsigned at, nvlsim_matrix_t matrix);
      seen(nvlsim_scoreboard_grants(handle, cycle, at, matrix, ($bits(matrix) + 7) / 8));
    endfunction

    // All the operands of one reduction, of `count` bytes each.
    function void operands(longint unsigned cycle, int unsigned at, nvlsim_element_e element,
                           nvlsim_operation_e operation, nvlsim_accumulate_e accumulate,
                           nvlsim_data_t values[$], int unsigned count);
      nvlsim_bytes_t joined = nvlsim_joined(values, count);
      seen(nvlsim_scoreboard_operands(handle, cycle, at, element, operation, accumulate, joined,
                                      values.size(), count));
    endfunction

    function void result(longint unsigned cycle, int unsigned at, nvlsim_data_t value,
                         int unsigned count);
      if (count > NVLSIM_MAX_DATA_BYTES) fail("the result is longer than nvlsim_data_t");
      else seen(nvlsim_scoreboard_result(handle, cycle, at, value, count));
    endfunction

    // A signal of the port was X or Z when it counted.
    function void unknown(longint unsigned cycle, int unsigned at, string signal);
      seen(nvlsim_scoreboard_unknown(handle, cycle, at, signal));
    endfunction

    // Every event before `cycle` has been told, so findings need not wait for the next one.
    function void advance(longint unsigned cycle);
      seen(nvlsim_scoreboard_advance(handle, cycle));
    endfunction

    // The device is in reset on `cycle`, and what it held is gone.
    function void reset(longint unsigned cycle);
      seen(nvlsim_scoreboard_reset(handle, cycle));
    endfunction

    // Ends the test, and says whether it passed.
    function bit finish(longint unsigned cycle);
      int unsigned passed;
      check(nvlsim_scoreboard_finish(handle, cycle, passed));
      seen(nvlsim_scoreboard_summary(handle, summary));
      return passed != 0;
    endfunction

    // After `finish`: "compared", "outstanding", "findings" or "waived".
    function longint unsigned total(string name);
      longint unsigned value;
      check(nvlsim_scoreboard_total(handle, name, value));
      return value;
    endfunction

    local function void seen(int status);
      int unsigned found = 1;
      check(status);
      while (found != 0) begin
        check(nvlsim_scoreboard_next_finding(handle, found));
        if (found != 0) begin
          findings++;
          report(finding("rule"), finding("message"));
        end
      end
    endfunction
  endclass

  // A scenario's whole fabric, with the bench in the place of one GPU. On each flit cycle, `drive`
  // each link, `step`, and read each link's `flit`.
  class nvlsim_fabric extends nvlsim_object;
    local int unsigned flit_bytes;
    local bit has_stopped;

    function new(string path, int unsigned gpu);
      nvlsim_protocol format;
      check(nvlsim_fabric_from_file(path, gpu, handle));
      format = protocol();
      flit_bytes = format.flit_bytes();
      format.free();
    endfunction

    function nvlsim_protocol protocol();
      nvlsim_protocol format = new();
      format.free();
      check(nvlsim_fabric_protocol(handle, format.handle));
      return format;
    endfunction

    function int unsigned links();
      int unsigned count;
      check(nvlsim_fabric_links(handle, count));
      return count;
    endfunction

    // Whether a request for `gpu` may leave by `link`.
    function bit leads_to(int unsigned link, int unsigned gpu);
      int unsigned leads;
      check(nvlsim_fabric_leads_to(handle, link, gpu, leads));
      return leads != 0;
    endfunction

    // What the GPU's link ends must match: a parameter of nvlsim_link's constructor, by name.
    function longint unsigned link_parameter(string name);
      longint unsigned value;
      check(nvlsim_fabric_link_parameter(handle, name, value));
      return value;
    endfunction

    // A link end that matches, for a bench that has no link layer of its own.
    function nvlsim_link new_link();
      nvlsim_protocol format = protocol();
      nvlsim_link made = new(format);
      format.free();
      made.free();
      check(nvlsim_fabric_new_link(handle, made.handle));
      return made;
    endfunction

    function void drive(int unsigned link, nvlsim_flit_t value);
      check(nvlsim_fabric_drive(handle, link, nvlsim_reversed(value, flit_bytes), flit_bytes));
    endfunction

    function void step();
      int status = nvlsim_fabric_step(handle);
      // A fabric that has stopped says so on every step, and the hook hears of it once.
      if (!has_stopped) check(status);
      has_stopped = status == NVLSIM_PEER_ERROR;
    endfunction

    function void flit(int unsigned link, output nvlsim_flit_t value);
      nvlsim_flit_t ordered;
      check(nvlsim_fabric_flit(handle, link, ordered, flit_bytes));
      value = nvlsim_reversed(ordered, flit_bytes);
    endfunction

    // Whether the workload has ended, no packet is left, and the bench owes no answer or credit.
    function bit is_done();
      int unsigned done;
      check(nvlsim_fabric_is_done(handle, done));
      return done != 0;
    endfunction

    // Reads another GPU's memory, in no time and with no packet.
    function void peek(int unsigned gpu, longint unsigned address, output nvlsim_data_t data);
      check(nvlsim_fabric_peek(handle, gpu, address, data, NVLSIM_MAX_DATA_BYTES));
    endfunction

    // Such as "sw0.port3.rx.packets".
    function longint unsigned counter(string name);
      longint unsigned value;
      check(nvlsim_fabric_counter(handle, name, value));
      return value;
    endfunction

    // The run so far, as `nvlsim run --json` prints one.
    function string report();
      string json;
      check(nvlsim_fabric_report(handle, json));
      return json;
    endfunction
  endclass

endpackage
// verilator lint_on DECLFILENAME
// verilator lint_on UNUSEDPARAM
// verilator lint_on UNUSEDSIGNAL
// verilator lint_on VARHIDDEN
