// Puts the CRC into each header. A CRC over its own packet is known only with the last flit, so
// flits then pass a delay line that holds the longest packet.
module link_seal
  import bug_pkg::*, format_pkg::*, link_pkg::*;
(
    input  logic  clk,
    input  logic  rst_n,
    input  bug_e  bug,
    input  flit_t flit,
    input  logic  is_header,
    input  logic  is_last,
    output flit_t sealed
);
  localparam int DEPTH = COVERS_OWN_PACKET ? 18 : 1;
  localparam flit_t BARE_IDLE = control(IDLE, '0);
  localparam flit_t FIRST_IDLE = BARE_IDLE | flit_t'(crc_field(crc_step(INITIAL, BARE_IDLE, 1))) << CRC_LOW;

  flit_t line[DEPTH];
  crc_t crc;
  flits_t index, enables_at;

  // verilator lint_off UNUSEDSIGNAL
  wire header_t header = flit;
  // verilator lint_on UNUSEDSIGNAL
  wire skip = bug == CRC_SKIPS_ENABLES && !is_header && index == enables_at;
  wire crc_t stepped = skip ? crc : crc_step(crc, flit, is_header);
  wire complete = COVERS_OWN_PACKET ? is_last : is_header;
  wire crc_t field = crc_field(stepped) ^ (bug == CRC_NO_FINAL_XOR ? FINAL_XOR : '0);

  // The header that the CRC belongs in is `index` flits ahead of this one.
  for (genvar stage = 0; stage < DEPTH; stage++) begin : stages
    wire flit_t moving = stage == 0 ? flit : line[stage == 0 ? 0 : stage-1];
    wire flit_t patch = complete && index == stage ? flit_t'(field) << CRC_LOW : '0;
    always_ff @(posedge clk) line[stage] <= rst_n ? moving | patch : FIRST_IDLE;
  end
  assign sealed = line[DEPTH-1];

  always_ff @(posedge clk) begin
    crc <= !rst_n || complete ? INITIAL : stepped;
    index <= !rst_n || is_last ? '0 : index + 1'b1;
    if (is_header) enables_at <= header.masked ? flits_t'(header.extensions) + 1'b1 : '0;
  end
endmodule
