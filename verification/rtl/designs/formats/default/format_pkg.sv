// The wire format of docs/link-protocol.md, which examples/protocols/default.toml also describes.
package format_pkg;
  localparam bit LSB_FIRST = 0;
  localparam int SEQUENCE_BITS = 10, CREDIT_BITS = 8, VALUE_BITS = 32, ADDRESS_BITS = 32;

  typedef struct packed {
    logic [4:0]               opcode;
    logic [11:0]              source;
    logic [11:0]              destination;
    logic [9:0]               tag;
    logic [ADDRESS_BITS-1:0]  address;
    logic                     masked;
    logic [2:0]               credit_vc;
    logic [CREDIT_BITS-1:0]   credits;
    logic [SEQUENCE_BITS-1:0] ack;
    logic [4:0]               length;
    logic [1:0]               extensions;
    logic [2:0]               vc;
    logic [24:0]              crc;
  } header_t;

  typedef struct packed {
    logic [59-ADDRESS_BITS:0] address_high;
    logic [3:0]               element;
    logic [3:0]               operation;
    logic [91:0]              unused;
  } extension_t;

  localparam int SIGNATURE_LOW = 89, VALUE_LOW = 57;
  localparam logic [33:0] SIGNATURE = 34'h2_b5e3_1c97;

  localparam logic [4:0] IDLE = 0, REPLAY_REQUEST = 1, REPLAY_START = 2;
  // In the order of link_pkg's commands.
  localparam logic [4:0] OPCODES[8:20] = '{8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20};

  localparam int CRC_LOW = 0, CRC_BITS = 25;
  localparam logic [CRC_BITS-1:0] POLYNOMIAL = 25'h172_313b, INITIAL = '1, FINAL_XOR = '0;
  localparam bit REFLECTED = 0, COVERS_OWN_PACKET = 0;
endpackage
