// Credits in both directions: what may be sent, and the counts that tell the far end what it may.
module link_credits
  import bug_pkg::*, link_pkg::*;
(
    input  logic     clk,
    input  logic     rst_n,
    input  bug_e     bug,

    // The packet that waits to be sent.
    input  vc_t      vc,
    input  flits_t   flits,
    output logic     affordable,
    input  logic     spend,

    // A count from the far end.
    input  logic     heard_count,
    input  vc_t      heard_vc,
    input  credits_t heard_credits,

    // A flit has left our own buffer.
    input  logic     freed,
    input  vc_t      freed_vc,

    // The count for the next header, of the channel whose turn it is or of `recap_vc`.
    input  logic     tell,
    input  logic     recap,
    input  vc_t      recap_vc,
    output vc_t      tell_vc,
    output value_t   tell_count
);
  credits_t spent[VCS], returned[VCS];
  value_t counts[VCS];
  logic [VCS-1:0] news;
  vc_t last_vc;

  wire credits_t outstanding = spent[vc] - returned[vc];
  assign affordable = int'(outstanding) + int'(flits) - int'(bug == CREDIT_OFF_BY_ONE) <= BUFFER_FLITS;

  always_comb begin
    tell_vc = last_vc;
    for (int step = VCS; step > 0; step--) if (news[last_vc+vc_t'(step)]) tell_vc = last_vc + vc_t'(step);
    if (recap) tell_vc = recap_vc;
  end
  assign tell_count = counts[tell_vc];

  always_ff @(posedge clk)
    if (!rst_n) begin
      for (int each = 0; each < VCS; each++) {spent[each], returned[each], counts[each]} <= '0;
      {news, last_vc} <= '0;
    end else begin
      if (spend) spent[vc] <= spent[vc] + credits_t'(flits);
      if (heard_count) returned[heard_vc] <= heard_credits;
      if (freed) counts[freed_vc] <= counts[freed_vc] + 1'b1;
      if (tell) last_vc <= tell_vc;
      news <= news & ~(VCS'(tell) << tell_vc) | VCS'(freed) << freed_vc;
    end
endmodule
