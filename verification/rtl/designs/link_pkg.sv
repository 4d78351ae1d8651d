// What the parts of a link end share, whichever format_pkg is compiled with them.
package link_pkg;
  import format_pkg::*;

  localparam int VCS = 2;
  // Each channel's buffer, here and at the far end. It is below 2^CREDIT_BITS, so the low bits of
  // a count of credits are never ambiguous.
  localparam int BUFFER_FLITS = 64;
  localparam int REPLAY_FLITS = 128, REPLAY_PACKETS = 32, REPLAY_TIMEOUT = 200;

  typedef logic [127:0] flit_t;
  typedef logic [$clog2(VCS)-1:0] vc_t;
  typedef logic [SEQUENCE_BITS-1:0] sequence_t;
  typedef logic [CREDIT_BITS-1:0] credits_t;
  typedef logic [VALUE_BITS-1:0] value_t;
  typedef logic [CRC_BITS-1:0] crc_t;
  typedef logic [5:0] flits_t;

  typedef enum logic [4:0] {
    MESSAGE = 8, READ, WRITE, STREAM_WRITE, LOAD_REDUCE, MULTICAST_STORE, READ_RESPONSE, WRITE_ACK,
    REDUCE_RESPONSE, MULTICAST_ACK, REDUCE, MULTICAST_REDUCE, ATOMIC
  } command_e;

  // A whole packet, as the link's user sees it: in whole 16-byte units, with byte 0 lowest.
  typedef struct packed {
    logic [4:0]    opcode;
    logic [11:0]   source;
    logic [11:0]   destination;
    vc_t           vc;
    logic [9:0]    tag;
    logic [63:0]   address;
    logic [8:0]    length;   // bytes, or the stores acknowledged
    logic [3:0]    element;
    logic [3:0]    operation;
    logic          masked;
    logic [127:0]  enables;  // if it is masked
    logic [2047:0] data;
  } packet_t;

  function automatic logic acknowledges(input logic [4:0] command);
    return command inside {WRITE_ACK, MULTICAST_ACK};
  endfunction

  function automatic logic carries_data(input logic [4:0] command);
    return command >= MESSAGE && !(command inside {READ, LOAD_REDUCE}) && !acknowledges(command);
  endfunction

  // Zero for an opcode that is no packet's.
  function automatic logic [4:0] command_of(input logic [4:0] opcode);
    command_of = 0;
    for (int command = $low(OPCODES); command <= $high(OPCODES); command++)
      if (OPCODES[command] == opcode) command_of = 5'(command);
  endfunction

  // verilator lint_off UNUSEDSIGNAL
  function automatic flits_t payload_flits(input header_t header);
    logic [4:0] command = command_of(header.opcode);
    flits_t data = carries_data(command) ? flits_t'(header.length) : '0;
    return command == 0 ? '0 : flits_t'(header.extensions) + flits_t'(header.masked) + data;
  endfunction
  // verilator lint_on UNUSEDSIGNAL

  // An idle, a replay request or a replay start, still without its status and CRC.
  function automatic flit_t control(input logic [4:0] opcode, input value_t value);
    header_t header = '0;
    header.opcode = opcode;
    return header | flit_t'(SIGNATURE) << SIGNATURE_LOW | flit_t'(value) << VALUE_LOW;
  endfunction

  // From the user's order to the wire's, or back.
  function automatic flit_t order_data(input flit_t data);
    for (int n = 0; n < 16; n++) order_data[8*n+:8] = data[8*(LSB_FIRST ? n : 15 - n)+:8];
  endfunction

  function automatic flit_t order_enables(input flit_t enables);
    for (int n = 0; n < 128; n++) order_enables[n] = enables[LSB_FIRST ? n : 127 - n];
  endfunction

  // The CRC register after one more flit. A header's own CRC field is skipped.
  function automatic crc_t crc_step(input crc_t crc, input flit_t flit, input logic is_header);
    crc_step = crc;
    for (int n = 0; n < 128; n++) begin
      int place = 8 * (LSB_FIRST ? n / 8 : 15 - n / 8) + (REFLECTED ? n % 8 : 7 - n % 8);
      if (!is_header || place < CRC_LOW || place >= CRC_LOW + CRC_BITS)
        crc_step = crc_step << 1 ^ (POLYNOMIAL & {CRC_BITS{crc_step[CRC_BITS-1] ^ flit[place]}});
    end
  endfunction

  // The CRC field for a register that has taken all that it covers.
  function automatic crc_t crc_field(input crc_t crc);
    for (int n = 0; n < CRC_BITS; n++) crc_field[n] = crc[REFLECTED ? CRC_BITS - 1 - n : n] ^ FINAL_XOR[n];
  endfunction
endpackage
