// The sizes of the switch, and the one-cycle packet that it carries: a message of 16 bytes.
package switch_pkg;
  localparam int PORTS = 4;
  localparam int VCS = 2;
  localparam int CREDITS = 4;  // the packets that each channel's buffer holds, here and downstream

  typedef struct packed {
    logic [11:0]  source;
    logic [11:0]  destination;
    logic         vc;
    logic [9:0]   tag;
    logic [127:0] data;
  } message_t;
endpackage
