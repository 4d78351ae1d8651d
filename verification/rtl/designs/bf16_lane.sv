// One bfloat16 element of a reduction: sum, min or max, by the rules of docs/numerics.md.
// `first` loads an operand and `next` combines one. `result` follows on the next cycle.
module bf16_lane (
    input  logic          clk,
    input  bug_pkg::bug_e bug,
    input  logic          first,
    input  logic          next,
    input  logic          is_sum,
    input  logic          is_max,
    input  logic          keep_f32,  // round at the end only, and not after each operand
    input  logic [15:0]   operand,
    output logic [15:0]   result
);
  import bug_pkg::*;

  function automatic logic is_nan(input logic [30:0] magnitude);
    is_nan = magnitude > 31'h7f80_0000;
  endfunction

  // An unsigned number that sorts as the float does, with -0 below +0.
  function automatic logic [31:0] rank(input logic [31:0] value);
    rank = value[31] ? ~value : value ^ 32'h8000_0000;
  endfunction

  // A bfloat16 is the top half of an f32. Rounding a sum of two first to f32 changes nothing,
  // because f32 has more than twice the precision.
  logic [31:0] held, sum;
  wire tie_up = held[16] || bug == ROUND_TIES_AWAY;
  wire round_up = held[15] && (tie_up || |held[14:0]);
  wire [15:0] nan = bug == NAN_PAYLOAD ? held[31:16] : 16'h7fff;
  assign result = is_nan(held[30:0]) ? nan : held[31:16] + {15'b0, round_up};

  wire [31:0] wide = {operand, 16'b0};
  f32_add adder (
      .a(keep_f32 ? held : {result, 16'b0}),
      .b(wide),
      .sum
  );
  wire flush = bug == FLUSH_SUBNORMALS && sum[30:23] == 0;
  wire better = is_max ? rank(wide) > rank(held) : rank(wide) < rank(held);
  wire replace = is_nan(held[30:0]) || (better && !is_nan(wide[30:0]));

  always_ff @(posedge clk)
    if (first || (next && !is_sum && replace)) held <= wide;
    else if (next && is_sum) held <= flush ? {sum[31], 31'b0} : sum;
endmodule
