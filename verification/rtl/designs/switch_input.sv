// One input's buffer, oldest first. It requests every output for which it has a packet with a
// credit, so no packet waits behind one for another output or channel.
module switch_input
  import bug_pkg::*, switch_pkg::*;
(
    input  logic                      clk,
    input  logic                      rst_n,
    input  bug_e                      bug,
    input  logic                      valid,
    input  message_t                  message,
    input  logic [PORTS-1:0][VCS-1:0] has_credit,
    output logic [PORTS-1:0]          requests,
    input  logic [PORTS-1:0]          grant,
    output message_t                  leaving     // in the cycle of a grant
);
  localparam int SLOTS = VCS * CREDITS;
  typedef logic [$clog2(SLOTS)-1:0] slot_t;

  message_t slots[SLOTS];
  logic [$clog2(SLOTS):0] used;
  logic [SLOTS-1:0][PORTS-1:0] wants;
  slot_t chosen;

  // A destination leaves by the port that its two low bits name.
  for (genvar s = 0; s < SLOTS; s++) begin : routes
    wire [1:0] port = bug == MISROUTE && slots[s].destination == 13 ? 2'd3 : slots[s].destination[1:0];
    assign wants[s] = PORTS'(s < used && has_credit[port][slots[s].vc]) << port;
  end

  always_comb begin
    requests = '0;
    for (int s = 0; s < SLOTS; s++) requests |= wants[s];
  end

  always_comb begin
    chosen = '0;
    for (int s = SLOTS - 1; s >= 0; s--) if (|(wants[s] & grant)) chosen = slot_t'(s);
  end
  assign leaving = slots[chosen];

  wire arrives = valid && !(bug == FULL_ONE_EARLY && int'(used) == SLOTS - 1);

  // The packets behind the one that leaves move up, and an arrival goes behind them.
  wire overtake = bug == QUEUE_OVERTAKE && arrives && |grant;
  wire slot_t tail = overtake ? chosen : slot_t'(used) - slot_t'(|grant);
  always_ff @(posedge clk) begin
    for (int s = 0; s < SLOTS - 1; s++)
      if (|grant && slot_t'(s) >= chosen && !overtake) slots[s] <= slots[s+1];
    if (arrives) slots[tail] <= message;
    used <= rst_n ? used + $bits(used)'(arrives) - $bits(used)'(|grant) : '0;
  end
endmodule
