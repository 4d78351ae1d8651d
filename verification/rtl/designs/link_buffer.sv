// One channel's receive buffer. Only committed flits can be read.
module link_buffer
  import link_pkg::*;
(
    input  logic  clk,
    input  logic  rst_n,
    input  logic  store,
    input  flit_t flit,
    input  logic  commit_earlier,  // every flit before this cycle's
    input  logic  commit_this,     // this cycle's too
    input  logic  discard,         // every flit that is not committed
    output logic  has_flit,
    input  logic  take,
    output flit_t head
);
  typedef logic [$clog2(BUFFER_FLITS):0] pointer_t;
  typedef logic [$clog2(BUFFER_FLITS)-1:0] place_t;

  flit_t ring[BUFFER_FLITS];
  pointer_t stored, committed, taken;

  // A header that has yet to fail its CRC may name any length and channel, so it has no credits.
  wire pointer_t used = stored - taken;
  wire write = store && int'(used) < BUFFER_FLITS;
  assign has_flit = committed != taken;
  assign head = ring[place_t'(taken)];

  always_ff @(posedge clk)
    if (!rst_n) begin
      {stored, committed, taken} <= '0;
    end else begin
      if (write) ring[place_t'(stored)] <= flit;
      stored <= discard ? committed : stored + pointer_t'(write);
      if (commit_this) committed <= stored + pointer_t'(write);
      else if (commit_earlier) committed <= stored;
      taken <= taken + pointer_t'(take);
    end
endmodule
