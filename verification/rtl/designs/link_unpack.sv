// Gathers a packet from one channel's buffer, a flit in a cycle. The channels take turns.
module link_unpack
  import format_pkg::*, link_pkg::*;
(
    input  logic           clk,
    input  logic           rst_n,
    input  logic [VCS-1:0] has_flit,
    output vc_t            vc,
    output logic           take,
    input  flit_t          flit,
    output logic           valid,
    input  logic           ready,
    output packet_t        packet
);
  flits_t left;
  logic [1:0] extensions;
  logic masked;
  logic [3:0] unit;

  // verilator lint_off UNUSEDSIGNAL
  wire header_t header = flit;
  wire extension_t extension = flit;
  // verilator lint_on UNUSEDSIGNAL
  wire flits_t after = left == 0 ? payload_flits(header) : left - 1'b1;
  assign take = has_flit[vc] && (!valid || ready);

  always_ff @(posedge clk)
    if (!rst_n) begin
      {left, vc, valid} <= '0;
    end else begin
      if (take) left <= after;
      if (take ? after == 0 : !has_flit[vc]) vc <= vc + 1'b1;
      valid <= take ? after == 0 : valid && !ready;
    end

  always_ff @(posedge clk)
    if (take && left == 0) begin
      packet <= '0;
      packet.opcode <= header.opcode;
      packet.source <= 12'(header.source);
      packet.destination <= 12'(header.destination);
      packet.vc <= vc;
      packet.tag <= header.tag;
      packet.address <= 64'({header.address, 4'b0});
      packet.length <= acknowledges(command_of(header.opcode)) ? 9'(header.length) : {header.length, 4'b0};
      packet.masked <= header.masked;
      {extensions, masked, unit} <= {header.extensions, header.masked, 4'b0};
    end else if (take && extensions != 0) begin
      // Extensions after the first are zero.
      packet.address[63:ADDRESS_BITS+4] <= packet.address[63:ADDRESS_BITS+4] | extension.address_high;
      packet.element <= packet.element | extension.element;
      packet.operation <= packet.operation | extension.operation;
      extensions <= extensions - 1'b1;
    end else if (take && masked) begin
      packet.enables <= order_enables(flit);
      masked <= 0;
    end else if (take) begin
      packet.data[128*unit+:128] <= order_data(flit);
      unit <= unit + 1'b1;
    end
endmodule
