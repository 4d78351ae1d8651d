// The wire format of examples/protocols/crc32.toml: bit 0 first, and a CRC-32 over its own packet.
package format_pkg;
  localparam bit LSB_FIRST = 1;
  localparam int SEQUENCE_BITS = 8, CREDIT_BITS = 7, VALUE_BITS = 24, ADDRESS_BITS = 30;

  typedef struct packed {
    logic [31:0]              crc;
    logic [1:0]               unused_94;
    logic [ADDRESS_BITS-1:0]  address;
    logic [9:0]               tag;
    logic [9:0]               source;
    logic [9:0]               destination;
    logic [1:0]               credit_vc;
    logic                     unused_31;
    logic [CREDIT_BITS-1:0]   credits;
    logic [SEQUENCE_BITS-1:0] ack;
    logic                     unused_15;
    logic [1:0]               extensions;
    logic [4:0]               length;
    logic                     masked;
    logic [1:0]               vc;
    logic [4:0]               opcode;
  } header_t;

  typedef struct packed {
    logic [65:0]              unused_62;
    logic [59-ADDRESS_BITS:0] address_high;
    logic [23:0]              unused_8;
    logic [3:0]               element;
    logic [3:0]               operation;
  } extension_t;

  localparam int SIGNATURE_LOW = 34, VALUE_LOW = 64;
  localparam logic [29:0] SIGNATURE = 30'h1acf_fc1d;

  localparam logic [4:0] IDLE = 31, REPLAY_REQUEST = 29, REPLAY_START = 30;
  // In the order of link_pkg's commands.
  localparam logic [4:0] OPCODES[8:20] = '{7, 1, 2, 3, 9, 10, 17, 18, 25, 26, 4, 12, 5};

  localparam int CRC_LOW = 96, CRC_BITS = 32;
  localparam logic [CRC_BITS-1:0] POLYNOMIAL = 32'h04c1_1db7, INITIAL = '1, FINAL_XOR = '1;
  localparam bit REFLECTED = 1, COVERS_OWN_PACKET = 1;
endpackage
