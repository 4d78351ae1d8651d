// Cuts a packet into flits, one in a cycle. The packet must stay as it is until `ready`.
module link_pack
  import bug_pkg::*, format_pkg::*, link_pkg::*;
(
    input  logic    clk,
    input  logic    rst_n,
    input  bug_e    bug,
    input  logic    valid,
    output logic    ready,  // with the last flit
    // verilator lint_off UNUSEDSIGNAL
    input  packet_t packet,
    // verilator lint_on UNUSEDSIGNAL
    output flits_t  flits,  // what the packet needs of credits and replay room
    input  logic    fits,
    output logic    write,
    output flit_t   flit
);
  header_t header;
  extension_t extension;
  flits_t index;

  always_comb begin
    extension = '0;
    extension.address_high = packet.address[63:ADDRESS_BITS+4];
    if (bug == ADDRESS_TRUNCATED) extension.address_high[59-ADDRESS_BITS] = 0;
    extension.element = packet.element;
    extension.operation = packet.operation;

    header = '0;
    header.opcode = packet.opcode;
    header.source = $bits(header.source)'(packet.source);
    header.destination = $bits(header.destination)'(packet.destination);
    header.vc = $bits(header.vc)'(packet.vc);
    header.tag = packet.tag;
    header.address = packet.address[4+:ADDRESS_BITS];
    header.length = acknowledges(command_of(packet.opcode)) ? packet.length[4:0] : packet.length[8:4];
    header.masked = packet.masked;
    header.extensions = 2'(|extension);
  end

  wire flits_t last_extension = flits_t'(header.extensions);
  wire flits_t first_data = last_extension + flits_t'(header.masked) + 1'b1;
  wire [3:0] unit = 4'(index - first_data);

  always_comb
    if (index == 0) flit = header;
    else if (index <= last_extension) flit = extension;
    else if (index < first_data) flit = order_enables(packet.enables);
    else flit = order_data(packet.data[128*unit+:128]);

  assign flits = payload_flits(header) + 1'b1;
  assign write = valid && (index != 0 || fits);
  assign ready = write && index == flits - 1'b1;

  always_ff @(posedge clk)
    if (!rst_n || ready) index <= '0;
    else if (write) index <= index + 1'b1;
endmodule
