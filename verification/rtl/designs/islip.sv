// iSLIP (McKeown, 1999). Grants answer requests in the same cycle; both are [input][output].
module islip #(
    parameter int PORTS = 4,  // a power of two
    parameter int ITERATIONS = 2
) (
    input  logic                        clk,
    input  logic                        rst_n,
    input  bug_pkg::bug_e               bug,
    input  logic [PORTS-1:0][PORTS-1:0] requests,
    output logic [PORTS-1:0][PORTS-1:0] grants
);
  import bug_pkg::*;
  typedef logic [$clog2(PORTS)-1:0] port_t;

  // The first candidate at or after `from`, going round.
  function automatic port_t first_from(input logic [PORTS-1:0] candidates, input port_t from);
    first_from = from;
    for (int step = PORTS - 1; step >= 0; step--)
      if (candidates[from+port_t'(step)]) first_from = from + port_t'(step);
  endfunction

  port_t [PORTS-1:0] grant_from, accept_from, next_grant_from, next_accept_from;
  logic [PORTS-1:0][PORTS-1:0] offers;
  logic [PORTS-1:0] asking, taken;
  port_t chosen;

  always_comb begin
    {grants, taken} = '0;
    {next_grant_from, next_accept_from} = {grant_from, accept_from};
    for (int round = 0; round < ITERATIONS; round++) begin
      // Each free output offers itself to one of the free inputs that ask for it.
      offers = '0;
      for (int o = 0; o < PORTS; o++) begin
        for (int i = 0; i < PORTS; i++) asking[i] = requests[i][o] && grants[i] == 0 && !taken[o];
        chosen = first_from(asking, grant_from[o]);
        offers[chosen][o] = |asking;
        if (bug == ISLIP_POINTER && round == 0 && |asking) next_grant_from[o] = chosen + 1'b1;
      end
      // Each input accepts one offer. Only the first round moves pointers, so that none starves.
      for (int i = 0; i < PORTS; i++) begin
        chosen = first_from(offers[i], accept_from[i]);
        if (|offers[i]) begin
          grants[i][chosen] = 1;
          taken[chosen] = 1;
          if (round == 0 || bug == ISLIP_ITERATION) begin
            next_grant_from[chosen] = port_t'(i + 1);
            next_accept_from[i] = chosen + 1'b1;
          end
        end
      end
    end
  end

  always_ff @(posedge clk)
    if (!rst_n) {grant_from, accept_from} <= '0;
    else {grant_from, accept_from} <= {next_grant_from, next_accept_from};
endmodule
