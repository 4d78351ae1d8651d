// A 4-port switch with two virtual channels, credits on every port, and iSLIP.
//
// A sender starts with CREDITS for each channel, and spends one on a packet. A pulse on a bit of
// `in_credit` or `out_credit` gives one back. A packet takes two cycles to cross, or more.
module switch4
  import bug_pkg::*, switch_pkg::*;
(
    input  logic     clk,
    input  logic     rst_n,
    input  bug_e     bug,

    input  logic           in_valid  [PORTS],
    input  message_t       in_message[PORTS],
    output logic [VCS-1:0] in_credit [PORTS],

    output logic           out_valid  [PORTS],
    output message_t       out_message[PORTS],
    input  logic [VCS-1:0] out_credit [PORTS]
);
  logic [PORTS-1:0][VCS-1:0] has_credit;
  logic [PORTS-1:0][PORTS-1:0] requests, grants;
  message_t leaving[PORTS];

  islip #(.PORTS(PORTS)) allocator (.*);

  for (genvar i = 0; i < PORTS; i++) begin : inputs
    switch_input buffer (
        .clk, .rst_n, .bug, .has_credit,
        .valid   (in_valid[i]),
        .message (in_message[i]),
        .requests(requests[i]),
        .grant   (grants[i]),
        .leaving (leaving[i])
    );
    always_ff @(posedge clk) in_credit[i] <= VCS'(rst_n && |grants[i]) << leaving[i].vc;
  end

  for (genvar o = 0; o < PORTS; o++) begin : outputs
    logic matched;
    message_t crossing;

    always_comb begin
      {matched, crossing} = '0;
      for (int i = 0; i < PORTS; i++) if (grants[i][o]) {matched, crossing} = {1'b1, leaving[i]};
    end

    always_ff @(posedge clk) begin
      out_valid[o] <= rst_n && matched;
      out_message[o] <= crossing;
    end

    for (genvar vc = 0; vc < VCS; vc++) begin : channels
      logic [$clog2(CREDITS):0] credits;
      wire spent = matched && crossing.vc == vc;
      assign has_credit[o][vc] = credits != 0;

      always_ff @(posedge clk)
        if (!rst_n) credits <= $bits(credits)'(CREDITS);
        else if (out_credit[o][vc] && (!spent || (bug == CREDIT_RACE && credits == 1))) credits <= credits + 1'b1;
        else if (spent && !out_credit[o][vc]) credits <= credits - 1'b1;
    end
  end
endmodule
